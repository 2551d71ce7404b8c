"""`make install`, among stand-ins for the Pythons that a machine may have."""

import shutil
import subprocess
import sys

import pytest

from tests.e2e.harness import ROOT, program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

STAND_IN = """#!/bin/sh
case "$*" in
*version_info*) echo {version} ;;
*uname*) echo {system} ;;
*ensurepip*) {has_venv} ;;
*"import pip"*) test -e .venv/pip ;;
"-m venv --clear .venv")
    rm -rf .venv && mkdir -p .venv/bin && cp "$0" .venv/bin/python
    touch .venv/pyvenv.cfg .venv/pip ;;
"-m pip install"*) echo {version} >> installs ;;
esac
"""


class Machine:
    def __init__(self, home):
        self.bin, self.clone = home / "bin", home / "a clone"
        self.bin.mkdir()
        for name in ("sh", "grep", "echo", "touch", "rm", "mkdir", "cp"):
            (self.bin / name).symlink_to(program(name))
        shutil.copytree(ROOT / "scripts", self.clone / "scripts")
        for name in ("Makefile", "pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, self.clone)

    def add(self, name, version, has_venv="true", system="Linux x86_64"):
        path = self.bin / name
        path.write_text(STAND_IN.format(version=version, has_venv=has_venv, system=system))
        path.chmod(0o755)

    def install(self, *variables):
        command, environment = [program("make"), "install", *variables], {"PATH": str(self.bin)}
        return subprocess.run(
            command, cwd=self.clone, env=environment, capture_output=True, text=True
        )

    def installs(self):
        return (self.clone / "installs").read_text().split()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("default", "taken"), [("3.9", "3.12"), ("3.14", "3.12"), ("3.11", "3.11")]
)
def test_it_takes_a_supported_python_and_installs_once(machine, default, taken):
    machine.add("python3", default)
    machine.add("python3.13", "3.13", has_venv="false")
    machine.add("python3.12", "3.12")
    assert machine.install().returncode == machine.install().returncode == 0
    assert machine.installs() == [taken]


@pytest.mark.parametrize(
    ("python", "variables", "advice"),
    [
        ({"version": "3.14"}, [], "install Python 3.11, 3.12 or 3.13"),
        ({"version": "3.12", "has_venv": "false"}, [], "apt install python3.12-venv"),
        ({"version": "3.12", "system": "Darwin x86_64"}, [], "arm64 Python"),
        ({"version": "3.12"}, ["PYTHON=/no such/python"], "/no such/python is not Python 3.11"),
    ],
)
def test_without_one_it_says_what_to_install(machine, python, variables, advice):
    machine.add("python3", **python)
    result = machine.install(*variables)
    ours, _of_make = result.stderr.splitlines()
    assert result.returncode and advice in ours
    assert not (machine.clone / ".venv").exists()


@pytest.mark.parametrize("lost", ["pip", "bin/python"])
def test_a_broken_environment_is_made_anew(machine, lost):
    machine.add("python3", "3.11")
    machine.install()
    (machine.clone / ".venv" / lost).unlink()
    machine.install()
    assert machine.installs() == ["3.11", "3.11"]


def test_a_chosen_python_replaces_the_environment_and_stays(machine):
    machine.add("python3", "3.11")
    machine.add("mine", "3.13")
    for variables in ([], ["PYTHON=mine"], []):
        machine.install(*variables)
    assert machine.installs() == ["3.11", "3.13"]
