"""Keeps each result of a long benchmark as it comes, so that a second try skips what is done."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common.storage import Folder

RESULTS = Path(__file__).with_name("results")


def recalled(name: str, folder: Path = RESULTS) -> dict[str, Any] | None:
    path = folder / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else None


def remembered(
    name: str, measure: Callable[[], dict[str, Any]], folder: Path = RESULTS
) -> dict[str, Any]:
    if recalled(name, folder) is None:
        Folder.at(folder).write(f"{name}.json", json.dumps(measure()).encode())
    return recalled(name, folder)
