"""Shows an agent at play: draws each frame, and sends it to a window or a file."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
