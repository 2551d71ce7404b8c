"""Change the number of actors in a live run."""

import argparse

from common.config import MOST_ACTORS
from deploy.commands import visit
from deploy.commands.options import bounded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    visit.add_arguments(parser)
    parser.add_argument("actors", type=bounded(int, 1, MOST_ACTORS), metavar="N", help="How many.")


def run(arguments: argparse.Namespace) -> int:
    from deploy.watch.wording import why_more_actors_cannot_help

    before = visit.visit(arguments, arguments.actors)
    print(f"actors: {before.actors_wanted} -> {arguments.actors}")
    if arguments.actors > before.actors_wanted and (reason := why_more_actors_cannot_help(before)):
        print(f"More actors cannot help: {reason}.")
    return 0
