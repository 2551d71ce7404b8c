"""Search over settings and seeds, and rank the results."""

import argparse
from pathlib import Path

from common.errors import InputError
from deploy.commands.cluster import INTERRUPTED
from deploy.commands.options import bounded, place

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
    from deploy.plan import RUNS
    from deploy.sweeps.file import read_sweep_file

    if arguments.cluster and arguments.run_dir is None:
        raise InputError("--cluster needs --run-dir: a path that all nodes share, or a URL")
    path = Path(arguments.file)
    file = read_sweep_file(path)

    from deploy.plots.panels import choose_panels
    from deploy.sweeps.design import design
    from deploy.sweeps.launch import preview, sweep
    from deploy.sweeps.venue import Venue

    trials, run_dir = design(file), arguments.run_dir or str(RUNS / path.stem)
    choose_panels(file.plotting.panels, 1, [trial.variant.config for trial in trials])  # or refuses
    venue = Venue(run_dir, arguments.cluster, arguments.parallel, arguments.gpu_share)
    venue.require_memory(trials)
    if arguments.dry_run:
        preview(trials, file.scoring, venue)
        return 0
    ended = sweep(trials, file, venue, arguments.retry_failed)
    # A job that is not done must fail, or nothing would retry it.
    return INTERRUPTED if arguments.cluster and not ended else 0
