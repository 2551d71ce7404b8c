"""Takes a sweep from its trials to its closing table."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from common.errors import FlapxError
from common.extras import require
from common.shell import quote
from deploy.driving.signals import StopSignal
from deploy.run.claim import Claim
from deploy.sweeps.design import Trial
from deploy.sweeps.display import SweepDisplay
from deploy.sweeps.file import Scoring, SweepFile
from deploy.sweeps.ledger import REPORTS, Ledger
from deploy.sweeps.venue import Venue
from deploy.watch.terminal import Terminal


def preview(trials: Sequence[Trial], scoring: Scoring, venue: Venue) -> None:
    ledger = Ledger(venue.folder(), trials, scoring)
    print(_introduction(ledger, venue), ledger.table(), sep="\n\n")


def sweep(trials: Sequence[Trial], file: SweepFile, venue: Venue, retry_failed: bool) -> bool:
    """Returns whether every trial has ended."""
    with Claim(venue.folder()) as claim:
        ledger = Ledger(claim.folder, trials, file.scoring)
        ledger.write_index()
        if retry_failed:
            ledger.forget_failures()
        Terminal().say(_introduction(ledger, venue))
        if ledger.unfinished:
            _run_unfinished(ledger, venue)
        ledger.write_reports(file.plotting)
    Terminal().say(f"\n{ledger.table()}\n\n{_conclusion(ledger, venue)}")
    if len(ledger.failed) == len(trials):
        raise FlapxError(f"every trial {ledger.outcomes[trials[0].name]}")
    return not ledger.unfinished


def _run_unfinished(ledger: Ledger, venue: Venue) -> None:
    with SweepDisplay(ledger) as display, _ray(venue.cluster), StopSignal() as stop:
        require("ray.tune", "sweep")
        from deploy.on_ray.tuning import tune_trials

        tune_trials(ledger, venue, display, stop)


def _ray(cluster: bool) -> AbstractContextManager[None]:
    if cluster:
        from deploy.on_ray.connection import connected

        return connected("auto")
    from deploy.on_ray.private_head import private_ray

    return private_ray()


def _introduction(ledger: Ledger, venue: Venue) -> str:
    trials, seeds = len(ledger.trials), len({trial.seed for trial in ledger.trials})
    return (
        f"sweep:  {venue.run_dir}\n"
        f"trials: {trials:,} (settings {trials // seeds:,} x seeds {seeds:,}), "
        f"{len(ledger.unfinished):,} to run"
    )


def _conclusion(ledger: Ledger, venue: Venue) -> str:
    lines = []
    if failed := ledger.failed:
        lines.append(
            f"{len(failed):,} failed, which --retry-failed runs again. "
            f"The first, {failed[0].name}: {ledger.outcomes[failed[0].name].cause}"
        )
    if unfinished := len(ledger.unfinished):
        lines.append(f"Stopped with {unfinished:,} unfinished; the same command continues.")
    return "\n".join([*lines, f"In {quote(venue.run_dir)}: {', '.join(REPORTS)}"])
