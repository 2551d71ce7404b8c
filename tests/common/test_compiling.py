import os
import subprocess
import sys

from tests.e2e.harness import ROOT

MOVING = """
from common.compiling import cached_jit
from rules import SPEED
speed = cached_jit()(lambda: SPEED)
print(speed(), "loaded" if speed.stats.cache_hits else "compiled")
"""


def move(folder, speed, **variables):
    (folder / "moving.py").write_text(MOVING)
    (folder / "rules.py").write_text(f"SPEED = {speed}")
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, "-B", folder / "moving.py"]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_compiled_code_is_kept_until_a_file_beside_it_changes(tmp_path):
    assert [move(tmp_path, speed) for speed in (4, 4, 5)] == [
        "4 compiled",
        "4 loaded",
        "5 compiled",
    ]


def test_it_compiles_with_nowhere_to_keep_the_result(tmp_path):
    (file := tmp_path / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(file))
    assert move(tmp_path, 4, **nowhere) == "4 compiled"
