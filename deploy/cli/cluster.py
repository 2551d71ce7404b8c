"""Start or continue a run on a Ray cluster; this is the command for `ray job submit`."""

import argparse

from common.errors import FlapxError
from deploy import api
from deploy.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--run-dir",
        type=options.place,
        required=True,
        metavar="DIR",
        help="An absolute path on the driver's node, or a URL such as s3://bucket/run.",
    )
    options.add_resume(parser, "Continue from this checkpoint; a job takes the newest by itself.")
    options.add_init_from(parser)
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    from deploy.run.lease import LeaseRefused

    settings = options.given_settings(arguments)
    try:
        finished = api.train_on_cluster(
            settings,
            run_dir=arguments.run_dir,
            resume=arguments.resume,
            init_from=arguments.init_from,
        )
    except LeaseRefused as error:  # Exit code 2 is kept for what a retry cannot help.
        raise FlapxError(str(error)) from error
    return 0 if finished else options.INTERRUPTED
