"""What a user can ask to see. The command line reads this without importing numpy."""

from typing import Literal, get_args

Axis = Literal["frames", "updates", "time"]
DefaultPanel = Literal["evaluation", "reward", "length", "epsilon", "loss", "throughput"]
PanelName = Literal[DefaultPanel, "pipes", "total-pipes", "q", "lr", "update-rate"]
DEFAULT_PANELS, PANEL_NAMES = get_args(DefaultPanel), get_args(PanelName)
FORMATS = ("png", "svg", "pdf")
WINDOW = 50
"""Episodes in a running mean."""
