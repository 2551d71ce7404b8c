"""When the driver saves, by a clock that the test turns."""

from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from common.messages import Counts
from common.storage import Folder
from deploy.driver import periodic
from deploy.driver.periodic import PeriodicTask
from deploy.driver.saving import Saver
from deploy.monitoring.progress import Progress
from deploy.run import run_info
from deploy.run.checkpoints import Resumed
from deploy.run.lease import Lease
from deploy.run.log_file import LogFile
from deploy.runtime.executors import InlineExecutor
from tests.e2e.harness import checkpoints, manifest
from tests.helpers import TINY, make_config, wire


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(periodic, "awake_time", lambda: clock.now)
    return clock


@pytest.fixture
def saved_at(clock, tmp_path):
    """Runs a saver for 100 s, and gives the training time of each periodic checkpoint."""

    def run(frames_at=lambda second: 10 * second, fails_at=(), **changes):
        system = wire(make_config(**TINY, learner__record=False, checkpoint__keep=99, **changes))

        def learner_state():
            if clock.now in fails_at:
                raise OSError("the disk is full")
            return system.learner.save()

        runtime = SimpleNamespace(
            make_executor=InlineExecutor,
            learner_state=learner_state,
            export_replay=system.replay.export,
        )
        with Lease(Folder.at(tmp_path)) as lease:
            config, progress, run = system.config, Progress(Resumed()), lease.folder
            run_info.write(run, info := run_info.with_new_start(run, config, None, 1, None), config)
            saver = Saver(config, lease, info, LogFile(run, 1), progress, runtime, None)
            for clock.now in range(1, 101):
                progress.seconds, progress.counts = clock.now, Counts(frames_at(clock.now))
                saver.save_what_is_due()
        return [manifest(folder)["seconds"] for folder in checkpoints(tmp_path, "periodic")]

    return run


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"checkpoint__seconds": 30}, [30, 60, 90]),
        ({"checkpoint__seconds": 0}, []),
        ({"checkpoint__seconds": 0, "checkpoint__frames": 395}, [40, 79]),
        ({"checkpoint__seconds": 0, "checkpoint__growth": 2}, [1, 4, 13, 40]),
    ],
)
def test_checkpoints_come_by_time_frames_or_growth(saved_at, changes, expected):
    assert saved_at(**changes) == expected


def test_a_run_that_stands_still_saves_no_copies(saved_at):
    assert saved_at(lambda second: min(second, 25), checkpoint__seconds=20) == [20, 40]


def test_a_failed_checkpoint_is_tried_again_soon(saved_at, caplog):
    assert saved_at(fails_at=(30, 35), checkpoint__seconds=30) == [40, 70, 100]
    assert "could not save the checkpoint: the disk is full" in caplog.text


def test_a_write_that_hangs_counts_as_failed_and_is_not_doubled(clock):
    task = PeriodicTask("replay", SimpleNamespace(submit=lambda *_: Future()), interval=10)
    task.begin(print)
    clock.now = 29
    assert not task.is_due() and task.failures == 0
    clock.now = 31
    assert not task.is_due() and isinstance(task.error, TimeoutError)
