"""Who runs, on what and for how long. Peers' options are the best of a few tries on seed 100."""

import json
import re
import zlib
from typing import Any, NamedTuple

from benchmarks.race.curves import GOOD, GREAT
from common import settings
from common.config import Config

SEEDS = (401, 402, 403)


class Entry(NamedTuple):
    task: str
    name: str
    runner: str
    """flapx, sb3 or rllib."""
    settings: dict[str, Any]
    """Of flapx. A peer takes its game, rewards and network from them."""
    seconds: float
    goal: int | None
    """The pipes per death at which a peer stops, or None to only count updates."""
    options: dict[str, Any] | None = None
    seeds: tuple[int, ...] = SEEDS

    def config(self, seed: int) -> Config:
        return settings.from_preset(self.settings, {"seed": seed})

    def result_name(self, seed: int) -> str:
        """It changes with the settings and options, so that no stale result is taken up."""
        used = None if self.runner == "flapx" else {"env", "reward", "explore", "network"}
        config = self.config(seed).model_dump(include=used, exclude_defaults=True)
        text = json.dumps([self, config])
        name = re.sub(r"\W+", "-", f"{self.task} {self.name} {seed}").lower()
        return f"race-{name}-{zlib.crc32(text.encode()):08x}"


REAL, FP32 = {"env.backend": "real"}, {"learner.precision": "fp32"}
PIXELS, STATE = {"preset": "pixels"}, {"preset": "state"}

SB3_DQN = {
    "algorithm": "dqn",
    "threads": 2,
    "games": 64,
    "train_freq": 1,
    "batch_size": 256,
    "learning_rate": 3e-3,
    "half_life": 400_000,
    "gamma": 0.98,
    "n_steps": 3,
    "buffer_size": 400_000,
    "learning_starts": 2000,
    "target_update_interval": 2048,
    "exploration_decisions": 10_000,
    "exploration_final_eps": 0.02,
}
SB3_DQN_PIXELS = SB3_DQN | {"split": True, "games": 32, "batch_size": 128, "learning_rate": 1e-3}
SB3_PPO = {
    "algorithm": "ppo",
    "threads": 2,
    "games": 64,
    "n_steps": 32,
    "batch_size": 512,
    "n_epochs": 8,
    "learning_rate": 1e-3,
    "half_life": 1_000_000,
    "gamma": 0.98,
    "gae_lambda": 0.9,
    "ent_coef": 0.01,
}
SB3_PPO_SPRINT = SB3_PPO | {"threads": 1, "n_epochs": 4, "learning_rate": 2e-3, "ent_coef": 0.0}
SB3_PPO_PIXELS = SB3_PPO | {"split": True, "batch_size": 256, "n_epochs": 4, "ent_coef": 0.005}
SB3_PPO_SIMULATED = SB3_PPO_PIXELS | {"split": False}
RLLIB = {
    "threads": 2,
    "games": 16,
    "decisions": 8,
    "train_batch_size_per_learner": 256,
    "lr": 2e-3,
    "gamma": 0.98,
    "n_step": 3,
    "epsilon": [(0, 0.1), (20_000, 0.01)],
    "target_network_update_freq": 512,
    "replay_buffer_config": {"type": "EpisodeReplayBuffer", "capacity": 400_000},
}
RLLIB_PIXELS = RLLIB | {"decisions": 4, "train_batch_size_per_learner": 128, "lr": 1e-3}

# The same work for all: plain DQN with uniform replay, the Huber loss, clipping and Adam.
PLAIN = {
    "learner.target": "dqn",
    "learner.loss": "huber",
    "learner.n_step": 1,
    "learner.lr": 1e-4,
    "learner.max_grad_norm": 10,
    "learner.target_sync": 256,
    "learner.publish_every": 256,
    "network.dueling": False,
    "replay.sampling": "uniform",
    "replay.capacity": 50_000,
    "replay.min_size": 500,
    "evaluator.share": 0,
}
NATURE = PIXELS | PLAIN | {
    "network.kind": "nature-cnn",
    "env.size": 84,
    "env.stack": 4,
    "env.crop": "0,404,0,288",
    "env.subtract_background": False,
    "env.any_look": False,
    "actor.games": 16,
    "actor.chunk_decisions": 8,
    "learner.batch_size": 32,
    "learner.prefetch": 16,
    "replay.ratio": 8,
}  # fmt: skip
WIDE = STATE | PLAIN | {
    "network.width": 256,
    "actor.games": 256,
    "actor.chunk_decisions": 8,
    "learner.prefetch": 64,
    "replay.ratio": 4,
}  # fmt: skip
SB3_WIDE = SB3_DQN | {
    "n_steps": 1,
    "learning_rate": 1e-4,
    "buffer_size": 50_000,
    "learning_starts": 500,
    "target_update_interval": 256 * 64,
}
SB3_NATURE = SB3_WIDE | {
    "split": True,
    "games": 16,
    "batch_size": 32,
    "gradient_steps": 4,
    "target_update_interval": 256 * 4,
}
RLLIB_WIDE = RLLIB | {
    "games": 64,
    "decisions": 1,
    "n_step": 1,
    "dueling": False,
    "double_q": False,
    "target_network_update_freq": 256 * 64,
}

ONCE, PATIENCE = SEEDS[:1], 20 * 60
FLAT_PIXELS = PIXELS | REAL | {"network.kind": "mlp"}  # RLlib's encoders have no band CNN
ENTRIES = [
    Entry("pixels", "flapx", "flapx", PIXELS, 30, GOOD),
    Entry("pixels", "SB3 PPO", "sb3", PIXELS | REAL, PATIENCE, GOOD, SB3_PPO_PIXELS, ONCE),
    Entry("pixels", "SB3 DQN", "sb3", PIXELS | REAL, PATIENCE, GOOD, SB3_DQN_PIXELS, ONCE),
    Entry("pixels", "RLlib DQN", "rllib", FLAT_PIXELS, PATIENCE, GOOD, RLLIB_PIXELS, ONCE),
    Entry("pixels", "SB3 PPO, our simulator", "sb3", PIXELS, 300, GOOD, SB3_PPO_SIMULATED),
    Entry("state", "flapx", "flapx", STATE, 180, GREAT, None, (*SEEDS, 404, 405)),
    Entry("state", "SB3 PPO", "sb3", STATE | REAL, 180, GREAT, SB3_PPO),
    Entry("state", "SB3 PPO, tuned to arrive", "sb3", STATE | REAL, 180, GOOD, SB3_PPO_SPRINT),
    Entry("state", "SB3 DQN", "sb3", STATE | REAL, 180, GREAT, SB3_DQN),
    Entry("state", "RLlib DQN", "rllib", STATE | REAL, 180, GREAT, RLLIB),
    Entry("state", "SB3 PPO, our simulator", "sb3", STATE, 180, GOOD, SB3_PPO_SPRINT),
    Entry("nature", "flapx", "flapx", NATURE, 12, None),
    Entry("nature", "flapx in fp32", "flapx", NATURE | FP32, 12, None, None, ONCE),
    Entry("nature", "SB3 DQN", "sb3", NATURE | REAL, 12, None, SB3_NATURE),
    Entry("wide", "flapx", "flapx", WIDE, 12, None),
    Entry("wide", "flapx in fp32", "flapx", WIDE | FP32, 12, None, None, ONCE),
    Entry("wide", "SB3 DQN", "sb3", WIDE | REAL, 12, None, SB3_WIDE),
    Entry("wide", "RLlib DQN", "rllib", WIDE | REAL, 12, None, RLLIB_WIDE),
]  # fmt: skip


def quick(entry: Entry) -> Entry:
    """One seed, and no run over 20 seconds."""
    return entry._replace(seconds=min(entry.seconds, 20), seeds=entry.seeds[:1])
