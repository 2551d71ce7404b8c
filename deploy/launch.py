"""Takes a run from its plan to its closing summary."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from actors.envs.observations import game_spec
from common import checkpoint, plugins, settings
from common.config import Config
from common.errors import InputError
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
from deploy.run.claim import Claim
from deploy.run.log_file import LogFile
from deploy.watch import summary
from deploy.watch.desk import Desk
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
        claim = enter(Claim(Folder.at(plan.run_dir)))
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
        if not progress.has_spent(config):
            stop = stop or enter(StopSignal())
            record.write(run, plan, config, claim.start)
            log.info("%s", summary.introduction(plan.run_dir, config, exporter.url))
            with site.open(config, spec) as runtime, display:
                stop.install()
                saver = Saver(config, claim, log_file, progress, runtime, resumed.learner)
                reception = Reception(site.desks(run), runtime.make_executor)
                observer = Observer(
                    os.fsencode(run.name).decode(errors="replace"),  # a label must be UTF-8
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
        log.info("%s", summary.conclusion(plan.run_dir, config, progress, *site.commands))
        with suppress(OSError):
            log_file.save()
        return progress.has_spent(config)


def require_own_functions(config: Config) -> None:
    """A misspelt one is found before the run directory is made."""
    for setting in ("network.kind", "learner.target"):
        if plugins.is_own(name := settings.as_layer(config)[setting]):
            plugins.choose({}, name, setting)


def _require_checkpoints_kept(run: Folder) -> None:
    """Starting from the beginning would replace the history, the replay and the best agent."""
    if checkpoint.committed(run, checkpoint.RESUMABLE):
        return
    had_one = False
    with suppress(InputError):
        had_one = Desk(run).status().checkpoint_saved_at is not None
    if had_one:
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
