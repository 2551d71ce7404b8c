import os
import subprocess
import sys

from tests.e2e.harness import ROOT, require_linux

ASK_A_WORKER = """
from importlib import import_module
from common.plugins import import_own
from deploy.on_ray.private_head import private_ray

with private_ray():
    import ray
    files = lambda: [import_module("replay").__file__, import_own("mine", "").__file__]
    print(*ray.get(ray.remote(max_retries=0)(files).remote()), sep="\\n")
"""


def ask_a_worker(folder, **variables):
    require_linux()
    command = [sys.executable, "-P", "-c", ASK_A_WORKER]
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=180
    )


def test_workers_find_the_user_s_modules_but_flapx_s_own_first(tmp_path):
    for name in ("replay.py", "mine.py"):
        (tmp_path / name).touch()
    result = ask_a_worker(tmp_path)
    expected = [str(ROOT / "replay" / "__init__.py"), str(tmp_path / "mine.py")]
    assert result.stdout.splitlines() == expected, result.stderr


def test_a_temporary_folder_that_ray_cannot_use_gets_advice(tmp_path):
    result = ask_a_worker(tmp_path, RAY_TMPDIR=str(tmp_path / ("long" * 20)))
    assert "set RAY_TMPDIR" in result.stderr.splitlines()[-1]
