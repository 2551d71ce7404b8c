"""A full disk, and an S3 server that goes away."""

import json
import signal
from contextlib import suppress
from pathlib import Path

import fsspec
import pytest

from common.checkpoint import Checkpoint
from common.storage import Folder
from tests.e2e.clusters import Cluster, Job
from tests.e2e.harness import (
    SMALL,
    LiveRun,
    checkpoints,
    eventually,
    flapx,
    program,
    require_namespaces,
    scrape,
)
from tests.e2e.servers import S3

FAILURES = "flapx_save_failures_total/checkpoint"


@pytest.mark.slow
def test_a_full_disk_destroys_no_checkpoint_and_shows(tmp_path):
    require_namespaces()
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=32m none "$0" && exec "$@"',
        disk,
    ]
    with LiveRun(
        tmp_path / "run", *SMALL, "--checkpoint.seconds", 1, "--run-dir", disk / "run", prefix=mount
    ) as run:
        run.directory = Path(f"/proc/{run.process.pid}/root{disk}/run")  # as the driver sees it
        status = run.until(lambda _: len(checkpoints(run.directory, "periodic")) >= 3)
        run.process.send_signal(signal.SIGSTOP)
        ballast, earlier = (
            run.directory.with_name("ballast"),
            checkpoints(run.directory, "periodic")[-2:],
        )
        with suppress(OSError):
            ballast.write_bytes(bytes(32 * 2**20))
        run.process.send_signal(signal.SIGCONT)

        eventually(lambda: scrape(status)[FAILURES] >= 2)
        assert "could not save the checkpoint: [Errno 28] No space left" in run.output
        for folder in earlier:
            checkpoint = Checkpoint(Folder(fsspec.filesystem("file"), str(folder)))
            assert checkpoint.load("learner.pt")["updates"] == checkpoint.manifest.updates
        updates = scrape(status)["flapx_learner_updates_total"]
        eventually(lambda: scrape(status)["flapx_learner_updates_total"] > updates)

        ballast.unlink()
        run.until(lambda now: now["checkpoint_saved_at"] > status["written_at"] + 5)
        eventually(
            lambda: "No space left" in "".join(f.read_text() for f in run.directory.glob("logs/0*"))
        )


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    program("weed")
    server = S3(tmp_path_factory.mktemp("s3"))
    try:
        server.start()
        yield server
    finally:
        server.kill()


def test_only_one_of_two_claims_can_be_made_on_s3(s3):
    folder = Folder(s3.fs, "runs/claims")
    folder.write("1", b"first", exclusive=True)
    with pytest.raises(FileExistsError):
        folder.write("1", b"second", exclusive=True)
    assert folder.read("1") == b"first"


@pytest.mark.long
def test_a_job_on_s3_outlives_an_outage_and_continues(s3, long):
    url = "s3://runs/team/first"
    flags = [*SMALL, "--actors", 1, "--checkpoint.seconds", 2, "--minutes", 60]
    with Cluster(head_cpus=2, **s3.variables) as cluster:
        job = Job(cluster, url, *flags, read=s3.read_status)
        before = job.until(lambda status: status["checkpoints"] >= 2, 180)
        s3.signal(signal.SIGSTOP) if long else s3.kill()
        eventually(lambda: scrape(before)[FAILURES], 120)
        eventually(lambda: "could not save the checkpoint" in job.output)
        during = json.loads(cluster.run("flapx", "status", url, "--json"))  # needs no store
        assert during["state"] == "training" and during["updates"] > before["updates"]
        s3.signal(signal.SIGCONT) if long else s3.start()

        earlier = [path for path in s3.fs.find(url) if path.endswith("periodic/manifest.json")]
        assert len(earlier) >= 1
        job.until(lambda status: status["checkpoint_saved_at"] > during["written_at"])
        stopped = job.stop()
        again = Job(
            cluster, url, *SMALL, "--frames", stopped["frames"] + 20_000, read=s3.read_status
        )
        finished = again.wait("succeeded")
    assert finished["updates"] > stopped["updates"] and finished["replay_transitions"] > 45_000
    assert finished["checkpoints"] <= 7
    result = flapx("evaluate", url, "--episodes", 1, "--max-pipes", 2, env=cluster.client)
    assert "agent: s3://runs/team/first/checkpoints/" in result.stdout
