"""Write an agent as one ONNX file, with its preprocessing and action rule as metadata."""

import argparse
import sys
from typing import TYPE_CHECKING

from common.errors import InputError
from deploy.commands.options import bounded, place

if TYPE_CHECKING:
    from actors.export.check import Agreement

DEFAULT_OUT, DEFAULT_DECISIONS = "agent.onnx", 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "run",
        type=place,
        metavar="RUN",
        help="A run directory, for its best agent, or one checkpoint.",
    )
    add("--out", metavar="FILE.onnx", help=f"By default {DEFAULT_OUT}, unless that exists.")
    add(
        "--decisions",
        type=bounded(int, 1, 10**7),
        default=DEFAULT_DECISIONS,
        metavar="N",
        help=f"How many decisions of real play to check it on; by default {DEFAULT_DECISIONS}.",
    )
    parser.epilog = "The file is written only if onnxruntime agrees with the checkpoint."


def run(arguments: argparse.Namespace) -> int:
    from rich import filesize
    from rich.console import Console

    from actors.export import require_extra
    from common.storage import whole_file
    from deploy.commands.output import output_path

    path = output_path(DEFAULT_OUT if arguments.out is None else arguments.out, [".onnx"])
    if arguments.out is None and path.exists():
        raise InputError(f"{path} exists; give --out to replace it or to name another file")

    # Bound to the stream itself, so that it spins on while the exporter's output is dropped.
    with Console(file=sys.stderr).status("loading the agent") as spinner:
        require_extra()
        from actors.agent import load_agent
        from actors.export.check import check
        from actors.export.graph import to_onnx
        from actors.export.metadata import describe
        from actors.playthrough import open_env
        from deploy.hosting.workers import use_threads

        use_threads(1)
        agent = load_agent(arguments.run)
        with open_env(agent.config.env) as env:
            spinner.update("converting the network")
            model = to_onnx(agent, describe(agent, env))
            for agreement in check(model, agent, env, arguments.decisions):
                spinner.update(f"checked {agreement.decisions:,} of {arguments.decisions:,}")

    with whole_file(path) as partial:
        partial.write_bytes(model)
    print(f"wrote {path} ({filesize.decimal(len(model))}) from {agent.source.folder}")
    print(_describe(agreement))
    return 0


def _describe(agreement: Agreement) -> str:
    same, total = agreement.decisions - agreement.ties, agreement.decisions
    return (
        f"onnxruntime picked the same action in {same:,} of {total:,} decisions of real play"
        f"{', and the rest were ties within rounding' * bool(agreement.ties)}; "
        f"largest relative error in Q: {agreement.largest_error:.0e}"
    )
