"""Runs the workers as Ray actors. Nothing outside this package imports Ray."""

import os

# Or a call that comes just after shutdown would quietly start a whole new Ray. Read at import.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
