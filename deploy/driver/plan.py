"""Decides which run to start or continue, and with what settings. It writes nothing."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from secrets import token_hex
from typing import Self

from actors.envs import env_spec, task_class
from common import checkpoint, layers, settings
from common.config import Config, EnvConfig
from common.errors import InputError
from common.storage import Folder, local_path
from deploy.driver.signals import watching_for_hangs
from deploy.run import run_info
from deploy.run.first_weights import FirstWeights

RUNS = Path("runs")
JOB_COPIES = "runtime_resources"  # Ray unpacks a job's working directory under this name.


@dataclass(frozen=True)
class Plan:
    run_dir: str
    """The run directory as the user would type it."""
    config: Config
    """The requested settings, with those that depend on the machine still unresolved."""
    resume: str | None
    """The checkpoint to continue from, or None for a new run."""
    scaled_to: int | None = None
    """The actor count from `flapx scale`, which overrides the config's."""
    given: layers.Layer | None = None
    """The user's overrides of the preset for a new run, or None for a resumed one."""
    first_weights: FirstWeights | None = None

    def on(self, device: str) -> Self:
        """Applies the preset's settings for this device. A resumed run keeps its own."""
        if self.given is None:
            return self
        return replace(self, config=settings.from_preset(self.given, gpu=device == "cuda"))


def with_suitable_preset(given: layers.Layer) -> layers.Layer:
    """Adds the task's default preset and settings, unless the user has named a preset."""
    if "preset" in given:
        return given
    env_id = str(given.get("env.id", EnvConfig().id))
    hang = settings.build({k: v for k, v in given.items() if k == "actor.hang_seconds"}).actor
    with watching_for_hangs(env_id, hang.hang_seconds):
        suitable = task_class(env_id).default_settings(given)
    return _with_replay_that_fits(suitable, given) if suitable else given


def _with_replay_that_fits(suitable: layers.Layer, given: layers.Layer) -> layers.Layer:
    from deploy.runtime.resources import capacity_that_fits

    config = settings.from_preset(suitable, given)
    capacity = capacity_that_fits(config, env_spec(config))
    if capacity < config.replay.capacity and "replay.capacity" not in given:
        min_size = min(config.replay.min_size, capacity // 2)
        suitable = suitable | {"replay.capacity": capacity, "replay.min_size": min_size}
    return suitable | given


def _with_inherited_settings(given: layers.Layer, first: FirstWeights | None) -> layers.Layer:
    inherited = first.inherited(given) if first else {}
    making = {
        name: inherited[name] for name in inherited.keys() & {"env.id", *layers.OPAQUE_TABLES}
    }
    return layers.merge(with_suitable_preset(making | given), inherited, given)


def make_plan(
    run_dir: str | None, resume: str | None, given: layers.Layer, init_from: str | None = None
) -> Plan:
    if resume is not None and init_from is not None:
        raise InputError("--init-from starts a new run, so leave it out with --resume")
    if resume is None:
        first_weights = None if init_from is None else FirstWeights.of(init_from)
        given = _with_inherited_settings(given, first_weights)
        config = settings.from_preset(given)
        run_dir = run_dir or str(
            RUNS / f"{config.preset}-{time.strftime('%Y%m%d-%H%M%S')}-{token_hex(2)}"
        )
        run_info.require_no_run(Folder.at(run_dir))
        return Plan(run_dir, config, None, given=given, first_weights=first_weights)

    resume = resume.replace(os.sep, "/")
    if "/" in resume.rstrip("/"):  # This is a checkpoint's path, which also identifies its run.
        its_run, _, name = str(Folder.at(resume)).rpartition("/checkpoints/")
        if not its_run or (run_dir and str(Folder.at(run_dir)) != its_run):
            raise InputError(f"--resume: {resume} is not a checkpoint of {run_dir or 'a run'}")
        run_dir, resume = run_dir or its_run, name
    run_dir, resume = run_dir or str(_latest_directory()), resume.rstrip("/")
    earlier = run_info.read(Folder.at(run_dir))
    stored = settings.build(earlier.settings)
    config = _resumed_config(settings.as_layer(stored), given)
    if difference := run_info.first_difference(stored, config):
        name, old, new = difference
        raise InputError(f"{name}: this run has {old}, which a resume cannot change to {new}")
    return Plan(run_dir, config, resume, None if "actors" in given else earlier.scaled_to)


def _resumed_config(stored: layers.Layer, given: layers.Layer) -> Config:
    """Applies a resume's settings. The [gpu] table applies only if the run began with it."""
    with suppress(InputError):
        on_gpu = settings.build(stored, settings.for_device(given, gpu=True))
        values = settings.as_layer(on_gpu)
        if all(values.get(name) == stored.get(name) for name in layers.gpu_table(given)):
            return on_gpu
    return settings.build(stored, settings.for_device(given, gpu=False))


def require_lasting(run_dir: str) -> None:
    folder = Folder.at(run_dir)
    relative = "://" not in run_dir and not local_path(run_dir).is_absolute()
    if relative or JOB_COPIES in folder.path.split("/") or run_dir.startswith("memory://"):
        raise InputError(
            f"--run-dir: {run_dir} would be lost with the job's temporary files; "
            "give an absolute path that lasts, or a URL such as s3://bucket/run"
        )


def make_job_plan(
    run_dir: str, resume: str | None, given: layers.Layer, init_from: str | None = None
) -> Plan:
    """Plans a job, which starts the run if it is new and otherwise continues it."""
    require_lasting(run_dir)
    folder = Folder.at(run_dir)
    is_new = not run_info.exists(folder) or (init_from and run_info.never_saved(folder))
    if is_new and resume in (None, "newest"):
        return make_plan(run_dir, None, given, init_from)
    try:
        plan = make_plan(run_dir, "newest" if resume is None else resume, given)
    except InputError:
        if resume is None and run_info.never_saved(folder):  # Allow corrected settings.
            return make_plan(run_dir, None, given, init_from)
        raise
    # A retried job must not undo `flapx scale`, or go back to a named checkpoint a second time.
    earlier = run_info.read(folder)
    if plan.config.actors == earlier.settings.get("actors"):
        plan = replace(plan, scaled_to=earlier.scaled_to)
    went_back = [start["start"] for start in earlier.starts if start.get("resume") == plan.resume]
    if went_back and _saved_since(folder, went_back[-1]):
        return replace(plan, resume="newest")
    return plan


def _saved_since(run: Folder, start: int) -> bool:
    saved = checkpoint.committed(run, checkpoint.RESUMABLE)
    return bool(saved) and int(saved[0].name.partition("-")[0]) >= start


def _latest_directory() -> Path:
    """Finds the latest run by its recorded times, since copying a run changes its file times."""

    def recency(path: Path) -> tuple[str, float, bool]:
        run = Folder.at(path)
        try:
            times = [str(start.get("time", "")) for start in run_info.read(run).starts]
        except InputError as error:
            raise InputError(f"--resume: {error}; name a run with --run-dir") from error
        status = run_info.last_status(run)
        # A copy ties with its original on time, but only the original's status names itself.
        return max(times, default=""), status.get("written_at", 0), status.get("run") == run.label

    runs = {file.parent: recency(file.parent) for file in sorted(RUNS.glob(f"*/{run_info.FILE}"))}
    if not runs:
        raise InputError(f"--resume: there is no run in {RUNS}/; name one with --run-dir")
    newest = max(runs.values())
    latest = {path.resolve(): path for path in runs if runs[path] == newest}  # Symlinks count once.
    if len(latest) > 1:
        copies = " and ".join(map(str, latest.values()))
        raise InputError(f"--resume: {copies} are copies of one run; name one with --run-dir")
    return next(iter(latest.values()))
