"""The work of `tutorial-state` as a plain loop: one real game, one decision at a time.

    python -m benchmarks.plain_dqn [SEED [FRAMES]]

It is the yardstick for that preset's speed and reward, so it shares only the settings with flapx.
"""

import copy
import json
import sys

import flappy_bird_gymnasium  # noqa: F401  (registers the game)
import gymnasium
import numpy as np
import torch
from torch import nn

from common import settings
from common.config import Config

LAST_EPISODES = 1000


def train(config: Config) -> dict[str, float]:
    learner, explore, width = config.learner, config.explore, config.network.width
    torch.manual_seed(config.seed)
    rng = np.random.default_rng(config.seed)
    env = gymnasium.make(config.env.id, use_lidar=False, disable_env_checker=True)
    online = nn.Sequential(
        nn.Linear(12, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2)
    )
    target, optimizer = copy.deepcopy(online), torch.optim.Adam(online.parameters(), learner.lr)
    # A row holds the state, the next state, the action, the reward and the discount.
    replay = np.zeros((config.replay.capacity, 27), np.float32)
    decisions_per_update = round(learner.batch_size / config.replay.ratio)

    state, _ = env.reset(seed=config.seed)
    frames, decisions, updates, episode_reward, episodes = 0, 0, 0, 0.0, []
    while frames < config.frames:
        done = min(1, decisions / explore.decisions)
        if rng.random() < explore.start + done * (explore.low - explore.start):
            action = int(rng.integers(2))
        else:
            with torch.no_grad():
                action = int(online(torch.tensor(state, dtype=torch.float32)).argmax())
        reward = 0.0
        for _ in range(config.env.frame_skip):
            after, earned, terminated, _, info = env.step(action)
            reward, frames = reward + earned, frames + 1
            if terminated:
                break
        row = *state, *after, action, np.sign(reward), 0 if terminated else learner.gamma
        replay[decisions % len(replay)] = row
        state, decisions, episode_reward = after, decisions + 1, episode_reward + reward
        if terminated:
            episodes.append((episode_reward, info["score"]))
            (state, _), episode_reward = env.reset(), 0.0

        if decisions < config.replay.min_size or decisions % decisions_per_update:
            continue
        rows = replay[rng.integers(min(decisions, len(replay)), size=learner.batch_size)]
        states, afters, actions, rewards, discounts = torch.from_numpy(rows).split(
            [12, 12, 1, 1, 1], 1
        )
        with torch.no_grad():
            targets = rewards + discounts * target(afters).amax(1, keepdim=True)
        loss = nn.functional.huber_loss(online(states).gather(1, actions.long()), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        updates += 1
        if updates % learner.target_sync == 0:
            target.load_state_dict(online.state_dict())

    reward, pipes = np.mean(episodes[-LAST_EPISODES:], axis=0)
    return {"updates": updates, "episodes": len(episodes), "reward": reward, "pipes": pipes}


if __name__ == "__main__":
    torch.set_num_threads(1)  # with two, these small layers are slower
    torch.set_flush_denormal(True)
    given = dict(zip(("seed", "frames"), sys.argv[1:] or [1], strict=False))
    print(json.dumps(train(settings.from_preset({"preset": "tutorial-state"} | given))))
