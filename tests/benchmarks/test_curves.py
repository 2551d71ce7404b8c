from benchmarks.race.curves import Point, arrival, marks, updates_per_second
from benchmarks.race.entries import ENTRIES
from benchmarks.race.report import tables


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


def test_the_race_counts_start_up_and_keeps_the_training_time_beside_it():
    def run(startup, seconds):
        points = [(seconds, 10, 3000, 0), (100, 20, 3000, 0)]
        alone = {"whole": 1, "gradient": 1}
        rest = {"alone": alone, "waiting": 0, "real": (1, 0), "goal": 100}
        return {"startup": startup, "points": points} | rest

    ours = run(6, 40) | {"points": [(4, 1, 3000, 0), (6, 2, 3000, 0), (9, 3, 3000, 0)]}
    table = tables({"pixels": {"flapx": [ours], "peer": [run(2, 38)]}})
    assert "| peer | 1 | 40.0: 4.0x | 38.0: 9.5x |" in table
