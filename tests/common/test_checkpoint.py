import errno
import io
import json
import os

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from actors.agent import load_agent
from common import checkpoint
from common.checkpoint import Checkpoint, Damaged, Manifest
from common.checkpoint_files import encode
from common.errors import InputError
from common.messages import Counts
from common.storage import Folder
from tests.stored.record import STORED

SOUND = Checkpoint(Folder.at(max(STORED.glob("format-1/state/checkpoints/*-final"))))
PLAIN = st.recursive(
    st.none() | st.integers(-2, 2) | st.text(max_size=2) | st.sampled_from([torch.ones(3)]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def write(directory, data, name="agent.pt"):
    manifest = Manifest(saved_at=0, seconds=0, counts=Counts(), updates=0)
    checkpoint.write(Folder.at(directory), manifest, {name: data})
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
    data = bytearray(encode({"weights": torch.zeros(1000)}))
    saved = write(tmp_path, bytes(data))
    data[len(data) // 2] ^= 1
    (tmp_path / "agent.pt").write_bytes(data)
    with pytest.raises(Damaged, match="checksum"):
        saved.load("agent.pt")


def spoil(value, draw):
    """Drops or replaces one entry, at any depth."""
    if not isinstance(value, dict) or not value or not draw(st.integers(0, 4)):
        return draw(PLAIN)
    key = draw(st.sampled_from(list(value)))
    if not draw(st.integers(0, 4)):
        return {other: inner for other, inner in value.items() if other != key}
    return value | {key: spoil(value[key], draw)}


def loads_and_plays_or_is_refused_in_one_line(place):
    try:
        agent = load_agent(place)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert agent.act([0.5] * 12) in (0, 1)


@given(st.data())
def test_any_bytes_with_the_right_checksum(data):
    sound = SOUND.read("agent.pt")
    start, end = sorted(data.draw(st.integers(0, len(sound))) for _ in range(2))
    patch = data.draw(st.binary(max_size=8))
    spoilt = data.draw(st.sampled_from([patch, sound[:start] + patch + sound[end:], sound[:end]]))
    loads_and_plays_or_is_refused_in_one_line(str(write("memory://bytes", spoilt).folder))


@given(st.data())
def test_any_plain_data_with_the_right_checksum(data):
    torch.save(spoil(SOUND.load("agent.pt"), data.draw), buffer := io.BytesIO())
    loads_and_plays_or_is_refused_in_one_line(str(write("memory://data", buffer.getvalue()).folder))


@given(st.data())
def test_any_manifest(data):
    folder = write("memory://manifest", SOUND.read("agent.pt")).folder
    spoilt = spoil(json.loads(folder.read("manifest.json")), data.draw)
    folder.write("manifest.json", json.dumps(spoilt, default=str).encode())
    loads_and_plays_or_is_refused_in_one_line(str(folder))


@pytest.mark.parametrize(
    ("spoil_state", "cause"),
    [
        (lambda state: state.pop("updates"), "updates"),
        (lambda state: state["target"].popitem(), "networks differ"),
        (lambda state: state["online"]["head.bias"].fill_(torch.nan), "nan"),
        (lambda state: state["optimizer"]["state"][0].update(exp_avg=torch.ones(1)), "optimiser"),
    ],
)
def test_a_learner_that_could_not_go_on_counts_as_damaged(tmp_path, spoil_state, cause):
    spoil_state(state := SOUND.load("learner.pt"))
    with pytest.raises(Damaged, match=cause):
        write(tmp_path, encode(state), "learner.pt").load("learner.pt")


def test_a_setting_of_a_later_flapx_is_not_taken_for_a_typing_error(tmp_path):
    saved = SOUND.load("agent.pt")
    saved["config"]["learner.m_step"] = 1
    with pytest.raises(InputError, match=r"newer flapx: there is no setting 'learner.m_step'$"):
        write(tmp_path, encode(saved)).load("agent.pt")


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
