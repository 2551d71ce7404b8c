import pytest
from hypothesis import given
from hypothesis import strategies as st

from common import settings
from common.errors import InputError
from deploy.cli import main

NAMES = [name for name, _ in settings.setting_fields()]


@pytest.mark.parametrize("preset", settings.preset_names())
def test_every_preset_survives_being_saved(preset):
    other = {"env.id": "Other-v0"} if preset in ("vector", "image") else {}
    config = settings.from_preset({"preset": preset} | other)
    assert settings.build(settings.as_layer(config)) == config
    assert settings.from_preset({"preset": preset} | other, gpu=True).env == config.env


def test_a_budget_replaces_both_earlier_ones():
    config = settings.from_preset({"frames": "1e6"})
    assert (config.frames, config.minutes) == (1_000_000, None)


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "réglages.toml"
    path.write_bytes("\ufeff# é\r\nframes = 1e6\r\n[replay]\r\nmin-size = 1_000\r\n".encode())
    config = settings.from_preset(settings.read_file(path))
    assert (config.frames, config.replay.min_size) == (1_000_000, 1000)


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--learner.lr -1", "learner.lr"),
        ("--learner.lr nan", "learner.lr"),
        ("--minutes 0", "minutes"),
        ("--frames 1.5", "frames"),
        ("--frames 1e400", "frames"),
        ("--actors 0", "actors"),
        ("--learner.target sarsa2", "expected-sarsa"),
        ("--learner.batchsize 3", "did you mean learner.batch_size?"),
        ("--lr 3", "did you mean learner.lr?"),
        ("--preset pixel", "lidar, pixels, state"),
        ("--env.crop 0,600,0,288", "env.crop"),
        ("--env.crop 1,2", "env.crop"),
        ("--env.size 64,16,2", "env.size"),
        ("--env.size 63,16", "even height"),
        ("--network.kind nature-cnn", "env.size 36"),
        ("--reward.death -2", "learner.loss"),
        ("--preset state --env.closeness-penalty true", "env.closeness_penalty"),
        ("--preset state --env.threshold 9", "env.threshold"),
        ("--env.observation state12", "network.kind"),
        ("--network.kind nowhere:net", "network.kind: cannot import 'nowhere'"),
        ("--learner.target math:soft", "math has no function 'soft'"),
        ("--preset vector", "give an env.id"),
        ("--env.id CartPol-v1", "CartPole"),
        ("--env.id nowhere:Own-v0", "cannot import 'nowhere'"),
        ("--env.id Pendulum-v1", "Box action space"),
        ("--env.id Blackjack-v1", "Tuple observation space"),
        ("--env.id FrozenLake-v1", "Discrete observation space"),
        ("--env.id CartPole-v1 --preset state", "leave out the preset"),
        ("--env.id CartPole-v1 --preset image", "shows no image"),
        ("--env.id CartPole-v1 --explore.flap-chance 0.1", "only for Flappy Bird"),
        ("--reward.pipe 1", "learner.loss"),
        ("--replay.band 10", "replay.band"),
        ("--replay.capacity 100", "replay.capacity"),
        ("--explore.low 0.9", "explore.low"),
        ("--config nowhere.toml", "nowhere.toml"),
        ("--run-dir ~nobody-at-all/run", "no such home"),
        ("--metrics-host a..b", "metrics_host"),
        ("--seed", "--seed"),
        ("--resume", "no run"),
        ("--replay.capacity 1e9", "GB for replay"),
        ("--learner.batch-size 65536 --learner.prefetch 1024", "learner.prefetch"),
        ("--actors 4000", "GB of memory"),
    ],
)
def test_a_bad_setting_gets_one_line_and_code_2(flags, named, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert not list(tmp_path.iterdir())


@given(
    st.dictionaries(
        st.sampled_from(NAMES) | st.text(max_size=8),
        st.integers() | st.floats() | st.text(max_size=5) | st.booleans() | st.lists(st.integers()),
        max_size=3,
    )
)
def test_any_input_gives_a_config_or_a_one_line_error(layer):
    try:
        config = settings.from_preset(layer)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert set(layer) <= set(settings.as_layer(config))
