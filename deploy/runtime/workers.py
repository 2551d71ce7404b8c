"""Builds the workers, in the same way for every runtime."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self

from actors.envs import task_for
from common import plugins, seeding
from common.config import Config
from common.messages import Replay, ReplayWriter, WeightStore, Worker
from common.reports import Best, SavedLearner
from common.spec import Spec
from deploy.runtime.base import EVALUATOR, LEARNER, StartState, WorkerId


def worker_ids(config: Config, actors: int) -> list[WorkerId]:
    """Lists every worker except the replay server."""
    actor_ids = [WorkerId("actor", number) for number in range(actors)]
    return [LEARNER, *actor_ids] + [EVALUATOR] * bool(config.evaluator.share)


@dataclass(frozen=True)
class WorkerSpec:
    """Everything that one worker needs to start. It can be sent to another process."""

    id: WorkerId
    config: Config
    spec: Spec
    incarnation: int
    decisions: int
    best: Best | None
    learner_state: SavedLearner | None
    given: dict[str, Any] = field(default_factory=plugins.GIVEN.copy)

    @classmethod
    def of(cls, worker: WorkerId, config: Config, spec: Spec, start_state: StartState) -> Self:
        state = start_state.learner_state if worker.role == "learner" else None
        best = start_state.best if worker.role == "evaluator" else None
        incarnation = start_state.next_incarnation()
        return cls(worker, config, spec, incarnation, start_state.counts.decisions, best, state)

    def build(
        self, replay: Replay, writer: ReplayWriter, weight_store: WeightStore, executor: Executor
    ) -> Worker:
        plugins.GIVEN |= self.given
        # Each role imports only its own code, since start-up time is mostly imports.
        config, spec, incarnation = self.config, self.spec, self.incarnation
        if self.id.role == "learner":
            from common.checkpoint_files import LearnerContents, decode
            from learner.loop import Learner

            saved = self.learner_state
            return Learner(
                config,
                spec,
                incarnation,
                replay,
                weight_store,
                executor,
                None if saved is None else decode(saved.learner_file, LearnerContents),
                self.decisions,
            )

        task = task_for(config.env, config.actor.isolation)
        if self.id.role == "evaluator":
            from actors.evaluator import Evaluator

            seeds = self._seeds(seeding.Purpose.SELECTION, task.eval_rules(config.evaluator).envs)
            envs = task.make_evaluation_envs(seeds)
            return Evaluator(config, spec, envs, weight_store, executor, self.best)

        from actors.actor import Actor

        envs = task.make_training_envs(self._seeds(seeding.Purpose.TRAINING, config.actor.games))
        return Actor(
            config,
            spec,
            envs,
            self.id.number,
            incarnation,
            self.decisions,
            writer,
            executor,
        )

    def _seeds(self, purpose: seeding.Purpose, count: int) -> list[int]:
        return seeding.game_seeds(self.config.seed, purpose, self.incarnation, count)


def preload() -> None:
    """Loads what the workers need, without starting a thread or touching a GPU."""
    for module in ("actors.actor", "actors.evaluator", "learner.loop", "deploy.runtime.ray.actors"):
        import_module(module)
    import_module("replay.sum_tree").SumTree(1)  # numba sets itself up at its first call
