"""Each load: one run of it gives a dictionary of figures. Servers get core 0, and clients 1."""
import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import time

POLL = ["--poll-us", "200"]
NFS_SERVERS = ["ganesha", "ganesha with 6 threads", "root", "user"]
NFS_LOADS = {  # With their labels, and their targets as ratios to Ganesha.
    "getattr": ("GETATTR over 20,000 files", 2.5),
    "getattr_1": ("GETATTR, depth 1", 1),
    "lookup": ("LOOKUP in 20,000 names", 3),
    "read_one": ("4 KiB READ of one file", 4),
    "read_many": ("4 KiB READ over 20,000 files", 2.5),
    "write": ("4 KiB unstable WRITE", 3),
    "read_large": ("1 MiB READ, depth 8", 1.4),
    "write_large": ("1 MiB unstable WRITE, depth 8", 1.15),
    "create": ("CREATE", 2),
}
NFS4_SERVERS = ["ganesha 4.2", "ganesha 4.2 with 6 threads", "4.2", "3"]
NFS4_LOADS = ["getattr", "read_one", "write", "read_large", "write_large"]


def nfs_flags(port, state):
    return ["--listen", f"tcp://127.0.0.1:{port}", "--export", "export",
            "--state-dir", state, "--admin-socket", f"{state}.socket"]


def figures(*command):
    return json.loads(subprocess.check_output(list(map(str, command)), timeout=600))


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Loads:
    def __init__(self, programs, seconds):
        self.programs = programs
        self.seconds = seconds

    @contextlib.contextmanager
    def daemon(self, *flags, program=None, pinned=True):
        """A new one for each run, on iwarp://'s own port."""
        pinning = ["taskset", "-c", 0] if pinned else []
        with running(*pinning, *(program or [self.programs / "rdmarpcd"]), *flags,
                     stderr=subprocess.PIPE) as process:
            if not any("info: ready" in line for line in process.stderr):
                raise RuntimeError("the daemon did not start")
            yield process

    def bench(self, url, *flags, length=1):
        return figures("taskset", "-c", 1, self.programs / "rdmarpc", "bench", url, "--json",
                       "--seconds", length * self.seconds, *flags)

    def ours(self, *flags, query="", poll=True):
        with self.daemon(*(POLL if poll else [])):
            return self.bench("iwarp://127.0.0.1" + query, *flags, *(POLL if poll else []))

    def delayed_mix(self, throttle):
        relay = os.path.join(os.path.dirname(__file__), "../support/relay.py")
        with self.daemon("--listen", f"iwarp://127.0.0.1?throttle={throttle}"), \
                running(relay, "127.0.0.1", 20049, "--delay", 0.002,
                        stdout=subprocess.PIPE) as process:
            # A write takes most of a second here.
            return self.bench(f"iwarp://127.0.0.1:{int(process.stdout.readline())}?ird=4",
                              "--op", "mix", length=5)

    def peer(self, kind, waiting):
        return figures(self.programs / "peers", kind, waiting, self.seconds)

    def engines(self, depth):
        return figures(self.programs / "engines", depth, self.seconds)

    def ucx(self, per_second, *test):
        """It prints half a round trip, and counts messages and not time."""
        environment = dict(os.environ, UCX_TLS="tcp", UCX_NET_DEVICES="lo", UCX_LOG_LEVEL="fatal")
        with running("ucx_perftest", "-c", 0, env=environment, stdout=subprocess.DEVNULL):
            for _ in range(200):
                if subprocess.check_output(["ss", "-Hltn", "sport = 13337"]):
                    break
                time.sleep(0.02)
            text = subprocess.check_output(
                ["ucx_perftest", "127.0.0.1", "-c", "1", "-f", "-w", "1000", *test,
                 "-n", str(int(per_second * self.seconds))], env=environment, text=True, timeout=90)
        row = [float(word) for word in re.findall(r"[\d.]+", text.splitlines()[-1])]
        return {"latency_us": {"p50": 2 * row[1]}, "mean_us": 2 * row[3], "calls_per_s": row[-1]}

    def nfs(self):
        """For each operation, the rates of NFS_SERVERS."""
        as_user = ["setpriv", "--reuid", 65534, "--regid", 65534, "--clear-groups", "user/rdmarpcd"]
        with self.daemon(*nfs_flags(2053, "state")), \
                self.daemon(*nfs_flags(2054, "user/state"), program=as_user):
            rates = figures(self.programs / "nfs_load", f"{os.getcwd()}/export", self.seconds,
                            ",".join(NFS_LOADS), "2049:2050", "2051:2052", "2053:2053", "2054:2054")
        for made in glob.glob("export/new-*"):
            shutil.rmtree(made)
        os.sync()
        return rates

    def nfs4(self):
        """For each operation, the rates of NFS4_SERVERS."""
        with self.daemon(*nfs_flags(2053, "state")):
            return figures(self.programs / "nfs_load", f"{os.getcwd()}/export", self.seconds,
                           ",".join(NFS4_LOADS), 2049, 2051, 2053, "2053:2053")

    def tcp_reads(self):
        with self.daemon("--listen", "tcp://127.0.0.1:20048", *POLL):
            return self.bench("tcp://127.0.0.1:20048", "--op", "read", "--depth", 8, *POLL)

    def loops(self, count, work_us):
        return figures(self.programs / "loops", count, work_us, self.seconds)

    def crowd(self, active, stalled, depth):
        with self.daemon() as process:
            # An idle connection has something to do only every 5 seconds.
            seconds = self.seconds * (12.5 if depth == 0 else 1)
            run = figures(self.programs / "crowd", "iwarp://127.0.0.1", process.pid, active,
                          stalled, depth, seconds)
        return run | {
            "server_us": depth and 1e6 * run["core_share"] / run["calls_per_s"],
            "final_bytes_each": (run["final_bytes"] - run["empty_bytes"]) / (active + stalled)}

    def bulk(self, size, depth):
        return {f"{op} {size} crc {crc}": lambda o=op, c=crc:
                self.ours("--op", o, "--size", size, "--depth", depth, query=f"?crc={c}")
                for crc in ["off", "on"] for op in ["read", "write"]}

    def all(self):
        """In an order that keeps each load near its baseline."""
        shared_memory = ["-x", "posix", "-d", "memory"]
        loads = {
            "bare poll": lambda: self.peer("exchange", "poll"),
            "poll": lambda: self.ours(),
            "depth 64": lambda: self.ours("--depth", 64),
            "ucx tcp": lambda: self.ucx(60e3, "-t", "ucp_am_lat"),
            "bare sleep": lambda: self.peer("exchange", "sleep"),
            "libtirpc": lambda: self.peer("libtirpc", "sleep"),
            "sleep": lambda: self.ours(poll=False),
        }
        loads |= self.bulk("1MiB", 8)
        loads |= {"tcp reads": self.tcp_reads,
                  "stream poll": lambda: self.peer("stream", "poll"),
                  "stream sleep": lambda: self.peer("stream", "sleep")}
        loads |= self.bulk("32KiB", 64)
        loads |= {
            "ucx memory": lambda: self.ucx(2e6, "-t", "am_lat", *shared_memory),
            "engines 1": lambda: self.engines(1),
            "ucx memory rate": lambda: self.ucx(1e7, "-t", "am_bw", *shared_memory),
            "engines 64": lambda: self.engines(64),
        }
        loads["nfs"] = self.nfs
        loads["nfs4"] = self.nfs4
        for work_us in [0, 50]:
            for count in [1, 2]:
                loads[f"loops {count} {work_us}"] = lambda c=count, w=work_us: self.loops(c, w)
        for shape in [(100, 0, 0), (10, 0, 8), (1000, 0, 8), (90, 10, 8), (900, 100, 8)]:
            loads["crowd %d %d %d" % shape] = lambda s=shape: self.crowd(*s)
        for throttle in ["on", "off"]:
            loads[f"relay {throttle}"] = lambda t=throttle: self.delayed_mix(t)
        return loads
