"""Saved agents with weights set by hand, so that no test has to train one."""

import gymnasium
import numpy as np
import torch

from actors.envs import env_spec
from actors.envs.flappy.scoring import PipesPerDeath
from common.checkpoint_files import encode_agent
from common.messages import Counts, Weights, WeightsId
from common.networks import QNetwork
from common.reports import Best
from common.storage import Folder
from deploy.run.checkpoints import CheckpointWriter
from tests.helpers import make_config


class Noise(gymnasium.Env):
    """As unlike the usual as can be: channels first, floats, actions from -1, an odd screen."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = gymnasium.spaces.Box(-1, 1, (3, 20, 17))
    action_space = gymnasium.spaces.Discrete(8, start=-1)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.uniform(-1, 1, (3, 20, 17)).astype("f4"), -1, False, False, {}

    def render(self):
        return np.full((301, 33, 3), 99, np.uint8)


gymnasium.register("Noise-v0", Noise, max_episode_steps=12)


class Branching(torch.nn.Flatten):
    def forward(self, stacks):
        return super().forward(stacks if stacks.sum() > 0 else -stacks)


def unexportable(spec, stack, width):
    return Branching(), spec.shape[0] * stack


def untrained(config):
    torch.manual_seed(0)
    network = QNetwork(config, env_spec(config)).requires_grad_(False)
    if config.env.scale_by == "seen":  # Until training has seen a value, the network ignores it.
        network.torso.scaler.center.uniform_(-0.01, 0.01)
        network.torso.scaler.scale.uniform_(2, 5)
    return network


def save(directory, config, network=None):
    arrays = (network or untrained(config)).export_arrays()
    file = encode_agent(config, env_spec(config), arrays)
    best = Best(Weights(WeightsId(0, 0), 0, arrays), PipesPerDeath(0, 1), agent_file=file)
    CheckpointWriter(Folder.at(directory), config, 1).save_best(best, 0, Counts())
    return directory


def save_constant(directory, outputs, preset="state", **changes):
    """Its network gives these outputs, whatever it sees."""
    config = make_config(preset, network__dueling=False, **changes)
    network = untrained(config)
    network.head.weight.zero_()
    network.head.bias.copy_(torch.tensor(outputs))
    return save(directory, config, network)


def save_pilot(directory, **changes):
    """It flaps just above the next gap's lower edge, and so passes pipes."""
    config = make_config(network__dueling=False, network__width=1, env__frame_skip=1, **changes)
    network = untrained(config)
    standardize, first, _, second, _ = network.torso
    sinking = torch.tensor([512.0, 10, 0, 0, -512])  # in pixels, on the next frame
    first.weight.copy_(sinking / standardize.scale.T)
    first.bias.fill_(26.5 + float(sinking @ standardize.center))
    second.weight.fill_(1)
    second.bias.zero_()
    network.head.weight.copy_(torch.tensor([[0.0], [1.0]]))
    network.head.bias.copy_(torch.tensor([3.1, 3.0]))
    return save(directory, config, network)


def save_fickle(directory, config, stacks):
    """It is untrained, but prefers its last action on a third of the distinct stacks."""
    network = untrained(config)
    outputs = network(torch.from_numpy(stacks)).numpy()
    leads = outputs[:, -1] - outputs[:, :-1].max(1)
    network.head.bias[-1] -= float(np.quantile(np.unique(leads), 2 / 3)) + 1e-5
    return save(directory, config, network)
