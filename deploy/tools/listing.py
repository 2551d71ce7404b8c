"""Finds the runs under a folder for `flapx list`, and sums each up without loading an agent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from common import settings
from common.config import Config
from common.errors import InputError, last_line
from common.layers import Layer
from common.metrics import Metric
from common.storage import Folder
from common.text import aligned, clock_time, number
from deploy.monitoring.control import STATUS, ControlClient
from deploy.run import run_info
from deploy.tools.plots.runs import essentials, is_live, preset_layer, spell

REQUESTS_AT_ONCE = 16  # At a URL, each listing and each file is a request that mostly waits.


@dataclass
class RunSummary:
    name: str
    """Its path below the folder that was listed."""
    folder: Folder
    config: Config | None = None
    state: str = "unknown"
    """A state of `Status`, or "unknown" without a status, or "damaged"."""
    seconds: float | None = None
    frames: int | None = None
    best: Metric | None = None
    differences: Layer = field(default_factory=dict)
    """The settings that set it apart from the other runs."""
    problems: list[str] = field(default_factory=list)

    @property
    def task(self) -> str | None:
        return self.config.env.id if self.config else None

    def as_dict(self) -> dict[str, Any]:
        best = self.best
        return {
            "name": self.name,
            "path": str(self.folder),
            "task": self.task,
            "state": self.state,
            "seconds": self.seconds,
            "frames": self.frames,
            "best": best and {"metric": best.name, "value": best.value} | best.counts(),
            "differences": self.differences,
            "problems": self.problems,
        }


def list_runs(root: Folder) -> list[RunSummary]:
    if not root.names() and not _is_folder(root):
        raise InputError(f"there is no folder {root}")
    with ThreadPoolExecutor(1 if root.is_local else REQUESTS_AT_ONCE) as pool:
        folders = sorted(_run_folders(root, pool), key=lambda folder: folder.path.split("/"))
        runs = list(pool.map(lambda folder: _summarize(folder, root), folders))
    _note_differences(runs)
    return runs


def _is_folder(folder: Folder) -> bool:
    """An object store has no empty folders."""
    return folder.is_local and Path(folder.path).is_dir()


def _run_folders(root: Folder, pool: ThreadPoolExecutor) -> Iterator[Folder]:
    """Searches level by level, but not inside a run or a hidden folder."""
    level, seen = [root], {root.path}
    while level:
        searched, level = zip(level, pool.map(_names, level), strict=True), []
        for folder, names in searched:
            # A run that has lost its run.json should still be shown.
            if run_info.FILE in names or {STATUS, "claims"} <= {*names}:
                yield folder
                continue
            for inner in (folder / name for name in names if not name.startswith(".")):
                # Links can lead in a circle.
                real = Path(inner.path).resolve().as_posix() if inner.is_local else inner.path
                if real not in seen:
                    seen.add(real)
                    level.append(inner)


def _names(folder: Folder) -> list[str]:
    """A local folder that cannot be read is passed over, but a failed request is an error."""
    try:
        return folder.names() if not folder.is_local or _is_folder(folder) else []
    except PermissionError:
        if not folder.is_local:
            raise
        return []


def _summarize(folder: Folder, root: Folder) -> RunSummary:
    run = RunSummary(folder.path.removeprefix(root.path).lstrip("/") or folder.name, folder)
    try:
        run.config = settings.build(run_info.read(folder).settings)
    except (InputError, OSError) as error:
        lost = f"{folder}/{run_info.FILE} is missing"
        run.problems.append(last_line(error) if run_info.exists(folder) else lost)
    try:
        if (client := ControlClient(folder)).has_status():
            status = client.status()
            run.state, run.seconds, run.frames = status.state, status.seconds, status.frames
            run.best = status.skills.get("best")
        elif is_live(folder):
            run.state = "starting"
    except (InputError, OSError) as error:
        run.problems.append(last_line(error))
    except ValueError:
        run.problems.append(f"{STATUS} in {folder} has a score that does not fit its task")
    if run.problems:
        run.state = "damaged"
    return run


def _note_differences(runs: Sequence[RunSummary]) -> None:
    """A preset's name stands for its settings, unless the runs of that preset differ in them."""
    tables: defaultdict[tuple[str, str], list[tuple[RunSummary, Layer]]] = defaultdict(list)
    for run in runs:
        if config := run.config:
            table = essentials(settings.as_layer(config)) | {"seed": config.seed}
            tables[config.preset, config.env.id].append((run, table))
    among_all = _varying([table for alike in tables.values() for _, table in alike])
    for (preset, env_id), alike in tables.items():
        # The task has a column of its own.
        usual = preset_layer(preset, env_id) | {"preset": None, "seed": 0, "env.id": env_id}
        among_alike = _varying([table for _, table in alike])
        for run, table in alike:
            run.differences = {
                name: value
                for name, value in table.items()
                if name in among_alike or (name in among_all and value != usual.get(name))
            }


def _varying(tables: list[Layer]) -> set[str]:
    names = {name for table in tables for name in table}
    return {name for name in names if any(each.get(name) != tables[0].get(name) for each in tables)}


def _describe_best(best: Metric | None) -> str:
    if best is None:
        return "-"
    return best.describe_play() if best.is_lower_bound else f"{best.value:,.1f} {best.name}"


def table(runs: Sequence[RunSummary]) -> str:
    rows = [["run", "task", "state", "time", "frames", "best agent", "settings that differ"]]
    for run in runs:
        length = clock_time(run.seconds), number(run.frames, ",")
        cells = run.task or "-", run.state, *length, _describe_best(run.best)
        rows.append([run.name, *cells, spell(run.differences)])
    problems = [problem for run in runs for problem in run.problems]
    return "\n".join([*aligned(rows, "<<<>><<"), *[""] * bool(problems), *problems])
