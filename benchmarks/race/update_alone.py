"""The speed of the update step with nothing else to do: no games, no replay and no Ray."""

import time

import torch

from actors.envs import env_spec
from common import checkpoint, settings
from common.networks import QNetwork
from deploy.runtime.process import flush_denormals, use_threads
from learner.capture import captured
from learner.update import Batch, QLearning

SECONDS = 2.0


def updates_per_second_alone(source: checkpoint.Checkpoint) -> dict[str, float]:
    """With the run's settings and threads: whole, and without the target network's pass."""
    config = settings.build(source.load(checkpoint.AGENT)["config"])
    spec, size = env_spec(config), config.learner.batch_size
    use_threads(config.learner.cpus)
    flush_denormals(True)
    rule = QLearning(config.learner, spec, QNetwork(config, spec))
    stacks = torch.rand(size, *spec.shape, config.env.stack)
    stacks = (stacks * 255).byte() if spec.dtype == "uint8" else stacks
    actions, ones = torch.randint(2, (size,)), torch.ones(size)
    next_q = rule.next_q(stacks)
    batch = Batch(
        stacks, actions, -0.1 * torch.rand(size), 0.9 * ones, stacks, next_q, actions, ones
    )
    update = captured(rule, batch) if config.captures_update else rule.update
    update(batch)
    updates, target_seconds, update_seconds = 0, 0.0, 0.0
    while target_seconds + update_seconds < SECONDS:
        started = time.perf_counter()
        for _ in range(10):
            rule.next_q(stacks)
        between = time.perf_counter()
        for _ in range(10):
            update(batch)
        updates += 10
        target_seconds += between - started
        update_seconds += time.perf_counter() - between
    return {
        "whole": updates / (target_seconds + update_seconds),
        "gradient": updates / update_seconds,
    }
