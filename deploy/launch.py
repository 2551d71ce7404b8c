"""Takes a run from its plan to its closing summary."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from actors.envs.observations import game_spec
from common import checkpoint, plugins, settings
from common.config import Config
from common.errors import FlapxError, InputError
from common.networks import QNetwork
from common.storage import Folder
from deploy.driving.driver import Driver
from deploy.driving.observer import Observer
from deploy.driving.reception import Reception
from deploy.driving.saver import Saver
from deploy.driving.signals import StopSignal
from deploy.hosting.sites import Site
from deploy.plan import Plan
from deploy.run import checkpoints, record
from deploy.run.claim import Claim, ClaimLost
from deploy.run.log_file import LogFile
from deploy.watch import summary
from deploy.watch.display import Display
from deploy.watch.metrics import Exporter
from deploy.watch.progress import Progress

log = logging.getLogger("flapx")


def train(plan: Plan, site: Site, stop: StopSignal | None = None) -> bool:
    """Returns whether the run has reached its budget. By default, signals stop it."""
    spec = game_spec(plan.config)
    require_own_functions(plan.config)
    with ExitStack() as stack:
        enter = stack.enter_context
        display = Display()
        enter(_logging_to(display))
        plan = plan.on(site.survey(plan.config).device_for(plan.config))
        config = site.fit(
            plan.config.model_copy(update={"actors": plan.scaled_to or plan.config.actors}), spec
        )
        exporter = enter(Exporter(config.metrics_host, config.metrics_port))
        claim = enter(Claim(folder := Folder.at(plan.run_dir), record.last_start(folder)))
        run = claim.folder
        log_file = LogFile(run, claim.start)
        enter(_logging_to(log_file))

        if plan.resume is None:
            record.require_vacant(run)  # again, now that no one else can take it
        else:
            _require_checkpoints_kept(run)
        resumed = (
            checkpoints.load(run, plan.resume, config) if plan.resume else checkpoints.Resumed()
        )
        if resumed.learner is not None:  # a misfit is refused before the run is changed
            QNetwork(config, spec).load_state_dict(resumed.learner["online"])
        progress = Progress(resumed)
        stored = record.with_new_start(run, plan.config, plan.scaled_to, claim.start, plan.resume)
        if not progress.has_spent(config):
            stop = stop or enter(StopSignal())
            record.write(run, stored, config)
            log.info("%s", summary.introduction(plan.run_dir, config, exporter.url))
            with site.open(config, spec) as runtime, display:
                stop.install()
                saver = Saver(config, claim, stored, log_file, progress, runtime, resumed.learner)
                reception = Reception(site.desks(run), runtime.make_executor)
                observer = Observer(
                    run.label,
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
                driver = Driver(
                    config, claim, runtime, progress, saver, observer, reception, stop, check_scale
                )
                try:
                    driver.run()
                except FlapxError as error:
                    if saver.has_checkpoint and not isinstance(error, ClaimLost):
                        log.info("%s", summary.after_failure(plan.run_dir, site.commands[1]))
                    raise
        elif _changes_settings(stored, record.read(run)):
            record.write(run, stored, config)
            log.info("the new settings are saved, and take effect once the run has more to spend")
        log.info("%s", summary.conclusion(plan.run_dir, config, progress, *site.commands))
        with suppress(OSError):
            log_file.save()
        return progress.has_spent(config)


def _changes_settings(new: record.RunRecord, old: record.RunRecord) -> bool:
    before = settings.as_layer(settings.build(old.settings))
    return (new.settings, new.scaled_to) != (before, old.scaled_to)


def require_own_functions(config: Config) -> None:
    """A misspelt one is found before the run directory is made."""
    for setting in ("network.kind", "learner.target"):
        if plugins.is_own(name := settings.as_layer(config)[setting]):
            plugins.choose({}, name, setting)


def _require_checkpoints_kept(run: Folder) -> None:
    """Starting from the beginning would replace the history, the replay and the best agent."""
    had_one = record.last_status(run).get("checkpoint_saved_at") is not None
    if had_one and not checkpoint.committed(run, checkpoint.RESUMABLE):
        raise InputError(
            f"{run} has lost the checkpoints that it can resume from; "
            "restore them, or start anew in another --run-dir"
        )


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
