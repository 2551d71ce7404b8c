"""The numbers behind each panel, and which runs are drawn together."""

import numpy as np
import pytest

from common import settings
from common.storage import Folder
from deploy.run.history import History
from deploy.tools.plots import PANEL_NAMES, curves, figure
from deploy.tools.plots.curves import POINTS, Curve, Timeline
from deploy.tools.plots.panels import choose_panels
from deploy.tools.plots.runs import Run, by_settings, find_runs
from tests.histories import make_run, steady_history


def trace(history, name, axis="frames", window=50):
    (panel,) = choose_panels([name], window, [settings.from_preset()])
    return panel.trace(Timeline(history, axis))


def test_a_running_mean_matches_a_plain_one_even_after_a_huge_value():
    values = np.random.default_rng(0).random(200)
    values[20] = 1e30
    plain = [values[max(0, end - 50) : end].mean() for end in range(1, 201)]
    assert curves.running_mean(Curve(np.arange(200), values), 50).y == pytest.approx(plain)


def test_thinning_keeps_the_trend_and_the_outline_keeps_a_spike():
    x = np.arange(100_000.0)
    thin = curves.thinned(Curve(x, 2 * x))
    assert len(thin.x) == POINTS and thin.y == pytest.approx(2 * thin.x)
    assert curves.outline(Curve(x, 9.0 * (x == 777))).high.max() == 9


def test_a_band_spans_only_the_curves_that_reach_or_nearly_reach_each_point():
    ends_and_levels = [(100, 1), (99, 2), (50, 9)]
    band = curves.band([Curve(np.array([0, end]), np.full(2, y)) for end, y in ends_and_levels])
    assert band.x.tolist() == [0, 50, 99, 100] and band.middle.tolist() == [2, 2, 1.5, 1.5]
    assert band.low.tolist() == [1, 1, 1, 1] and band.high.tolist() == [9, 9, 2, 2]


@pytest.mark.parametrize(("axis", "end"), [("frames", 100_000), ("updates", 1000), ("time", 100)])
def test_every_table_lands_on_every_axis(axis, end):
    levels = {"reward": 1, "length": 50, "loss": 1, "evaluation": 150, "pipes": 2}
    for name, level in (levels | {"throughput": 1000, "update-rate": 10}).items():
        x, y = trace(steady_history(episodes=400), name, axis).line
        assert x[-1] == pytest.approx(end) and y == pytest.approx(level), name


def test_millions_of_episodes_are_few_points_and_all_their_pipes_count():
    history = steady_history(seconds=20_000, episodes=3_000_000)
    x, pipes = trace(history, "total-pipes", "updates").line
    assert history["episodes"].stride > 1 and history["progress"].stride > 1 and len(x) <= POINTS
    assert (x[-1], pipes[-1]) == pytest.approx((200_000, 6_000_000), rel=1e-4)


def test_updates_that_a_restart_lost_take_no_room_and_make_no_negative_rate():
    history, time = History(), np.arange(1, 7)
    updates = [10, 20, 30, 40, 20, 30]
    history["progress"].extend(seconds=time, frames=100 * time, updates=updates, epsilon=time)
    history["episodes"].extend(frames=[100, 400, 600], score=1)
    assert trace(history, "epsilon", "updates").line.x.tolist() == [10, 20, 30]
    assert np.array(trace(history, "total-pipes", "updates").line).tolist() == [
        [10, 20, 30],
        [1, 2, 3],
    ]
    assert set(trace(history, "update-rate").line.y) == {10}


def test_a_round_without_a_death_is_marked_as_a_lower_bound():
    history = History()
    history["evaluations"].extend(updates=[1, 2], pipes=[0, 900], deaths=[30, 0])
    skill = trace(history, "evaluation", "updates")
    assert skill.line.y.tolist() == [0, 900] and skill.lower_bounds.x.tolist() == [2]


def test_a_run_that_has_only_begun_has_empty_traces():
    for name in PANEL_NAMES:
        assert not len(trace(History(), name, "updates").line.x)


@pytest.mark.parametrize(
    ("layers", "labels"),
    [
        ([{}], ["run0"]),
        ([{"seed": 1}, {"seed": 2, "metrics_port": 9000}], ["preset=pixels"]),
        (
            [{"seed": 1}, {"seed": 2}, {"learner.lr": 0.1, "seed": 3}],
            ["learner.lr=0.001", "run2: learner.lr=0.1"],
        ),
        ([{}, {"preset": "state"}], ["run0: preset=pixels", "run1: preset=state"]),
        (
            [{}, {"preset": "state", "env.pipe_gap": 90}],
            ["run0: preset=pixels, env.pipe_gap=100", "run1: preset=state, env.pipe_gap=90"],
        ),
    ],
)
def test_groups_are_named_by_what_sets_them_apart(layers, labels):
    configs = map(settings.from_preset, layers)
    runs = [Run(Folder.at("."), config, f"run{n}") for n, config in enumerate(configs)]
    assert [group.label for group in by_settings(runs)] == labels


def test_seeds_are_drawn_as_a_median_in_a_band(tmp_path):
    for seed, level in enumerate([1, 2, 9]):
        make_run(tmp_path / str(seed), {"seed": seed}, steady_history(600, level=level))
    runs = find_runs([Folder.at(tmp_path)])
    panels = choose_panels(["loss"], 50, [runs[0].config])
    (axes,) = figure.draw(by_settings(runs), panels, "time").axes
    ((line,), (band,)) = axes.lines, axes.collections
    assert set(line.get_ydata()) == {2} and set(band.get_paths()[0].vertices[:, 1]) == {1, 9}
    assert (axes.get_yscale(), axes.get_xlabel()) == ("log", "minutes of training")
    assert line.get_xdata()[-1] == 10
