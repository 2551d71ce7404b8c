"""The `flapx` command."""

import sys
from collections.abc import Sequence

from common import VERSION
from common.errors import FlapxError
from deploy.commands import cluster, evaluate, export, play, plot, scale, status, sweep, train
from deploy.options import Parser

COMMANDS = {
    "train": train,
    "cluster": cluster,
    "status": status,
    "scale": scale,
    "evaluate": evaluate,
    "play": play,
    "export": export,
    "plot": plot,
    "sweep": sweep,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="flapx", description="Train deep Q-networks to play Flappy Bird.")
    parser.add_argument("--version", action="version", version=f"flapx {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(command=command)
    try:
        arguments = parser.parse_args(argv)
        return arguments.command.run(arguments)
    except (FlapxError, OSError) as error:
        print(f"flapx: {error}", file=sys.stderr)
        return error.exit_code if isinstance(error, FlapxError) else 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
