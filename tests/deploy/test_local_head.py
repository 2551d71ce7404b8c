import os
import subprocess
import sys

from deploy.cli import main
from tests.e2e.harness import ROOT, require_linux

ASK_A_WORKER = """
from importlib import import_module
from common.plugins import import_own
from deploy.runtime.ray.local_head import local_ray

with local_ray():
    import ray
    files = lambda: [import_module("replay").__file__, import_own("mine", "").__file__]
    print(*ray.get(ray.remote(max_retries=0)(files).remote()), sep="\\n")

    import psutil
    @ray.remote(num_cpus=0)
    class Worker:
        def describe(self):
            import numpy, psutil, sys
            return "torch" in sys.modules, numpy.random.random(), psutil.Process().ppid()

    def describe_new_workers(count):
        workers = [Worker.remote() for _ in range(count)]
        return zip(*ray.get([worker.describe.remote() for worker in workers]))

    forked, draws, parents = describe_new_workers(2)
    assert all(forked) and len(set(draws)) == 2
    psutil.Process(parents[0]).kill()  # Without the fork server, workers start as Ray's own do.
    assert not all(next(describe_new_workers(2)))

    # This rests on a private Ray API, which any release may change.
    from deploy.runtime.ray.placement import free_cpus_by_node
    from tests.e2e.harness import eventually
    node, cpus = ray.get_runtime_context().get_node_id(), ray.cluster_resources()["CPU"]
    reserved = ray.util.placement_group([{"CPU": 0.25}])
    eventually(lambda: free_cpus_by_node() == {node: cpus - 0.25}, 20, free_cpus_by_node)
"""


def ask_a_worker(folder, **variables):
    require_linux()
    command = [sys.executable, "-P", "-c", ASK_A_WORKER]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=180
    )


def test_workers_are_forked_and_find_the_user_s_modules_and_ray_tells_a_node_s_free_cpus(tmp_path):
    for name in ("replay.py", "mine.py"):
        (tmp_path / name).touch()
    result = ask_a_worker(tmp_path)
    expected = [str(ROOT / "replay" / "__init__.py"), str(tmp_path / "mine.py")]
    assert (result.stdout.splitlines(), result.returncode) == (expected, 0), result.stderr


def test_a_temporary_folder_that_ray_cannot_use_gets_advice(tmp_path):
    result = ask_a_worker(tmp_path, RAY_TMPDIR=str(tmp_path / ("long" * 20)))
    assert "set RAY_TMPDIR" in result.stderr.splitlines()[-1]


def test_a_refused_run_leaves_the_environment_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_AUTO_CONNECT", "0")  # The import sets this one for good.
    monkeypatch.setenv("RAY_AUTH_TOKEN", "the user's own")
    before = dict(os.environ)
    assert main(["train", "--resume", "--run-dir", str(tmp_path / "missing")]) == 2
    assert os.environ == before
