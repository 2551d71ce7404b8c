"""Decides which run to start or continue, and with what settings. It writes nothing."""

import time
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from common import settings
from common.config import Config
from common.errors import InputError
from common.storage import Folder
from deploy.run import record

RUNS = Path("runs")
JOB_COPIES = "runtime_resources"  # where Ray unpacks a job's working directory

# What the weights, the optimiser and the stored transitions were made with.
FIXED = (
    *("preset", "env.", "network.", "reward."),
    *("learner.gamma", "learner.n_step", "learner.loss", "learner.optimizer"),
)
FREE = ("env.backend", "env.score_limit", "env.frame_limit")


@dataclass(frozen=True)
class Plan:
    run_dir: str
    """As the user would type it."""
    config: Config
    """As asked for: what depends on the machine is still open."""
    resume: str | None
    """The checkpoint to continue from; None for a new run."""
    scaled_to: int | None = None
    """Overrides the config's actor count."""


def make_plan(run_dir: str | None, resume: str | None, given: settings.Layer) -> Plan:
    if resume is None:
        config = settings.from_preset(given)
        run_dir = run_dir or str(_unused_directory(config.preset))
        record.require_vacant(Folder.at(run_dir))
        return Plan(run_dir, config, None)

    run_dir = run_dir or str(_latest_directory())
    earlier = record.read(Folder.at(run_dir))
    stored = settings.as_layer(settings.build(earlier.settings))
    config = settings.build(stored, given)
    for name, value in settings.as_layer(config).items():
        if name.startswith(FIXED) and name not in FREE and value != stored[name]:
            raise InputError(
                f"{name}: this run has {stored[name]}, which a resume cannot change to {value}"
            )
    return Plan(run_dir, config, resume, None if "actors" in given else earlier.scaled_to)


def make_job_plan(run_dir: str, resume: str | None, given: settings.Layer) -> Plan:
    """The same command starts the run or continues it."""
    folder = Folder.at(run_dir)
    relative = "://" not in run_dir and not Path(run_dir).expanduser().is_absolute()
    if relative or JOB_COPIES in folder.path.split("/") or run_dir.startswith("memory://"):
        raise InputError(
            f"--run-dir: {run_dir} would be lost with the job's temporary files; "
            "give an absolute path that lasts, or a URL such as s3://bucket/run"
        )
    if not record.exists(folder) and resume in (None, "newest"):
        return make_plan(run_dir, None, given)
    plan, earlier = make_plan(run_dir, resume or "newest", given), record.read(folder)
    if plan.config.actors == earlier.settings.get("actors"):  # a retry does not undo `flapx scale`
        return replace(plan, scaled_to=earlier.scaled_to)
    return plan


def _unused_directory(preset: str) -> Path:
    stem = f"{preset}-{time.strftime('%Y%m%d-%H%M%S')}"
    candidates = (RUNS / (f"{stem}-{number}" if number > 1 else stem) for number in count(1))
    return next(path for path in candidates if not path.exists())


def _latest_directory() -> Path:
    records = list(RUNS.glob(f"*/{record.FILE}"))
    if not records:
        raise InputError(f"--resume: there is no run in {RUNS}/; name one with --run-dir")
    return max(records, key=lambda path: path.stat().st_mtime).parent
