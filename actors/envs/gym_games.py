"""A batch of Gymnasium environments, stepped one after the other."""

from collections.abc import Sequence
from typing import Any, Self

import gymnasium
import numpy as np

from actors.envs.calls import EnvCall
from actors.envs.games import Outcome
from actors.envs.observations import Observer, frame_actions
from actors.envs.spaces import OtherObserver, make_other_env, other_spec, require_finite
from common import seeding
from common.config import FAR, EnvConfig
from common.errors import InputError

LARGEST_REWARD = 1e100  # its square, which a score's interval needs, must be finite


class GymGames:
    def __init__(
        self,
        config: EnvConfig,
        seeds: Sequence[int],
        envs: Sequence[gymnasium.Env],
        observers: Sequence[Observer | OtherObserver],
        first_action: int = 0,
    ) -> None:
        self._config = config
        self._envs = envs
        self._call = EnvCall(config.id)
        self._observers = observers
        self._first_action = first_action
        self._unused_seeds = dict(enumerate(seeds))
        self._latest: dict[int, np.ndarray] = {}
        self._playing = [False] * len(seeds)

    @classmethod
    def of_other_env(cls, config: EnvConfig, seeds: Sequence[int]) -> Self:
        spec, narrow = other_spec(config), [*map(seeding.within_31_bits, seeds)]
        envs = [make_other_env(config.id, config.frame_limit) for _ in seeds]
        observers = [OtherObserver(spec, config.id)] * len(seeds)
        return cls(config, narrow, envs, observers, spec.first_action)

    def __len__(self) -> int:
        return len(self._envs)

    def reset(self, games: np.ndarray) -> np.ndarray:
        for game in games:
            with self._call:
                values, _ = self._envs[game].reset(seed=self._unused_seeds.pop(game, None))
            self._observers[game].reset()
            self._observe(game, values)
            self._playing[game] = True
        return require_finite(np.stack([self._latest[game] for game in games]), self._config.id)

    def step(self, actions: np.ndarray) -> Outcome:
        keys = (actions + self._first_action).tolist()
        rows = [self._decide(game, action) for game, action in enumerate(keys)]
        seen, rewards, *others = (np.array(column) for column in zip(*rows, strict=True))
        if not (np.abs(rewards) < LARGEST_REWARD).all():
            raise InputError(
                f"env.id: {self._config.id} gave a reward that is NaN or infinite, "
                f"or beyond {LARGEST_REWARD:g}"
            )
        return Outcome(require_finite(seen, self._config.id), rewards, *others)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _decide(self, game: int, action: int) -> tuple[Any, ...]:
        """One row of an Outcome."""
        total: Any = 0.0
        frames, pipes, died, cut_off, nearest = 0, 0, False, False, FAR
        if self._playing[game]:
            for frame_action in frame_actions(self._config, action):
                with self._call:
                    values, reward, died, cut_off, info = self._envs[game].step(frame_action)
                scored, clearance = self._pipes_and_clearance(game, values, info)
                total, frames, pipes = total + reward, frames + 1, pipes + scored
                nearest = min(nearest, clearance)
                if died or cut_off:
                    self._playing[game] = False
                    break
            self._observe(game, values)
        total = total.item() if isinstance(total, np.ndarray) else float(total)
        return self._latest[game], total, frames, pipes, bool(died), bool(cut_off), nearest

    def _pipes_and_clearance(self, game: int, values: np.ndarray, info: dict) -> tuple[int, int]:
        return 0, FAR

    def _observe(self, game: int, values: np.ndarray) -> None:
        self._latest[game] = self._observers[game](values)
