"""Show how a run is doing, and what limits its speed."""

import argparse

from deploy.commands import visit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    visit.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="Print everything, as JSON.")


def run(arguments: argparse.Namespace) -> int:
    from deploy.watch.wording import describe

    status = visit.visit(arguments)
    print(status.model_dump_json() if arguments.json else describe(status))
    return 0
