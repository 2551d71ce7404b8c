"""Change the number of actors in a live run."""

import argparse

from common.config import MOST_ACTORS
from deploy import api
from deploy.cli import options
from deploy.cli.options import bounded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_live_run(parser)
    parser.add_argument("actors", type=bounded(int, 1, MOST_ACTORS), metavar="N", help="How many.")


def run(arguments: argparse.Namespace) -> int:
    from deploy.monitoring.status import why_more_actors_cannot_help

    before = api.scale(**options.keywords(arguments))
    print(f"actors: {before.actors_wanted} -> {arguments.actors}")
    if arguments.actors > before.actors_wanted and (reason := why_more_actors_cannot_help(before)):
        print(f"More actors cannot help: {reason}.")
    return 0
