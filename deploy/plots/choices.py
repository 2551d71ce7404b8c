"""What a user can ask to see. The command line reads this without importing numpy."""

from typing import Literal

Axis = Literal["frames", "updates", "time"]
DEFAULT_PANELS = ("reward", "length", "epsilon", "loss", "evaluation", "throughput")
PANEL_NAMES = (*DEFAULT_PANELS, "pipes", "total-pipes", "q", "lr", "update-rate")
FORMATS = ("png", "svg", "pdf")
WINDOW = 50
"""Episodes in a running mean."""
