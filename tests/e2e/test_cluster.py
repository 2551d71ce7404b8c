"""`ray job submit` on a real cluster with token authentication: a head, and a node of workers."""

import signal

import pytest
import torch

from common import settings
from deploy.runtime.ray.cluster import choose_learner_node
from tests.e2e.clusters import RAYJOB, Cluster, Job, container
from tests.e2e.harness import SMALL, checkpoints, eventually, manifest, read_status, scrape, workers


@pytest.fixture(scope="module")
def cluster():
    """The second node offers a GPU that may not be there, and room for a large learner."""
    with Cluster(head_cpus=1) as cluster:
        cluster.gpu_node = cluster.add_node("--num-cpus", 4, "--num-gpus", 1)
        yield cluster


@pytest.mark.slow
def test_the_life_of_a_job(cluster, long):
    (cluster.home / "mes réglages.toml").write_text("actors = 1\nframes = 1e9", "utf-8-sig")
    directory, flags = cluster.home / "a run é", [*SMALL, "--config", "~/mes réglages.toml"]
    flags += ["--learner.device", "cpu", "--learner.threads", 2]
    job = Job(cluster, directory, *flags)
    status = job.learning(180)
    for role in ("learner", "replay"):
        assert cluster.gpu_node.holds(*workers(status, role))
    assert cluster.head.holds(*workers(status, "actor"))

    if long:
        scale_beyond_the_cluster(cluster, job)
    cluster.flapx("scale", directory, 2)

    stopped = job.stop()
    assert stopped["state"] == job.remote_status()["state"] == "stopped"
    assert manifest(*checkpoints(directory, "final"))["updates"] == stopped["updates"] > 0

    # The same command continues, with the scaled count, however it spells the directory.
    again = Job(cluster, "~/a run é", *flags, read=lambda _: read_status(directory), kuberay=True)
    status = again.learning()
    assert status["actors"] == 2 and status["frames"] > stopped["frames"]

    # Kubernetes ends the head once the hook returns, and KubeRay retries only a job that failed.
    cluster.run_submitter_probe()
    cluster.run_pre_stop_hook()
    evicted = read_status(directory)
    assert evicted["state"] == "stopped" and evicted["updates"] >= status["updates"]
    assert saved_updates(directory) == evicted["updates"]
    again.wait("failed with exit code 143")
    assert again.submitter.returncode != 0
    cluster.run_pre_stop_hook()  # It also runs when a finished job's head is removed.


def scale_beyond_the_cluster(cluster, job):
    assert "actors: 1 -> 4" in cluster.flapx("scale", job.run_dir, 4)
    job.until(lambda status: status["actors"] == 3)
    remote = job.remote_status()
    assert [w["state"] for w in workers(remote, "actor")].count("pending") == 1
    eventually(
        lambda: "1 of 4 actors need 1 CPU each, but the cluster has 0 of 5 CPU" in job.output
    )
    assert "token" in cluster.flapx("status", job.run_dir, code=2, RAY_AUTH_TOKEN="wrong")


def saved_updates(directory):
    return max(manifest(saved)["updates"] for saved in checkpoints(directory, "final"))


@pytest.mark.slow
def test_under_kuberay_bad_input_stops_the_job_so_that_it_is_not_retried(cluster, tmp_path):
    job = Job(cluster, tmp_path / "run", "--minuets", 1, kuberay=True)
    job.wait("was stopped")
    assert "--minuets" in job.output


@pytest.mark.long
def test_under_kuberay_a_run_saves_when_all_its_pods_are_deleted(tmp_path):
    learners = container(RAYJOB["rayClusterSpec"]["workerGroupSpecs"][0]["template"])
    variables = {variable["name"]: variable["value"] for variable in learners["env"]}
    with Cluster(head_cpus=0, RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S="0") as cluster:
        learner = cluster.add_node("--num-cpus", 2, **variables)
        actors = cluster.add_node("--num-cpus", 1)
        flags = [*SMALL, "--actors", 1, "--learner.threads", 2, "--learner.device", "cpu"]
        job = Job(cluster, tmp_path / "run", *flags, kuberay=True)
        status = job.learning(180)
        assert learner.holds(*workers(status, "learner"))

        learner.process.terminate()
        actors.process.terminate()
        actors.process.wait(60)
        cluster.run_pre_stop_hook()
        assert saved_updates(tmp_path / "run") >= status["updates"]
        learner.process.wait(30)  # It leaves once it is idle, long before its time is up.

        cluster.head.family.signal(signal.SIGSTOP)  # A lost node refuses nothing; it is silent.
        cluster.run_submitter_probe(code=1)


@pytest.mark.long
def test_two_runs_share_the_cluster(cluster, tmp_path):
    flags = [*SMALL, "--actors", 1, "--learner.device", "cpu"]
    first = Job(cluster, tmp_path / "first", *flags, "--env.frame-skip", 1)
    first.learning()
    second = Job(cluster, tmp_path / "second", *flags, "--env.frame-skip", 3, "--minutes", 0.1)
    one, other = first.learning(), second.learning()
    assert scrape(one)["flapx_actors"] == 1 and one["metrics_url"] != other["metrics_url"]
    finished = second.wait("succeeded")
    assert finished["state"] == "finished" and finished["frames"] > 2.9 * finished["decisions"]
    first.learning()
    stopped = first.stop()
    assert stopped["frames"] == stopped["decisions"]
    assert not any(stage["restarts"] for stage in stopped["stages"].values())


@pytest.mark.long
def test_an_unusable_gpu_and_a_missing_run_are_named(cluster, tmp_path):
    if not torch.cuda.is_available():
        Job(cluster, tmp_path / "run", *SMALL).wait("there is a GPU, but torch cannot use it")
    assert "no run" in cluster.flapx("status", tmp_path / "other", code=2)


@pytest.mark.long
def test_a_relative_run_directory_is_refused(cluster):
    job = Job(cluster, "runs/lost", read=lambda _: None)
    job.wait("would be lost with the job's temporary files")
    assert job.submitter.returncode != 0


@pytest.mark.long
def test_a_request_that_cannot_be_placed_says_so_and_waits_for_growth(cluster, tmp_path):
    flags = [*SMALL, "--learner.threads", 3, "--learner.device", "cpu", "--frames", 1000]
    refused = Job(cluster, tmp_path / "run", *flags, "--cluster.wait-seconds", 1)
    assert refused.wait("failed")["state"] == "failed"
    assert (
        "needs 3 CPU on one node, but the cluster has 4 of 4 CPU and 1 of 1 GPU" in refused.output
    )

    job = Job(cluster, tmp_path / "run", *flags, "--cluster.wait-seconds", 600)
    eventually(lambda: "waiting for up to 600 s for it to grow" in job.output)
    cluster.add_node("--num-cpus", 3)
    assert job.wait("succeeded")["state"] == "finished"


@pytest.mark.long
def test_ray_s_autoscaler_grows_the_cluster_for_a_run_and_shrinks_it_again(tmp_path):
    node = {"CPU": 1, "object_store_memory": 200 * 2**20}
    with Cluster(head_cpus=0).with_autoscaler({"worker": (node, 4)}) as cluster:

        def nodes():
            return sum(each.info["name"] == "raylet" for each in cluster.head.family.processes())

        # These nodes share one folder, in which they would unpack uploaded code over each other.
        job = Job(cluster, tmp_path / "run", *SMALL, "--actors", 1, kuberay=True)
        job.learning(180)
        assert nodes() == 3
        cluster.flapx("scale", job.run_dir, 3)
        job.until(lambda status: status["actors"] == 3, 180)
        assert nodes() == 5
        cluster.flapx("scale", job.run_dir, 1)
        eventually(lambda: nodes() == 3, 180)
        assert not any(stage["restarts"] for stage in job.learning()["stages"].values())
        job.stop()
        eventually(lambda: nodes() == 1, 180)


@pytest.mark.parametrize(
    ("changes", "chosen"),
    [
        ({}, "gpu"),
        ({"learner.device": "cpu"}, "head"),
        ({"learner.threads": 8}, "large"),
        ({"learner.threads": 8, "learner.device": "cuda"}, None),
    ],
)
def test_which_node_the_learner_prefers(changes, chosen):
    sizes = {"head": (2, 0), "gpu": (4, 1), "large": (16, 0), "dead": (32, 8)}
    nodes = [
        {"NodeID": name, "Alive": name != "dead", "Resources": {"CPU": c, "GPU": g, "memory": c}}
        for name, (c, g) in sizes.items()
    ]
    node = choose_learner_node(nodes, settings.from_preset(changes), "head")
    assert (node and node["NodeID"]) == chosen
