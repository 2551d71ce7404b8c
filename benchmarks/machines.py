"""Whether the pixel preset still learns on a lesser machine, with many actors, and after a resume.

    python -m benchmarks.machines

About 8 minutes, on Linux. Each run trains for a minute in all, and its last weights are scored.
"""

import os
import sys
import tempfile
from functools import partial
from typing import Any

from actors.agent import load_agent
from actors.envs.flappy.scoring import PipesPerDeath
from benchmarks.commands import train
from benchmarks.race.curves import fly
from benchmarks.results import remembered
from common import checkpoint
from common.storage import Folder
from deploy.runtime.process import use_threads

PIPES = 30_000
ONE_CORE = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
# The command's prefix, and the flags of each of its starts.
CASES = {
    "one-core": (ONE_CORE, ["--minutes 1"]),
    "one-core-fp32": (ONE_CORE, ["--minutes 1 --learner.precision fp32"]),
    "12-actors": ([], ["--minutes 1 --actors 12"]),
    "resumed": (ONE_CORE, ["--minutes 0.9", "--minutes 1 --resume"]),
    "resumed-without-replay": (
        ONE_CORE,
        ["--minutes 0.9 --replay.save false", "--minutes 1 --resume"],
    ),
}


def measure(prefix: list[str], starts: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run:
        for flags in starts:
            status = train(run, "--seed", 1, *flags.split(), prefix=prefix)
        agent = load_agent(checkpoint.committed(Folder.at(run), ["final"])[0].path)
    skill = fly(agent.config, agent.network, PIPES)
    return {"updates": status.updates, "weight_lag": status.weight_lag, "skill": skill.stored()}


def main() -> None:
    use_threads(1)
    for name in sys.argv[1:] or CASES:
        result = remembered(f"machines-{name}", partial(measure, *CASES[name]))
        counts = f"{result['updates']:,} updates, weight lag {result['weight_lag']}"
        print(f"{name}: {counts}, {PipesPerDeath(*result['skill'])}", flush=True)


if __name__ == "__main__":
    main()
