"""Sets each figure beside its baseline from the same round, and makes the tables."""
from statistics import median

from loads import NFS4_LOADS, NFS4_SERVERS, NFS_LOADS, NFS_SERVERS

UNITS = {"p50": (1, "us"), "mean_us": (1, "us"), "calls_per_s": (1e3, "k/s"),
         "bytes_per_s": (1e9, "GB/s"), "final_bytes_each": (1024, "KiB"),
         "server_us": (1, "us")}
COSTS = ("p50", "mean_us", "final_bytes_each", "server_us")


def series(runs, name, key):
    return [run["latency_us"][key] if key == "p50" else run[key] for run in runs[name]]


def split_nfs(runs):
    """Makes a load of each operation on each server."""
    kinds = [("nfs", NFS_LOADS, NFS_SERVERS), ("nfs4", NFS4_LOADS, NFS4_SERVERS)]
    return {f"{load} {server}": [{"calls_per_s": run[load][index]} for run in runs[kind]]
            for kind, loads, servers in kinds
            for load in loads for index, server in enumerate(servers)}


def nfs_comparisons(runs):
    def ganesha(load, servers):
        return max((f"{load} {pool}" for pool in servers[:2]),
                   key=lambda name: median(series(runs, name, "calls_per_s")))
    rows = [(f"NFS {label}{suffix}", f"{load} {server}", "Ganesha", ganesha(load, NFS_SERVERS),
             "calls_per_s", target if server == "root" else None)
            for server, suffix in [("root", ""), ("user", ", as an ordinary user")]
            for load, (label, target) in NFS_LOADS.items()]
    for load in NFS4_LOADS:
        ours = (f"NFS 4.2 {NFS_LOADS[load][0]}", f"{load} 4.2")
        rows += [(*ours, "Our version 3", f"{load} 3", "calls_per_s", 0.75),
                 (*ours, "Ganesha's 4.2", ganesha(load, NFS4_SERVERS), "calls_per_s", 1)]
    return rows


def comparisons(runs):
    runs = runs | split_nfs(runs)
    stream = max("stream poll", "stream sleep",
                 key=lambda name: median(series(runs, name, "bytes_per_s")))
    wanted = [
        ("Empty call, polling", "poll", "bare TCP", "bare poll", "p50", 1.15),
        ("Empty call, polling", "poll", "UCX on TCP", "ucx tcp", "p50", 1),
        ("Empty call, sleeping", "sleep", "libtirpc", "libtirpc", "p50", 1),
        ("Empty call, sleeping", "sleep", "bare TCP", "bare sleep", "p50", None),
        ("Empty calls, depth 64", "depth 64", "bare TCP, depth 1", "bare poll", "calls_per_s", 16),
    ]
    for size, targets in [("1MiB", {"off": 0.9, "on": 0.8}), ("32KiB", {"off": 0.7, "on": 0.7})]:
        wanted += [(f"{size} {op}s, CRC {crc}", f"{op} {size} crc {crc}", "bare TCP", stream,
                    "bytes_per_s", targets[crc]) for crc in targets for op in ["read", "write"]]
    wanted += [
        ("1MiB reads, tcp://", "tcp reads", "bare TCP", stream, "bytes_per_s", 0.9),
        ("Engines alone, depth 1", "engines 1", "UCX in memory", "ucx memory", "mean_us", 2),
        ("Engines alone, depth 64", "engines 64", "UCX in memory", "ucx memory rate",
         "calls_per_s", 0.3),
    ]
    wanted += nfs_comparisons(runs)
    wanted += [
        ("Two loops, a handler of 50 us", "loops 2 50", "One loop", "loops 1 50", "calls_per_s",
         1.7),
        ("Two loops, time for an empty call", "loops 2 0", "One loop", "loops 1 0", "server_us",
         1.15),
        ("1,000 connections", "crowd 1000 0 8", "10 connections", "crowd 10 0 8", "calls_per_s",
         0.5),
        ("Time for a call, with 1,000 connections (100 stalled)", "crowd 900 100 8",
         "100 (10 stalled)", "crowd 90 10 8", "server_us", None),
        ("Memory for a connection, with 1,000 (100 stalled)", "crowd 900 100 8",
         "100 (10 stalled)", "crowd 90 10 8", "final_bytes_each", None),
    ]
    rows = []
    for work, name, peer, peer_name, key, target in wanted:
        ours, theirs = series(runs, name, key), series(runs, peer_name, key)
        ratios = [one / other for one, other in zip(ours, theirs)]
        ratio, is_cost = median(ratios), key in COSTS
        rows.append({"work": work, "peer": peer, "measure": key, "ours": median(ours),
                     "theirs": median(theirs), "ratio": ratio, "least": min(ratios),
                     "most": max(ratios), "target": target, "is_cost": is_cost,
                     "met": target and (ratio <= target if is_cost else ratio >= target)})
    return rows


def table(heads, lines):
    return "".join(f"| {' | '.join(map(str, line))} |\n"
                   for line in [heads, ["---"] * len(heads), *lines]) + "\n"


def short(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def comparison_line(row):
    scale, unit = UNITS[row["measure"]]
    target = row["target"] and f"{'at most' if row['is_cost'] else 'at least'} {row['target']}"
    return [row["work"], f"{short(row['ours'] / scale)} {unit}", row["peer"],
            f"{short(row['theirs'] / scale)} {unit}",
            f"{row['ratio']:.2f} ({row['least']:.2f} to {row['most']:.2f})",
            f"{target}: {'met' if row['met'] else '**not met**'}" if target else ""]


def throttle_line(link, throttle, runs):
    return [link, throttle, short(median(run["calls_per_s"] for run in runs))] + [
        " / ".join(short(median(run["latency_us_by_op"][op][rank] for run in runs))
                   for rank in ["p50", "p99"]) for op in ["metadata", "read", "write"]]


def depth_line(rows):
    full = [row["ird"] for row in rows if row["bytes_per_s"] >= 0.95 * row["gigabits"] * 1e9 / 8]
    return min(full, default=f"over {rows[-1]['ird']}")


def tables(rows, runs, simulated, instructions):
    def middle(name, key, scale):
        return short(median(series(runs, name, key)) / scale)

    text = table(["Work", "rdmarpc", "Baseline", "", "Ratio (spread)", "Target"],
                 map(comparison_line, rows))
    text += table(["Instructions for an empty call", "Server", "Client", "Target"], [
        [f"{scheme}://", *(short(instructions[scheme][end]) for end in ["server", "client"]),
         f"{most:,} each: {'met' if max(instructions[scheme].values()) <= most else '**not met**'}"]
        for scheme, most in [("tcp", 1200), ("iwarp", 1800)]])
    text += table(["The daemon", "Measured", "Target"], [
        ["Idle", middle("crowd 100 0 0", "empty_bytes", 1 << 20) + " MiB", "under 20 MiB"],
        ["Each connection, idle after a full window",
         middle("crowd 100 0 0", "server_bytes_each", 1024) + " KiB (in the client, "
         + middle("crowd 100 0 0", "client_bytes_each", 1024) + " KiB)", "under 256 KiB"],
        ["The busier of two loops, for one host",
         middle("loops 2 0", "busier_share", 0.01) + "% of the calls", "at most 60%"],
        ["100 idle connections", middle("crowd 100 0 0", "core_share", 0.01) + "% of a core", ""],
        ["1,000 connections, 100 stalled in 16 MiB of writes each",
         middle("crowd 900 100 8", "final_bytes", 1 << 20) + " MiB", ""]])
    text += table(
        ["Link, round trip", "Throttle", "Calls/s", "Metadata", "Reads", "Writes"],
        [throttle_line(f"{row['gigabits']} Gb/s, {row['round_trip_us']:,} us",
                       "on" if row["throttle"] else "off", [row])
         for row in simulated["throttle"] if row["round_trip_us"] in (10, 100, 1000)]
        + [throttle_line("Relay, 4,000 us", each, runs[f"relay {each}"]) for each in ["on", "off"]])
    trips = sorted({row["round_trip_us"] for row in simulated["depth"]})
    text += table(["IRD for 95% of the link"] + [f"{trip:,} us" for trip in trips], [
        [f"{size >> 10:,} KiB segments, {speed} Gb/s"] + [
            depth_line([row for row in simulated["depth"] if (speed, size, trip) == (
                row["gigabits"], row["segment_bytes"], row["round_trip_us"])]) for trip in trips]
        for size in [4096, 1 << 20] for speed in [10, 100]])
    error = max(abs(row["bytes_per_s"] / row["formula_bytes_per_s"] - 1)
                for row in simulated["depth"])
    return text + f"The simulated bandwidth is within {error:.1%} of the formula.\n"
