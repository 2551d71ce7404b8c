"""The skill that the presets reach through `python -m deploy.local`. About 20 minutes.

    python -m benchmarks.learning

Each run's best agent flies the real game until 30 deaths or ten times the target in pipes. A longer
flight in the simulator then narrows the interval.
"""

import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

from actors.agent import load_agent
from actors.scoring import score
from benchmarks.results import remembered
from common.skill import Skill
from common.storage import Folder
from deploy.desk import Desk

TRIALS = [("pixels", 3, 100), ("state", 1, 500)]  # preset, minutes, target in pipes per death
SEEDS = (1, 2, 3)
DEATHS = 30


def measure(preset: str, minutes: float, target: int, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run:
        flags = ["--preset", preset, "--minutes", minutes, "--seed", seed, "--run-dir", run]
        command = [sys.executable, "-m", "deploy.local", *map(str, flags)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        status, agent = Desk(Folder.at(run)).status(), load_agent(run)

    def fly(game: str, pipes: int) -> Skill:
        return score(agent, game, 0, lambda s: s.deaths >= DEATHS or s.pipes >= pipes).skill

    learner = status.stages["learner"]
    return {
        "real": fly("real", 10 * target),
        "simulator": fly("simulator", 2000 * target),
        "frames_per_second": status.frames / status.seconds,
        "updates_per_second": status.updates / status.seconds,
        "learner_waiting": learner.waiting_seconds
        / (learner.waiting_seconds + learner.busy_seconds),
    }


def main() -> None:
    for preset, minutes, target in TRIALS:
        for seed in SEEDS:
            name = f"learning-{preset}-{seed}"
            result = remembered(name, partial(measure, preset, minutes, target, seed))
            print(
                f"{preset}, {minutes} min, seed {seed}: "
                f"{result['frames_per_second']:,.0f} frames/s, "
                f"{result['updates_per_second']:,.0f} updates/s, "
                f"learner waits {result['learner_waiting']:.1%}"
            )
            for game in ("real", "simulator"):
                skill = Skill(*result[game])
                print(
                    f"  {game}: {skill.pipes:,} pipes, {skill.deaths} deaths; {skill}", flush=True
                )


if __name__ == "__main__":
    main()
