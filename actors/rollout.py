"""Collects training experience from many environments, and computes its training rewards."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from actors.adder import NStepAdder, Step
from actors.envs.base import EpisodeStats, StepResult, VectorEnv
from actors.exploration import EpsilonGreedy
from common.config import Config, RewardConfig
from common.errors import InputError
from common.messages import Counts
from common.networks import QNetwork
from common.stacking import FrameStack

LARGEST_REWARD = 1e15  # the learner squares sums of rewards in float32

CLIPS: dict[str, Callable[[Any], Any]] = {
    "none": lambda rewards: rewards,
    "sign": np.sign,
    "unit": lambda rewards: np.clip(rewards, -1, 1),
}


class Rollout:
    """Steps many environments with one network, and cuts the experience into fragments."""

    def __init__(
        self,
        config: Config,
        envs: VectorEnv,
        network: QNetwork,
        explorer: EpsilonGreedy,
        version: int,
    ) -> None:
        self._reward_config = config.reward
        self._stop_at_random = config.learner.stop_at_random
        self._stop_at_lost_life = config.learner.stop_at_lost_life
        self._envs = envs
        self._network = network
        self._explorer = explorer
        self._all_envs = np.arange(len(envs))
        self._adder = NStepAdder(config.learner.n_step, config.learner.gamma)
        self._stats = EpisodeStats(len(envs))
        self._frames: list[np.ndarray] = []
        self._episodes: list[np.ndarray] = []
        self._next_number = self._frames_played = 0
        self.version = version
        """The version of the weights in the network."""

        first_frames = envs.reset(self._all_envs)
        # The network sees stacks of frames; replay gets the same stacks as frame numbers.
        self._stacks = FrameStack(first_frames, config.env.stack)
        self._numbers = FrameStack(self._add_frames(first_frames), config.env.stack)
        self._choice = self._choose(explorer)

    @property
    def decisions(self) -> int:
        """The number of decisions in each environment since the last cut."""
        return len(self._episodes)

    def decide(self) -> None:
        observation, choice = self._numbers.stacks(), self._choice
        result = self._envs.step(choice.action)
        self._stats.add(result)
        self._frames_played += int(result.frames.sum())
        self._stacks.push(result.observations)
        self._numbers.push(self._add_frames(result.observations))
        next_observation = self._numbers.stacks()

        # A truncated episode bootstraps from its last observation, so choose before the reset.
        # That action is never taken, so it must not use up the explorer's held actions.
        at_end = self._choose(deepcopy(self._explorer)) if result.truncated.any() else None
        ended = np.flatnonzero(result.terminated | result.truncated)
        self._episodes.append(self._stats.close(ended))
        if len(ended):
            first_frames = self._envs.reset(ended)
            self._stacks.restart(ended, first_frames)
            self._numbers.restart(ended, self._add_frames(first_frames))
        following = self._choice = self._choose(self._explorer)
        if at_end is not None:
            pairs = zip(at_end, following, strict=True)
            following = Choice(*(np.where(result.truncated, *pair) for pair in pairs))

        closes = result.terminated | result.truncated
        if self._stop_at_lost_life:  # The game goes on, but learning treats it as over.
            result = result._replace(terminated=result.terminated | result.lost_life)
        death_share = death_shares(self._reward_config, result)
        next_is_random = following.q < following.best_q
        self._adder.add(
            Step(
                observation=observation,
                action=choice.action,
                q=choice.q,
                version=choice.version,
                reward=training_rewards(self._reward_config, result, death_share),
                survival=1 - death_share,
                closes=closes | (next_is_random & self._stop_at_random),
                next_observation=next_observation,
                next_action=following.action,
                next_value=following.best_q,
                played=result.frames > 0,
            )
        )

    def cut(self, final: bool = False) -> RolloutFragment:
        """Returns the experience since the last cut. Call `decide` at least once first."""
        frames, episodes = np.concatenate(self._frames), np.concatenate(self._episodes)
        episodes = episodes[episodes["frames"] > 0]
        counts = Counts(self._frames_played, self.decisions * len(self._envs), len(episodes))
        self._frames, self._episodes, self._frames_played = [], [], 0
        first_frame = self._next_number - len(frames)
        return RolloutFragment(first_frame, frames, *self._adder.drain(final), counts, episodes)

    def _add_frames(self, frames: np.ndarray) -> np.ndarray:
        """Adds frames to the next chunk, and returns their numbers."""
        self._frames.append(frames)
        self._next_number += len(frames)
        return np.arange(self._next_number - len(frames), self._next_number)

    def _choose(self, explorer: EpsilonGreedy) -> Choice:
        q = self._network.predict(self._stacks.stacks())
        action = explorer.choose(q)
        versions = np.full(len(q), self.version)
        return Choice(action, q[self._all_envs, action], q.max(axis=1), versions)


class RolloutFragment(NamedTuple):
    """The experience for one chunk, before its frames are compressed."""

    first_frame: int
    frames: np.ndarray
    transitions: np.ndarray
    errors: np.ndarray
    counts: Counts
    episodes: np.ndarray


class Choice(NamedTuple):
    action: np.ndarray
    q: np.ndarray
    best_q: np.ndarray
    version: np.ndarray


def death_shares(config: RewardConfig, result: StepResult) -> np.ndarray:
    """Returns how much each decision counts as a termination: 1, or less for a near miss.

    A good agent terminates too rarely to learn from, but it has near misses all the time.
    """
    closeness = np.maximum(1 - result.clearance / config.near_miss_pixels, 0)
    share = config.near_miss if config.death else 0
    return np.where(result.terminated, 1.0, share * closeness**2)


def training_rewards(
    config: RewardConfig, result: StepResult, death_share: np.ndarray
) -> np.ndarray:
    rewards = (
        config.game * result.rewards
        + config.pipe * result.points
        + config.death * result.terminated
    )
    clip = CLIPS[config.clip]
    # A near miss earns its share of the reward for a death, after the clipping.
    rewards = clip(rewards) + clip(config.death) * (death_share - result.terminated)
    if (size := np.abs(rewards).max()) > LARGEST_REWARD:
        raise InputError(
            f"env.id: the environment gave a reward of size {size:.3g}, and none beyond "
            f"{LARGEST_REWARD:g} can be learned from; scale it with reward.game, or set reward.clip"
        )
    return rewards
