"""Seconds from a command to its first game step, beside what Ray and torch take alone. 4 minutes.

python -m benchmarks.startup
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from statistics import median

from benchmarks.commands import python, train

SEEDS = 401, 402, 403
BARE_RAY = """
import time, ray
ray.init(address="local", include_dashboard=False)

@ray.remote
class Actor:
    def start(self):
        import torch

ray.get(Actor.remote().start.remote())
print(time.time())
"""
FIRST_EVALUATION_STEP = """
import os, sys, time
from deploy.cli import main

output = os.dup(1)

def on_call(code, _):
    if code.co_qualname == "EvalRollout.step":
        os.write(output, b"%f" % time.time())
        os._exit(0)
    return sys.monitoring.DISABLE

sys.monitoring.use_tool_id(3, "start-up")
sys.monitoring.register_callback(3, sys.monitoring.events.PY_START, on_call)
sys.monitoring.set_events(3, sys.monitoring.events.PY_START)
sys.exit(main(["evaluate", sys.argv[1]]))
"""
ANCHORS = {
    "pixels on Ray": "bare Ray",
    "state on Ray": "bare Ray",
    "pixels --serial": "import torch",
    "state --serial": "import torch",
    "evaluate": "import torch",
    "pixels on Ray, first start": "pixels on Ray",
}


def until_printed_time(code: str, *arguments: str, **variables: str) -> float:
    launched, command = time.time(), [sys.executable, "-c", code, *arguments]
    return float(subprocess.check_output(command, env=os.environ | variables)) - launched


def one_round(seed: int, folder: str) -> dict[str, float]:
    def first_step(name: str, *flags: str, **variables: str) -> float:
        launched, prefix = time.time(), ["env", *map("=".join, variables.items())]
        status = train(
            f"{folder}/{name}", "--frames=20000", f"--seed={seed}", *flags, prefix=prefix
        )
        return status.first_step_at - launched

    return {
        "import torch": python("-c", "import torch")[0],
        "bare Ray": until_printed_time(BARE_RAY, HOME=folder),  # Ray leaves a token there.
        "pixels on Ray": first_step("pixels"),
        "state on Ray": first_step("state", "--preset=state"),
        "pixels --serial": first_step("serial", "--serial"),
        "state --serial": first_step("state-serial", "--preset=state", "--serial"),
        "evaluate": until_printed_time(FIRST_EVALUATION_STEP, f"{folder}/pixels"),
        "pixels on Ray, first start": first_step("cold", NUMBA_CACHE_DIR=f"{folder}/numba"),
    }


def main() -> None:
    times = defaultdict(list)
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            for name, seconds in one_round(seed, folder).items():
                times[name].append(seconds)
    for name, seconds in times.items():
        line = f"{name}: {median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})"
        if anchor := ANCHORS.get(name):
            line += f", {median(seconds) / median(times[anchor]):.2f}x {anchor}"
        print(line)


if __name__ == "__main__":
    main()
