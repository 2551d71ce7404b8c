"""Races flapx against Stable-Baselines3 and RLlib. It takes hours, or minutes with --quick.

    make benchmark [ARGS=--quick]

Each run's result is kept in benchmarks/results, so a second try resumes. After a change to the
code, delete those of flapx.
"""

import argparse
import json
import re
from functools import partial

from benchmarks.race import entries, ours, peers, report
from benchmarks.results import RESULTS, recalled, remembered
from common.storage import Folder


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help=entries.quick.__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="Run only names that match.")
    arguments = parser.parse_args()
    form = "quick" if arguments.quick else "race"

    results: report.Results = {}
    field = map(entries.quick, entries.ENTRIES) if arguments.quick else entries.ENTRIES
    runs = [(entry, seed) for entry in field for seed in entry.seeds]
    # Rivals take turns, so that a change in the machine's speed affects them alike.
    for entry, seed in sorted(runs, key=lambda run: run[1]):
        name = entry.result_name(seed)
        if re.search(arguments.only, name):
            print(name, flush=True)
            remembered(name, partial((ours if entry.runner == "flapx" else peers).run, entry, seed))
        if result := recalled(name):
            done = results.setdefault(entry.task, {}).setdefault(entry.name, [])
            done.append(result | {"goal": entry.goal})
    Folder.at(RESULTS).write(f"{form}.json", json.dumps(results).encode())
    print(report.tables(results))
    report.plot(results, RESULTS / f"{form}.png")
    print(f"\nplot: {RESULTS / f'{form}.png'}")


if __name__ == "__main__":
    main()
