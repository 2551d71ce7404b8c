"""Registers MinAtar's games, as benchmarks.minatar:MinAtar/Breakout-v1 and so on."""

from minatar.gym import register_envs

register_envs()
