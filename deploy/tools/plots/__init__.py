"""Draws and exports the histories of runs, without importing torch or Ray.

This file holds only the user's choices, so that the command line can read them quickly.
"""

from typing import Literal, get_args

Axis = Literal["frames", "updates", "time"]
DefaultPanel = Literal["evaluation", "reward", "length", "epsilon", "loss", "throughput"]
PanelName = Literal[DefaultPanel, "pipes", "total-pipes", "q", "lr", "update-rate"]
DEFAULT_PANELS, PANEL_NAMES = get_args(DefaultPanel), get_args(PanelName)
FORMATS = ("png", "svg", "pdf")
FOLLOW_SECONDS = 10  # This matches how often a run saves its history.
WINDOW = 50
"""The default number of episodes in a running mean."""
