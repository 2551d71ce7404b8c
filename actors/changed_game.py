"""Changes the game that a trained agent plays, as long as its network takes the same input.

The command line reads this module's tables, so the tasks and numpy are imported only where used.
"""

import json
from dataclasses import replace
from typing import TYPE_CHECKING

from common import settings
from common.config import Config
from common.errors import InputError
from common.layers import Layer

if TYPE_CHECKING:
    from common.spec import Spec

OF_THE_INPUT = (
    *("env.observation", "env.stack", "env.crop", "env.size", "env.frame_max", "env.threshold"),
    *("env.subtract_background", "env.silhouettes", "env.scale_by", "env.dtype", "env.action_mask"),
)
"""The settings that say what the network takes."""
OF_TRAINING = {
    "env.backend": "flapx evaluate has --simulator",
    "env.score_limit": "flapx evaluate has --max-pipes",
    "env.any_look": "choose a look with env.background, env.bird_color and env.pipe_color",
}
"""The settings that would have no effect, each with what to use instead."""


def change_game(trained: Config, changes: Layer) -> Config:
    """Applies settings `env.*`. The keys of `env.kwargs` are added to those of training."""
    from actors.envs import task_class, task_for

    before = settings.as_layer(trained)
    for name in changes:
        if not name.startswith("env."):
            raise InputError(f"{name} is not a setting of the game, so it cannot change here")
        if name in OF_TRAINING:
            raise InputError(f"{name} applies only in training; {OF_TRAINING[name]}")
    if task_class(str(changes.get("env.id", trained.env.id))) is not task_class(trained.env.id):
        raise InputError(f"env.id: an agent of {trained.env.id} cannot play {changes['env.id']}")
    for name in OF_THE_INPUT:
        if name in changes and not _is_as_trained(trained, name, changes):
            was = settings.spell_value(getattr(trained.env, name.removeprefix("env.")))
            raise InputError(
                f"{name} would change what the network takes; this agent was trained with {was}"
            )
    changed = settings.build(before, changes)
    kwargs = json.loads(trained.env.kwargs) | json.loads(changed.env.kwargs)
    changed = settings.build(before, changes, {"env.kwargs": kwargs})
    scored = task_for(changed.env).for_scoring().config
    if "env.frame_limit" in changes and scored.frame_limit != changed.env.frame_limit:
        raise InputError("env.frame_limit applies only in training; give --seconds instead")
    _require_same_spaces(trained, changed, changes)
    return changed


def _is_as_trained(trained: Config, name: str, changes: Layer) -> bool:
    try:
        return settings.build(settings.as_layer(trained), {name: changes[name]}).env == trained.env
    except InputError:
        return False


def _require_same_spaces(trained: Config, changed: Config, changes: Layer) -> None:
    from actors.envs import env_spec

    # The saved spec is no guide, since an older flapx saved fewer of its fields.
    old, new = env_spec(trained), env_spec(changed)
    # The scale is in the weights, and greedy play takes no random action.
    new = replace(new, center=old.center, scale=old.scale)
    if new.actions == old.actions and replace(new, random_policy=old.random_policy) == old:
        return
    has, had = _describe(new), _describe(old)
    difference = f"has {has}, not {had}" if has != had else "lays out its spaces in another way"
    raise InputError(
        f"{', '.join(changes)} would change what the network takes: the game then {difference}"
    )


def _describe(spec: Spec) -> str:
    shape = " x ".join(map(str, spec.source_shape or spec.shape))
    return f"{shape} inputs and {spec.actions} actions"
