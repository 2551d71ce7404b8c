"""Judges the newest weights by greedy play, round after round, and keeps the best."""

from collections.abc import Callable
from concurrent.futures import Executor
from math import inf
from typing import Any

from actors.envs.games import Games
from actors.flight import Flight
from actors.subscription import Subscription
from common.config import Config
from common.messages import Weights, WeightsId
from common.networks import QNetwork
from common.protocols import WeightBoard
from common.reports import Best, Evaluation, EvaluatorReport
from common.skill import Merit
from common.spec import Spec

DECISIONS_PER_SAMPLE = 3  # about what learning from a sample costs, in forward passes


class Evaluator:
    """Its pace follows the run's counters, not the clock, so that a serial run repeats exactly."""

    def __init__(
        self,
        config: Config,
        spec: Spec,
        games: Games,
        board: WeightBoard,
        executor: Executor,
        record: Merit | None = None,
    ) -> None:
        self._config = config
        self._games = games
        self._network = QNetwork(config, spec)
        self._subscription = Subscription(board, executor)
        self._record: Any = record  # of the same kind as every other merit of this run
        self._round: tuple[Weights, Flight] | None = None
        self._judged: WeightsId | None = None
        self._work_covered: float | None = None
        """The run's work that the decisions made here so far are the allowed share of."""
        self._decisions = 0
        self._evaluations: list[Evaluation] = []
        self._new_best: Best | None = None

    def step(self) -> bool:
        latest = self._subscription.latest()
        if latest is None:
            return False
        work = self._work(latest)
        if self._work_covered is None:
            self._work_covered = work
        if self._work_covered >= work or (self._round is None and latest.id == self._judged):
            return False
        self._round = self._round or self._begin(latest)
        self._work_covered += len(self._games) / self._config.evaluator.share
        self._fly(*self._round)
        return True

    def judge_last(self, weights: Weights, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Judges a run's final weights at once, in no more than the evaluator's share of it all."""
        allowed = self._decisions + self._config.evaluator.share * self._work(weights)
        if not self._config.env.is_flappy:  # the episodes that end first are no fair sample
            allowed = inf
        _, flight = self._round = self._begin(weights)
        while self._round is not None and self._decisions < allowed:
            if should_stop():
                return
            self._fly(weights, flight)
        if self._round is not None and flight.skill.tries:
            self._judge(weights, flight.skill)

    def report(self) -> EvaluatorReport:
        report = EvaluatorReport(self._decisions, self._evaluations, self._new_best)
        self._decisions, self._evaluations, self._new_best = 0, [], None
        return report

    def _work(self, weights: Weights) -> int:
        samples = weights.id.version * self._config.learner.batch_size
        return weights.decisions + DECISIONS_PER_SAMPLE * samples

    def _begin(self, weights: Weights) -> tuple[Weights, Flight]:
        self._network.import_arrays(weights.arrays)
        env = self._config.env
        return weights, Flight(self._games, self._network, env.stack, restart=env.is_flappy)

    def _fly(self, weights: Weights, flight: Flight) -> None:
        flight.step()
        self._decisions += len(self._games)
        enough = self._config.evaluator
        if not self._config.env.is_flappy:
            if not flight.playing.any():
                self._judge(weights, flight.returns)
        elif flight.skill.deaths >= enough.deaths or flight.skill.pipes >= enough.pipes:
            self._judge(weights, flight.skill)

    def _judge(self, weights: Weights, skill: Merit) -> None:
        """The best agent is the newest that is not shown to be worse than an earlier one.

        The bar is the run's record and not the last winner, or a slow decline would win each time.
        """
        self._round, self._judged = None, weights.id
        self._evaluations.append(Evaluation(weights.id.version, weights.decisions, skill))
        if self._record is None or skill.interval[0] >= self._record.interval[0]:
            self._record = skill
        if not skill.is_worse_than(self._record):
            self._new_best = Best(weights, skill, self._record)
