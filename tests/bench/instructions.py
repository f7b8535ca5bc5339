"""Counts the instructions of an empty call at depth 64, at both ends.   instructions.py BINARIES"""
import json
import os
import pathlib
import re
import subprocess
import sys
import tempfile


def on_one_core(command):
    """No thread then interrupts another, so each end always meets a whole window of messages."""
    return ["taskset", "-c", str(min(os.sched_getaffinity(0))), "chrt", "--batch", "0", *command]


def counted(programs, scheme, seconds, folder):
    def under_callgrind(name):
        return on_one_core(["valgrind", "-q", "--tool=callgrind",
                            f"--callgrind-out-file={folder}/{name}", programs / name])

    def total(name):
        return int(re.search(r"^summary: (\d+)", (folder / name).read_text(), re.MULTILINE)[1])

    with subprocess.Popen(under_callgrind("rdmarpcd") + ["--listen", f"{scheme}://127.0.0.1:0"],
                          env=dict(os.environ, RUNTIME_DIRECTORY=str(folder)),
                          stderr=subprocess.PIPE, text=True) as daemon:
        try:
            url = next(line.split()[-1] for line in daemon.stderr if "listening on" in line)
            subprocess.run(under_callgrind("rdmarpc") + [
                "bench", url, "--depth", "64", "--seconds", str(seconds)],
                stdout=subprocess.DEVNULL, check=True, timeout=120)
        finally:
            daemon.terminate()
        calls = int(re.search(r"stopped after (\d+) calls", daemon.stderr.read())[1])
    return calls, total("rdmarpcd"), total("rdmarpc")


def per_call(programs, scheme):
    """The difference between a long run and a short one leaves out starting and stopping."""
    with tempfile.TemporaryDirectory() as scratch:
        short, long = (counted(programs, scheme, seconds, pathlib.Path(scratch))
                       for seconds in (0.5, 2.5))
    calls, server, client = (more - less for more, less in zip(long, short))
    return {"server": round(server / calls), "client": round(client / calls)}


def on_each_scheme(programs):
    return {scheme: per_call(programs, scheme) for scheme in ("tcp", "iwarp")}


if __name__ == "__main__":
    print(json.dumps(on_each_scheme(pathlib.Path(sys.argv[1]))))
