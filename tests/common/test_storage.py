import sys
from pathlib import Path

import pytest

from common import storage
from common.errors import InputError
from common.storage import Folder


def test_a_write_outwaits_a_reader_as_windows_needs(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def refusing(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(storage, "RETRIES", 2)
    monkeypatch.setattr(Path, "replace", refusing)
    Folder.at(tmp_path).write("status.json", b"new")
    assert Folder.at(tmp_path).read("status.json") == b"new"


def test_s3_without_its_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(InputError, match=r"pip install .s3fs"):
        Folder.at("s3://bucket/run")
