from benchmarks.race.curves import Point, arrival, marks, updates_per_second
from benchmarks.race.entries import ENTRIES


def test_arrival_is_the_first_snapshot_that_shows_a_hundred():
    curve = [Point(1, 0, 2999, 30), Point(2, 0, 99, 0), Point(3, 0, 3000, 30), Point(4, 0, 9, 30)]
    assert (arrival(curve), arrival(curve[:2])) == (3, None)


def test_speed_leaves_the_warm_up_out():
    assert updates_per_second([Point(1, 0, 0, 0), Point(4, 10, 0, 0), Point(9, 60, 0, 0)]) == 10


def test_snapshots_end_with_the_run():
    assert marks(180) == sorted(marks(180)) and marks(180)[-1] == 180


def test_the_same_work_is_the_same_for_all():
    for task, batch, decisions in (("nature", 32, 4), ("wide", 256, 64)):
        ours, _, sb3, *rllib = (entry for entry in ENTRIES if entry.task == task)
        config, theirs = ours.config(1), sb3.options
        assert (
            config.learner.batch_size
            == theirs["batch_size"]
            == batch
            == decisions * config.replay.ratio
        )
        assert theirs["games"] * theirs["train_freq"] == decisions * theirs.get("gradient_steps", 1)
        for options in (entry.options for entry in rllib):
            assert options["games"] * options["decisions"] == decisions
            assert options["train_batch_size_per_learner"] == batch
