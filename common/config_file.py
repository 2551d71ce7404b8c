"""Reads a TOML file as people's editors and shells save it."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from common.errors import InputError

MOST_BYTES = 2**20
MOST_DEPTH = 16
# The parser's time and memory grow with the square of a dotted key's length.
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(f"(?:{_KEY_PART}){{{MOST_DEPTH}}}")


def read_toml(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    too_deep = InputError(f"{path} nests keys or lists over the limit of {MOST_DEPTH} deep")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        table = tomllib.loads(text)
        if _depth(table) > MOST_DEPTH:
            raise too_deep
    except RecursionError as error:
        raise too_deep from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML: {error}{_line_of(error, text)}") from error
    return table


def _read_text(path: Path) -> str:
    path = Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own raises on an unknown user)
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)  # a pipe has no size to ask for
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MOST_BYTES:
        raise InputError(f"{path} is over the limit of 1 MiB for a config file")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is in another encoding; save it as UTF-8") from error


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _line_of(error: ValueError, text: str) -> str:
    found = re.search(r"at line (\d+)", str(error))
    lines = text.replace("\r\n", "\n").split("\n")
    return f": {lines[int(found[1]) - 1][:80]!r}" if found else ""
