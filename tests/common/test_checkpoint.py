import errno
import io
import json
import os

import pytest
import torch

from common import checkpoint
from common.checkpoint import Checkpoint, Damaged, Manifest
from common.errors import InputError
from common.messages import Counts
from common.storage import Folder


def write(directory, data):
    manifest = Manifest(saved_at=0, seconds=0, counts=Counts(), updates=0)
    checkpoint.write(Folder.at(directory), manifest, {"agent.pt": data})
    return Checkpoint(Folder.at(directory))


def test_pickled_code_is_refused_and_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    torch.save(Trap(), buffer := io.BytesIO())
    with pytest.raises(Damaged, match="not tensors and plain data"):
        write(tmp_path, buffer.getvalue()).load("agent.pt")
    assert not (tmp_path / "sprung").exists()


def test_one_flipped_bit_is_noticed(tmp_path):
    data = bytearray(checkpoint.encode({"weights": torch.zeros(1000)}))
    saved = write(tmp_path, bytes(data))
    data[len(data) // 2] ^= 1
    (tmp_path / "agent.pt").write_bytes(data)
    with pytest.raises(Damaged, match="checksum"):
        saved.load("agent.pt")


def test_a_newer_format_is_not_taken_for_damage(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="upgrade") as caught:
        Checkpoint(Folder.at(tmp_path))
    assert not isinstance(caught.value, Damaged)


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder = Folder.at(tmp_path)
    folder.write("file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        folder.write("file", b"new")
    assert (folder.names(), folder.read("file")) == (["file"], b"old")
