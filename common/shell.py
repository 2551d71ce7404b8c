"""Words for commands that a user is told to type."""

import re
import shlex
import sys


def quote(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    # cmd knows no single quotes, and PowerShell does not run a program whose name is quoted.
    return word if re.fullmatch(r"[\w.:/\\-]+", word) else f'"{word}"'
