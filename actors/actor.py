"""The Ape-X actor, which collects one chunk while the previous one is sent to replay."""

import time
from concurrent.futures import Executor, Future
from itertools import count

from actors.envs.base import VectorEnv
from actors.exploration import EpsilonGreedy
from actors.rollout import Rollout, RolloutFragment
from common import seeding
from common.config import Config
from common.messages import (
    Chunk,
    FrameBlock,
    InsertReply,
    InsertRequest,
    ReplayWriter,
    Weights,
    WeightsId,
)
from common.networks import QNetwork
from common.reports import ActorReport
from common.spec import Spec

MOST_CREDITS = 2  # With a second one, the actor plays on while its call is under way.


class Actor:
    def __init__(
        self,
        config: Config,
        spec: Spec,
        envs: VectorEnv,
        index: int,
        incarnation: int,
        decisions: int,
        replay: ReplayWriter,
        executor: Executor,
    ) -> None:
        """`decisions` is the run's total so far, from which the epsilon schedule resumes."""
        self._config = config
        self._envs = envs
        self._index = index
        self._incarnation = incarnation
        self._replay = replay
        self._executor = executor
        self._network = QNetwork(config, spec)
        self._weights_id: WeightsId | None = None
        self._explorer = EpsilonGreedy(
            config.explore,
            spec,
            range(index * len(envs), (index + 1) * len(envs)),
            seeding.generator(config.seed, seeding.Purpose.EXPLORATION, incarnation),
        )
        self._explorer.anneal(decisions)
        self._rollout: Rollout | None = None
        self._sequence = count()
        self._unreported_decisions = 0
        self._first_step_at: float | None = None
        self._leaving = self._sent_last = False
        self._credits = 0
        self._in_flight: tuple[Chunk | None, Future[InsertReply]] | None = None

    def step(self) -> bool:
        self._take_reply()
        if self._sent_last:
            return False
        if self._rollout and self._rollout.decisions == self._config.actor.chunk_decisions:
            # A leaving actor goes past a call that is waiting for a credit, which may never come.
            if self._in_flight and (self._in_flight[1].done() or not self._leaving):
                return False
            self._sent_last, self._credits = self._leaving, max(0, self._credits - 1)
            self._send(self._pack(self._rollout.cut(final=self._leaving)))
            return True
        if self._rollout is None or not (self._credits or self._leaving):
            if self._in_flight is None and not self._leaving:
                self._send(None)
            return False
        self._first_step_at = self._first_step_at or time.time()
        self._rollout.decide()
        self._unreported_decisions += len(self._envs)
        return True

    def leave(self) -> None:
        """Makes the current chunk the last. The report's `gone` says when replay has it."""
        self._leaving = True

    def report(self) -> ActorReport:
        decisions, self._unreported_decisions = self._unreported_decisions, 0
        all_inserted = self._sent_last and self._in_flight is None
        gone = all_inserted or (self._leaving and self._rollout is None)
        return ActorReport(
            decisions, float(self._explorer.epsilons.mean()), gone, self._first_step_at
        )

    def _take_reply(self) -> None:
        if self._in_flight is None or not self._in_flight[1].done():
            return
        (chunk, call), self._in_flight = self._in_flight, None
        reply = call.result()
        self._credits += reply.credits
        self._explorer.anneal(reply.decisions)
        if reply.weights is not None:
            self._load_weights(reply.weights)
        if not reply.accepted:
            self._send(chunk)

    def _load_weights(self, weights: Weights) -> None:
        self._weights_id, version = weights.id, weights.id.version
        self._network.import_arrays(weights.arrays)
        self._rollout = self._rollout or Rollout(
            self._config, self._envs, self._network, self._explorer, version
        )
        self._rollout.version = version

    def _pack(self, fragment: RolloutFragment) -> Chunk:
        first_frame, frames, transitions, errors, counts, episodes = fragment
        sender, block = (self._index, self._incarnation), FrameBlock.pack(first_frame, frames)
        return Chunk(*sender, next(self._sequence), block, transitions, errors, counts, episodes)

    def _send(self, chunk: Chunk | None) -> None:
        wanted = 0 if self._leaving else MOST_CREDITS - self._credits
        waits = wanted == MOST_CREDITS
        request = InsertRequest(self._index, chunk, wanted, waits, self._weights_id)
        self._in_flight = chunk, self._executor.submit(self._replay.exchange, request)
