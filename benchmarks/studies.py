"""Tabulates how soon the trials of finished sweeps learned, for the studies page.

    python -m benchmarks.studies examples/studies/state-rate.toml runs/state-rate

Each cell is the median over seeds, and the range.
"""

import sys
from collections import defaultdict
from math import inf
from pathlib import Path
from statistics import median

import numpy as np

from deploy.run.history import HISTORY, History
from deploy.tools.sweeps.design import design
from deploy.tools.sweeps.file import read_sweep_file

PIPES_PER_DEATH = 10


def milestones(run: Path) -> dict[str, float]:
    history = History((run / HISTORY).read_bytes())
    episodes, rounds = history["episodes"].rows, history["evaluations"].rows
    # At least 3 deaths are counted, so that a lucky few pipes are not enough.
    arrived = rounds["pipes"] >= PIPES_PER_DEATH * np.maximum(rounds["deaths"], 3)
    return {
        "frames until a pipe in training": min(
            episodes["frames"][episodes["score"] > 0], default=inf
        ),
        f"updates until the evaluator sees {PIPES_PER_DEATH}": min(
            rounds["updates"][arrived], default=inf
        ),
    }


def main() -> None:
    file, directory = map(Path, sys.argv[1:])
    seeds = defaultdict(list)
    for trial in design(read_sweep_file(file)):
        seeds[trial.variant.label].append(milestones(directory / trial.name))
    for label, results in seeds.items():
        print(label)
        for name in results[0]:
            values = [result[name] for result in results]
            cell = f"{median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"
            print(f"  {name}: {cell.replace('inf', 'never')}")


if __name__ == "__main__":
    main()
