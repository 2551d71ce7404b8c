"""All that a player must know besides the network: as data, and as steps in words."""

from typing import Any

import gymnasium

from actors.agent import Agent
from actors.envs.observations import BIRD_AT, PASSED_AT
from actors.envs.spaces import channel_axis
from actors.export import INPUT
from actors.names import action_names
from common.config import EnvConfig
from common.spec import Spec

FORMAT = 1

STACKING = (
    f"The input `{INPUT}` holds the frames of the last `stack` decisions on its last axis, oldest "
    "first. An episode starts with its first frame repeated."
)
ACTING = {
    "tap": "Step with `action` once, and with 0 for the rest of `frame_skip` steps.",
    "hold": "Step with `action` `frame_skip` times.",
}
SHRINKING = "Resize it to `size` (height, width) with cv2.resize and INTER_AREA."


def describe(agent: Agent, env: gymnasium.Env) -> dict[str, Any]:
    config = agent.config.env
    assert env.spec is not None
    numbers, steps = _preprocessing(config, agent.spec)
    action_rule = config.action_rule if config.is_flappy else "hold"
    return {
        "format": FORMAT,
        "steps": [*steps, STACKING, ACTING[action_rule]],
        "env_id": config.id,
        "env_kwargs": env.spec.kwargs if config.is_flappy else {},
        "observation": config.observation,
        **numbers,
        "stack": config.stack,
        "frame_skip": config.frame_skip,
        "action_rule": action_rule,
        "first_action": agent.spec.first_action,
        "action_names": action_names(agent),
        "q_values": "minus the discounted risk" if agent.network.log_odds else "discounted return",
        "checkpoint": agent.source.folder.name,
    }


def _preprocessing(config: EnvConfig, spec: Spec) -> tuple[dict[str, Any], list[str]]:
    """How one observation becomes one frame."""
    if config.observation == "pixels":
        return _from_screen(config)
    if config.observation == "image":
        return _from_image(spec)
    if config.observation == "state5":
        return {"bird_x": BIRD_AT, "passed_x": PASSED_AT}, [
            "Let v be the observation as float32, and p be 3 if v[0] < `passed_x`, else 0.",
            "The frame is [v[9], v[10], v[p] - `bird_x`, v[p + 1], v[p + 2]], as float32.",
        ]
    return {}, ["The frame is the observation, flattened, as float32."]


def _from_image(spec: Spec) -> tuple[dict[str, Any], list[str]]:
    axis = channel_axis(spec.source_shape)
    return {"levels": spec.levels, "channel_axis": axis, "size": spec.shape}, [
        "Map the observation's `levels` (low, high) to 0 to 255, then round and clip to uint8.",
        "If it has a `channel_axis`, make it gray: 3 channels with cv2.cvtColor and "
        "COLOR_RGB2GRAY, any other number by their mean, rounded down.",
        SHRINKING,
        "That is the frame, as uint8.",
    ]


def _from_screen(config: EnvConfig) -> tuple[dict[str, Any], list[str]]:
    from actors.envs.pictures import Preprocessor  # OpenCV is slow to import

    numbers = {
        "frame_max": config.frame_max,
        "crop": config.crop,
        "size": config.size,
        "background": Preprocessor(config).subtracted.tolist(),
        "threshold": config.threshold,
    }
    return numbers, [
        "Take env.render(), which is RGB.",
        "If `frame_max`, take its maximum with the screen of the episode's previous decision.",
        "Cut it to `crop` (top, bottom, left, right), with bottom and right left out.",
        "Make it gray with cv2.cvtColor and COLOR_RGB2GRAY.",
        SHRINKING,
        "Take its absolute difference from `background`.",
        "If `threshold` is not 0, set pixels of at least that level to 255, and the rest to 0.",
        "That is the frame, as uint8.",
    ]
