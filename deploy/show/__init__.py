"""Shows an agent at play: draws each frame, and sends it to a window or a file."""

import os
import warnings

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
with warnings.catch_warnings(action="ignore"):  # pygame uses a deprecated part of setuptools
    import pygame  # noqa: F401
