"""The Ape-X actor, which collects one chunk while the previous one is sent to replay."""

import time
from concurrent.futures import Executor, Future
from itertools import count

from actors.envs.base import VectorEnv
from actors.exploration import EpsilonGreedy
from actors.rollout import Rollout, RolloutFragment
from common import seeding
from common.config import Config
from common.messages import Ack, Chunk, FrameBlock, Replay, Weights, WeightsId, WeightStore
from common.networks import QNetwork
from common.reports import ActorReport
from common.spec import Spec


class Actor:
    def __init__(
        self,
        config: Config,
        spec: Spec,
        envs: VectorEnv,
        index: int,
        incarnation: int,
        decisions: int,
        replay: Replay,
        weight_store: WeightStore,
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
        self._weight_store = weight_store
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
        self._in_flight: tuple[Chunk, Future[Ack]] | None = None
        self._has_credit = False
        self._next_credit = executor.submit(self._request_credit)

    def step(self) -> bool:
        inserted = self._check_insert()
        if self._sent_last:
            return False
        if self._rollout and self._rollout.decisions == self._config.actor.chunk_decisions:
            if inserted:
                self._send(self._pack(self._rollout.cut(final=self._leaving)))
                self._sent_last, self._has_credit = self._leaving, False
            return inserted
        if not (self._leaving or self._take_credit()) or self._rollout is None:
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
        all_sent = self._sent_last or (self._leaving and self._rollout is None)
        gone = all_sent and self._in_flight is None
        return ActorReport(
            decisions, float(self._explorer.epsilons.mean()), gone, self._first_step_at
        )

    def _request_credit(self) -> tuple[Ack, Weights | None] | None:
        """Fetches weights only with a granted credit, so they are fresh after any wait."""
        if self._weights_id is None and self._weight_store.fetch(None, wait=True) is None:
            return None
        ack = self._replay.request_credit(self._index)
        return ack, self._weight_store.fetch(self._weights_id) if ack.accepted else None

    def _take_credit(self) -> bool:
        """Returns whether it holds an insert credit, and requests the next one ahead."""
        if not self._has_credit and self._next_credit.done():
            if answer := self._next_credit.result():
                ack, weights = answer
                self._explorer.anneal(ack.decisions)
                if weights is not None:
                    self._load_weights(weights)
                self._has_credit = ack.accepted and self._rollout is not None
            self._next_credit = self._executor.submit(self._request_credit)
        return self._has_credit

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

    def _send(self, chunk: Chunk) -> None:
        self._in_flight = chunk, self._executor.submit(self._replay.insert, chunk)

    def _check_insert(self) -> bool:
        """Returns whether replay has accepted the last chunk, and resends a refused one."""
        if self._in_flight is not None and self._in_flight[1].done():
            (chunk, call), self._in_flight = self._in_flight, None
            if not call.result().accepted:
                self._send(chunk)
        return self._in_flight is None
