"""Sets up a planned run, hands it to the driver, and prints the opening and closing text."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from actors.envs import env_spec, task_for
from common import checkpoint, plugins, settings
from common.config import Config
from common.errors import FlapxError, InputError
from common.spec import Spec
from common.storage import Folder
from common.text import clock_time, quote
from deploy.driver.autoscaling import Autoscaler
from deploy.driver.loop import Driver
from deploy.driver.plan import Plan
from deploy.driver.reporting import ControlServer, StatusReporter
from deploy.driver.saving import Saver
from deploy.driver.signals import StopSignal, watching_for_hangs
from deploy.monitoring.display import Display
from deploy.monitoring.progress import Progress
from deploy.monitoring.prometheus import Exporter
from deploy.run import checkpoints, run_info
from deploy.run.lease import Lease, LeaseLost
from deploy.run.log_file import LogFile
from deploy.runtime.launchers import Launcher

log = logging.getLogger("flapx")


def train(
    plan: Plan, launcher: Launcher, stop: StopSignal | None = None, display: Display | None = None
) -> bool:
    """Trains, and returns whether the budget was reached. Without `stop`, signals stop it."""
    with watching_for_hangs(plan.config.env.id, plan.config.actor.hang_seconds):
        spec = env_spec(plan.config)
    plugins.require_importable(plan.config.own_code)
    with ExitStack() as stack:
        enter = stack.enter_context
        display = display or Display()
        enter(_logging_to(display))
        plan = plan.on(launcher.survey(plan.config).device_for(plan.config))
        config = launcher.fit(
            plan.config.model_copy(update={"actors": plan.scaled_to or plan.config.actors}), spec
        )
        _try_own_layers(config, spec)
        first_learner = plan.first_weights.as_learner(config, spec) if plan.first_weights else None
        exporter = enter(Exporter(config.metrics_host, config.metrics_port))
        lease = enter(Lease(folder := Folder.at(plan.run_dir), run_info.last_start(folder)))
        run = lease.folder
        log_file = LogFile(run, lease.start)
        enter(_logging_to(log_file))

        if plan.resume is None:
            run_info.require_no_run(run)  # Check again, since the lease rules out a race.
        else:
            _require_checkpoints_kept(run)
        resumed = (
            checkpoints.load(run, plan.resume, config)
            if plan.resume
            else checkpoints.Resumed(learner=first_learner)
        )
        progress = Progress(resumed)
        stored = run_info.with_new_start(run, plan.config, plan.scaled_to, lease.start, plan.resume)
        if not progress.has_spent(config):
            stop = stop or enter(StopSignal())
            run_info.write(run, stored, config)
            if plan.first_weights and first_learner:
                # A resume must find these weights, however early it is.
                writer = checkpoints.CheckpointWriter(run, config, lease.start)
                writer.save("periodic", 0, resumed.counts, first_learner, resumed.history.encode())
                log.info("starting from the weights of %s", plan.first_weights.source)
            log.info("%s", introduction(plan.run_dir, config, exporter.url))
            with launcher.open(config, spec) as runtime, display:
                stop.install()
                saver = Saver(config, lease, stored, log_file, progress, runtime, resumed.learner)
                control = ControlServer(launcher.control_stores(run), runtime.make_executor)
                reporter = StatusReporter(
                    run.label,
                    config,
                    launcher.cores,
                    runtime,
                    progress,
                    saver,
                    display,
                    exporter,
                    control,
                )
                check_scale = partial(launcher.check_scale, config, spec)
                autoscaler = Autoscaler(runtime, progress, launcher.room_for_actors, check_scale)
                autoscaler.enabled = not (plan.config.actors or plan.scaled_to)
                driver = Driver(
                    config,
                    lease,
                    runtime,
                    progress,
                    saver,
                    reporter,
                    control,
                    stop,
                    check_scale,
                    autoscaler,
                )
                try:
                    driver.run()
                except FlapxError as error:
                    if saver.has_checkpoint and not isinstance(error, LeaseLost):
                        log.info("%s", after_failure(plan.run_dir, launcher.commands[1]))
                    raise
        elif _changes_settings(stored, run_info.read(run)):
            run_info.write(run, stored, config)
            log.info("the new settings are saved, and take effect once the run has more to spend")
        log.info("%s", conclusion(plan.run_dir, config, progress, *launcher.commands))
        with suppress(OSError):
            log_file.save()
        return progress.has_spent(config)


def _try_own_layers(config: Config, spec: Spec) -> None:
    """Refuses layers of the wrong shape before anything is written."""
    if config.own_code:
        from common.networks import QNetwork

        QNetwork(config, spec)


def _changes_settings(new: run_info.RunInfo, old: run_info.RunInfo) -> bool:
    before = settings.as_layer(settings.build(old.settings))
    return (new.settings, new.scaled_to) != (before, old.scaled_to)


def _require_checkpoints_kept(run: Folder) -> None:
    """Refuses a run that lost its checkpoints, since a fresh start would overwrite the rest."""
    had_one = run_info.last_status(run).get("checkpoint_saved_at") is not None
    if had_one and not checkpoint.committed(run, checkpoint.RESUMABLE):
        raise InputError(
            f"{run} has lost the checkpoints that it can resume from; "
            "restore them, or start anew in another --run-dir"
        )


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    # Importing an environment can give the root logger a handler, which would repeat each line.
    propagated, log.propagate = log.propagate, False
    try:
        yield
    finally:
        log.propagate = propagated
        log.removeHandler(handler)


def introduction(run_dir: str, config: Config, metrics_url: str) -> str:
    game = task_for(config.env).title
    return (
        f"run:     {run_dir}\n"
        f"setup:   {config.env.observation} from {game}, {config.actors} x {config.actor.games} "
        f"games, learner on {config.learner.device}\n"
        f"metrics: {metrics_url}"
    )


def after_failure(run_dir: str, train: str) -> str:
    return f"\nTo go on from the last checkpoint: {train} --run-dir {quote(run_dir)} --resume"


def conclusion(run_dir: str, config: Config, progress: Progress, flapx: str, train: str) -> str:
    """Returns the closing summary. `flapx` and `train` are the commands to suggest."""
    counts, where, finished = progress.counts, quote(run_dir), progress.has_spent(config)
    lines = [
        f"\n{'Finished' if finished else 'Stopped'} after {clock_time(progress.seconds)} of "
        f"training: {counts.frames:,} frames, {counts.episodes:,} episodes, "
        f"{progress.learner.updates:,} updates."
    ]
    if progress.best_skill is not None:
        lines.append(f"Best agent, as judged in training: {progress.best_skill}.")
    resume = f"{train} --run-dir {where} --resume"
    if finished and config.frames is not None and counts.frames >= config.frames:
        resume += f" --frames {2 * counts.frames}"
    elif finished:
        resume += f" --minutes {2 * max(config.minutes or 0, round(progress.seconds / 60, 1)):g}"
    if counts.frames:
        lines.append(f"  score it:  {flapx} evaluate {where}")
    return "\n".join([*lines, f"  train on:  {resume}"])
