"""The settings that a run keeps for life: its weights and transitions were made with them."""

from common import settings
from common.config import Config

FIXED = (
    *("preset", "env.", "network.", "reward."),
    *("learner.gamma", "learner.n_step", "learner.loss", "learner.optimizer"),
)
FREE = ("env.backend", "env.score_limit", "env.frame_limit")


def first_difference(old: Config, new: Config) -> tuple[str, str, str] | None:
    """A fixed setting's name, and its two values as a flag would take them."""
    before, after = settings.as_layer(old), settings.as_layer(new)
    for name, value in after.items():
        if name.startswith(FIXED) and name not in FREE and before.get(name, value) != value:
            return name, settings.spell_value(before[name]), settings.spell_value(value)
    return None
