"""The argument parser, arguments and progress spinner that the commands share."""

import argparse
import difflib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

from pydantic.fields import FieldInfo

from actors.changed_game import OF_THE_INPUT, OF_TRAINING
from common import layers, settings
from common.errors import InputError
from deploy.api import LIMITS

INTERRUPTED = 143
"""A stopped job exits with this code, because only a failed job is retried."""


class Parser(argparse.ArgumentParser):
    """A parser that reports mistakes in one line and rejects abbreviated flags."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # Read -1e-3 as a number.

    def error(self, message: str) -> NoReturn:
        raise InputError(message)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Rejects unknown flags here, where the subcommand's parser can suggest one of its own."""
        arguments, unknown = super().parse_known_args(args, namespace)
        if not unknown:
            return arguments, unknown
        flag = unknown[0].partition("=")[0]
        flags = [known for known in self._option_string_actions if "." not in known]
        if close := difflib.get_close_matches(flag, flags, n=1, cutoff=0.85):
            self.error(f"there is no flag {flag!r}; did you mean {close[0]}?")
        is_setting = hasattr(arguments, "config") and flag.startswith("--")
        if is_setting or (hasattr(arguments, "changes") and flag.startswith("--env.")):
            raise settings.unknown_setting(flag[2:].replace("-", "_"))
        self.error(f"unrecognized arguments: {' '.join(unknown)}")


def place(text: str) -> str:
    """The argument type for a path or URL, which must not be empty."""
    if not text:  # This is probably an unset shell variable, so no default is assumed.
        raise argparse.ArgumentTypeError("its value is empty")
    return text


def bounded(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:  # argparse shows this name in "invalid number value".
        if not low <= (value := float(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:,} to {high:,} (got {text})")
        if kind(value) != value:
            raise argparse.ArgumentTypeError(f"must be a whole number (got {text})")
        return kind(value)

    return number


def _metavar(field: FieldInfo) -> str:
    if field.examples:
        return "|".join(field.examples)
    if get_origin(field.annotation) is Literal:
        return "|".join(get_args(field.annotation))
    return {bool: "true|false", str: "TEXT"}.get(field.annotation, "N")  # type: ignore[arg-type]


def add_resume(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument(
        "--resume", type=place, nargs="?", const="newest", metavar="CHECKPOINT", help=text
    )


def add_init_from(parser: argparse.ArgumentParser) -> None:
    text = "Start a new run from the weights of this run's agent, or of this checkpoint."
    parser.add_argument("--init-from", type=place, metavar="RUN", help=text)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=place, metavar="FILE.toml", help="Settings from a file.")
    parser.usage = "%(prog)s [--preset NAME] [--run-dir DIR] [--SECTION.SETTING VALUE] ..."
    parser.epilog = "Settings apply in the order preset, file, flags. [Values] are those of pixels."
    defaults = settings.as_layer(settings.from_preset())
    groups: dict[str, Any] = {"": parser}
    for name, field in settings.setting_fields():
        section = name.rpartition(".")[0]
        if section not in groups:
            groups[section] = parser.add_argument_group(section)
        default = f" [{settings.spell_value(defaults[name])}]" if name in defaults else ""
        _add_setting(groups[section], name, field, f"{field.description}{default}")


def _add_setting(group: Any, name: str, field: FieldInfo, text: str, **options: Any) -> None:
    options |= {"dest": name, "default": argparse.SUPPRESS}
    metavar = "|".join(layers.preset_names()) if name == "preset" else _metavar(field)
    flag = f"--{name.replace('_', '-')}"
    group.add_argument(flag, metavar=metavar, help=text.replace("%", "%%"), **options)
    if "_" in name:  # Also accept the spelling that config files use.
        group.add_argument(f"--{name}", help=argparse.SUPPRESS, **options)


class _AddChange(argparse.Action):
    def __call__(self, _: Any, arguments: argparse.Namespace, value: Any, *__: Any) -> None:
        arguments.changes = arguments.changes | {self.dest: value}


def add_game_changes(parser: argparse.ArgumentParser) -> None:
    """Collects the flags --env.* in `changes`. Those that will be refused are left out of help."""
    parser.set_defaults(changes={})
    group = parser.add_argument_group("a changed game", "By default it is that of training.")
    for name, field in settings.setting_fields():
        if name.startswith("env."):
            is_refused = name in OF_THE_INPUT or name in OF_TRAINING
            text = argparse.SUPPRESS if is_refused else str(field.description)
            _add_setting(group, name, field, text, action=_AddChange)


def given_settings(arguments: argparse.Namespace) -> layers.Layer:
    """Returns the settings from the user's file and flags, without the preset's."""
    names = dict(settings.setting_fields())
    flags = {name: value for name, value in vars(arguments).items() if name in names}
    from_file = settings.read_file(Path(arguments.config)) if arguments.config is not None else {}
    return layers.merge(from_file, flags)


def add_live_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", type=place, metavar="RUN", help="The run directory, as the run was given it."
    )
    parser.add_argument(
        "--address",
        type=place,
        metavar="URL",
        help="Ray's dashboard, for a run on a cluster; by default RAY_API_SERVER_ADDRESS.",
    )


def add_agent(parser: argparse.ArgumentParser) -> None:
    text = "A run directory, for its best agent, or one checkpoint."
    parser.add_argument("run", type=place, metavar="RUN", help=text)


def add_seed(parser: argparse.ArgumentParser) -> None:
    text = "The seed of the first game."
    parser.add_argument("--seed", type=bounded(*LIMITS["seed"]), default=0, metavar="S", help=text)


def keywords(arguments: argparse.Namespace, *without: str) -> dict[str, Any]:
    """Returns the arguments as keywords for the command's function in `deploy.api`."""
    return {name: value for name, value in vars(arguments).items() if name not in without}


@contextmanager
def spinner(text: str, hint: str = "") -> Iterator[Callable[[str], None]]:
    """Shows progress on one line of the terminal, and yields a function that sets the text."""
    from rich.console import Console
    from rich.text import Text

    # Binding the stream keeps the spinner visible while a library's output is redirected.
    with Console(file=sys.stderr).status(text) as status:
        yield lambda line: status.update(Text(line + hint))
