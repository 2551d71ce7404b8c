"""Scores the newest weights by greedy play, round after round, and keeps the best."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from actors.envs import task_for
from actors.envs.base import VectorEnv
from actors.scoring import EvalRollout
from common.config import Config
from common.messages import Weights, WeightsId, WeightStore
from common.metrics import Metric
from common.networks import QNetwork
from common.reports import Best, Evaluation, EvaluatorReport, HighScore
from common.spec import Spec

DECISIONS_PER_SAMPLE = 3  # about what learning from a sample costs, in forward passes
LEVEL = 0.05  # the chance of turning away an agent that is as good as any before it


class Subscription:
    def __init__(self, weight_store: WeightStore, executor: Executor) -> None:
        self._weight_store = weight_store
        self._executor = executor
        self._latest: Weights | None = None
        self._call = executor.submit(weight_store.fetch, None, wait=True)

    def latest(self) -> Weights | None:
        """None until the learner has published."""
        if self._call.done():
            self._latest = self._call.result() or self._latest
            known = self._latest.id if self._latest else None
            self._call = self._executor.submit(self._weight_store.fetch, known, wait=True)
        return self._latest


@dataclass
class Round:
    weights: Weights
    rollout: EvalRollout
    is_recheck: bool
    """Of the best agent, on new games."""


class Evaluator:
    """Its pace follows the run's counters, not the clock, so that a serial run repeats exactly."""

    def __init__(
        self,
        config: Config,
        spec: Spec,
        envs: VectorEnv,
        weight_store: WeightStore,
        executor: Executor,
        best: Best | None = None,
    ) -> None:
        self._config = config
        self._envs = envs
        task = task_for(config.env)
        self._metric, self._rules = task.metric, task.eval_rules(config.evaluator)
        self._network = QNetwork(config, spec)
        self._network.bf16 = False  # a loaded agent plays in fp32, and may then choose otherwise
        self._subscription = Subscription(weight_store, executor)
        self._best = self._reported_best = best
        # An earlier start may have scored it under other limits, or in an older environment.
        self._recheck_due = best is not None and best.high_score is None
        self._round: Round | None = None
        self._last_evaluated: WeightsId | None = None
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
        self._work_covered += len(self._envs) / self._config.evaluator.share
        self._play()
        return True

    def evaluate_final(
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
                    return self._last_evaluated == weights.id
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
        if self._round is None and (self._recheck_due or latest.id != self._last_evaluated):
            weights = self._best.weights if self._best and self._recheck_due else latest
            self._network.import_arrays(weights.arrays)
            episodes = self._rules.episodes(len(self._envs))
            rollout = EvalRollout(self._envs, self._network, self._config.env.stack, episodes)
            self._round = Round(weights, rollout, self._recheck_due)
        return self._round is not None

    def _play(self, hurry: bool = False) -> None:
        """One decision in each game. In a hurry, the round ends as soon as it is fair to."""
        assert self._round is not None
        current, rollout = self._round, self._round.rollout
        rollout.step()
        self._decisions += len(self._envs)
        rival = None if current.is_recheck else self._unbeaten_skill()
        if rollout.playing and not self._rules.can_end_early(rollout.progress, rival, hurry):
            return
        self._round = None
        skill = self._metric.of_episodes(*rollout.episodes())
        if current.is_recheck:
            self._correct_best(skill)
        else:
            self._judge(current.weights, skill)

    def _unbeaten_skill(self) -> Metric | None:
        """The best agent's skill, if it outlasted its round."""
        skill = self._best.skill if self._best else None
        return skill if skill and self._rules.outlasted_round(skill) else None

    def _judge(self, weights: Weights, skill: Metric) -> None:
        """The best agent is the newest that is not shown to be worse than the run's record.

        Measured against the last winner instead, a slow decline would win every round.
        """
        self._last_evaluated = weights.id
        self._evaluations.append(Evaluation(weights.id.version, weights.decisions, skill))
        if self._best is None or self._best.high_score is None:
            self._best = Best(weights, skill, HighScore(skill))
        elif (rival := self._unbeaten_skill()) is not None and skill.rank < rival.rank:
            # With so few failures the test would pass almost any agent, so they are counted.
            # A winner by that count is partly lucky, so it is scored once more.
            self._recheck_due = not self._best.rechecked
        elif not skill.is_worse_than(
            self._best.high_score.skill, LEVEL / self._best.high_score.rounds
        ):
            self._best = Best(weights, skill, _with_round(self._best.high_score, skill))

    def _correct_best(self, skill: Metric) -> None:
        assert self._best is not None
        high_score = self._best.high_score or HighScore(skill)
        self._best = replace(self._best, skill=skill, high_score=high_score, rechecked=True)
        self._recheck_due = False


def _with_round(high_score: HighScore, skill: Metric) -> HighScore:
    earlier = high_score.skill
    if earlier.is_worse_than(skill, LEVEL / high_score.rounds):  # those before no longer compete
        return HighScore(skill)
    higher = max(skill, earlier, key=lambda each: (each.interval[0], each.rank))
    return HighScore(higher, high_score.rounds + 1)
