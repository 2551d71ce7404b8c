"""Takes a run from its plan to its closing summary."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from actors.envs.observations import game_spec
from common.config import Config
from common.errors import InputError
from common.storage import Folder
from deploy.driver import Driver, budget_spent
from deploy.plan import Plan
from deploy.run import checkpoints, record
from deploy.run.claim import Claim
from deploy.run.log_file import LogFile
from deploy.run.saver import Saver
from deploy.signals import StopSignal
from deploy.sites import Site
from deploy.watch.display import Display, clock_time
from deploy.watch.metrics import Exporter
from deploy.watch.observer import Observer
from deploy.watch.progress import Progress

log = logging.getLogger("flapx")


def train(plan: Plan, site: Site) -> bool:
    """Returns whether the run has reached its budget."""
    spec = game_spec(plan.config)
    with ExitStack() as stack:
        enter = stack.enter_context
        display = enter(Display())
        enter(_logging_to(display))
        config = site.fit(plan.config, spec)
        exporter = enter(Exporter(config.metrics_host, config.metrics_port))
        try:
            claim = enter(Claim(plan.folder))
        except OSError as error:
            raise InputError(f"--run-dir: cannot write to {plan.folder}: {error}") from error
        log_file = LogFile(claim.folder, claim.start)
        enter(_logging_to(log_file))

        if plan.resume is None:
            record.require_vacant(claim.folder)  # again, now that no one else can take it
        resumed = (
            checkpoints.load(claim.folder, plan.resume) if plan.resume else checkpoints.Resumed()
        )
        progress = Progress(resumed)
        finished = budget_spent(config, progress.seconds, progress.counts.frames)
        if not finished:
            stop = enter(StopSignal())
            record.write(claim.folder, plan.config, config, claim.start)
            log.info("%s", _introduction(plan.folder, config, exporter.url))
            with site.open(config, spec) as runtime:
                stop.install()
                saver = Saver(config, claim, log_file, progress, runtime, resumed.learner)
                observer = Observer(
                    config, claim.folder, runtime, progress, saver, display, exporter
                )
                driver = Driver(config, claim, runtime, progress, saver, observer, stop)
                with display:
                    driver.run()
                finished = driver.finished
        log.info("%s", _summary(plan.folder, config, progress, site, finished))
        with suppress(OSError):
            log_file.save()
        return finished


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _as_typed(run: Folder) -> str:
    path = Path(run.path)
    nearby = run.is_local and path.is_relative_to(Path.cwd())
    return shlex.quote(str(path.relative_to(Path.cwd()) if nearby else run))


def _introduction(run: Folder, config: Config, metrics_url: str) -> str:
    game = "the simulator" if config.env.simulated else "the real game"
    return (
        f"run:     {_as_typed(run)}\n"
        f"setup:   {config.env.observation} from {game}, {config.actors} x {config.actor.games} "
        f"games, learner on {config.learner.device}\n"
        f"metrics: {metrics_url}"
    )


def _summary(run: Folder, config: Config, progress: Progress, site: Site, finished: bool) -> str:
    counts, where = progress.counts, _as_typed(run)
    lines = [
        f"\n{'Finished' if finished else 'Stopped'} after {clock_time(progress.seconds)} of "
        f"training: {counts.frames:,} frames, {counts.episodes:,} episodes, "
        f"{progress.learner.updates:,} updates."
    ]
    if progress.best_skill is not None:
        lines.append(f"Best agent, as judged in training: {progress.best_skill}.")
    resume = f"{site.command} --run-dir {where} --resume"
    if finished and config.frames is not None and counts.frames >= config.frames:
        resume += f" --frames {2 * counts.frames}"
    elif finished:
        resume += f" --minutes {2 * max(config.minutes or 0, round(progress.seconds / 60, 2)):g}"
    if counts.frames:
        lines.append(f"  score it:  flapx evaluate {where}")
    return "\n".join([*lines, f"  train on:  {resume}"])
