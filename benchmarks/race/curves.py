"""Skill against time: when snapshots are taken, how they are scored, and what a curve says."""

from typing import Any, NamedTuple

from actors.envs import task_for
from actors.envs.flappy.scoring import PipesPerDeath, games_for
from actors.scoring import EvalRollout
from common.config import Config

GOOD, GREAT = 100, 10_000  # pipes per death
DEATHS, MOST_GAMES = 30, 256
# A later snapshot is better, and needs a longer flight: so many pipes for each second of training.
PIPES_PER_SECOND = {"pixels": 50, "state5": 1000}
LEAST_PIPES = {"pixels": DEATHS * GOOD, "state5": 3 * GREAT}
FINAL_PIPES_PER_SECOND = {"pixels": 500, "state5": 20_000}
SEED, FINAL_SEED = 1000, 10_000  # training and selection use seeds above 2^64


class Point(NamedTuple):
    seconds: float
    updates: int
    pipes: int
    deaths: int

    @property
    def skill(self) -> PipesPerDeath:
        return PipesPerDeath(self.pipes, self.deaths)


def marks(seconds: float) -> list[float]:
    """Each a fifth later than the one before, from a quarter of a second on."""
    times = [0.25 * 1.2**step for step in range(60)]
    return [time for time in times if time < seconds / 1.1] + [seconds]


def fly(
    config: Config, network: Any, pipes: int, backend: str = "simulator", seed: int = SEED
) -> PipesPerDeath:
    """Greedy play of at least 30 whole episodes, unless it passes so many pipes first."""
    env = config.env.model_copy(update={"backend": backend})
    is_cheap = backend == "simulator" and env.observation != "pixels"
    most = MOST_GAMES if is_cheap else DEATHS
    seeds = range(seed, seed + games_for(pipes, most, most))
    flight = EvalRollout(task_for(env).for_scoring().make_envs(seeds), network, env.stack, DEATHS)
    while flight.playing and flight.points < pipes:
        flight.step()
    return PipesPerDeath.of_episodes(*flight.episodes())


def score_snapshot(config: Config, network: Any, seconds: float, updates: int) -> Point:
    observation = config.env.observation
    pipes = max(LEAST_PIPES[observation], int(seconds * PIPES_PER_SECOND[observation]))
    return Point(seconds, updates, *fly(config, network, pipes).stored())


def final_flight(config: Config, network: Any, seconds: float) -> PipesPerDeath:
    pipes = seconds * FINAL_PIPES_PER_SECOND[config.env.observation]
    return fly(config, network, int(pipes), seed=FINAL_SEED)


def arrival(points: list[Point], goal: int = GOOD) -> float | None:
    """When the first snapshot with so many pipes per death was taken."""
    return next((p.seconds for p in points if p.skill.value >= goal), None)


def updates_per_second(points: list[Point]) -> float:
    """Over the last two thirds of the run, when replay has filled and all is warm."""
    last = points[-1]
    first = next(point for point in points if point.seconds >= last.seconds / 3)
    return (last.updates - first.updates) / (last.seconds - first.seconds)
