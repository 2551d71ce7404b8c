"""Scores an agent for `flapx evaluate`, and gives the result as text or as plain data."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from actors.agent import Agent
from actors.envs.base import ScoringLimits
from actors.scoring import Score, score
from common.metrics import Metric
from common.text import aligned
from deploy.driver.signals import StopSignal
from deploy.runtime.resources import usable_cores
from deploy.tools.plots.runs import spell

QUANTILES = {"min": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1}
PROGRESS_SECONDS = 0.5


@dataclass(frozen=True)
class Scorecard:
    name: str
    agent: Agent
    score: Score
    seed: int
    seconds: float
    interrupted: bool

    @property
    def measure(self) -> str:
        return self.score.skill.episode_field

    @property
    def spread(self) -> dict[str, float]:
        """Quantiles that are actual episode results, or an empty dict if no episode ended."""
        values = self.score.episodes[self.measure]
        return {
            name: np.quantile(values, share, method="inverted_cdf").item()
            for name, share in QUANTILES.items()
            if len(values)
        }

    @property
    def setting(self) -> str:
        changes = f" (changed: {spell(self.agent.changes)})" * bool(self.agent.changes)
        return f"on {self.score.task.title}{changes}{' (interrupted)' * self.interrupted}"

    def as_dict(self) -> dict[str, Any]:
        skill, episodes = self.score.skill, self.score.episodes
        report = {
            "checkpoint": str(self.agent.source.folder),
            "metric": self.score.skill.name,
            "value": self.score.skill.value if len(episodes) else None,
            "episodes": len(episodes),
            "mean_reward": float(episodes["reward"].mean()) if len(episodes) else None,
            "interval": [end if isfinite(end) else None for end in self.score.interval]
            if len(episodes)
            else None,
            "spread": self.spread,
            "changes": self.agent.changes,
            "seed": self.seed,
            "seconds": round(self.seconds, 2),
            "interrupted": self.interrupted,
        }
        return report | self.score.task.report_episodes(skill, episodes)

    def __str__(self) -> str:
        played, remark = self.score.task.describe_episodes(self.score.skill, self.score.episodes)
        spread = ", ".join(f"{name} {value:,.6g}" for name, value in self.spread.items())
        return (
            f"{self.score}\n{played}, {self.setting}\n"
            f"{self.measure}s: {spread or 'none'}{remark}\nagent: {self.agent.source.folder}"
        )


def score_agent(
    name: str,
    agent: Agent,
    limits: ScoringLimits,
    seed: int,
    stop: StopSignal,
    on_progress: Callable[[str], None],
) -> Scorecard:
    first_step_at: float | None = None
    shown = 0.0

    def played_seconds() -> float:
        """Counts from the first step, since loading or compiling the game may take seconds."""
        nonlocal first_step_at
        first_step_at = first_step_at or time.monotonic()
        return time.monotonic() - first_step_at

    def should_stop(so_far: Callable[[], Metric]) -> bool:
        nonlocal shown
        if (seconds := played_seconds()) - shown > max(PROGRESS_SECONDS, seconds / 100):
            shown = seconds
            on_progress(f"{name}, {seconds:.0f} s: {so_far().describe_play()}")
        return stop.requested or (limits.seconds is not None and seconds >= limits.seconds)

    backend = "simulator" if limits.simulator else "real"
    episodes, max_score = limits.episodes, limits.max_score or 0
    result = score(agent, backend, seed, should_stop, episodes, max_score, usable_cores())
    return Scorecard(name, agent, result, seed, played_seconds(), stop.requested)


def _rank(card: Scorecard) -> tuple[float, ...]:
    return bool(card.spread), *card.score.skill.rank


def compare(cards: list[Scorecard]) -> str:
    """Returns a table that compares the agents, with the best first."""
    rows = [["run", "episodes", *QUANTILES, ""]]
    settings = {card.setting for card in cards}
    for card in sorted(cards, key=_rank, reverse=True):
        spread = [f"{value:,.6g}" for value in card.spread.values()] or ["-"] * len(QUANTILES)
        verdict = f"{card.score}{f', {card.setting}' * (len(settings) > 1)}"
        rows.append([card.name, f"{len(card.score.episodes):,}", *spread, verdict])
    lines = aligned(rows, f"<>{'>' * len(QUANTILES)}<")
    card = cards[0]
    cap = card.score.task.episode_cap
    where = f", {card.setting}" * (len(settings) == 1)
    return "\n".join([f"{card.measure}s{cap}, from seed {card.seed}{where}", *lines])
