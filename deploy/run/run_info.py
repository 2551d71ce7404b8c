"""Reads and writes run.json and config.toml: a run's settings, and the code each start ran."""

import hashlib
import json
import platform
import re
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import tomli_w
from pydantic import PositiveInt, ValidationError

from common import PACKAGES, SOURCE_ROOT, VERSION, settings
from common.config import Config
from common.errors import InputError
from common.formats import FORMAT, Versioned
from common.storage import PARTIAL_FILE, Folder
from deploy.run.lease import is_unused

FILE = "run.json"
STARTS_KEPT = 100
NUMBERED_BY_START = {
    "checkpoints": r"(\d{3,6})-\d+-(?:periodic|final|best)",
    "logs": r"(\d{6})\.log",
    "replay": r"index-(\d{6})\.json",
}
BOOKKEEPING = (
    r"run\.json|config\.toml|status\.json|history\.msgpack|checkpoints|claims|logs|requests"
)

# A resume cannot change the settings that start with these prefixes, except for those in FREE.
FIXED = (
    *("preset", "env.", "network.", "reward."),
    *("learner.gamma", "learner.n_step", "learner.loss", "learner.optimizer"),
)
FREE = ("env.backend", "env.score_limit", "env.frame_limit")


class RunInfo(Versioned):
    format: int = FORMAT
    settings: dict[str, Any]
    """The requested settings, so that a resume elsewhere can choose threads and device again."""
    scaled_to: PositiveInt | None = None
    """The actor count that `flapx scale` last set."""
    starts: list[dict[str, Any]]


def exists(run: Folder) -> bool:
    return FILE in run.names()


def read(run: Folder) -> RunInfo:
    if not exists(run):
        raise InputError(f"there is no run in {run}")
    try:
        stored = RunInfo.parse(run.read(FILE), run)
    except ValidationError as error:
        raise InputError(f"{run}/{FILE} is damaged, or is not of flapx") from error
    settings.from_stored(stored.settings, f"{run}/{FILE}")
    return stored


def last_start(run: Folder) -> int:
    """Returns the highest start number found in any of the run's files."""
    numbers = [
        int(re.findall(pattern, name)[0])
        for folder, pattern in NUMBERED_BY_START.items()
        for name in (run / folder).names(pattern)
    ]
    if exists(run):
        numbers += [start["start"] for start in read(run).starts if type(start.get("start")) is int]
    return max(numbers, default=0)


def last_status(run: Folder) -> dict[str, Any]:
    """Returns the contents of status.json, or an empty dict if it is missing or damaged."""
    with suppress(FileNotFoundError, ValueError, TypeError):
        return dict(json.loads(run.read("status.json")))
    return {}


def never_saved(run: Folder) -> bool:
    """Whether the folder holds only what is left by a start that never saved a checkpoint."""
    return (
        run.names() == run.names(f"{BOOKKEEPING}|{PARTIAL_FILE}")
        and not (run / "checkpoints").names()
        and not last_status(run).get("checkpoints")
    )


def require_no_run(run: Folder) -> None:
    if not exists(run):
        if not is_unused(run):
            raise InputError(f"{run} is not empty; choose another --run-dir")
    elif never_saved(run):
        read(run)  # This refuses a run.json that another program wrote.
    else:
        raise InputError(f"{run} already holds a run; add --resume, or choose another --run-dir")


def with_new_start(
    run: Folder, requested: Config, scaled_to: int | None, start: int, resume: str | None
) -> RunInfo:
    this_start = {"start": start, "resume": resume} | _describe_code()
    starts = [*(read(run).starts if exists(run) else []), this_start][-STARTS_KEPT:]
    return RunInfo(settings=settings.as_layer(requested), scaled_to=scaled_to, starts=starts)


def write(run: Folder, stored: RunInfo, resolved: Config) -> None:
    run.write(FILE, stored.model_dump_json(indent=2).encode())
    table = resolved.model_copy(update={"actors": stored.scaled_to or resolved.actors}).as_table()
    header = "# What this run last used. To change a setting, give it with --resume.\n"
    run.write("config.toml", (header + tomli_w.dumps(table)).encode())


def _describe_code() -> dict[str, Any]:
    source = hashlib.sha256()
    for package in PACKAGES:
        for path in sorted((SOURCE_ROOT / package).rglob("*.py")):
            source.update(path.read_bytes())
    libraries = ("torch", "numpy", "numba", "gymnasium", "flappy-bird-gymnasium")
    versions = {
        library: installed.version
        for library in libraries
        for installed in metadata.distributions(name=library)  # The game may not be installed.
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


def first_difference(old: Config, new: Config) -> tuple[str, str, str] | None:
    """Returns the first fixed setting that differs, with both values spelt as on a flag."""
    before, after = settings.as_layer(old), settings.as_layer(new)
    for name, value in after.items():
        if name.startswith(FIXED) and name not in FREE and before.get(name, value) != value:
            return name, settings.spell_value(before[name]), settings.spell_value(value)
    return None
