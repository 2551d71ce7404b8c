"""The files that we ship for Prometheus and Kubernetes."""

import shlex
import subprocess
import tomllib
from importlib import metadata
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from common import settings
from common.storage import Folder
from deploy import api, cli
from deploy.cli import cluster, options
from deploy.run import lease
from tests.e2e.clusters import container
from tests.e2e.harness import MANIFESTS, ROOT, program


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


@pytest.mark.parametrize("group", [HEAD, *WORKERS, {"template": JOB["submitterPodTemplate"]}])
def test_each_pod_fits_the_kubernetes_schema(group):
    pod = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "pod"}}
    assert kubernetes_validate.validate(pod | {"template": group["template"]}, "1.35", strict=True)


def test_the_job_fits_its_cluster_and_its_monitor():
    parser = options.Parser()
    cluster.add_arguments(parser)
    arguments = parser.parse_args(shlex.split(JOB["entrypoint"])[3:])
    config = settings.from_preset(options.given_settings(arguments))
    learner, actors = (container(group["template"])["resources"]["limits"] for group in WORKERS)
    assert int(learner["cpu"]) > config.learner.threads and learner["nvidia.com/gpu"] == "1"
    assert int(actors["cpu"]) * WORKERS[1]["replicas"] >= config.actors
    assert yaml.safe_load(JOB["runtimeEnvYAML"])["env_vars"] == load("runtime-env.yaml")["env_vars"]
    assert JOB["rayClusterSpec"]["rayVersion"] == metadata.version("ray")

    monitor = load("podmonitor.yaml")["spec"]
    assert monitor["selector"]["matchLabels"] == HEAD["template"]["metadata"]["labels"]
    port = {"name": monitor["podMetricsEndpoints"][0]["port"], "containerPort": config.metrics_port}
    assert port in container(HEAD["template"])["ports"]


def test_the_head_and_the_learner_outlast_the_last_save():
    save = int(load("runtime-env.yaml")["env_vars"]["RAY_JOB_STOP_WAIT_TIME_S"])
    (drain,) = container(WORKERS[0]["template"])["env"]
    assert int(drain["value"]) >= save
    for group in (HEAD, WORKERS[0]):
        assert group["template"]["spec"]["terminationGracePeriodSeconds"] > save


def test_the_submitter_fails_before_kuberay_gives_up_on_the_head():
    pod = JOB["submitterPodTemplate"]
    probe = container(pod)["livenessProbe"]
    one_try = probe["failureThreshold"] * max(probe["periodSeconds"], probe["timeoutSeconds"])
    one_try += pod["spec"]["terminationGracePeriodSeconds"]
    assert one_try * (JOB["submitterConfig"]["backoffLimit"] + 1) < 300 / 2


def test_the_prometheus_rule_has_the_alerts_and_the_release(tmp_path):
    script = [program("sh"), MANIFESTS / "prometheusrule.sh"]
    rule = yaml.safe_load(subprocess.check_output(script, cwd=tmp_path))
    assert rule["spec"] == load("alerts.yml")
    release = load("podmonitor.yaml")["metadata"]["labels"]["release"]
    assert rule["metadata"]["labels"] == {"release": release}


def test_the_image_gets_every_package():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    needed = {pattern.rstrip("*") for pattern in setuptools["packages"]["find"]["include"]}
    needed |= {f"{module}.py" for module in setuptools.get("py-modules", [])}
    assert {f"!{name}" for name in needed} <= set((ROOT / ".dockerignore").read_text().split())


def test_a_job_that_cannot_take_its_run_directory_yet_may_be_retried(tmp_path, monkeypatch, capsys):
    def take_the_lease(settings, *, run_dir, **_):
        with lease.Lease(Folder.at(run_dir)):
            return True

    monkeypatch.setattr(api, "train_on_cluster", take_the_lease)
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.05)
    with lease.Lease(Folder.at(tmp_path / "run")):
        assert cli.main(["cluster", "--run-dir", str(tmp_path / "run")]) == 1
    assert "in use" in capsys.readouterr().err

    (tmp_path / "file").touch()
    assert cli.main(["cluster", "--run-dir", str(tmp_path / "file" / "run")]) == 1
    assert "cannot write" in capsys.readouterr().err
