"""Formats figures, tables and commands for people to read."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def quote(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    # cmd knows no single quotes, and PowerShell does not run a program whose name is quoted.
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"'


def clock_time(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02d}:{second:02d}" if hours else f"{minute}:{second:02d}"


def number(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has < or > for each column. Lines never wrap, so they can be copied or searched."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    styles = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, styles, strict=True)).rstrip() for row in rows]


def flapx_command() -> str:
    """Returns a command that runs flapx even if its virtual environment is not activated."""
    if shutil.which("flapx"):
        return "flapx"
    script = shutil.which("flapx", path=Path(sys.executable).parent)
    if script is None:
        return f"{quote(sys.executable)} -m deploy.cli"
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        script = min(script, os.path.relpath(script), key=len)
    return quote(script)
