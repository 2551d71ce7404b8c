"""A sweep's directory: what its trials have come to, and the files that sum that up."""

from collections.abc import Sequence

from common.storage import Folder
from deploy.plots.choices import WINDOW
from deploy.plots.groups import Group
from deploy.plots.panels import choose_panels
from deploy.plots.runs import Run
from deploy.run import record, sweep_index
from deploy.sweeps import outcome, tables
from deploy.sweeps.design import Trial
from deploy.sweeps.file import Plotting, Scoring
from deploy.sweeps.outcome import Outcome
from deploy.sweeps.ranking import Standing, rank

REPORTS = RANKING, TRIALS, CHART, CURVES = "ranking.csv", "trials.csv", "ranking.png", "curves.png"


class Ledger:
    def __init__(self, folder: Folder, trials: Sequence[Trial], scoring: Scoring) -> None:
        self.folder = folder
        self.trials = trials
        self.scoring = scoring
        begun = set(folder.names())
        self.outcomes = {
            trial.name: found
            for trial in trials
            if trial.name in begun and (found := outcome.read(folder / trial.name, scoring))
        }

    @property
    def unfinished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.name not in self.outcomes]

    @property
    def failed(self) -> list[Trial]:
        ended = (trial for trial in self.trials if trial.name in self.outcomes)
        return [trial for trial in ended if self.outcomes[trial.name].state == "failed"]

    def record(self, trial: Trial, ending: Outcome) -> None:
        outcome.write(self.folder / trial.name, ending)
        self.outcomes[trial.name] = ending

    def forget_failures(self) -> None:
        for trial in self.failed:
            (self.folder / trial.name).remove(outcome.FILE)
            del self.outcomes[trial.name]

    def table(self) -> str:
        return "\n\n".join(map(tables.as_text, rank(self.trials, self.outcomes)))

    def write_index(self) -> None:
        trials = (trial for standing in self._standings() for trial, _ in standing.seeds)
        sweep_index.write(self.folder, {trial.name: trial.variant.label for trial in trials})

    def write_reports(self, plotting: Plotting) -> None:
        from deploy.plots import canvas, figure  # a refusal need not wait for matplotlib
        from deploy.sweeps.chart import draw_ranking

        self.write_index()
        standings = self._standings()
        self.folder.write(RANKING, tables.ranking_csv(standings))
        self.folder.write(TRIALS, tables.trials_csv(standings))
        chart = draw_ranking(rank(self.trials, self.outcomes))
        self.folder.write(CHART, canvas.encode(chart, "png"))
        best = standings[: figure.COLORS]
        panels = choose_panels(plotting.panels, WINDOW, [each.variant.config for each in standings])
        curves = figure.draw([self._group(standing) for standing in best], panels, plotting.x)
        self.folder.write(CURVES, canvas.encode(curves, "png"))

    def _standings(self) -> list[Standing]:
        return [standing for league in rank(self.trials, self.outcomes) for standing in league]

    def _group(self, standing: Standing) -> Group:
        variant, folders = standing.variant, (self.folder / t.name for t, _ in standing.seeds)
        runs = [Run(run, variant.config, run.name) for run in folders if record.exists(run)]
        return Group(variant.label, runs)
