"""The work behind `flapx evaluate`, `play`, `export`, `plot` and `sweep`."""

import os

# onnxruntime reads this when it is imported, and would otherwise report its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
