"""Start or continue a run on a Ray cluster; this is the command for `ray job submit`."""

import argparse
import re

from common.errors import FlapxError, InputError
from deploy import api
from deploy.cli import options

TEMPORARY = re.compile("is in use by process|taken by another driver|cannot write to")
"""A job's earlier attempt may still be saving, or its store may be down for a while."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run-dir",
        type=options.place,
        required=True,
        metavar="DIR",
        help="An absolute path on the driver's node, or a URL such as s3://bucket/run.",
    )
    options.add_resume(parser, "Continue from this checkpoint; a job takes the newest by itself.")
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = options.given_settings(arguments)
    try:
        finished = api.train_on_cluster(
            settings, run_dir=arguments.run_dir, resume=arguments.resume
        )
    except InputError as error:
        if TEMPORARY.search(str(error)):  # Exit code 2 is kept for what a retry cannot help.
            raise FlapxError(str(error)) from error
        raise
    return 0 if finished else options.INTERRUPTED
