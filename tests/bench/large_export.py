"""What a call costs a daemon without privileges, in a small export and in a large one.

    large_export.py BINARIES      as root, for a tmpfs of its own; it needs 3 GiB of memory
"""
import contextlib
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "support"))
import nfs3  # noqa: E402

SIZES = 20_000, 2_000_000
IN_A_DIRECTORY = 200
IN_USE = 100
DEPTH = 10_001
NOBODY = 65534


@contextlib.contextmanager
def as_nobody():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def fill(top, files):
    for number in range(files // IN_A_DIRECTORY):
        (top / str(number)).mkdir()
        directory = os.open(top / str(number), os.O_PATH)
        for name in range(IN_A_DIRECTORY):
            os.mknod(f"file-{name}", dir_fd=directory)
        os.close(directory)


@contextlib.contextmanager
def serving(folder, top):
    """Gives a client, and a function that tells the daemon's peak memory."""
    command = [folder / "rdmarpcd", "--listen", "tcp://127.0.0.1:0", "--export", top,
               "--memory", "16MiB", "--state-dir", folder / "state",
               "--admin-socket", folder / f"{top.name}.sock"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, user=NOBODY) as daemon:
        status = pathlib.Path(f"/proc/{daemon.pid}/status")
        try:
            url = next(line.split()[-1] for line in daemon.stderr if "listening on" in line)
            yield nfs3.Server(url), lambda: int(re.search(r"HWM:\s+(\d+)", status.read_text())[1])
        finally:
            daemon.terminate()


def timed(server, handle, expected=0):
    began = time.perf_counter()
    status = server.status(handle)
    assert status == expected, status
    return (time.perf_counter() - began) * 1e6


class Export:
    def __init__(self, folder, files):
        self.top = folder / str(files)
        with as_nobody():
            self.top.mkdir()
            fill(self.top, files)
        step = files // IN_A_DIRECTORY // IN_USE
        self.paths = [f"{number * step}/file-7" for number in range(IN_USE)]
        with serving(folder, self.top) as (server, _):
            self.root = server.mount(self.top)
            self.handles = [server.find(self.root, path) for path in self.paths]
        self.server = None

    def unchanged(self, index):
        return timed(self.server, self.handles[index])

    def linked_and_removed(self, index):
        self.server.link(self.handles[index], self.root, b"twin")
        self.server.remove(self.root, b"twin")
        return self.unchanged(index)

    def renamed_locally(self, index):
        os.rename(self.top / self.paths[index], self.top / f"0/moved-{index}")
        return self.unchanged(index)

    def removed_locally(self, index):
        os.remove(self.top / f"0/moved-{index}")
        return timed(self.server, self.handles[index], nfs3.STALE)

    def list_all(self):
        """It makes the daemon see more names than it can keep."""
        url = "tcp://127.0.0.1:%d" % self.server.stream.getpeername()[1]
        for directory in sorted(os.listdir(self.top))[:1500]:
            subprocess.run([binaries / "rdmarpc", "ls", "-l", f"{url}{self.top}/{directory}"],
                           stdout=subprocess.DEVNULL, check=True)


def compare(exports, name, measure):
    """The two take turns, so that both meet the same noise."""
    times = zip(*([measure(each, index) for each in exports] for index in range(IN_USE)))
    small, large = ([statistics.median(each), max(each)] for each in times)
    print(f"{name:34}{small[0]:7.0f}{large[0]:7.0f} us  ratio {large[0] / small[0]:.2f};"
          f" slowest {small[1] / 1000:.1f} and {large[1] / 1000:.1f} ms")


def measure_depth(folder):
    top = folder / "deep"
    with as_nobody():
        top.mkdir()
        directory = os.open(top, os.O_PATH)
        for _ in range(DEPTH):
            os.mkdir("d", dir_fd=directory)
            inner = os.open("d", os.O_PATH, dir_fd=directory)
            os.close(directory)
            directory = inner
        os.close(directory)
    with serving(folder, top) as (server, _):
        deepest = server.find(server.mount(top), "/".join("d" * DEPTH))
        print(f"At depth {DEPTH}: {timed(server, deepest) / 1000:.1f} ms")
    with serving(folder, top) as (server, _):
        print(f"The same, first after a restart: {timed(server, deepest) / 1e6:.1f} s")


def main(folder):
    shutil.copy(binaries / "rdmarpcd", folder)
    exports = [Export(folder, files) for files in SIZES]
    with contextlib.ExitStack() as stack:
        peaks = []
        for each in exports:
            each.server, peak = stack.enter_context(serving(folder, each.top))
            peaks.append(peak)
        print(f"Median GETATTR of {IN_USE} handles, among {SIZES[0]} and {SIZES[1]} files")
        compare(exports, "first after a restart", Export.unchanged)
        compare(exports, "in use", Export.unchanged)
        for each in exports:
            each.list_all()
        compare(exports, "after a long listing", Export.unchanged)
        compare(exports, "after LINK and REMOVE", Export.linked_and_removed)
        compare(exports, "after a local rename", Export.renamed_locally)
        compare(exports, "after a local rm", Export.removed_locally)
        print("Peak memory: {:.0f} and {:.0f} MiB".format(*(peak() / 1024 for peak in peaks)))
    measure_depth(folder)


binaries = pathlib.Path(sys.argv[1]).resolve()
with tempfile.TemporaryDirectory() as scratch:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "nr_inodes=3M", "large", scratch], check=True)
    try:
        main(pathlib.Path(scratch))
    finally:
        subprocess.run(["umount", "-l", scratch], check=True)
