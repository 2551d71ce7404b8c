"""Each function of the library beside its command, and fine-tuning beside a new start. 10 minutes.

python -m benchmarks.library [calls] [fine-tuning]
"""

import sys
import tempfile
from functools import partial
from statistics import median

from actors import SHIPPED
from benchmarks.commands import flapx, python
from benchmarks.results import remembered
from benchmarks.screens import ours

SEEDS = 401, 402, 403
NARROW, GOAL, SNAPSHOT_SECONDS = {"env.pipe_gap": 90, "minutes": 0.5}, 100, 3
CALLS = {
    "train --preset=state --frames=200000 --run-dir={run}": (
        "train(preset='state', frames=200000, run_dir='{run}')"
    ),
    "train --preset=state --frames=200000 --run-dir={run}-serial --serial": (
        "train(preset='state', frames=200000, run_dir='{run}-serial', serial=True)"
    ),
    "status {run}": "open_run('{run}').status",
    "evaluate --episodes=2 --max-pipes=50": "evaluate(episodes=2, max_pipes=50)",
    "export {run} --out={run}.onnx": "export('{run}', '{run}.onnx')",
}


def time_calls() -> None:
    """Both sides start a new Python, so the library's imports count."""
    rounds = []
    for _ in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            rounds.append([
                (
                    flapx(*command.format(run=f"{folder}/a").split())[0],
                    python("-c", f"import flapx; flapx.{call.format(run=f'{folder}/b')}")[0],
                )
                for command, call in CALLS.items()
            ])  # fmt: skip
    print(f"import flapx: {python('-c', 'import flapx')[0]:.2f} s")
    for call, pairs in zip(CALLS.values(), zip(*rounds, strict=True), strict=True):
        command, library = map(median, zip(*pairs, strict=True))
        print(f"{call}: {library:.1f} s, and its command {command:.1f} s", flush=True)


def compare_fine_tuning() -> None:
    for seed in SEEDS:
        for name, flags in {"anew": [], "fine-tuned": [f"--init-from={SHIPPED}"]}.items():
            measure = partial(ours.run, NARROW | {"seed": seed}, GOAL, SNAPSHOT_SECONDS, *flags)
            result = remembered(f"narrow-{name}-{seed}", measure)
            curve = " ".join(f"{seconds:.0f}s:{score:g}" for seconds, score in result["curve"])
            print(f"{name}, seed {seed}: best {result['best']:g}; {curve}", flush=True)


if __name__ == "__main__":
    parts = {"calls": time_calls, "fine-tuning": compare_fine_tuning}
    for part in sys.argv[1:] or parts:
        parts[part]()
