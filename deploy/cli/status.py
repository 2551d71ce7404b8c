"""Show how a run is doing, and what limits its speed."""

import argparse

from deploy import api
from deploy.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_live_run(parser)
    parser.add_argument("--json", action="store_true", help="Print everything, as JSON.")


def run(arguments: argparse.Namespace) -> int:
    from deploy.monitoring.status import describe

    status = api.status(arguments.run, address=arguments.address)
    print(status.model_dump_json() if arguments.json else describe(status))
    return 0
