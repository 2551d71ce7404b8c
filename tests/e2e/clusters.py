"""Real Ray clusters, made with `ray start`, and jobs on them."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from uuid import uuid4

import yaml

from tests.e2e.harness import (
    MANIFESTS,
    ROOT,
    Family,
    Watched,
    eventually,
    free_port,
    read_status,
    require_linux,
)

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
RAYJOB = yaml.safe_load((MANIFESTS / "rayjob.yaml").read_text())["spec"]


def documented_submit_command():
    """Up to flapx's own flags, exactly as the manual prints it."""
    text = (ROOT / "docs" / "cluster.md").read_text().replace("\\\n", " ")
    line = next(line for line in text.splitlines() if line.startswith("ray job submit"))
    return shlex.split(line.partition("--run-dir")[0])


def kuberay_submit_command():
    """Up to flapx's own flags, what KubeRay makes of the RayJob."""
    runtime_env = json.dumps(yaml.safe_load(RAYJOB["runtimeEnvYAML"]))
    entrypoint = shlex.split(RAYJOB["entrypoint"].partition("--run-dir")[0])
    return ["ray", "job", "submit", "--runtime-env-json", runtime_env, "--", *entrypoint]


def container(template):
    return template["spec"]["containers"][0]


class Node:
    def __init__(self, cluster, *flags, prefix=(), **variables):
        self.family = Family(**cluster.variables | variables)
        self.output = cluster.home / f"node-{len(cluster.nodes)}.out"
        common = "--block --disable-usage-stats --min-worker-port 0 --max-worker-port 0"
        memory = ["--object-store-memory", 200 * 2**20]
        ports = ["--dashboard-agent-listen-port", free_port()]
        command = [*prefix, "ray", "start", *common.split(), *memory, *ports, *flags]
        self.process = self.family.spawn(command, self.output, cwd=cluster.home)
        cluster.nodes.append(self)
        eventually(lambda: "runtime started" in self.output.read_text(), 90, self.output.read_text)

    def holds(self, worker):
        return worker["pid"] in {process.pid for process in self.family.processes()}

    def kill(self):
        eventually(lambda: self.family.signal(9) or not self.family.processes())
        self.process.wait()


class Cluster:
    def __init__(self, head_cpus, host="127.0.0.1", prefix=(), **variables):
        require_linux()
        self.home = Path(tempfile.mkdtemp(prefix="fx", dir="/tmp"))  # Ray's sockets need it short
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # or it asks cloud metadata
        self.prefix, self.nodes, self._head_variables = prefix, [], {}
        self.gcs, self.dashboard = f"{host}:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self.variables = {
            "HOME": str(self.home),
            "PATH": PATH,
            # Other tests share the cores. They would starve workers at Ray's niceness of 15, and
            # make a learner's threads spin while they wait for each other.
            "RAY_worker_niceness": "0",
            "OMP_WAIT_POLICY": "PASSIVE",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1/",
        } | variables
        self.client = os.environ | self.variables | {"RAY_API_SERVER_ADDRESS": self.dashboard}
        self._head_flags = [
            *("--head", "--num-cpus", head_cpus, "--node-ip-address", host),
            *("--temp-dir", self.home, "--port", self.gcs.rpartition(":")[2]),
            *("--dashboard-port", self.dashboard.rpartition(":")[2]),
            *("--ray-client-server-port", free_port()),
        ]

    def with_autoscaler(self, node_types):
        """Ray's own, whose fake provider starts each node on this machine."""
        head_id = "f" * 51 + "00000"  # The provider expects this one.
        # Its own type, fake_multinode, reads a file of defaults that Ray's wheel lacks.
        module = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
        provider = {"type": "external", "module": module}
        provider |= {"gcs_address": self.gcs, "launch_multiple": True}
        provider |= {"use_node_id_as_ip": True, "disable_node_updaters": True}
        provider |= {"disable_launch_config_check": True, "foreground_node_launch": True}
        unused = "setup_commands head_setup_commands worker_setup_commands cluster_synced_files"
        config = {name: [] for name in unused.split()} | {
            "file_mounts": {},
            "cluster_name": "test",
            "max_workers": 8,
            "idle_timeout_minutes": 0.2,
            "provider": provider,
            "head_node_type": "ray.head.default",
            "available_node_types": {
                name: {"resources": resources, "node_config": {}, "max_workers": most}
                for name, (resources, most) in (node_types | {"ray.head.default": ({}, 0)}).items()
            },
        }
        (self.home / "autoscaler.yaml").write_text(yaml.safe_dump(config))
        self._head_flags += ["--autoscaling-config", self.home / "autoscaler.yaml"]
        self._head_variables = {
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "RAY_CLOUD_INSTANCE_ID": head_id,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head_id,
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        }
        return self

    def __enter__(self):
        try:
            self.head = Node(self, *self._head_flags, prefix=self.prefix, **self._head_variables)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self.home, ignore_errors=True)

    def add_node(self, *flags, prefix=(), **variables):
        # In the head's folder, it would unpack a job's code anew while the driver imports it.
        flags = ("--address", self.gcs, "--temp-dir", self.home / f"n{len(self.nodes)}", *flags)
        return Node(self, *flags, prefix=prefix, **variables)

    def run(self, *command, code=0, **variables):
        """As a user on the submitter's machine."""
        command, environment = [*self.prefix, *map(str, command)], self.client | variables
        result = subprocess.run(
            command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=180
        )
        assert result.returncode == code, result.stdout + result.stderr
        return result.stdout + result.stderr

    def flapx(self, *arguments, **options):
        """Through the dashboard, though here the run directory is within reach too."""
        return self.run("flapx", *arguments, "--address", self.dashboard, **options)

    def run_pre_stop_hook(self):
        head = container(RAYJOB["rayClusterSpec"]["headGroupSpec"]["template"])
        self.run(*head["lifecycle"]["preStop"]["exec"]["command"])

    def run_submitter_probe(self, code=0):
        """Has no token, since the head answers health checks without one."""
        probe = container(RAYJOB["submitterPodTemplate"])["livenessProbe"]["exec"]["command"]
        address = self.dashboard.removeprefix("http://")
        self.run(*probe, code=code, RAY_DASHBOARD_ADDRESS=address)


class Job(Watched):
    def __init__(self, cluster, run_dir, *flags, read=read_status, kuberay=False):
        self.cluster, self.run_dir, self.id, self._read = cluster, run_dir, uuid4().hex, read
        self._stale = read(run_dir)
        command = kuberay_submit_command() if kuberay else documented_submit_command()
        command[3:3] = ["--submission-id", self.id]
        command = [*cluster.prefix, *command, "--run-dir", run_dir, *flags]
        self._output = cluster.home / f"job-{self.id}.out"
        self.submitter = Family(**cluster.client).spawn(command, self._output, cwd=ROOT)

    @property
    def output(self):
        return self._output.read_text().partition("Running entrypoint")[2]

    def status(self):
        assert self.submitter.poll() is None, self.output
        status = self._read(self.run_dir)
        return status if status != self._stale else None

    def remote_status(self):
        return json.loads(self.cluster.flapx("status", self.run_dir, "--json"))

    def stop(self):
        self.cluster.run("ray", "job", "stop", self.id)
        return self.wait("was stopped", "STOPPED")

    def wait(self, *endings):
        self.submitter.wait(180)
        assert any(ending in self.output for ending in endings), self.output
        assert "Traceback" not in self.output
        return self._read(self.run_dir)
