"""Builds the workers, in the same way for every runtime."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Self

from common import seeding
from common.config import Config
from common.protocols import Replay, WeightBoard, Worker
from common.reports import Best
from common.spec import Spec
from deploy.hosting.heap import keep_freed_memory
from deploy.runtime import EVALUATOR, LEARNER, Origins, WorkerId


def use_threads(count: int) -> None:
    import torch

    torch.set_num_threads(count)
    keep_freed_memory()


def flush_denormals(flush: bool) -> None:
    """An idle unit's Adam moments decay into denormal numbers, on which many processors crawl.

    It changes all arithmetic on this thread, and on those that it starts.
    """
    import torch

    torch.set_flush_denormal(flush)


def worker_ids(config: Config, actors: int) -> list[WorkerId]:
    """All but the replay server."""
    players = [WorkerId("actor", number) for number in range(actors)]
    return [LEARNER, *players] + [EVALUATOR] * bool(config.evaluator.share)


@dataclass(frozen=True)
class Blueprint:
    """All that one worker needs to start. It can be sent to another process."""

    id: WorkerId
    config: Config
    spec: Spec
    incarnation: int
    decisions: int
    best: Best | None
    learner_state: dict[str, Any] | None

    @classmethod
    def draw(cls, worker: WorkerId, config: Config, spec: Spec, origins: Origins) -> Self:
        state = origins.learner_state if worker.role == "learner" else None
        best = origins.best if worker.role == "evaluator" else None
        incarnation = origins.next_incarnation()
        return cls(worker, config, spec, incarnation, origins.counts.decisions, best, state)

    def build(self, replay: Replay, board: WeightBoard, executor: Executor) -> Worker:
        # Each role imports only its own code, since start-up time is mostly imports.
        config, spec, incarnation = self.config, self.spec, self.incarnation
        if self.id.role == "learner":
            from learner.trainer import Trainer

            return Trainer(
                config,
                spec,
                incarnation,
                replay,
                board,
                executor,
                self.learner_state,
                self.decisions,
            )

        if self.id.role == "evaluator":
            from actors.evaluator import Evaluator, evaluator_games
            from actors.flight import scoring_games

            seeds = self._seeds(seeding.Purpose.SELECTION, evaluator_games(config))
            games = scoring_games(config.env, seeds)
            return Evaluator(config, spec, games, board, executor, self.best)

        from actors.actor import Actor
        from actors.envs import make_games

        games = make_games(config.env, self._seeds(seeding.Purpose.TRAINING, config.actor.games))
        return Actor(
            config,
            spec,
            games,
            self.id.number,
            incarnation,
            self.decisions,
            replay,
            board,
            executor,
        )

    def _seeds(self, purpose: seeding.Purpose, count: int) -> list[int]:
        return seeding.game_seeds(self.config.seed, purpose, self.incarnation, count)
