"""Tracks a sweep's trial results, writes its reports, and shows its progress in the terminal."""

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from common.errors import InputError
from common.storage import Folder
from common.text import clock_time
from deploy.monitoring.control import ControlClient
from deploy.monitoring.display import Terminal
from deploy.run import run_info, sweep_index
from deploy.tools.plots import WINDOW
from deploy.tools.plots.panels import choose_panels
from deploy.tools.plots.runs import Group, Run
from deploy.tools.sweeps import ranking
from deploy.tools.sweeps.design import Trial
from deploy.tools.sweeps.file import Plotting, Scoring
from deploy.tools.sweeps.ranking import VariantResult, rank
from deploy.tools.sweeps.trial import RESULT_FILE, TrialResult, read_result, write_result

REPORTS = RANKING, TRIALS, CHART, CURVES = "ranking.csv", "trials.csv", "ranking.png", "curves.png"
BAR_SECONDS, PLAIN_LINE_SECONDS = 1, 30


class SweepResults:
    def __init__(self, folder: Folder, trials: Sequence[Trial], scoring: Scoring) -> None:
        self.folder = folder
        self.trials = trials
        self.scoring = scoring
        begun = set(folder.names())
        self.by_trial = {
            trial.name: found
            for trial in trials
            if trial.name in begun and (found := read_result(folder / trial.name, scoring))
        }

    @property
    def unfinished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.name not in self.by_trial]

    @property
    def failed(self) -> list[Trial]:
        ended = (trial for trial in self.trials if trial.name in self.by_trial)
        return [trial for trial in ended if self.by_trial[trial.name].state == "failed"]

    def record(self, trial: Trial, result: TrialResult) -> None:
        write_result(self.folder / trial.name, result)
        self.by_trial[trial.name] = result

    def forget_failures(self) -> None:
        for trial in self.failed:
            (self.folder / trial.name).remove(RESULT_FILE)
            del self.by_trial[trial.name]

    def table(self) -> str:
        return "\n\n".join(map(ranking.as_text, rank(self.trials, self.by_trial)))

    def write_index(self) -> None:
        trials = (trial for result in self._ranked_variants() for trial, _ in result.seeds)
        sweep_index.write(self.folder, {trial.name: trial.variant.label for trial in trials})

    def write_reports(self, plotting: Plotting) -> None:
        from deploy.tools.plots import figure  # An input error need not wait for Matplotlib.
        from deploy.tools.sweeps.chart import draw_ranking

        self.write_index()
        variants = self._ranked_variants()
        self.folder.write(RANKING, ranking.ranking_csv(variants))
        self.folder.write(TRIALS, ranking.trials_csv(variants))
        chart = draw_ranking(rank(self.trials, self.by_trial))
        self.folder.write(CHART, figure.encode(chart, "png"))
        best = variants[: figure.COLORS]
        panels = choose_panels(plotting.panels, WINDOW, [each.variant.config for each in variants])
        curves = figure.draw([self._group(result) for result in best], panels, plotting.x)
        self.folder.write(CURVES, figure.encode(curves, "png"))

    def _ranked_variants(self) -> list[VariantResult]:
        return [result for ranking in rank(self.trials, self.by_trial) for result in ranking]

    def _group(self, result: VariantResult) -> Group:
        variant, folders = result.variant, (self.folder / t.name for t, _ in result.seeds)
        runs = [Run(run, variant.config, run.name) for run in folders if run_info.exists(run)]
        return Group(variant.label, runs)


class SweepDisplay:
    def __init__(self, results: SweepResults) -> None:
        self._results = results
        self._console = Terminal()
        self.say = self._console.say
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        self._bar = Progress(*columns, TimeElapsedColumn(), console=self._console, transient=True)
        self._task = self._bar.add_task(
            "starting Ray", total=len(results.trials), completed=len(results.by_trial)
        )
        self._started = time.monotonic()
        self._due = self._started + (0 if self._console.is_interactive else PLAIN_LINE_SECONDS)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            with suppress(OSError):
                self._bar.stop()

    def announce(self, trial: Trial) -> None:
        by_trial = self._results.by_trial
        self.say(f"[{len(by_trial)}/{len(self._results.trials)}] {trial}: {by_trial[trial.name]}")

    def refresh(self, running: Collection[Trial]) -> None:
        if (now := time.monotonic()) < self._due:
            return
        ended, total = len(self._results.by_trial), len(self._results.trials)
        done = ended + sum(map(self._share_done, running))
        text = f"{ended:,} of {total:,} trials ended, {len(running):,} running"
        if self._console.is_interactive:
            self._bar.update(self._task, completed=done, description=text)
            pause = float(BAR_SECONDS)
        else:
            self.say(f"{clock_time(now - self._started)}  {done / total:.0%}  {text}")
            pause = max(PLAIN_LINE_SECONDS, (now - self._started) / 100)
        self._due = now + max(pause, 10 * (time.monotonic() - now))  # Storage can be slow to read.

    def _share_done(self, trial: Trial) -> float:
        try:
            status = ControlClient(self._results.folder / trial.name).status()
        except InputError, OSError:
            return 0.0
        config = trial.variant.config
        by_frames = status.frames / config.frames if config.frames else 0
        by_time = status.seconds / 60 / config.minutes if config.minutes else 0
        return min(1, max(by_frames, by_time))
