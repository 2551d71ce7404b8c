"""Search over settings and seeds, and rank the results."""

import argparse

from deploy import api
from deploy.cli import options
from deploy.cli.options import bounded, place

EXAMPLE = """\
The file is a config file with a [sweep] table, whose parts are optional and multiply:

  preset = "state"
  frames = 1e6

  [sweep]
  seeds = 3      # or a list
  samples = 8    # draws from [sweep.random]

  [sweep.grid]
  learner.n_step = [1, 3]

  [sweep.random]
  learner.lr = {log = [1e-4, 1e-2]}   # or uniform, or choice

  [[sweep.cases]]
  name = "narrow"
  network.width = 32

Ctrl-C saves and stops. The same command continues, and runs only what is new in the file.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLE, argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("file", type=place, metavar="FILE.toml", help="The settings, and what to search.")
    add(
        "--run-dir",
        type=place,
        metavar="DIR",
        help="Where the sweep is kept; a path or a URL [runs/FILE].",
    )
    add(
        "--cluster",
        action="store_true",
        help="Use the running Ray cluster, all of whose nodes must reach --run-dir.",
    )
    add(
        "--parallel",
        type=bounded(int, 1, 10_000),
        metavar="N",
        help="Run at most so many trials at once [as many as there are cores and memory for].",
    )
    add(
        "--gpu-share",
        type=bounded(float, 0.01, 1),
        default=1.0,
        metavar="S",
        help="The part of a GPU that a trial with learner.device cuda reserves [1].",
    )
    add("--retry-failed", action="store_true", help="Run the trials that failed again.")
    add("--dry-run", action="store_true", help="Check the file and show the table as it stands.")


def run(arguments: argparse.Namespace) -> int:
    finished = api.sweep(**options.keywords(arguments))
    return options.INTERRUPTED if arguments.cluster and not finished else 0
