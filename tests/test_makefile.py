"""`make install`, among stand-ins for the uv and the Python that a machine may have."""

import shutil
import subprocess
import sys

import pytest

from tests.e2e.harness import ROOT, program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

UV = """#!/bin/sh
case "$1" in
venv)
    mkdir -p .venv/bin && touch .venv/pyvenv.cfg
    echo "echo Python 3.14.0" > .venv/bin/python && chmod +x .venv/bin/python
    echo "venv $5" >> calls ;;
pip) echo install >> calls ;;
esac
"""
PYTHON = """#!/bin/sh
test ! -e .python-version || exit 1  # as pyenv does, if it lacks that version
mkdir -p "$4/bin" && echo "cp '{uv}' .uv/bin/uv" > "$4/bin/pip" && chmod +x "$4/bin/pip"
"""


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


class Machine:
    def __init__(self, home):
        self.bin, self.clone = home / "bin", home / "a clone"
        self.bin.mkdir()
        self.clone.mkdir()
        for name in ("sh", "cat", "grep", "echo", "touch", "mkdir", "chmod", "cp"):
            (self.bin / name).symlink_to(program(name))
        for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
            shutil.copy(ROOT / name, self.clone)

    def install(self, *variables):
        command, environment = [program("make"), "install", *variables], {"PATH": str(self.bin)}
        return subprocess.run(
            command, cwd=self.clone, env=environment, capture_output=True, text=True
        )

    def calls(self):
        return (self.clone / "calls").read_text().splitlines()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("has", ["uv", "python3"])
def test_it_asks_uv_for_the_project_s_python_and_installs_once(machine, has, tmp_path):
    script(machine.bin / has, UV if has == "uv" else PYTHON.format(uv=script(tmp_path / "uv", UV)))
    assert machine.install().returncode == machine.install().returncode == 0
    assert machine.calls() == ["venv 3.14", "install"]


def test_without_either_it_says_what_to_install(machine):
    result = machine.install()
    assert result.returncode and "flapx: install uv" in result.stderr
    assert not (machine.clone / ".venv").exists()


@pytest.mark.parametrize("python", ["exit 127", "echo Python 3.13.0"], ids=["gone", "older"])
def test_an_environment_without_that_python_is_made_anew(machine, python):
    script(machine.bin / "uv", UV)
    machine.install()
    script(machine.clone / ".venv/bin/python", python)
    machine.install("PYTHON=/my/python3.14")
    assert machine.calls() == ["venv 3.14", "install", "venv /my/python3.14", "install"]
