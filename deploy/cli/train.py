"""Train an agent on this machine."""

import argparse

from deploy import api
from deploy.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run-dir",
        type=options.place,
        metavar="DIR",
        help="Where the run is kept; by default a new folder in runs/, or to resume, its latest.",
    )
    options.add_resume(parser, "Continue the run, from its newest checkpoint or the named one.")
    parser.add_argument(
        "--serial", action="store_true", help="Run in one process, repeatably, without Ray."
    )
    options.add_init_from(parser)
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = options.given_settings(arguments)
    api.train(
        settings,
        run_dir=arguments.run_dir,
        resume=arguments.resume,
        init_from=arguments.init_from,
        serial=arguments.serial,
    )
    return 0
