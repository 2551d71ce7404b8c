"""Takes a run from its plan to its closing summary."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from actors.envs.observations import game_spec
from common.config import Config
from common.errors import InputError
from common.storage import Folder
from deploy.driver import Driver, budget_spent
from deploy.plan import Plan
from deploy.reception import Reception
from deploy.run import checkpoints, record
from deploy.run.claim import Claim
from deploy.run.log_file import LogFile
from deploy.run.saver import Saver
from deploy.signals import StopSignal
from deploy.sites import Site
from deploy.watch.display import Display
from deploy.watch.metrics import Exporter
from deploy.watch.observer import Observer
from deploy.watch.progress import Progress
from deploy.watch.wording import clock_time

log = logging.getLogger("flapx")


def train(plan: Plan, site: Site) -> bool:
    """Returns whether the run has reached its budget."""
    spec = game_spec(plan.config)
    with ExitStack() as stack:
        enter = stack.enter_context
        display = Display()
        enter(_logging_to(display))
        config = site.fit(
            plan.config.model_copy(update={"actors": plan.scaled_to or plan.config.actors}), spec
        )
        exporter = enter(Exporter(config.metrics_host, config.metrics_port))
        try:
            claim = enter(Claim(Folder.at(plan.run_dir)))
        except OSError as error:
            raise InputError(f"--run-dir: cannot write to {plan.run_dir}: {error}") from error
        run = claim.folder
        log_file = LogFile(run, claim.start)
        enter(_logging_to(log_file))

        if plan.resume is None:
            record.require_vacant(run)  # again, now that no one else can take it
        resumed = checkpoints.load(run, plan.resume) if plan.resume else checkpoints.Resumed()
        progress = Progress(resumed)
        if not budget_spent(config, progress):
            stop = enter(StopSignal())
            record.write(run, plan, config, claim.start)
            log.info("%s", _introduction(plan.run_dir, config, exporter.url))
            with site.open(config, spec) as runtime, display:
                stop.install()
                saver = Saver(config, claim, log_file, progress, runtime, resumed.learner)
                reception = Reception(site.desks(run), runtime.make_executor)
                observer = Observer(
                    run.name,
                    config,
                    site.cores,
                    runtime,
                    progress,
                    saver,
                    display,
                    exporter,
                    reception,
                )
                check_scale = partial(site.check_scale, config, spec)
                Driver(
                    config, claim, runtime, progress, saver, observer, reception, stop, check_scale
                ).run()
        log.info("%s", _summary(plan.run_dir, config, progress, site))
        with suppress(OSError):
            log_file.save()
        return budget_spent(config, progress)


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def _introduction(run_dir: str, config: Config, metrics_url: str) -> str:
    game = "the simulator" if config.env.simulated else "the real game"
    return (
        f"run:     {run_dir}\n"
        f"setup:   {config.env.observation} from {game}, {config.actors} x {config.actor.games} "
        f"games, learner on {config.learner.device}\n"
        f"metrics: {metrics_url}"
    )


def _summary(run_dir: str, config: Config, progress: Progress, site: Site) -> str:
    counts, where, finished = progress.counts, shlex.quote(run_dir), budget_spent(config, progress)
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
