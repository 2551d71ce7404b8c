"""What more actors bring in an environment that waits 4 ms a step. About an hour, on Linux.

    make slow-env [ARGS="flapx 'SB3 PPO'"]

The entry on two nodes needs root.
"""

import argparse
import json
from functools import partial
from statistics import median

from matplotlib.figure import Figure

from benchmarks.commands import python
from benchmarks.results import RESULTS, remembered
from benchmarks.slow_env import ours
from benchmarks.slow_env.goal import GOAL, MOST_SECONDS, Result
from benchmarks.slow_env.peers import PEERS
from deploy.runtime.process import use_threads


def run_peer(name: str, workers: int, seed: int) -> Result:
    _, output = python("-m", "benchmarks.slow_env.peers", name, workers, seed)
    return json.loads(output.splitlines()[-1])


# How to run each entry, and its numbers of workers. None leaves that to flapx.
ENTRIES = {
    "flapx by default": (ours.run, [None]),
    "flapx": (ours.run, [1, 2, 4, 8, 16]),
    "flapx on two nodes": (ours.run_on_two_nodes, [8]),
} | {name: (partial(run_peer, name), [4, 16]) for name in PEERS}
SEEDS = {None: [1, 2, 3], 16: [1, 2, 3]}  # These rows decide the race. The others have one seed.


def medians(results: list[Result]) -> Result:
    """A run that never arrived counts as one that took for ever."""
    return Result(
        **{key: median(each[key] or float("inf") for each in results) for key in results[0]}
    )


def plot(table: dict[str, dict[int | None, Result]]) -> None:
    figure = Figure((10, 4), layout="constrained")
    titles = {"steps_per_second": "steps a second", "arrival": f"seconds to a reward of {GOAL}"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for number, (name, rows) in enumerate(table.items()):
            values, look = [row[key] for row in rows.values()], {"color": f"C{number}"}
            if None in rows:
                axes.axhline(values[0], linestyle="--", label=name, **look)
            else:
                axes.plot([*rows], values, "o-", label=name, **look)
        axes.set(xscale="log", xlabel="actors, subprocesses or env runners", title=title)
        axes.set_xticks(counts := ENTRIES["flapx"][1], map(str, counts))
        axes.set_ylim(bottom=0)
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(RESULTS / "slow-env.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("entries", nargs="*", choices=ENTRIES)
    arguments = parser.parse_args()
    use_threads(1)
    table: dict[str, dict[int | None, Result]] = {}
    for name in arguments.entries or ENTRIES:
        run, counts = ENTRIES[name]
        for count in counts:
            results = [
                remembered(f"slow-env {name} {count} {seed}", partial(run, count, seed))
                for seed in SEEDS.get(count, [1])
            ]
            row = table.setdefault(name, {})[count] = medians(results)
            arrival = f"{row['arrival']:.0f}".replace("inf", f"over {MOST_SECONDS}")
            print(
                f"{name}, {count or 'its own'} workers: {row['steps_per_second']:,.0f} steps/s, "
                f"first step after {row['startup']:.0f} s, {GOAL} after {arrival} s",
                flush=True,
            )
    plot(table)


if __name__ == "__main__":
    main()
