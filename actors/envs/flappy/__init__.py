"""Flappy Bird: the real game, a compiled simulator of it, and its scoring. Start at task.py."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
