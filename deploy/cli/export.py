"""Write an agent as one ONNX file, with its preprocessing and action rule as metadata."""

import argparse

from deploy import api
from deploy.cli import options
from deploy.cli.options import bounded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_agent(parser)
    add("--out", metavar="FILE.onnx", help=f"By default {api.DEFAULT_EXPORT}, unless that exists.")
    add(
        "--decisions",
        type=bounded(*api.LIMITS["decisions"]),
        default=api.CHECKED_DECISIONS,
        metavar="N",
        help=f"How many decisions of real play to check it on [{api.CHECKED_DECISIONS}].",
    )
    parser.epilog = "The file is written only if onnxruntime agrees with the checkpoint."


def run(arguments: argparse.Namespace) -> int:
    from rich import filesize

    with options.spinner("loading the agent") as show:
        export = api.export(**options.keywords(arguments), on_progress=show)
    agreement, size = export.agreement, filesize.decimal(export.file.stat().st_size)
    same, total = agreement.decisions - agreement.ties, agreement.decisions
    print(f"wrote {export.file} ({size}) from {export.checkpoint}")
    print(
        f"onnxruntime picked the same action in {same:,} of {total:,} decisions of real play"
        f"{', and the rest were ties within rounding' * bool(agreement.ties)}; "
        f"largest relative error in Q: {agreement.largest_error:.0e}"
    )
    return 0
