"""Real servers that a run works with: an S3 store and Prometheus."""

import json
import urllib.error
import urllib.parse
import urllib.request
from contextlib import contextmanager, suppress

import fsspec

from tests.e2e.harness import MANIFESTS, Family, eventually, free_port, program


class S3:
    def __init__(self, directory):
        self._directory, self._family = directory, Family()
        services = ["master", "volume", "filer", "s3"]
        self._ports = {f"{s}.port{kind}": free_port() for s in services for kind in ("", ".grpc")}
        credentials = [{"accessKey": "key", "secretKey": "secret"}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.variables = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.fs = fsspec.filesystem(
            "s3", endpoint_url=endpoint, key="key", secret="secret", use_listings_cache=False
        )

    def start(self):
        flags = (
            "server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3.port.iceberg=0"
        )
        sizes = ["-master.volumeSizeLimitMB=64", "-volume.max=64", "-master.electionTimeout=1s"]
        ports = [f"-{name}={port}" for name, port in self._ports.items()]
        command = [program("weed"), *flags.split(), *sizes, *ports, "-dir=.", "-s3.config=s3.json"]
        self._process = self._family.spawn(command, self._directory / "output", cwd=self._directory)

        def ready():
            with suppress(Exception):
                self.fs.makedirs("runs", exist_ok=True)
                self.fs.pipe_file("runs/probe", b"probe")
                return True

        eventually(ready, 90, (self._directory / "output").read_text)

    def signal(self, number):
        self._process.send_signal(number)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def read_status(self, url):
        with suppress(FileNotFoundError):
            return json.loads(self.fs.cat_file(f"{url}/status.json"))
        return None


@contextmanager
def prometheus(directory):
    """Runs with the manifests' settings. Yields a function that returns a query's series."""
    address = f"127.0.0.1:{free_port()}"
    command = [
        program("prometheus"),
        f"--config.file={MANIFESTS / 'prometheus.yml'}",
        f"--storage.tsdb.path={directory}",
        f"--web.listen-address={address}",
    ]

    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            return json.load(urllib.request.urlopen(url))["data"]["result"]
        except urllib.error.URLError:  # It is still starting.
            return []

    server = Family().spawn(command, directory / "prometheus.out")
    try:
        yield query
    finally:
        server.kill()
        server.wait()
