"""Ray's own processes die, or never start a worker."""

import pytest

from tests.e2e.harness import SMALL, LiveRun, checkpoints, eventually


@pytest.mark.parametrize(
    ("process", "named"),
    [("raylet", "the raylet"), pytest.param("gcs_server", "the GCS", marks=pytest.mark.long)],
)
@pytest.mark.slow
def test_the_run_ends_with_the_cause_and_the_way_to_resume(process, named, tmp_path):
    with LiveRun(tmp_path / "run", *SMALL, "--checkpoint.seconds", 1) as run:
        before = run.until(lambda status: status["checkpoint_saved_at"])
        (victim,) = (each for each in run.family.processes() if each.name() == process)
        victim.kill()
        after = run.wait(code=1)
        eventually(lambda: not run.family.processes(), 30, run.family.processes)
    assert named in run.output.splitlines()[-1] and "--resume" in run.output
    assert after["seconds"] - before["seconds"] < 8 and checkpoints(run.directory, "periodic")
