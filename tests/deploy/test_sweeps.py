"""From a sweep's file to its trials, and from their outcomes to a ranking."""

import csv
import textwrap
from pathlib import Path
from statistics import median

import pytest

from actors.envs.flappy.scoring import PipesPerDeath
from common.metrics import MeanReward
from common.storage import Folder
from deploy.cli import main
from deploy.cli.sweep import EXAMPLE
from deploy.run.lease import Lease, LeaseHolder
from deploy.tools.sweeps.design import design
from deploy.tools.sweeps.file import Scoring, read_sweep_file
from deploy.tools.sweeps.ranking import as_text, rank, ranking_csv
from deploy.tools.sweeps.results import SweepResults
from deploy.tools.sweeps.trial import (
    StopRequest,
    TrialResult,
    TrialSpec,
    run_trial,
    why_unreachable,
)
from tests.e2e.harness import ROOT, read_status

DIVERGED, FAILED = TrialResult(state="diverged"), TrialResult(state="failed", cause="no memory")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trials_of(text):
    Path("search.toml").write_text(text, "utf-8", newline="")
    return design(read_sweep_file(Path("search.toml")))


def names_of(text):
    return {trial.name for trial in trials_of(text)}


def scored(skill):
    return TrialResult(state="finished", skill=skill.stored(), scoring=Scoring())


def test_cases_grid_samples_and_seeds_multiply():
    trials = trials_of(textwrap.dedent("\n".join(EXAMPLE.splitlines()[1:-1])))
    assert len({trial.name for trial in trials}) == 2 * 8 * 3
    assert [trial.seed for trial in trials] == [0] * 16 + [1] * 16 + [2] * 16
    label, config = trials[0].variant.label, trials[0].variant.config
    assert label == f"narrow: learner.n_step=1, learner.lr={config.learner.lr}"
    assert (config.frames, config.network.width, config.learner.device) == (10**6, 32, "cpu")
    assert len(design(read_sweep_file(ROOT / "examples" / "sweep.toml"))) == 12


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/studies/*.toml")), ids=lambda p: p.stem)
def test_each_study_compares_settings_by_iteration(path):
    file = read_sweep_file(path)
    assert len({trial.variant.key for trial in design(file)}) >= 2
    assert (file.plotting.x, len(file.plotting.panels)) == ("updates", 3)


def test_a_trial_is_named_by_its_settings_however_they_are_spelt():
    plain = names_of("frames = 1000000\n[sweep]\nseeds = 1\ngrid.learner.n_step = [1, 2]")
    windows = '\ufeffframes = 1e6\r\n[sweep.grid]\r\n"learner.n-step" = [2, 1, 1]\r\n'
    assert names_of(windows) == plain and len(plain) == 2
    assert not names_of(windows.replace("1e6", "2e6")) & plain
    twins = "[[sweep.cases]]\nname = 'a'\n[[sweep.cases]]\nname = 'b'\nlearner.n_step = 3"
    assert [trial.variant.label for trial in trials_of(twins)] == ["a = b"]
    assert trials_of("[[sweep.cases]]\nname = 'lr = 0.1'")[0].variant.label == "lr = 0.1"


def test_settings_that_cannot_change_a_result_keep_the_finished_trials():
    incidental = "cluster.wait_seconds = 900\nreplay.save = false\ncheckpoint.keep = 9\n"
    assert names_of(f"{incidental}sweep.seeds = 2") == names_of("sweep.seeds = 2")


def test_draws_fill_their_ranges_and_more_samples_keep_the_earlier_ones():
    text = """[sweep]
        samples = 100
        random.learner.lr = {log = [1e-6, 1e-2]}
        random.learner.gamma = {uniform = [0.999, 0.9999]}
        random.learner.threads = {uniform = [1, 3]}
        random.learner.optimizer = {choice = ["sgd", "adam"]}"""
    drawn = [trial.variant.config.learner for trial in trials_of(text)]
    assert 3e-5 < median(learner.lr for learner in drawn) < 3e-4
    gammas = {learner.gamma for learner in drawn}
    assert len(gammas) > 80 and 0.999 <= min(gammas) < max(gammas) <= 0.9999
    assert len({(learner.threads, learner.optimizer) for learner in drawn}) == 6
    few = text.replace("100", "5")
    assert names_of(few) < names_of(text.replace("100", "9"))
    assert not names_of(few) & names_of(f"{few}\nrandom_seed = 1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frames = 5", "nothing in a [sweep] table"),
        ("[sweep", "not TOML"),
        ("sweep.seed = 3", "did you mean seeds?"),
        ("sweep.gird.learner.lr = [1]", "did you mean grid?"),
        ("sweep.grid.lr = [1]", "did you mean learner.lr?"),
        ("learner.lrr = 1\nsweep.seeds = 1", "did you mean learner.lr?"),
        ("sweep.grid.seed = [1]", "as sweep.seeds"),
        ("sweep.grid.learner.lr = 1", "must be a list"),
        ("sweep.grid.learner.lr = [1, -1]", "than 0 (got -1); in the trial learner.lr=-1"),
        ("sweep.grid.env.id = ['Nothing-v0']", "Nothing"),
        ("sweep.grid.network.kind = ['json:nothing']", "json has no function 'nothing'"),
        ("env.stack = 1\nsweep.grid.replay.capacity = [1e9]", "of memory; in the trial"),
        ("env.backend = 'real'\nactors = 4096\nsweep.seeds = 1", "GB for games"),
        ("sweep.seeds = 0", "at least 1"),
        ("sweep.seeds = [0.5]", "sweep.seeds: input should be a valid integer"),
        ("sweep.seeds = 1e15\nsweep.grid.learner.lr = [1, 2]", "2,000,000,000,000,000 trials"),
        ("sweep.samples = 3", "need each other"),
        ("sweep.samples = 3\nsweep.random.learner.lr = [1, 2]", "{log = [LOW, HIGH]}"),
        ("sweep.samples = 3\nsweep.random.learner.lr.log = [0, 1]", "above 0"),
        ("sweep.samples = 3\nsweep.random.learner.lr.uniform = [1, nan]", "two numbers"),
        ("sweep.samples = 3\nsweep.random.env.size.uniform = [20, 40]", "use choice"),
        ("sweep.score.episodes = 0", "sweep.score.episodes: input should be greater"),
        ("sweep.plot.panels = ['los']", "sweep.plot.panels: input should be 'evaluation', "),
        ("env.id = 'CartPole-v1'\nsweep.plot.panels = ['pipes']", "only for runs of Flappy Bird"),
        ("sweep.cases = [{actors = 1}]", "needs a name"),
        ("[sweep.cases.a]\nactors = 1", "[[sweep.cases]]"),
        ("sweep.cases = [{name = 'a', actors = 1}]\nsweep.grid.actors = [2]", "is in both"),
        ("metrics_port = 9000\nsweep.seeds = 2", "cannot share a port"),
    ],
)
def test_a_bad_file_gets_one_line_and_starts_nothing(text, cause, capsys):
    Path("bad.toml").write_text(text)
    assert main(["sweep", "bad.toml"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not Path("runs").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cluster"], "needs --run-dir"),
        (["--cluster", "--run-dir", "relative"], "would be lost"),
        (["--run-dir", "memory://sweep"], "would be lost"),
        (["--run-dir", "."], "not empty"),
        (["--run-dir", "search.toml/inside"], "cannot write"),
    ],
)
def test_a_bad_directory_is_refused(flags, cause, capsys):
    trials_of("sweep.seeds = 1")
    assert main(["sweep", "search.toml", *flags]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["search.toml"]


def test_a_node_whose_disk_is_not_the_drivers_refuses_its_trial(tmp_path):
    def order(folder):
        driver = LeaseHolder.this_process()
        return TrialSpec(
            sweep_dir=str(folder), driver=driver, name="t", given={}, scoring=Scoring()
        )

    with Lease(Folder.at("shared")):
        assert why_unreachable(order(tmp_path / "shared")) is None
        assert "a path that all nodes share" in why_unreachable(order(tmp_path / "unshared"))


def test_a_trial_in_another_environment_is_scored_by_reward_and_anew_without_training(tmp_path):
    (trial,) = trials_of("env.id = 'CartPole-v1'\nframes = 1000\nsweep.seeds = 1")
    common = {"driver": LeaseHolder.this_process(), "name": "pole", "given": trial.variant.given}
    for episodes in (2, 3):
        order = TrialSpec(sweep_dir=str(tmp_path), scoring=Scoring(episodes=episodes), **common)
        skill = MeanReward.from_stored(run_trial(order, StopRequest(lambda: False)).skill)
        assert skill.episodes == episodes and skill.value >= 8
    assert read_status(tmp_path / "pole")["state"] == "finished"
    assert len(list(tmp_path.glob("pole/checkpoints/*-final"))) == 1


def test_the_ranking_is_by_median_with_divergence_as_the_worst_score():
    endings = {
        "lucky": [scored(PipesPerDeath(pipes, 1)) for pipes in (1, 2, 9000)],
        "unstable": [scored(PipesPerDeath(500, 1)), DIVERGED, DIVERGED],
        "shaky": [scored(PipesPerDeath(50, 1)), scored(PipesPerDeath(5, 1)), DIVERGED],
        "=flawless, $": [scored(PipesPerDeath(900, 0)), FAILED, None],
        "waiting": [None] * 3,
    }
    cases = [f"{{name = '{name}', env.stack = {n}}}" for n, name in enumerate(endings, 1)]
    trials = trials_of(f"sweep.seeds = 3\nsweep.cases = [{', '.join(cases)}]")
    outcomes = {trial.name: endings[trial.variant.label][trial.seed] for trial in trials}
    (ranking,) = rank(trials, outcomes)
    rows = list(csv.DictReader(ranking_csv(ranking).decode().splitlines()))
    columns = ("rank", "label", "median", "lower_bound", "diverged", "env.stack")
    assert [tuple(row[column] for column in columns) for row in rows] == [
        ("1", "'=flawless, $", "900", "true", "0", "4"),
        ("2", "shaky", "5", "false", "1", "3"),
        ("3", "lucky", "2", "false", "0", "1"),
        ("", "unstable", "", "", "2", "2"),
        ("", "waiting", "", "", "0", "5"),
    ]
    best = as_text(ranking).splitlines()[2]
    assert ">900" in best and "1 finished, 1 failed, 1 unfinished" in best


def test_what_a_later_start_runs():
    trials, folder = trials_of("env.id = 'CartPole-v1'\nsweep.seeds = 4"), Folder.at("sweep")
    first = SweepResults(folder, trials, Scoring())
    for trial, ending in zip(trials, [scored(MeanReward(2, -30)), DIVERGED, FAILED], strict=False):
        first.record(trial, ending)

    def to_run(scoring):
        return [trial.seed for trial in SweepResults(folder, trials, scoring).unfinished]

    assert to_run(Scoring()) == [3] and to_run(Scoring(episodes=5)) == [0, 3]
    first.forget_failures()
    assert to_run(Scoring()) == [2, 3]
    table = SweepResults(folder, trials, Scoring()).table()
    assert "mean reward in CartPole-v1" in table and "-15" in table and "pipe" not in table
