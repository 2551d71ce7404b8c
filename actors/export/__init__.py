"""An agent as one ONNX file, which plays without flapx."""

import os

from common.extras import require

INPUT, OUTPUTS = "stacks", ("q_values", "action")

# Before onnxruntime is imported, since it would otherwise report its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def require_extra() -> None:
    for module in ("onnx", "onnxruntime", "onnxscript"):
        require(module, "onnx")
