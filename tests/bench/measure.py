"""Runs every load in turn, several times, and writes results.json, results.md and the charts."""
import argparse
import json
import pathlib
import sys

import charts
import client_loads
import instructions
import loads
import report

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("programs", type=pathlib.Path)
parser.add_argument("output", type=pathlib.Path)
# Many short rounds, since a shared machine changes speed within seconds.
parser.add_argument("--rounds", type=int, default=21)
parser.add_argument("--seconds", type=float, default=0.4)
parser.add_argument("--brief", action="store_true", help="only show that everything runs")
parser.add_argument("--client", action="store_true", help="measure only the NFS client and cp")
options = parser.parse_args()
if options.brief:
    options.rounds, options.seconds = 1, 0.05

known = loads.Loads(options.programs, options.seconds)
client_text, client_runs = client_loads.measure(
    known, options.rounds, "/usr/include/rpcsvc" if options.brief else "/usr/include")
if options.client:
    print(client_text)
    sys.exit()

each = known.all()
runs = {name: [] for name in each}
for count in range(options.rounds):
    print(f"round {count + 1} of {options.rounds}", file=sys.stderr)
    for name, load in each.items():
        runs[name].append(load())
simulated = loads.figures(options.programs / "experiments", *["brief"] * options.brief)

counted = instructions.on_each_scheme(options.programs)

rows = report.comparisons(runs)
text = report.tables(rows, runs, simulated, counted) + "\n" + client_text
(options.output / "results.md").write_text(text)
(options.output / "results.json").write_text(
    json.dumps({"comparisons": rows, "runs": runs, "simulated": simulated,
                "instructions": counted, "client": client_runs}, indent=1))
charts.draw(options.output, rows, simulated)
print(text)
