"""Flappy Bird's metric, pipes per death, and evaluation rules that end even if no bird dies."""

from dataclasses import dataclass
from math import ceil, inf
from typing import Any, Self

import numpy as np

from actors.envs.base import EvalProgress, EvalRules
from common.metrics import TAIL, Count, Interval, MeanReward, Metric
from common.text import counted

OPENING_PIPES = 50
"""The number of pipes at an episode's start whose risk differs from that of later ones."""
FAIR_DEPTH = 4 * OPENING_PIPES
"""A round may end early once it has this many pipes for each episode under way."""
LEAST_SHARE_OF_A_ROUND = 1 / 3
HOPELESS_DEATHS = 3  # a round may end at this many deaths more than the best agent had


@dataclass(frozen=True)
class PipesPerDeath(Metric):
    """Pipes per death, which is the mean score of whole episodes."""

    name = "pipes per death"
    prometheus_name = "pipes_per_death"
    episode_field = "score"
    counts_unfinished_episodes = True
    log_scale = True
    history_columns = ("pipes", "deaths")

    pipes: Count
    deaths: Count

    @classmethod
    def of_episodes(cls, episodes: np.ndarray, terminated: np.ndarray) -> Self:
        return cls.estimate(episodes["score"][terminated], episodes["score"][~terminated])

    @classmethod
    def measure(cls, episodes: np.ndarray, terminated: np.ndarray) -> tuple[Self, Interval]:
        """Returns the raw pipes and deaths, with an interval that allows for truncation."""
        scores = episodes["score"]
        interval = interval_of_episodes(scores[terminated], scores[~terminated])
        return cls(int(scores.sum()), int(terminated.sum())), interval

    @classmethod
    def estimate(cls, ended: np.ndarray, unfinished: np.ndarray) -> Self:
        """Takes the scores of episodes that ended in a death, and of those that were cut short.

        An episode that is cut short has flown all of its opening, but only part of the rest. So
        openings are weighted down to the number that whole episodes would have had.
        """
        scores = np.concatenate([ended, unfinished])
        if not len(unfinished):
            return cls(int(scores.sum()), len(ended))
        opening = opening_length(unfinished)
        early_pipes, late_deaths = np.minimum(scores, opening).sum(), int((ended >= opening).sum())
        kept = (late_deaths + 1) / (late_deaths + len(unfinished))
        # Rounding up ensures that a bird that has died is never reported with no deaths.
        deaths = late_deaths + ceil(kept * (len(ended) - late_deaths))
        return cls(round(scores.sum() - (1 - kept) * early_pipes), deaths)

    @property
    def value(self) -> float:
        """No deaths counts as one, so that the bird never ranks below one that died once."""
        return self.pipes / max(self.deaths, 1)

    @property
    def rank(self) -> tuple[float, ...]:
        """No deaths counts as half of one, since rounds differ by a few pipes in length."""
        return self.pipes / (self.deaths or 0.5), -self.deaths

    @property
    def interval(self) -> Interval:
        """The 95% interval, from the Clopper-Pearson interval of the chance to pass a pipe."""
        from scipy.special import betaincinv

        pipes, deaths = self.pipes, self.deaths
        # With no death there is no upper end, so the lower one takes both tails.
        least = betaincinv(pipes, deaths + 1, TAIL if deaths else 2 * TAIL) if pipes else 0.0
        most = betaincinv(pipes + 1, deaths, 1 - TAIL) if deaths else 1.0
        return _odds(float(least)), _odds(float(most))

    def is_worse_than(self, other: Self, level: float = 0.05) -> bool:
        """Runs a one-sided binomial test on how the deaths are split between the two."""
        from scipy.special import betainc

        tries, other_tries = self.pipes + self.deaths, other.pipes + other.deaths
        if not self.deaths or not other_tries:
            return False
        share = tries / (tries + other_tries)
        return bool(betainc(self.deaths, other.deaths + 1, share) < level)

    def describe(self, interval: Interval) -> str:
        low, high = interval
        if self.deaths and not self.pipes:
            return "0 pipes per death (it passed none)"
        if high < inf:
            estimate = _rounded(self.value)
            return f"{estimate} pipes per death (95% interval {_rounded(low)} to {_rounded(high)})"
        reason = "no death after its first pipes"
        if not self.deaths:
            reason = f"no death in {self.pipes:,} pipes"
        return f"at least {_rounded(low)} pipes per death ({reason})"

    def describe_play(self) -> str:
        return f"{counted(self.pipes, 'pipe')}, {counted(self.deaths, 'death')}"

    @property
    def is_lower_bound(self) -> bool:
        return not self.deaths

    def counts(self) -> dict[str, int]:
        return {"pipes": self.pipes, "deaths": self.deaths}

    def history_row(self) -> dict[str, Any]:
        return self.counts()

    @classmethod
    def from_history(cls, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return rows["pipes"] / np.maximum(rows["deaths"], 1), rows["deaths"] == 0


class FlappyEvalRules(EvalRules):
    """A round is `evaluator.deaths` episodes, and ends early if they go on for too long."""

    decisions_per_sample = 3  # The simulator costs little beside the forward pass.

    @property
    def envs(self) -> int:
        return games_for(self.config.pipes, self.config.deaths, self.config.games)

    def episodes(self, envs: int) -> int:
        return self.config.deaths

    def can_end_early(self, progress: EvalProgress, best: Metric | None, hurry: bool) -> bool:
        pipes, deaths, playing = progress
        hopeless = isinstance(best, PipesPerDeath) and deaths >= best.deaths + HOPELESS_DEATHS
        # The last few episodes would take most of the time, and add little.
        mostly_over = 2 * deaths >= self.config.deaths
        is_deep = pipes >= FAIR_DEPTH * playing
        return pipes >= self.config.pipes or (is_deep and (hurry or hopeless or mostly_over))

    def outlasted_round(self, skill: Metric) -> bool:
        return isinstance(skill, PipesPerDeath) and 2 * skill.deaths < self.config.deaths

    def loses_to(self, skill: Metric, best: Metric) -> bool:
        """A run's last round may be cut short, which is no fault of a bird that never died."""
        assert isinstance(skill, PipesPerDeath) and isinstance(best, PipesPerDeath)
        is_flawless = not skill.deaths and skill.pipes >= LEAST_SHARE_OF_A_ROUND * best.pipes
        return not is_flawless and skill.rank < best.rank


def games_for(pipes: int, deaths: int, most: int) -> int:
    """Returns how many games a round can use while each still flies FAIR_DEPTH pipes."""
    return max(1, min(most, deaths, pipes // FAIR_DEPTH))


def opening_length(unfinished: np.ndarray) -> int:
    """Returns OPENING_PIPES, or fewer if the episodes were cut short sooner."""
    return min(OPENING_PIPES, int(np.median(unfinished)))


def interval_of_episodes(ended: np.ndarray, unfinished: np.ndarray) -> Interval:
    """Returns an interval for pipes per death, however early the episodes were cut short.

    It spans the interval of the raw counts and that of `PipesPerDeath.estimate`.
    """
    scores = np.concatenate([ended, unfinished])
    lows, highs = zip(
        PipesPerDeath(int(scores.sum()), len(ended)).interval,
        PipesPerDeath.estimate(ended, unfinished).interval,
        strict=True,
    )
    if len(unfinished) and not (ended >= opening_length(unfinished)).any():
        # No bird died after its opening, so there is no upper end; the scores give a lower one.
        return max(min(lows), min(MeanReward.of(scores).interval[0], lows[0])), inf
    return min(lows), max(highs)


def _odds(chance: float) -> float:
    return chance / (1 - chance) if chance < 1 else inf


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
