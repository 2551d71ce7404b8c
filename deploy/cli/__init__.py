"""The `flapx` command. Each module here parses one command, calls `deploy.api` and prints."""

import codecs
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from common import VERSION
from common.errors import FlapxError, InputError, last_line
from deploy.cli import cluster, evaluate, export, listing, play, plot, scale, status, sweep, train
from deploy.cli.options import Parser
from deploy.runtime.process import collect_garbage_rarely

COMMANDS = {
    "train": train,
    "cluster": cluster,
    "list": listing,
    "status": status,
    "scale": scale,
    "evaluate": evaluate,
    "play": play,
    "export": export,
    "plot": plot,
    "sweep": sweep,
}
TORCH_OUT_OF_MEMORY = re.compile("can't allocate memory|not enough memory|out of memory")


def main(argv: Sequence[str] | None = None) -> int:
    collect_garbage_rarely()
    parser = Parser(prog="flapx", description="Train deep Q-networks to play Flappy Bird.")
    parser.add_argument("--version", action="version", version=f"flapx {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(command=command)
    codecs.register_error("flapx", _escape)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="flapx")
    try:
        arguments = parser.parse_args(argv)
        _require_current_directory()
        return vars(arguments).pop("command").run(arguments)
    except BrokenPipeError:  # This happens after `| head`; 141 is the shell's code for SIGPIPE.
        return 141
    except (FlapxError, OSError) as error:
        print(f"flapx: {error}", file=sys.stderr)
        return error.exit_code if isinstance(error, FlapxError) else 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not TORCH_OUT_OF_MEMORY.search(str(error)):
            raise
        print(f"flapx: out of memory: {last_line(error)}".rstrip(": "), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        _flush_output()


def _escape(error: Any) -> tuple[str | bytes, int]:
    """Writes a path's undecodable bytes unchanged, and escapes characters the locale lacks."""
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.lookup_error("backslashreplace")(error)


def _flush_output() -> None:
    """Flushes early, so that Python does not complain at exit about a closed pipe."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _require_current_directory() -> None:
    try:
        Path.cwd()
    except FileNotFoundError as error:
        raise InputError("the current directory no longer exists; change to another") from error
