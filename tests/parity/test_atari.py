"""The compiled Atari games that actors step, against single games stepped frame by frame."""

from unittest.mock import Mock

import ale_py
import gymnasium
import numpy as np
import pytest

from actors.envs import env_spec, task_for
from actors.envs.atari import AtariVectorEnv
from actors.envs.gym import GymTask
from actors.exploration import EpsilonGreedy
from actors.rollout import Rollout
from common import settings
from common.errors import InputError, WrongObservation
from common.networks import QNetwork
from deploy.driver.plan import with_suitable_preset
from tests.helpers import make_config

ONE = np.arange(1)


def game(name, sticky=0, **changes):
    kwargs = {"repeat_action_probability": sticky}
    return make_config("atari", env__id=f"ALE/{name}-v5", env__kwargs=kwargs, **changes)


@pytest.mark.parametrize(("name", "frame_skip"), [("Breakout", 4), ("SpaceInvaders", 3)])
def test_both_kinds_play_the_same_game(name, frame_skip):
    config = game(name, env__noops=0, env__frame_skip=frame_skip, env__frame_limit=2400)
    task, rng = task_for(config.env), np.random.default_rng(0)
    compiled, plain = task.make_training_envs([1]), task.make_envs([1])
    assert isinstance(compiled, AtariVectorEnv)
    rewards = lives = 0
    for _ in range(2):
        assert (compiled.reset(ONE) == plain.reset(ONE)).all()
        while True:
            actions = rng.integers(4, size=1)
            ours, expected = compiled.step(actions), plain.step(actions)
            assert [each.item() for each in ours[1:]] == [each.item() for each in expected[1:]]
            if expected.terminated[0]:  # nothing is learned from the screen after the end
                break
            assert np.abs(ours.observations.astype(int) - expected.observations).max() <= 1
            rewards, lives = rewards + ours.rewards[0], lives + ours.lost_life[0]
            if expected.truncated[0]:
                break
    assert rewards > 0
    assert lives >= 2


def test_a_time_limit_shows_the_true_last_screen():
    def screens(limit):
        envs = task_for(game("Pong", env__frame_limit=limit).env).make_training_envs([5])
        envs.reset(ONE)
        return [envs.step(np.zeros(1, int)) for _ in range(30)]

    limited, unlimited = screens(120), screens(0)
    last = next(number for number, step in enumerate(limited) if step.truncated[0])
    assert not limited[last].terminated[0]
    assert (limited[last].observations == unlimited[last].observations).all()
    assert (limited[last].observations != limited[last - 1].observations).any()


def test_a_lost_life_ends_the_return_but_not_the_game_and_scores_stay_raw():
    config = game("SpaceInvaders", learner__n_step=1, learner__stop_at_lost_life=True)
    spec, envs = env_spec(config), task_for(config.env).make_training_envs([0])
    explorer = EpsilonGreedy(config.explore, spec, range(1), np.random.default_rng(0))
    rollout = Rollout(config, envs, QNetwork(config, spec), explorer, 0)
    while not rollout.decisions or not len(rollout._episodes[-1]):
        rollout.decide()
    fragment = rollout.cut()
    assert (fragment.transitions["discount"] == 0).sum() == 3
    assert set(fragment.transitions["reward"]) == {0, 1}
    assert fragment.episodes["reward"].item() >= 5 * fragment.transitions["reward"].sum()


@pytest.mark.parametrize(
    ("given", "sticky"),
    [
        ({"env.id": "ALE/Pong-v5"}, 0.25),
        ({"env.id": "PongNoFrameskip-v4"}, 0),
        ({"env.id": "ale_py:ALE/Pong-v5", "env.kwargs": {"repeat_action_probability": 0.5}}, 0.5),
    ],
)
def test_the_id_chooses_the_preset_and_the_sticky_actions(given, sticky, monkeypatch):
    config = settings.from_preset(with_suitable_preset(given))
    task = task_for(config.env)
    assert config.preset == "atari"
    with task.make_env() as env:
        assert env.unwrapped.ale.getFloat("repeat_action_probability") == sticky
        assert env.unwrapped.ale.getInt("max_num_frames_per_episode") == 108_000
    monkeypatch.setattr("ale_py.ALEVectorInterface", spy := Mock(wraps=ale_py.ALEVectorInterface))
    task.make_training_envs([0])
    assert spy.call_args.kwargs["repeat_action_probability"] == sticky


def test_a_game_that_shows_its_memory_is_an_ordinary_environment():
    given = with_suitable_preset({"env.id": "ALE/Pong-v5", "env.kwargs": {"obs_type": "ram"}})
    assert isinstance(task_for(settings.from_preset(given).env), GymTask)


def test_a_mode_that_the_compiled_games_lack_is_still_played():
    config = make_config("atari", env__id="ALE/Breakout-v5", env__kwargs={"mode": 8})
    (runner,) = task_for(config.env).make_training_envs([0])._runners
    assert runner.env.unwrapped._game_mode == 8


def test_games_start_after_different_numbers_of_frames():
    with task_for(game("Pong").env).make_env() as env:
        starts = {env.reset(seed=None if n else 0)[1]["episode_frame_number"] for n in range(20)}
    assert len(starts) > 8
    assert max(starts) <= 30


def test_an_agent_sees_the_same_in_a_colour_screen_as_in_a_gray_one():
    config = game("Seaquest")
    preprocess = task_for(config.env).make_preprocessor(env_spec(config))
    with gymnasium.make("ALE/Seaquest-v5") as env:
        env.reset(seed=0)
        colour = [env.step(1)[0] for _ in range(50)][-1]
        assert (
            preprocess(colour, {}) == preprocess(env.unwrapped.ale.getScreenGrayscale(), {})
        ).all()
    with pytest.raises(WrongObservation, match="210 x 160"):
        preprocess(np.zeros((84, 84), np.uint8), {})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env__id": "CartPole-v1"}, "no Atari game"),
        ({"env__id": "ALE/Pnog-v5"}, "cannot make"),
        ({"env__kwargs": {"frameskip": 2}}, "env.frame_skip"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(InputError, match=message):
        env_spec(make_config("atari", **changes))


def test_only_the_evaluator_gives_up_on_a_game_that_stands_still():
    task = task_for(game("Breakout", env__frame_limit=4000, env__noops=0).env)
    for envs, frames in ((task.make_evaluation_envs([0]), 3600), (task.make_envs([0]), 4000)):
        envs.reset(ONE)
        assert sum(envs.step(np.zeros(1, int)).frames[0] for _ in range(1001)) == frames
