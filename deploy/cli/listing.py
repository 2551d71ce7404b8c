"""List the runs under a folder, with their states, best scores and differing settings."""

import argparse
import json

from deploy import api
from deploy.cli.options import place


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = f"A folder or URL, which is searched at any depth; by default {api.DEFAULT_RUNS}."
    parser.add_argument(
        "folder", nargs="?", type=place, default=api.DEFAULT_RUNS, metavar="DIR", help=text
    )
    parser.add_argument("--json", action="store_true", help="Print the list as JSON.")


def run(arguments: argparse.Namespace) -> int:
    from deploy.tools.listing import table

    runs = api.list_runs(arguments.folder)
    if arguments.json:
        print(json.dumps([each.as_dict() for each in runs]))
    else:
        print(table(runs) if runs else f"there is no run under {arguments.folder}")
    return 0
