"""What `flapx evaluate` found, as text, as a comparison and as plain data."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

import numpy as np

from actors.agent import Agent
from actors.scoring import Score
from common.config import EnvConfig
from common.skill import Merit, Skill
from deploy.watch.wording import aligned, counted

QUANTILES = {"min": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "max": 1}


def tally(merit: Merit) -> str:
    if isinstance(merit, Skill):
        return f"{counted(merit.pipes, 'pipe')}, {counted(merit.deaths, 'death')}"
    return counted(merit.episodes, "episode")


@dataclass(frozen=True)
class Scorecard:
    name: str
    agent: Agent
    score: Score
    backend: str
    seed: int
    max_pipes: int | None
    seconds: float
    interrupted: bool

    @property
    def measure(self) -> str:
        return self.agent.config.env.measure

    @property
    def spread(self) -> dict[str, float]:
        """Each figure is one that an episode had. Empty if none ended."""
        values = self.score.episodes[self.measure]
        return {
            name: np.quantile(values, share, method="inverted_cdf").item()
            for name, share in QUANTILES.items()
            if len(values)
        }

    @property
    def setting(self) -> str:
        env = self.agent.config.env
        game = "the real game" if self.backend == "real" else "the simulator"
        if env.pipe_gap != EnvConfig().pipe_gap:
            game += f" with a gap of {env.pipe_gap}"
        return f"on {game if env.is_flappy else env.id}{' (interrupted)' * self.interrupted}"

    def as_dict(self) -> dict[str, Any]:
        merit, episodes = self.score.skill, self.score.episodes
        report = {
            "checkpoint": str(self.agent.source.folder),
            "episodes": len(episodes),
            "mean_reward": float(episodes["reward"].mean()) if len(episodes) else None,
            "interval": [end if isfinite(end) else None for end in self.score.interval]
            if len(episodes)
            else None,
            "spread": self.spread,
            "seed": self.seed,
            "seconds": round(self.seconds, 2),
            "interrupted": self.interrupted,
        }
        if not isinstance(merit, Skill):
            return report | {"env": self.agent.config.env.id}
        return report | {
            **merit._asdict(),
            "pipes_per_death": merit.value,
            "mean_score": float(episodes["score"].mean()),
            "best_score": int(episodes["score"].max()),
            "game": self.backend,
            "pipe_gap": self.agent.config.env.pipe_gap,
            "max_pipes": self.max_pipes,
        }

    def __str__(self) -> str:
        merit, episodes = self.score.skill, self.score.episodes
        played = tally(merit)
        spread = ", ".join(f"{name} {value:,.6g}" for name, value in self.spread.items())
        if isinstance(merit, Skill):
            played += f" in {counted(len(episodes), 'episode')}"
            played += f" of up to {self.max_pipes:,} pipes" if self.max_pipes else ""
            if alive := len(episodes) - merit.deaths:
                spread += f" ({alive:,} ended with the bird alive)"
            spread += f"; mean reward {episodes['reward'].mean():,.1f}"
        return (
            f"{self.score}\n{played}, {self.setting}\n{self.measure}s: {spread or 'none'}\n"
            f"agent: {self.agent.source.folder}"
        )


def _rank(card: Scorecard) -> tuple[float, ...]:
    return bool(card.spread), *card.score.skill.rank


def compare(cards: list[Scorecard]) -> str:
    """The best first."""
    rows = [["run", "episodes", *QUANTILES, ""]]
    settings = {card.setting for card in cards}
    for card in sorted(cards, key=_rank, reverse=True):
        spread = [f"{value:,.6g}" for value in card.spread.values()] or ["-"] * len(QUANTILES)
        verdict = f"{card.score}{f', {card.setting}' * (len(settings) > 1)}"
        rows.append([card.name, f"{len(card.score.episodes):,}", *spread, verdict])
    lines = aligned(rows, f"<>{'>' * len(QUANTILES)}<")
    card = cards[0]
    cap = f" of up to {card.max_pipes:,} pipes" if card.max_pipes else ""
    where = f", {card.setting}" * (len(settings) == 1)
    return "\n".join([f"{card.measure}s{cap}, from seed {card.seed}{where}", *lines])
