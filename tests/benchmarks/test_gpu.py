"""The GPU benchmark's tiny form, so that it works when a GPU is at hand."""

import subprocess
import sys

import pytest

from benchmarks.gpu import rows
from tests.e2e.harness import ROOT


@pytest.mark.slow
def test_it_reports_every_row_and_resumes(tmp_path):
    command = [sys.executable, "-m", "benchmarks.gpu", "--tiny", "--results", tmp_path]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    lines = dict(line.split(": ", 1) for line in output.splitlines())
    assert list(lines) == [*rows(tiny=True), "share of linear"]
    assert "waiting actor" in lines["pong"]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == output
