"""A batch of simulated games, equal to the real ones from the same seeds and actions."""

from collections.abc import Sequence

import numpy as np

from actors.envs.base import StepResult
from actors.envs.flappy import physics
from actors.envs.flappy.observations import five_values
from actors.envs.flappy.rules import GAP_HEIGHTS, RAY_REACH, RAYS, frame_actions
from common.config import EnvConfig

GAPS_DRAWN_AHEAD = 1024
NO_LIMIT = 2**62


class SimulatedFlappy:
    def __init__(
        self,
        config: EnvConfig,
        seeds: Sequence[int],
        state_dtype: type = np.float32,
        looks: Sequence[EnvConfig] = (),
    ) -> None:
        """The games take the `looks` in turn. Without any, all look as `config` says."""
        self._config = config
        self._state_dtype = state_dtype
        self._games = np.zeros(len(seeds), physics.GAME)
        self._all_games = np.arange(len(seeds))
        self._rays = np.zeros((len(seeds), RAYS)) if config.casts_rays else None
        self._settings = (
            config.frame_skip,
            sum(frame_actions(config, 1)),
            config.pipe_gap,
            config.score_limit or NO_LIMIT,
            config.frame_limit or NO_LIMIT,
        )
        # This is Gymnasium's generator, and it gives the same numbers in bulk as one at a time.
        self._generators = [np.random.default_rng(seed) for seed in seeds]
        self._gaps = np.zeros((len(seeds), GAPS_DRAWN_AHEAD), np.int8)
        self._games["gaps_used"] = GAPS_DRAWN_AHEAD
        self._draw_gaps()
        if config.observation == "pixels":
            # OpenCV and pygame are slow to import.
            from actors.envs.flappy.renderer import Renderer

            self._renderer = Renderer(looks or [config], len(seeds))

    def __len__(self) -> int:
        return len(self._games)

    def reset(self, indices: np.ndarray) -> np.ndarray:
        if physics.reset(self._games, self._gaps, indices, self._config.pipe_gap, self._rays):
            self._draw_gaps()
        return self._observe(indices)

    def step(self, actions: np.ndarray) -> StepResult:
        size = len(self._games)
        if actions.shape != (size,):  # compiled code does not check its bounds
            raise ValueError(f"expected {size} actions, not an array of shape {actions.shape}")
        rewards = np.empty(size)
        counts, endings = np.empty((3, size), np.int64), np.empty((2, size), np.bool_)
        results = self._rays, rewards, counts, endings
        if physics.step(self._games, self._gaps, actions, self._settings, *results):
            self._draw_gaps()
        observations = self._observe(self._all_games)
        return StepResult(
            observations, rewards, counts[0], counts[1], endings[0], endings[1], counts[2]
        )

    def close(self) -> None:
        """Does nothing, since the simulator holds only memory."""

    def _observe(self, indices: np.ndarray) -> np.ndarray:
        if self._config.observation == "pixels":
            return self._renderer.draw(self._games, indices)
        if self._rays is not None:
            return (self._rays[indices] / RAY_REACH).astype(self._state_dtype)
        states: np.ndarray = np.empty((len(indices), 12), self._state_dtype)
        physics.observe(self._games, indices, self._config.pipe_gap, states)
        return five_values(states) if self._config.observation == "state5" else states

    def _draw_gaps(self) -> None:
        used = self._games["gaps_used"]
        for game in np.flatnonzero(used > GAPS_DRAWN_AHEAD // 2):
            fresh = self._generators[game].integers(GAP_HEIGHTS, size=used[game])
            self._gaps[game] = np.concatenate([self._gaps[game, used[game] :], fresh])
            used[game] = 0
