"""Draws ratios.svg, throttle.svg and depth.svg."""
from matplotlib import rcParams
from matplotlib.figure import Figure

rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rdmarpc", "font.size": 9})


def draw_ratios(figure, rows):
    axes = figure.subplots()
    rows = [row for row in reversed(rows) if row["target"]]
    for place, row in enumerate(rows):
        ratio, least, most, target = (1 / row[key] if row["is_cost"] else row[key]
                                      for key in ["ratio", "least", "most", "target"])
        axes.plot([least, most], [place] * 2, color="grey")
        axes.plot(ratio, place, "o", color="tab:blue" if row["met"] else "tab:red")
        axes.plot(target, place, "k|", markersize=11)
    axes.set_yticks(range(len(rows)), [f"{row['work']} / {row['peer']}" for row in rows])
    axes.set(xscale="log", xlabel="Speed, in times the baseline's (| is the target)",
             title="Loopback")
    axes.xaxis.set_major_formatter("{x:g}")


def draw_throttle(figure, rows):
    for axes, op in zip(figure.subplots(1, 3, sharey=True), ["metadata", "read", "write"]):
        for throttle, label in [(True, "throttle on"), (False, "throttle off")]:
            line = [row for row in rows if row["gigabits"] == 100 and row["throttle"] == throttle]
            axes.loglog([row["round_trip_us"] for row in line],
                        [row["latency_us_by_op"][op]["p99"] for row in line], "o-", label=label)
        axes.set(title=op, xlabel="Round trip (us)")
    figure.axes[0].set_ylabel("99th percentile (us)")
    figure.axes[0].legend()
    figure.suptitle("Simulated: the mixed load at 100 Gb/s, IRD 4")


def draw_depth(figure, rows):
    panels = [(size, speed) for size in [4096, 1 << 20] for speed in [10, 100]]
    for axes, (size, speed) in zip(figure.subplots(2, 2, sharex=True).flat, panels):
        for trip in sorted({row["round_trip_us"] for row in rows}):
            line = [row for row in rows if (size, speed, trip) == (
                row["segment_bytes"], row["gigabits"], row["round_trip_us"])]
            depths = [row["ird"] for row in line]
            formula, = axes.plot(depths, [row["formula_bytes_per_s"] / 1.25e8 for row in line])
            axes.plot(depths, [row["bytes_per_s"] / 1.25e8 for row in line], "o", markersize=4,
                      color=formula.get_color(), label=f"{trip:,} us")
        axes.set(title=f"{size >> 10:,} KiB segments, {speed} Gb/s", yscale="log", xlabel="IRD",
                 ylabel="Gb/s")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
    figure.axes[2].legend(title="Round trip")
    figure.suptitle("Simulated (points) and the formula (lines)")


def draw(folder, rows, simulated):
    for name, height, drawer, data in [("ratios", 7, draw_ratios, rows),
                                       ("throttle", 3.2, draw_throttle, simulated["throttle"]),
                                       ("depth", 6, draw_depth, simulated["depth"])]:
        figure = Figure((8.5, height), layout="constrained")
        drawer(figure, data)
        figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
