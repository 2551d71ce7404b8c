"""Config files as people save and type them."""

from pathlib import Path

import pytest
import tomli_w
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from common import layers, settings
from common.errors import InputError

CLEAN = "# réglages\nframes = 1000000\n[replay]\nmin_size = 1000\n[env]\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))

    def read(content):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "mes réglages.toml").write_bytes(data)
        return settings.read_file(Path("~/mes réglages.toml"))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_as_windows_saves_it_reads_like_a_clean_one(read, encoding):
    typed = CLEAN.replace("1000000", "1e6").replace("_size = 1", "-size = 1_")
    config = settings.from_preset(read(typed.replace("\n", "\r\n").encode(encoding)))
    assert config == settings.from_preset(read(CLEAN))
    assert (config.frames, config.replay.min_size) == (1_000_000, 1000)


BAD_FILES = {
    "given twice": "[learner]\nn-step = 2\nn_step = 5",
    "did you mean learner?": "[lerner]",
    "did you mean frames?": "FRAMES = 5",
    "did you mean learner.lr?": "[gpu]\nlearner.lrr = 1",
    "learner.lr: input should be": "learner.lr = {}",
    "only a flag, --run-dir": "run-dir = 'here'",
    "is for flapx sweep": "[sweep]\nseeds = 3",
    "'preset = state'": "seed = 1\npreset = state\n",
    "save it as UTF-8": "env.id = 'Côte-v0'".encode("cp1252"),
    "another encoding": CLEAN.encode("utf-16"),
    "nests keys": "a." * 400_000 + "b = 1",
    "16 deep": "a = " + "[" * 5000 + "]" * 5000,
    "1 MiB": "#" * (2**20 + 1),
}


@pytest.mark.parametrize("named", BAD_FILES)
def test_a_bad_file_is_told_why(read, named):
    with pytest.raises(InputError) as caught:
        settings.from_preset(read(BAD_FILES[named]))
    assert named in str(caught.value)


@pytest.mark.parametrize("gpu", [False, True])
def test_a_copy_of_a_preset_does_what_the_preset_does(read, gpu):
    for name in layers.preset_names():
        other = {"env.id": "Other-v0"} if name in ("vector", "grid", "image") else {}
        copy = read((layers.PRESETS / f"{name}.toml").read_bytes())
        copied = settings.from_preset(copy, other, gpu=gpu).model_copy(update={"preset": name})
        assert copied == settings.from_preset({"preset": name}, other, gpu=gpu)


def test_a_files_gpu_table_lies_between_the_file_and_the_flags(read):
    file = read("actor.games = 10\n[gpu]\nactor.games = 20")
    assert settings.from_preset(file).actor.games == 10
    assert settings.from_preset(file, gpu=True).actor.games == 20
    assert settings.from_preset(file, {"actor.games": 30}, gpu=True).actor.games == 30


@hypothesis_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_edit_of_a_file_gives_a_config_or_a_one_line_error(read, data):
    sound = tomli_w.dumps(settings.from_preset().as_table()).encode()
    start, length = data.draw(st.integers(0, len(sound))), data.draw(st.integers(0, 20))
    patch = data.draw(
        st.binary(max_size=3) | st.text("[]{}=.,\"'\n-e1#", max_size=3).map(str.encode)
    )
    try:
        layer = read(sound[:start] + patch + sound[start + length :])
        config = settings.from_preset(layer)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert set(layer) <= set(settings.as_layer(config))
