from argparse import ArgumentTypeError

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common import layers, settings
from common.config import Config
from common.errors import InputError
from deploy.cli import main, options

NAMES = [name for name, _ in settings.setting_fields()]


@pytest.mark.parametrize("preset", layers.preset_names())
def test_every_preset_survives_being_saved(preset):
    other = {"env.id": "Other-v0"} if preset in ("vector", "grid", "image") else {}
    config = settings.from_preset({"preset": preset} | other)
    assert settings.build(settings.as_layer(config)) == config
    assert settings.from_preset({"preset": preset} | other, gpu=True).env == config.env


def test_a_bare_config_is_the_default_preset():
    assert Config() == settings.from_preset()
    assert Config(learner={"lr": 0.5}) == settings.from_preset({"learner.lr": 0.5})


def test_a_budget_replaces_both_earlier_ones():
    config = settings.from_preset({"frames": "1e6"})
    assert (config.frames, config.minutes) == (1_000_000, None)


@pytest.mark.parametrize("preset", ["pixels", "vector"])
def test_every_number_can_be_typed_with_an_exponent_and_none_as_a_boolean(preset):
    parser, other = options.Parser(), {"env.id": "Other-v0"} if preset == "vector" else {}
    options.add_settings(parser)
    open_ones = {"actors": 1000, "frames": 10, "metrics_port": 1000, "learner.threads": 10}
    config = settings.from_preset({"preset": preset} | other | open_ones)
    layer = settings.as_layer(config)
    numbers = {name: value for name, value in layer.items() if type(value) in (int, float)}
    flags = [word for name, value in numbers.items() for word in (f"--{name}", f"{value:.16e}")]
    assert settings.build(layer, options.given_settings(parser.parse_args(flags))) == config
    for name in numbers:
        with pytest.raises(InputError, match=f"{name}: input should be a number"):
            settings.build(layer, {name: True})


def test_the_counts_of_other_commands_are_typed_alike():
    count = options.bounded(int, 1, 10**7)
    assert [repr(count(text)) for text in ("1e6", "1_000_000", "1000000")] == ["1000000"] * 3
    with pytest.raises(ArgumentTypeError, match="whole number"):
        count("1.5")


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
        ("--preset pixel", "pixels, screen, state"),
        ("--env.crop 0,600,0,288", "env.crop"),
        ("--env.crop 1,2", "env.crop: has the wrong number"),
        ("--env.size 64,16,2", "env.size: has the wrong number"),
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
        ("--serial --actors 4096 --actor.games 4000 --replay.capacity 4e5", "GB for games"),
        ("--reward.game 1e300", "reward.game"),
        ("--rundir here", "did you mean --run-dir?"),
        ("--learner.learning-rate 1", "did you mean learner.lr?"),
        ("--env CartPole-v1", "such as env.id"),
        ("--config=", "empty"),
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
