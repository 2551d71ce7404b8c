"""One function for each command. The command line only parses arguments and prints results.

Each function checks its input first and imports torch or Ray afterwards, so a mistake is refused
at once. `on_progress` is given a line of text now and then.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from actors import SHIPPED
from common.errors import InputError
from common.layers import Layer
from deploy.tools.plots import DEFAULT_PANELS, WINDOW, Axis

if TYPE_CHECKING:
    from deploy.driver.signals import StopSignal
    from deploy.monitoring.display import Display
    from deploy.monitoring.status import Status
    from deploy.tools.export import Export
    from deploy.tools.listing import RunSummary
    from deploy.tools.scorecard import Scorecard
    from deploy.tools.video.player import PlayStats

OnProgress = Callable[[str], None]
DEFAULT_RUNS = "runs"
DEFAULT_EXPORT, CHECKED_DECISIONS = "agent.onnx", 1000
LIMITS: dict[str, tuple[type, float, float]] = {
    "episodes": (int, 1, 10**7),
    "max_pipes": (int, 1, 10**12),
    "seconds": (float, 0.01, 10**7),
    "seed": (int, 0, 2**53),
    "decisions": (int, 1, 10**7),
}
"""The type and the range of each number that `evaluate` and `export` take."""
RECORDED_SECONDS, RECORDED_SECONDS_FOR_EPISODES = 20, 300


def _ignore(_: str) -> None:
    pass


def train(
    settings: Layer,
    *,
    run_dir: str | None = None,
    resume: str | None = None,
    init_from: str | None = None,
    serial: bool = False,
    stop: StopSignal | None = None,
    display: Display | None = None,
) -> str:
    """Trains on this machine, and returns the run's directory."""
    from deploy.runtime.ray.local_head import local_ray, prepared_ray

    # Ray's workers import torch while the input is checked.
    with nullcontext(local_ray) if serial else prepared_ray() as join_ray:
        from deploy.driver import launch
        from deploy.driver.plan import make_plan
        from deploy.runtime.launchers import LocalLauncher, SerialLauncher

        plan = make_plan(run_dir, resume, settings, init_from)
        launch.train(plan, SerialLauncher() if serial else LocalLauncher(join_ray), stop, display)
        return plan.run_dir


def train_on_cluster(
    settings: Layer, *, run_dir: str, resume: str | None = None, init_from: str | None = None
) -> bool:
    """Starts the run on the Ray cluster that this process is in, or continues it if it exists."""
    from deploy.driver.plan import make_job_plan

    plan = make_job_plan(run_dir, resume, settings, init_from)

    from deploy.driver import launch
    from deploy.runtime.ray.cluster import ClusterLauncher
    from deploy.runtime.ray.connection import connected

    with connected("auto"):
        return launch.train(plan, ClusterLauncher())


def list_runs(folder: str = DEFAULT_RUNS) -> list[RunSummary]:
    """Sums up the runs at any depth under a folder or URL. A damaged run says what is wrong."""
    from common.storage import Folder
    from deploy.tools import listing

    return listing.list_runs(Folder.at(folder))


def status(run: str, *, address: str | None = None) -> Status:
    """Returns a run's status. For a run on a cluster, `address` is the Ray dashboard's URL."""
    return _ask_driver(run, address, actors=None)


def scale(run: str, actors: int, *, address: str | None = None) -> Status:
    """Returns the status from just before the change, which shows what limited the run."""
    return _ask_driver(run, address, actors)


def evaluate(
    runs: Sequence[str],
    *,
    episodes: int | None = None,
    max_pipes: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    simulator: bool = False,
    changes: Layer | None = None,
    on_progress: OnProgress = _ignore,
) -> list[Scorecard]:
    """Scores each run's best agent on the same seeds. Ctrl-C ends it with the results so far.

    `changes` are settings of the game, such as {"env.pipe_gap": 90}.
    """
    from actors.agent import load_agent
    from actors.envs.base import ScoringLimits
    from deploy.driver.signals import StopSignal
    from deploy.tools.scorecard import score_agent

    agents = [load_agent(run, changes) for run in runs]
    if len(env_ids := {agent.config.env.id for agent in agents}) > 1:
        raise InputError(f"these runs play different games: {', '.join(sorted(env_ids))}")
    asked = ScoringLimits(episodes, max_pipes, seconds, simulator)
    limits = agents[0].task.scoring_limits(asked, comparing=len(runs) > 1)
    cards: list[Scorecard] = []
    with _one_thread(), StopSignal() as stop:
        for name, agent in zip(runs, agents, strict=True):
            if not (stop.requested and cards):
                cards.append(score_agent(name, agent, limits, seed, stop, on_progress))
    return cards


def play(
    run: str,
    *,
    record: str | None = None,
    panel: bool = False,
    seconds: float | None = None,
    episodes: int | None = None,
    every: int = 1,
    seed: int = 0,
    changes: Layer | None = None,
    on_progress: OnProgress = _ignore,
) -> PlayStats:
    """Shows the agent in a window, or writes the file `record`, which Ctrl-C ends and keeps."""
    from common.storage import output_path
    from deploy.driver.signals import StopSignal
    from deploy.tools.video import sinks

    path, limit = None, seconds
    if record is None:
        open_sink = sinks.to_window("flapx" if run == SHIPPED else f"flapx: {run}")
    else:
        open_sink = sinks.to_file(path := output_path(record, sinks.SUFFIXES))
        limit = seconds or (RECORDED_SECONDS_FOR_EPISODES if episodes else RECORDED_SECONDS)

    from actors.agent import load_agent
    from deploy.tools.video.player import PlayLimits, show

    agent, limits = load_agent(run, changes), PlayLimits(limit, episodes, every)
    with _one_thread(), StopSignal() as stop:
        stats = show(agent, open_sink, limits, seed, panel, stop, on_progress)
    stats.file, stats.ended_by_default = path, limit != seconds and stats.seconds >= (limit or 0)
    return stats


def export(
    run: str,
    *,
    out: str | None = None,
    decisions: int = CHECKED_DECISIONS,
    on_progress: OnProgress = _ignore,
) -> Export:
    """Writes the agent as ONNX if onnxruntime agrees with it on `decisions` real decisions."""
    from common.plugins import require
    from common.storage import output_path

    path = output_path(DEFAULT_EXPORT if out is None else out, [".onnx"])
    if out is None and path.exists():
        raise InputError(f"{path} exists; give --out to replace it or to name another file")
    for module in ("onnx", "onnxruntime"):
        require(module, "onnx")

    from actors.agent import load_agent
    from deploy.tools.export import export_agent

    with _one_thread():
        return export_agent(load_agent(run), path, decisions, on_progress)


def plot(
    runs: Sequence[str],
    *,
    out: str | None = None,
    csv: str | None = None,
    tensorboard: str | None = None,
    x: Axis = "frames",
    panels: Sequence[str] = DEFAULT_PANELS,
    window: int = WINDOW,
    separate: bool = False,
    overwrite: bool = False,
    follow: bool = False,
    on_progress: OnProgress = _ignore,
) -> None:
    """Draws or exports the runs' curves. With `follow`, it repeats while they train."""
    from common.storage import Folder
    from deploy.tools.plots.plotter import Plotter, unused_figure_name

    figure = out or (None if csv or tensorboard else unused_figure_name())
    plotter = Plotter(figure, csv, tensorboard, x, panels, window, separate, overwrite, on_progress)
    plotter.run([*map(Folder.at, runs)], follow)


def sweep(
    file: str,
    *,
    run_dir: str | None = None,
    cluster: bool = False,
    parallel: int | None = None,
    gpu_share: float = 1.0,
    retry_failed: bool = False,
    dry_run: bool = False,
) -> bool:
    """Runs the file's trials that have not ended yet. Returns False if it was stopped early."""
    from deploy.driver.plan import RUNS
    from deploy.tools.sweeps.file import read_sweep_file

    if cluster and run_dir is None:
        raise InputError("--cluster needs --run-dir: a path that all nodes share, or a URL")
    sweep_file = read_sweep_file(Path(file))

    from deploy.tools.plots.panels import choose_panels
    from deploy.tools.sweeps.design import SweepOptions, design
    from deploy.tools.sweeps.launch import preview, run_sweep

    trials = design(sweep_file)
    # This refuses unsuitable panels before the trials run, rather than after the last one.
    choose_panels(sweep_file.plotting.panels, 1, [trial.variant.config for trial in trials])
    options = SweepOptions(run_dir or str(RUNS / Path(file).stem), cluster, parallel, gpu_share)
    options.require_memory(trials)
    if dry_run:
        preview(trials, sweep_file.scoring, options)
        return True
    return run_sweep(trials, sweep_file, options, retry_failed)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Batches this small gain nothing from threads, whose number could also change the rounding."""
    import torch

    from deploy.runtime.process import use_threads

    before = torch.get_num_threads()
    use_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _ask_driver(run: str, address: str | None, actors: int | None) -> Status:
    from common.storage import Folder, local_path

    if address is None and not local_path(run).exists():
        known = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
        address = next((value for value in known if value.startswith("http")), None)
    if address is not None:
        from deploy.monitoring.remote import ask_cluster

        return ask_cluster(address if "://" in address else f"http://{address}", run, actors)

    from deploy.monitoring.control import ControlClient

    client = ControlClient(Folder.at(run))
    return client.status() if actors is None else client.scale(actors)
