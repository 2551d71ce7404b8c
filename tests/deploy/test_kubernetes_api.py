"""Gives the manifests to a real Kubernetes API server, which refuses unknown fields.

It needs kube-apiserver and etcd. FLAPX_CRDS names a folder with the definitions of RayJob,
PodMonitor and PrometheusRule, as YAML files that may be gzipped.
"""

import copy
import gzip
import json
import os
import secrets
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import requests
import yaml

from tests.e2e.harness import MANIFESTS, Family, eventually, free_port, program, require

pytestmark = pytest.mark.slow

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RAYJOB = yaml.safe_load((MANIFESTS / "rayjob.yaml").read_text())


class ApiServer:
    def __init__(self, folder, stack):
        etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        port, self._token = free_port(), secrets.token_hex(16)
        self._url, self._certificate = f"https://127.0.0.1:{port}", folder / "apiserver.crt"
        (folder / "tokens.csv").write_text(f"{self._token},test,test,system:masters\n")
        key = folder / "accounts.key"
        subprocess.run([program("openssl"), "genrsa", "-out", key, "2048"], check=True)
        commands = {
            "etcd": [
                *("--data-dir", folder / "etcd", "--listen-peer-urls", peer),
                *("--listen-client-urls", etcd, "--advertise-client-urls", etcd),
            ],
            "kube-apiserver": [
                *("--etcd-servers", etcd, "--cert-dir", folder, "--secure-port", port),
                *("--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1"),
                *("--endpoint-reconciler-type", "none"),  # The default refuses loopback.
                *("--token-auth-file", folder / "tokens.csv"),
                *("--service-account-issuer", self._url, "--service-account-key-file", key),
                *("--service-account-signing-key-file", key),
                *("--disable-admission-plugins", "ServiceAccount"),  # No controller makes one.
            ],
        }
        for name, flags in commands.items():
            process = Family().spawn([program(name), *flags], folder / f"{name}.out")
            stack.callback(process.wait)
            stack.callback(process.kill)
        self.wait_for("/api/v1/namespaces/default", (folder / "kube-apiserver.out").read_text)

    def request(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/yaml"}
        options = {"headers": headers, "verify": str(self._certificate), "timeout": 60}
        return requests.request(method, self._url + path, data=body, **options)

    def wait_for(self, path, explain=lambda: ""):
        def is_served():
            with suppress(OSError):
                return self.request("GET", path).ok

        eventually(is_served, explain=explain)

    def refusal(self, manifest):
        """Returns why the server would not create this object, or None."""
        kind = yaml.safe_load(manifest)
        group = "api" if kind["apiVersion"] == "v1" else "apis"
        path = f"/{group}/{kind['apiVersion']}/namespaces/default/{kind['kind'].lower()}s"
        self.wait_for(path)
        reply = self.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", manifest)
        return None if reply.ok else reply.json()["message"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    require(definitions := os.environ.get("FLAPX_CRDS"), "FLAPX_CRDS")
    with ExitStack() as stack:
        server = ApiServer(tmp_path_factory.mktemp("kubernetes"), stack)
        for file in Path(definitions).iterdir():
            text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            reply = server.request("POST", DEFINITIONS, text)
            assert reply.ok, reply.text
        yield server


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("rayjob.yaml", "preStop"),
        ("podmonitor.yaml", "interval"),
        ("prometheusrule.sh", "annotations"),
    ],
)
def test_a_manifest_is_accepted_but_not_with_a_misspelt_field(server, name, field):
    file = MANIFESTS / name
    text = subprocess.check_output(["sh", file]) if file.suffix == ".sh" else file.read_bytes()
    assert server.refusal(text) is None
    misspelt = text.replace(f"{field}:".encode(), f"{field}x:".encode())
    assert "unknown field" in server.refusal(misspelt)


def test_the_pods_are_accepted(server):
    """The RayJob's schema lacks most rules for pods, so those would fail only once it runs."""
    cluster = RAYJOB["spec"]["rayClusterSpec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    for template in [*(g["template"] for g in groups), RAYJOB["spec"]["submitterPodTemplate"]]:
        metadata = template.get("metadata", {}) | {"name": "pod"}
        spec = copy.deepcopy(template["spec"])
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        assert server.refusal(json.dumps(pod)) is None
        spec["containers"][0]["resources"]["requests"]["cpu"] = "99"
        assert "less than or equal to cpu limit" in server.refusal(json.dumps(pod))
