"""Runs the workers as Ray actors. Start at runtime.py."""

import os

# Without this, a call just after shutdown would silently start a new Ray. Ray reads it on import.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
