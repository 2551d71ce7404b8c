"""Runs or previews a sweep, and prints its introduction and closing table."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from common.errors import FlapxError
from common.plugins import require
from common.text import quote
from deploy.driver.signals import StopSignal
from deploy.monitoring.display import Terminal
from deploy.run.lease import Lease
from deploy.tools.sweeps.design import SweepOptions, Trial
from deploy.tools.sweeps.file import Scoring, SweepFile
from deploy.tools.sweeps.results import REPORTS, SweepDisplay, SweepResults


def preview(trials: Sequence[Trial], scoring: Scoring, options: SweepOptions) -> None:
    results = SweepResults(options.folder(), trials, scoring)
    print(_introduction(results, options), results.table(), sep="\n\n")


def run_sweep(
    trials: Sequence[Trial], file: SweepFile, options: SweepOptions, retry_failed: bool
) -> bool:
    """Returns whether every trial has ended."""
    with Lease(options.folder()) as lease:
        results = SweepResults(lease.folder, trials, file.scoring)
        results.write_index()
        if retry_failed:
            results.forget_failures()
        Terminal().say(_introduction(results, options))
        if results.unfinished:
            _run_unfinished(results, options)
        results.write_reports(file.plotting)
    Terminal().say(f"\n{results.table()}\n\n{_conclusion(results, options)}")
    if len(results.failed) == len(trials):
        raise FlapxError(f"every trial {results.by_trial[trials[0].name]}")
    return not results.unfinished


def _run_unfinished(results: SweepResults, options: SweepOptions) -> None:
    with SweepDisplay(results) as display, _ray(options.cluster), StopSignal() as stop:
        require("ray.tune", "sweep")
        from deploy.tools.sweeps.tune import tune_trials

        tune_trials(results, options, display, stop)


def _ray(cluster: bool) -> AbstractContextManager[None]:
    if cluster:
        from deploy.runtime.ray.connection import connected

        return connected("auto")
    from deploy.runtime.ray.local_head import local_ray

    return local_ray()


def _introduction(results: SweepResults, options: SweepOptions) -> str:
    trials, seeds = len(results.trials), len({trial.seed for trial in results.trials})
    return (
        f"sweep:  {options.run_dir}\n"
        f"trials: {trials:,} (settings {trials // seeds:,} x seeds {seeds:,}), "
        f"{len(results.unfinished):,} to run"
    )


def _conclusion(results: SweepResults, options: SweepOptions) -> str:
    lines = []
    if failed := results.failed:
        lines.append(
            f"{len(failed):,} failed, which --retry-failed runs again. "
            f"The first, {failed[0].name}: {results.by_trial[failed[0].name].cause}"
        )
    if unfinished := len(results.unfinished):
        lines.append(f"Stopped with {unfinished:,} unfinished; the same command continues.")
    return "\n".join([*lines, f"In {quote(options.run_dir)}: {', '.join(REPORTS)}"])
