"""Keeps each result of a long benchmark as it comes, so that a second try skips what is done."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common.storage import Folder

RESULTS = Path(__file__).with_name("results")


def remembered(name: str, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    folder, file = Folder.at(RESULTS), f"{name}.json"
    if file not in folder.names():
        folder.write(file, json.dumps(measure(), indent=2).encode())
    return json.loads(folder.read(file))
