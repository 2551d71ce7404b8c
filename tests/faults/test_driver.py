"""Drivers that are killed or frozen."""

import random
import signal
import time

import pytest

from common.checkpoint import Checkpoint
from common.storage import Folder
from tests.e2e.harness import SMALL, LiveRun, checkpoints, eventually, manifest, matching

OFTEN = ["--checkpoint.seconds", 0.3, "--replay.save-seconds", 0.5, "--minutes", 60]


def newest_frames(directory):
    saved = checkpoints(directory, "periodic")
    return manifest(saved[-1])["counts"][0] if saved else 0


def kill_in_mid_write(run, pattern):
    """Freezes the driver when a half-written file shows, and kills it if that is still there."""
    before = matching(run.directory, pattern)
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        if matching(run.directory, pattern) - before:
            run.process.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            if matching(run.directory, pattern) - before:
                return run.process.kill()
            run.process.send_signal(signal.SIGCONT)
    raise AssertionError(f"never saw {pattern}")


@pytest.mark.slow
def test_a_run_resumes_after_kill_9_at_any_moment(tmp_path, long):
    rng, directory, saved = random.Random(0), tmp_path / "run", 0
    writes = ["checkpoints/*/.learner.pt*", "replay/.*.partial", "checkpoints/*/.manifest*"]
    for attempt in range(20 if long else 4):
        flags = ["--resume"] if attempt else [*SMALL, *OFTEN]
        with LiveRun(directory, *flags, *([] if long and attempt % 4 else ["--serial"])) as run:
            if attempt % 5 == 0:  # while starting
                eventually((directory / "run.json").exists)
                time.sleep(rng.uniform(0, 3))
                assert run.process.poll() is None, run.output
            else:
                assert run.learning()["frames"] > saved
                if attempt % 5 < 3:
                    kill_in_mid_write(run, writes[attempt % 3])
                else:
                    time.sleep(rng.uniform(0, 3))
            run.process.kill()
        assert "damaged" not in run.output and "warning" not in run.output
        assert newest_frames(directory) >= saved
        saved = newest_frames(directory)
        for folder in checkpoints(directory, "*"):
            checkpoint = Checkpoint(Folder.at(folder))
            assert all(checkpoint.read(name) for name in checkpoint.manifest.files)

    with LiveRun(
        directory, "--resume", "--frames", saved + 50_000, *["--serial"] * (not long)
    ) as run:
        assert run.wait()["state"] == "finished"
    (final,) = checkpoints(directory, "final")
    assert saved > 0 and manifest(final)["counts"][0] >= saved + 50_000
    assert f"at {saved:,} frames" in run.output
    assert not list(directory.rglob("*.partial"))


@pytest.mark.long
def test_a_frozen_driver_loses_its_claim_and_writes_nothing_when_it_wakes(tmp_path):
    def files():
        return {
            path: path.read_bytes() for path in first.directory.rglob("[!.]*") if path.is_file()
        }

    with LiveRun(tmp_path / "run", *SMALL, *OFTEN) as first:
        first.until(lambda status: status["checkpoint_saved_at"])
        first.process.send_signal(signal.SIGSTOP)
        with LiveRun(first.directory, "--resume", "--serial") as second:
            second.until(lambda status: status["driver"]["pid"] == second.process.pid)
            second.learning()
            second.process.terminate()
            second.wait()
        before = files()
        first.process.send_signal(signal.SIGCONT)
        first.wait(code=1)
        assert "another driver has taken over" in first.output.splitlines()[-1]
        assert files() == before
