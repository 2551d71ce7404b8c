"""Judges the newest weights by greedy play, round after round, and keeps the best."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

from actors.envs.games import Games
from actors.flight import Flight, games_for
from actors.subscription import Subscription
from common.config import Config
from common.messages import Weights, WeightsId
from common.networks import QNetwork
from common.protocols import WeightBoard
from common.reports import Best, Evaluation, EvaluatorReport, Record
from common.skill import Merit, Skill
from common.spec import Spec

DECISIONS_PER_SAMPLE = 3  # about what learning from a sample costs, in forward passes
LEVEL = 0.05  # the chance of turning away an agent that is as good as any before it
HOPELESS_DEATHS = 3  # beyond the best agent's; so many still give the curve a rough figure


def evaluator_games(config: Config) -> int:
    limits = config.evaluator
    if not config.env.is_flappy:
        return limits.games
    return games_for(limits.pipes, limits.deaths, limits.games)


@dataclass
class Round:
    weights: Weights
    flight: Flight
    is_recheck: bool
    """Of the best agent, on new games."""


class Evaluator:
    """Its pace follows the run's counters, not the clock, so that a serial run repeats exactly."""

    def __init__(
        self,
        config: Config,
        spec: Spec,
        games: Games,
        board: WeightBoard,
        executor: Executor,
        best: Best | None = None,
    ) -> None:
        self._config = config
        self._games = games
        self._network = QNetwork(config, spec)
        self._network.bf16 = False  # a loaded agent plays in fp32, and may then choose otherwise
        self._subscription = Subscription(board, executor)
        self._best = self._reported_best = best
        # An earlier start may have scored it under other limits, or in an older environment.
        self._recheck_due = best is not None and best.record is None
        self._round: Round | None = None
        self._judged: WeightsId | None = None
        self._work_covered: float | None = None
        """Evaluation pauses until training has done this much work."""
        self._decisions = 0
        self._evaluations: list[Evaluation] = []

    def step(self) -> bool:
        latest = self._subscription.latest()
        if latest is None:
            return False
        work = self._work(latest)
        if self._work_covered is None:
            self._work_covered = work
        if self._work_covered >= work or not self._has_round(latest):
            return False
        self._work_covered += len(self._games) / self._config.evaluator.share
        self._play()
        return True

    def judge_last(
        self, weights: Weights, seconds: float, should_stop: Callable[[], bool] = lambda: False
    ) -> bool:
        """Judges a run's final weights at once. Returns whether the time was enough for that."""
        deadline = time.monotonic() + seconds
        share = self._config.evaluator.share * self._work(weights)
        if self._round is not None and not self._round.is_recheck:
            self._round = None
        while self._has_round(weights):
            allowed = self._decisions + share
            while self._round is not None:
                late = time.monotonic() > deadline or should_stop()
                self._play(hurry=late or self._decisions >= allowed)
                if late:
                    return self._judged == weights.id
        return True

    def report(self) -> EvaluatorReport:
        changed = None if self._best is self._reported_best else self._best
        report = EvaluatorReport(self._decisions, self._evaluations, changed)
        self._decisions, self._evaluations, self._reported_best = 0, [], self._best
        return report

    def _work(self, weights: Weights) -> int:
        samples = weights.id.version * self._config.learner.batch_size
        return weights.decisions + DECISIONS_PER_SAMPLE * samples

    def _has_round(self, latest: Weights) -> bool:
        """Begins one, if none is under way and there is anything to judge."""
        if self._round is None and (self._recheck_due or latest.id != self._judged):
            weights = self._best.weights if self._best and self._recheck_due else latest
            self._network.import_arrays(weights.arrays)
            env = self._config.env
            episodes = self._config.evaluator.deaths if env.is_flappy else len(self._games)
            flight = Flight(self._games, self._network, env.stack, episodes)
            self._round = Round(weights, flight, self._recheck_due)
        return self._round is not None

    def _play(self, hurry: bool = False) -> None:
        """One decision in each game. In a hurry, the round ends as soon as it is fair to."""
        assert self._round is not None
        current, flight = self._round, self._round.flight
        flight.step()
        self._decisions += len(self._games)
        if flight.playing and not self._may_end_early(current, hurry):
            return
        self._round = None
        merit = flight.skill() if self._config.env.is_flappy else flight.returns()
        if current.is_recheck:
            self._correct_best(merit)
        else:
            self._judge(current.weights, merit)

    def _may_end_early(self, current: Round, hurry: bool) -> bool:
        if not self._config.env.is_flappy:  # the episodes that end first are no fair sample
            return False
        flight, rival = current.flight, None if current.is_recheck else self._unbeaten_skill()
        hopeless = rival is not None and flight.deaths >= rival.deaths + HOPELESS_DEATHS
        enough = flight.pipes >= self._config.evaluator.pipes
        # The last few episodes would take most of the time, and add little.
        mostly_over = 2 * flight.deaths >= self._config.evaluator.deaths
        return enough or ((hurry or hopeless or mostly_over) and flight.is_deep)

    def _unbeaten_skill(self) -> Skill | None:
        """The best agent's skill, if most of its episodes outlasted its round."""
        skill = self._best.skill if self._best else None
        outlasted = isinstance(skill, Skill) and 2 * skill.deaths < self._config.evaluator.deaths
        return skill if outlasted else None  # type: ignore[return-value]

    def _judge(self, weights: Weights, merit: Any) -> None:
        """The best agent is the newest that is not shown to be worse than the run's record.

        Measured against the last winner instead, a slow decline would win every round.
        """
        self._judged = weights.id
        self._evaluations.append(Evaluation(weights.id.version, weights.decisions, merit))
        if self._best is None or self._best.record is None:
            self._best = Best(weights, merit, Record(merit))
        elif (rival := self._unbeaten_skill()) is not None and merit.rank < rival.rank:
            # With so few deaths the test would let almost any agent pass, so they are counted.
            # A winner by that count is partly lucky, so it is scored once more.
            self._recheck_due = not self._best.rechecked
        elif not merit.is_worse_than(self._best.record.merit, LEVEL / self._best.record.rounds):
            self._best = Best(weights, merit, _with_round(self._best.record, merit))

    def _correct_best(self, merit: Merit) -> None:
        assert self._best is not None
        record = self._best.record or Record(merit)
        self._best = replace(self._best, skill=merit, record=record, rechecked=True)
        self._recheck_due = False


def _with_round(record: Record, merit: Any) -> Record:
    earlier: Any = record.merit
    if earlier.is_worse_than(merit, LEVEL / record.rounds):  # those before no longer compete
        return Record(merit)
    higher = max(merit, earlier, key=lambda each: (each.interval[0], each.rank))
    return Record(higher, record.rounds + 1)
