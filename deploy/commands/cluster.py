"""Start or continue a run on a Ray cluster; this is the command for `ray job submit`."""

import argparse

from deploy.commands import options

INTERRUPTED = 143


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
    from deploy.plan import make_job_plan

    plan = make_job_plan(arguments.run_dir, arguments.resume, options.given_settings(arguments))

    from deploy.launch import train
    from deploy.on_ray.cluster_site import Cluster
    from deploy.on_ray.connection import connected

    with connected("auto"):
        # A job that is not done must fail, or nothing would retry it.
        return 0 if train(plan, Cluster()) else INTERRUPTED
