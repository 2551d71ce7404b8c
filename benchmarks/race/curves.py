"""Skill against time: when snapshots are taken, how they are scored, and what a curve says."""

from typing import Any, NamedTuple

from actors.flight import Flight, scoring_games
from common.config import Config
from common.skill import Skill

GOOD = 100  # pipes per death
DEATHS = 30
GAMES = {"pixels": 128, "state": 1024}
# The most pipes that a snapshot flies: on the way, and at the end.
PIPES = {"pixels": (30_000, 1_000_000), "state": (100_000, 10_000_000)}
FIRST_SEED = 1000  # training and selection use seeds above 2^64


class Point(NamedTuple):
    seconds: float
    updates: int
    pipes: int
    deaths: int

    @property
    def skill(self) -> Skill:
        return Skill(self.pipes, self.deaths)


def marks(seconds: float) -> list[float]:
    """Each a fifth later than the one before, from half a second on."""
    times = [0.5 * 1.2**step for step in range(60)]
    return [time for time in times if time < seconds / 1.1] + [seconds]


def fly(config: Config, network: Any, pipes: int, backend: str = "simulator") -> Skill:
    """Greedy play until 30 deaths or so many pipes.

    No more games start than can each get far, or first pipes would count for too much.
    """
    kind = "pixels" if config.env.observation == "pixels" else "state"
    env = config.env.model_copy(update={"backend": backend})
    skill = Skill(0, 0)
    for games in (4, 32, GAMES[kind]):
        flight = Flight(scoring_games(env, _seeds(games)), network, env.stack)
        limit = pipes - skill.pipes if games == GAMES[kind] else min(pipes - skill.pipes, games * 100)
        while flight.skill.pipes < limit and skill.deaths + flight.skill.deaths < DEATHS:
            flight.step()
        skill = skill.plus(flight.skill)
        if skill.deaths >= DEATHS or skill.pipes >= pipes:
            break
    return skill


def _seeds(games: int) -> range:
    return range(FIRST_SEED + games, FIRST_SEED + 2 * games)


def score_snapshot(config: Config, network: Any, point: Point, last: bool) -> Point:
    pipes = PIPES["pixels" if config.env.observation == "pixels" else "state"][last]
    return Point(point.seconds, point.updates, *fly(config, network, pipes))


def has_arrived(points: list[Point]) -> bool:
    return arrival(points) is not None


def arrival(points: list[Point]) -> float | None:
    """When the first snapshot with 100 pipes per death was taken."""
    return next((p.seconds for p in points if p.skill.pipes_per_death >= GOOD), None)


def updates_per_second(points: list[Point]) -> float:
    """Over the last two thirds of the run, when replay has filled and all is warm."""
    last = points[-1]
    first = next(point for point in points if point.seconds >= last.seconds / 3)
    return (last.updates - first.updates) / (last.seconds - first.seconds)
