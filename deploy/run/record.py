"""run.json and config.toml: a run's settings, and the code that each of its starts ran."""

import hashlib
import platform
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from typing import TYPE_CHECKING, Any

import tomli_w
from pydantic import PositiveInt, ValidationError

from common import PACKAGES, SOURCE_ROOT, VERSION, settings
from common.config import Config
from common.errors import InputError
from common.formats import FORMAT, Versioned
from common.storage import Folder
from deploy.run.claim import is_unused

if TYPE_CHECKING:
    from deploy.plan import Plan

FILE = "run.json"
STARTS_KEPT = 100


class RunRecord(Versioned):
    format: int = FORMAT
    settings: dict[str, Any]
    """As asked for, so that a resume on another machine can choose threads and device anew."""
    scaled_to: PositiveInt | None = None
    """The actor count that `flapx scale` last set."""
    starts: list[dict[str, Any]]


def exists(run: Folder) -> bool:
    return FILE in run.names()


def read(run: Folder) -> RunRecord:
    if not exists(run):
        raise InputError(f"there is no run in {run}")
    try:
        stored = RunRecord.parse(run.read(FILE), run)
    except ValidationError as error:
        raise InputError(f"{run}/{FILE} is damaged, or is not of flapx") from error
    settings.from_stored(stored.settings, f"{run}/{FILE}")
    return stored


def require_vacant(run: Folder) -> None:
    if exists(run):
        raise InputError(f"{run} already holds a run; add --resume, or choose another --run-dir")
    if not is_unused(run):
        raise InputError(f"{run} is not empty; choose another --run-dir")


def write(run: Folder, plan: Plan, resolved: Config, start: int) -> None:
    this_start = {"start": start, "resume": plan.resume} | _describe_code()
    starts = [*(read(run).starts if exists(run) else []), this_start][-STARTS_KEPT:]
    requested = settings.as_layer(plan.config)
    _write(run, RunRecord(settings=requested, scaled_to=plan.scaled_to, starts=starts), resolved)


def set_actors(run: Folder, resolved: Config, actors: int | None) -> None:
    stored = read(run).model_copy(update={"scaled_to": actors})
    _write(run, stored, resolved.model_copy(update={"actors": actors}))


def _write(run: Folder, stored: RunRecord, resolved: Config) -> None:
    run.write(FILE, stored.model_dump_json(indent=2).encode())
    header = "# What this run last used. To change a setting, give it with --resume.\n"
    run.write("config.toml", (header + tomli_w.dumps(resolved.as_table())).encode())


def _describe_code() -> dict[str, Any]:
    source = hashlib.sha256()
    for package in PACKAGES:
        for path in sorted((SOURCE_ROOT / package).rglob("*.py")):
            source.update(path.read_bytes())
    libraries = ("torch", "numpy", "numba", "gymnasium", "flappy-bird-gymnasium")
    versions = {
        library: installed.version
        for library in libraries
        for installed in metadata.distributions(name=library)  # the game may be missing
    }
    return {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "flapx": VERSION,
        "commit": _commit(),
        "source_sha256": source.hexdigest(),
        "python": platform.python_version(),
    } | versions


def _commit() -> str | None:
    if not (SOURCE_ROOT / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
    try:
        result = subprocess.run(command, cwd=SOURCE_ROOT, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return result.stdout.strip() or None
