"""The NFS client beside libnfs, and cp beside a local copy."""
import glob
import os
import pathlib
import shutil
import subprocess
import tempfile
import time
from statistics import median

from loads import figures
from report import short, table

PORTS = {"libnfs": 2055, "tcp": 2055, "iwarp": 2056}
LIBRARY_LOADS = {  # With their labels, libnfs's load, and their targets.
    "small": ("20,000 files of 4 KiB by path", "small", 3),
    "small_cold": ("The same, with no cache", "small", None),
    "small_trusting": ("The same, without revalidation", "small", None),
    "read_4k": ("4 KiB reads of an open file", "read_4k", 2),
    "read_1m": ("1 MiB reads", "read_1m", 1.3),
    "write_1m": ("1 MiB writes", "write_1m", 1.3),
}
COPY_TARGETS = {"memory": ("tmpfs", 3), "export": ("a disk", 4)}
DAEMON_FLAGS = ["--listen", "tcp://127.0.0.1:2055", "--listen", "iwarp://127.0.0.1:2056",
                "--export", "export", "--export", "memory", "--no-root-squash",
                "--state-dir", "state"]


def library_round(loads):
    rates = {}
    for path in ["export/large", *glob.glob("export/many/*")]:
        pathlib.Path(path).read_bytes()  # So that it is in the page cache.
    with loads.daemon(*DAEMON_FLAGS):
        for load, (_, baseline, _) in LIBRARY_LOADS.items():
            folder = ("export/many" if baseline == "small"
                      else "memory" if load == "write_1m" else "export")
            # The small files need time to be seen more than once.
            seconds = loads.seconds * (4 if baseline == "small" else 1)
            for client, port in PORTS.items():
                if client != "libnfs" or load == baseline:
                    rates[client, load] = figures(
                        loads.programs / "clients", client, load, port, os.path.abspath(folder),
                        seconds)["calls_per_s"]
    return rates


def seconds_for(*commands):
    os.sync()
    began = time.monotonic()
    for command in commands:
        subprocess.run(command, check=True, timeout=600)
    return time.monotonic() - began


def copy_round(loads, tree):
    """Nothing is pinned here, and each copy goes to a new directory."""
    times = {}
    shutil.copytree(tree, "memory/warm", symlinks=True)  # It brings the tree into the cache.
    shutil.rmtree("memory/warm")
    with loads.daemon(*DAEMON_FLAGS, pinned=False):
        for folder in COPY_TARGETS:
            top = os.path.abspath(tempfile.mkdtemp(dir=folder))

            def ours(flags, name):
                return [loads.programs / "rdmarpc", "cp", flags, f"{tree}/.",
                        f"iwarp://127.0.0.1:2056{top}/{name}"]
            times[folder, "local"] = seconds_for(["cp", "-r", tree, f"{top}/local"], ["sync"])
            times[folder, "plain"] = seconds_for(ours("-r", "plain"))
            times[folder, "kept"] = seconds_for(ours("-rp", "kept"))
            times[folder, "again"] = seconds_for(ours("-rpu", "kept"))
            subprocess.run(["diff", "-r", "--no-dereference", tree, f"{top}/plain"], check=True)
            # ext4 without a journal is slow to make files where many have just been removed.
            if folder == "memory":
                shutil.rmtree(top)
    return times


def ratio_cells(rounds, ours, theirs, target, is_cost):
    ratios = [each[ours] / each[theirs] for each in rounds]
    ratio = median(ratios)
    met = target and (ratio <= target if is_cost else ratio >= target)
    verdict = f"at {'most' if is_cost else 'least'} {target}: {'met' if met else '**not met**'}"
    return [f"{ratio:.2f} ({min(ratios):.2f} to {max(ratios):.2f})", verdict if target else ""]


def library_table(rounds):
    def rate(key):
        return f"{short(median(each[key] for each in rounds) / 1e3)} k/s"
    return table(["Work", "Scheme", "rdmarpc", "libnfs", "Ratio (spread)", "Target"], [
        [label, f"{scheme}://", rate((scheme, load)), rate(("libnfs", baseline)),
         *ratio_cells(rounds, (scheme, load), ("libnfs", baseline), target, False)]
        for load, (label, baseline, target) in LIBRARY_LOADS.items()
        for scheme in ["tcp", "iwarp"]])


def copy_table(rounds):
    def line(work, ours, peer, theirs, target):
        def seconds(key):
            return f"{short(median(each[key] for each in rounds))} s"
        return [work, seconds(ours), peer, seconds(theirs),
                *ratio_cells(rounds, ours, theirs, target, True)]
    lines = []
    for folder, (place, target) in COPY_TARGETS.items():
        local, plain = (folder, "local"), (folder, "plain")
        lines += [line(f"`cp -r` to {place}", plain, "`cp -r && sync`", local, target),
                  line(f"`cp -rp` to {place}", (folder, "kept"), "`cp -r && sync`", local, None),
                  line("`cp -rpu` again", (folder, "again"), "Our `cp -r`", plain, 0.25)]
    return table(["Work", "rdmarpc", "Baseline", "", "Ratio (spread)", "Target"], lines)


def measure(loads, rounds, tree):
    """Returns the tables, and every run. The copies are slow, so they get 3 rounds at most."""
    library = [library_round(loads) for _ in range(rounds)]
    copies = [copy_round(loads, tree) for _ in range(min(rounds, 3))]
    runs = [{" ".join(key): value for key, value in each.items()} for each in library + copies]
    return library_table(library) + copy_table(copies), runs
