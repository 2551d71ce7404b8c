"""The files that we ship for Prometheus and Kubernetes."""

import shlex
import subprocess
from importlib import metadata
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from common import settings
from deploy.cli import cluster, options
from tests.e2e.harness import MANIFESTS, program


def load(name):
    return yaml.safe_load((MANIFESTS / name).read_text())


JOB = load("rayjob.yaml")["spec"]
HEAD, WORKERS = JOB["rayClusterSpec"]["headGroupSpec"], JOB["rayClusterSpec"]["workerGroupSpecs"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "config", MANIFESTS / "prometheus.yml"],
        ["test", "rules", Path(__file__).with_name("alert_cases.yml")],
    ],
)
def test_promtool(arguments):
    result = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("group", [HEAD, *WORKERS])
def test_each_pod_fits_the_kubernetes_schema(group):
    pod = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "pod"}}
    assert kubernetes_validate.validate(pod | {"template": group["template"]}, "1.35", strict=True)


def test_the_job_fits_its_cluster_and_its_monitor():
    parser = options.Parser()
    cluster.add_arguments(parser)
    arguments = parser.parse_args(shlex.split(JOB["entrypoint"])[3:])
    config = settings.from_preset(options.given_settings(arguments))
    learner, actors = (
        group["template"]["spec"]["containers"][0]["resources"]["limits"] for group in WORKERS
    )
    assert int(learner["cpu"]) > config.learner.threads and learner["nvidia.com/gpu"] == "1"
    assert int(actors["cpu"]) * WORKERS[1]["replicas"] >= config.actors
    assert yaml.safe_load(JOB["runtimeEnvYAML"])["env_vars"] == load("runtime-env.yaml")["env_vars"]
    assert JOB["rayClusterSpec"]["rayVersion"] == metadata.version("ray")

    monitor = load("podmonitor.yaml")["spec"]
    assert monitor["selector"]["matchLabels"] == HEAD["template"]["metadata"]["labels"]
    port = {"name": monitor["podMetricsEndpoints"][0]["port"], "containerPort": config.metrics_port}
    assert port in HEAD["template"]["spec"]["containers"][0]["ports"]
