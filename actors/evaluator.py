"""The evaluator, which scores the newest weights in greedy rounds and keeps the best agent."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from actors.envs import task_for
from actors.envs.base import VectorEnv
from actors.scoring import EvalRollout
from common.checkpoint_files import encode_agent
from common.config import Config
from common.messages import Weights, WeightsId, WeightStore
from common.metrics import Metric
from common.networks import QNetwork
from common.reports import Best, Evaluation, EvaluatorReport, HighScore
from common.spec import Spec

SIGNIFICANCE = 0.05  # the chance of rejecting an agent that is as good as any before it


class Evaluator:
    """Paces itself by the run's counters, not the clock, so a serial run repeats exactly."""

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
        self._spec = spec
        self._envs = envs
        task = task_for(config.env)
        self._metric, self._rules = task.metric, task.eval_rules(config.evaluator)
        self._network = QNetwork(config, spec)
        self._network.bf16 = False  # match a loaded agent, whose fp32 may pick other actions
        self._subscription = Subscription(weight_store, executor)
        self._best = self._reported_best = best
        # A resumed best agent may have been scored under other limits or an older environment.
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
        if self._work_covered >= work or not self._ensure_round(latest):
            return False
        self._work_covered += len(self._envs) / self._config.evaluator.share
        assert self._round is not None
        # Or else a young run that has learned fast would keep a poor best agent for a long time.
        self._step_round(hurry=work >= 2 * self._round.work_at_start)
        return True

    def evaluate_final(
        self, weights: Weights, seconds: float, should_stop: Callable[[], bool] = lambda: False
    ) -> bool:
        """Evaluates a run's final weights at once. Returns whether it finished in time."""
        deadline = time.monotonic() + seconds
        share = self._config.evaluator.share * self._work(weights)
        if self._round is not None and not self._round.is_recheck:
            self._round = None
        while self._ensure_round(weights):
            allowed = self._decisions + share
            while self._round is not None:
                late = time.monotonic() > deadline or should_stop()
                self._step_round(hurry=late or self._decisions >= allowed)
                if late:
                    self._end_round_if_clearly_better()
                    return self._last_evaluated == weights.id
        return True

    def report(self) -> EvaluatorReport:
        changed = None if self._best is self._reported_best else self._best
        if changed is not None:
            file = encode_agent(self._config, self._spec, changed.weights.arrays)
            changed = replace(changed, agent_file=file)
        report = EvaluatorReport(self._decisions, self._evaluations, changed)
        self._decisions, self._evaluations, self._reported_best = 0, [], self._best
        return report

    def _work(self, weights: Weights) -> float:
        samples = weights.id.version * self._config.learner.batch_size
        return weights.decisions + self._rules.decisions_per_sample * samples

    def _ensure_round(self, latest: Weights) -> bool:
        """Starts a round if one is due, and returns whether a round is under way."""
        if self._round is None and (self._recheck_due or latest.id != self._last_evaluated):
            weights = self._best.weights if self._best and self._recheck_due else latest
            self._network.import_arrays(weights.arrays)
            episodes = self._rules.episodes(len(self._envs))
            rollout = EvalRollout(self._envs, self._network, self._config.env.stack, episodes)
            self._round = Round(weights, rollout, self._work(latest), self._recheck_due)
        return self._round is not None

    def _step_round(self, hurry: bool) -> None:
        """Steps every environment once. `hurry` ends the round as soon as that is fair."""
        assert self._round is not None
        current, rollout = self._round, self._round.rollout
        rollout.step()
        self._decisions += len(self._envs)
        rival = None if current.is_recheck else self._best_if_outlasted()
        if rollout.playing and not self._rules.can_end_early(rollout.progress, rival, hurry):
            return
        self._round = None
        skill = self._metric.of_episodes(*rollout.episodes())
        if current.is_recheck:
            self._apply_recheck(skill)
        else:
            self._compare_with_best(current.weights, skill)

    def _end_round_if_clearly_better(self) -> None:
        """Part of a round is too little to show that an agent is as good, but may show a gain."""
        current, best = self._round, self._best
        if not (current and best and self._metric.counts_unfinished_episodes) or current.is_recheck:
            return
        skill = self._metric.of_episodes(*current.rollout.episodes())
        if best.skill.is_worse_than(skill, SIGNIFICANCE):
            self._round = None
            self._compare_with_best(current.weights, skill)

    def _best_if_outlasted(self) -> Metric | None:
        """Returns the best agent's result if most of its episodes outlasted the round."""
        skill = self._best.skill if self._best else None
        return skill if skill and self._rules.outlasted_round(skill) else None

    def _compare_with_best(self, weights: Weights, skill: Metric) -> None:
        """The best agent is the newest one that is not significantly worse than the high score.

        Comparing with the previous best instead would let a slow decline win every round.
        """
        self._last_evaluated = weights.id
        self._evaluations.append(Evaluation(weights.id.version, weights.decisions, skill))
        if self._best is None or self._best.high_score is None:
            self._best = Best(weights, skill, HighScore(skill))
        elif (rival := self._best_if_outlasted()) and self._rules.loses_to(skill, rival):
            # With so few terminations the test would pass almost any agent, so ranks are compared.
            # A best agent that wins on rank may have been lucky, so it is scored once more.
            self._recheck_due = not self._best.rechecked
        elif not skill.is_worse_than(
            self._best.high_score.skill, SIGNIFICANCE / self._best.high_score.rounds
        ):
            self._best = Best(weights, skill, _updated_high_score(self._best.high_score, skill))

    def _apply_recheck(self, skill: Metric) -> None:
        assert self._best is not None
        high_score = self._best.high_score or HighScore(skill)
        self._best = replace(self._best, skill=skill, high_score=high_score, rechecked=True)
        self._recheck_due = False


@dataclass
class Round:
    weights: Weights
    rollout: EvalRollout
    work_at_start: float
    is_recheck: bool
    """Whether the round scores the best agent again, on new episodes."""


class Subscription:
    """Keeps the latest published weights at hand by fetching them in the background."""

    def __init__(self, weight_store: WeightStore, executor: Executor) -> None:
        self._weight_store = weight_store
        self._executor = executor
        self._latest: Weights | None = None
        self._call = executor.submit(weight_store.fetch, None, wait=True)

    def latest(self) -> Weights | None:
        """Returns None until the learner has published weights."""
        if self._call.done():
            self._latest = self._call.result() or self._latest
            known = self._latest.id if self._latest else None
            self._call = self._executor.submit(self._weight_store.fetch, known, wait=True)
        return self._latest


def _updated_high_score(high_score: HighScore, skill: Metric) -> HighScore:
    earlier = high_score.skill
    # After a clear gain, the earlier rounds no longer compete.
    if earlier.is_worse_than(skill, SIGNIFICANCE / high_score.rounds):
        return HighScore(skill)
    higher = max(skill, earlier, key=lambda each: (each.interval[0], each.rank))
    return HighScore(higher, high_score.rounds + 1)
