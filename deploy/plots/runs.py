"""Finds the runs that a user means."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from common import settings
from common.config import Config
from common.errors import InputError
from common.storage import Folder
from deploy.run import claim, record, sweep_index
from deploy.run.history import HISTORY, History


@dataclass(frozen=True)
class Run:
    folder: Folder
    config: Config
    name: str
    """The end of its path: as much as tells it from the other runs."""
    case: str | None = None
    """What its sweep calls its settings."""

    def history(self) -> History:
        """Empty in a run's first seconds."""
        try:
            return History(self.folder.read(HISTORY))
        except FileNotFoundError:
            return History()
        except ValueError as error:
            raise InputError(f"{self.folder}/{HISTORY} is damaged, or of a newer flapx") from error


def find_runs(places: Sequence[Folder]) -> list[Run]:
    """Each place is a run, a sweep, or a folder that holds runs."""
    runs: dict[str, Run] = {}
    for place in places:
        if not (found := list(_runs_in(place))):
            raise InputError(f"there is no run in {place}")
        for run in found:
            runs.setdefault(str(run.folder), run)
    names = _distinct_endings(list(runs))
    return [replace(run, name=name) for run, name in zip(runs.values(), names, strict=True)]


def is_live(folder: Folder) -> bool:
    """Whether a run or a sweep is under way there."""
    holder = claim.holder(folder, claim.newest_number(folder))
    if holder is None or holder.is_known_gone:
        return False
    return time.time() - holder.renewed_at < claim.EXPIRY_SECONDS


def _runs_in(place: Folder) -> Iterator[Run]:
    candidates: list[tuple[Folder, str | None]]
    if record.exists(place):
        candidates = [(place, None)]
    elif sweep_index.exists(place):
        candidates = [(place / name, case) for name, case in sweep_index.read(place).items()]
    else:
        candidates = [(place / name, None) for name in place.names()]
    for folder, case in candidates:
        if record.exists(folder):
            yield Run(folder, settings.build(record.read(folder).settings), folder.name, case)


def _distinct_endings(paths: list[str]) -> list[str]:
    parts = [[part for part in path.split("/") if part] for path in paths]
    depth, deepest = 1, max(map(len, parts))
    while len({tuple(path[-depth:]) for path in parts}) < len(paths) and depth < deepest:
        depth += 1
    return ["/".join(path[-depth:]) for path in parts]
