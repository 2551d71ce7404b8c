"""The simulator as a Gymnasium environment, held against the real game and Gymnasium's own."""

import runpy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.error import InvalidAction, ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

from actors.envs.flappy.real import RealFlappy, make_env
from common.errors import InputError
from tests.e2e.harness import ROOT
from tests.helpers import make_config, pilot

ID = "flapx:flapx/FlappyBird-v0"
PRESETS = {"state5": "state", "state12": "state", "lidar": "lidar", "pixels": "pixels"}


def flaps(steps, games, chance=0.11):
    return (np.random.default_rng(0).random((steps, games)) < chance).astype(np.int64)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "arguments",
    [*({"observation": name} for name in PRESETS), {"preset": "screen", "stack": 4}],
    ids=str,
)
def test_it_passes_gymnasiums_checker(arguments):
    check_env(gymnasium.make(ID, **arguments).unwrapped)


@pytest.mark.parametrize("observation", PRESETS)
def test_it_plays_as_the_real_game_does_with_the_presets_settings(observation):
    config = make_config(PRESETS[observation], env__observation=observation, env__pipe_gap=120).env
    real, env = RealFlappy(config, [7]), gymnasium.make(ID, observation=observation, pipe_gap=120)
    same = {"abs": 2 if observation == "pixels" else 1e-6}
    first, endings = np.array([0]), 0
    assert env.reset(seed=7)[0] * 1.0 == pytest.approx(real.reset(first)[0] * 1.0, **same)
    for actions in flaps(70, 1):
        frame, reward, terminated, truncated, _ = env.step(actions[0])
        step = real.step(actions)
        assert np.abs(frame * 1.0 - step.observations[0]).max() <= same["abs"]
        assert (reward, terminated, truncated) == (step.rewards[0], step.terminated[0], False)
        if terminated:
            endings += 1
            env.reset(), real.reset(first)
    assert endings


@pytest.mark.parametrize(
    "look", [{}, {"background": "night", "bird_color": "red", "pipe_color": "red"}], ids=str
)
def test_its_screen_and_score_are_the_real_games(look):
    real = make_env(make_config(**{f"env__{k}": v for k, v in look.items()}).env, render=True)
    env = gymnasium.make(ID, observation="state12", frame_skip=1, render_mode="rgb_array", **look)
    state, _ = env.reset(seed=3)
    real.reset(seed=3)
    for frame in range(120):
        action = pilot(state[np.newaxis])[0]
        state, *_, info = env.step(action)
        assert info == real.step(action)[4]
        assert frame % 7 or np.array_equal(env.render(), real.render())
    assert info["score"] > 0 and env.metadata["render_fps"] == 30


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "arguments",
    [
        {"score_limit": 1, "pipe_gap": 200},
        {"observation": "lidar", "max_episode_steps": 20},
        {"observation": "pixels", "frame_max": True, "render_mode": "rgb_array"},
        {"observation": "pixels", "stack": 3},
    ],
    ids=str,
)
def test_the_vector_form_equals_gymnasiums_loop_over_single_games(mode, arguments):
    ours = gymnasium.make_vec(ID, 4, autoreset_mode=mode, **arguments)
    plain = gymnasium.make_vec(ID, 4, "sync", {"autoreset_mode": mode}, **arguments)
    assert ours.metadata["autoreset_mode"] is mode
    assert ours.observation_space == plain.observation_space
    assert ours.action_space == plain.action_space

    def both(call):
        result, expected = call(ours), call(plain)
        assert data_equivalence(result, expected, exact=True)
        return result

    both(lambda envs: envs.reset(seed=5))
    endings = 0
    for number, actions in enumerate(flaps(90, 4)):
        _, _, terminated, truncated, _ = both(lambda envs, actions=actions: envs.step(actions))
        ended = terminated | truncated
        endings += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            both(lambda envs, ended=ended: envs.reset(options={"reset_mask": ended}))
        if number == 45:
            some, seeds = np.array([True, True, False, False]), [9, None, 9, None]
            both(lambda envs, s=seeds, m=some: envs.reset(seed=s, options={"reset_mask": m}))
    assert endings >= 4
    if ours.render_mode:
        both(lambda envs: envs.render())


@pytest.mark.parametrize("observation", ["state5", "state12", "lidar"])
@pytest.mark.parametrize("chance", [0.11, 0.5])
def test_observations_stay_in_their_space(observation, chance):
    envs = gymnasium.make_vec(ID, 64, observation=observation, pipe_gap=230, frame_skip=1)
    envs.reset(seed=0)
    assert all(envs.step(each)[0] in envs.observation_space for each in flaps(200, 64, chance / 2))


def test_games_without_a_seed_differ_and_any_look_gives_each_its_own():
    envs = gymnasium.make_vec(ID, 18, observation="state12", any_look=True, render_mode="rgb_array")
    assert len(np.unique(envs.reset()[0], axis=0)) > 1
    envs.step(np.zeros(18, int))  # This brings the first pipe on screen.
    assert len({screen.tobytes() for screen in envs.render()}) == 18


@pytest.mark.filterwarnings("error")
def test_gymnasiums_vector_wrappers_work():
    envs = gymnasium.make_vec(ID, 3, observation="pixels", stack=2)
    envs = statistics = wrappers.RecordEpisodeStatistics(envs)
    envs = wrappers.FlattenObservation(wrappers.ResizeObservation(envs, (16, 8)))
    envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(envs))
    envs = wrappers.DictInfoToList(wrappers.ClipReward(envs, -1, 1))
    envs.reset(seed=0)
    steps = [envs.step([0, 0, 0]) for _ in range(33)]
    assert steps[0][0].shape == (3, 256) and steps[0][4] == [{"score": 0}] * 3
    # A bird that never flaps meets the ground on its 31st frame.
    assert [*statistics.length_queue] == [16] * 6
    assert [*statistics.return_queue] == pytest.approx([30 * 0.1 - 1] * 6)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"observation": "screen"}, "one of state5, state12, lidar, pixels"),
        ({"pipegap": 90}, "did you mean env.pipe_gap"),
        ({"pipe_gap": 5}, "pipe_gap: input should be greater than or equal to 25"),
        ({"backend": "real"}, "is the simulator"),
        ({"preset": "atari"}, "not for Flappy Bird"),
        ({"render_mode": "ansi"}, "None or 'rgb_array'"),
        ({"num_envs": 0}, "num_envs must be"),
    ],
)
def test_a_bad_argument_is_named(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        gymnasium.make_vec(ID, **arguments)


def test_bad_actions_and_missing_resets_are_refused():
    env, envs = gymnasium.make(ID), gymnasium.make_vec(ID, 2, autoreset_mode="Disabled")
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    env.reset(), envs.reset()
    for wrong in (2, -1, 0.5, "flap"):
        with pytest.raises(InvalidAction, match="0 to coast or 1 to flap"):
            envs.step([wrong, wrong])
        with pytest.raises(InvalidAction, match="0 to coast or 1 to flap"):
            env.unwrapped.step(wrong)
    with pytest.raises(InvalidAction, match="shape"):
        envs.step([0, 0, 0])
    for each, coast in (env, np.array(0)), (envs, np.zeros(2, bool)):
        with pytest.raises(ResetNeeded, match="has ended"):
            for _ in range(17):
                each.step(coast)


def test_importing_flapx_registers_it_and_loads_nothing_heavy():
    script = (
        "import sys, flapx, gymnasium; gymnasium.spec('flapx/FlappyBird-v0');"
        "print(*sys.modules.keys() & {'torch', 'numba', 'ray'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).split() == []


def test_the_ppo_example_learns_to_pass_pipes(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["sb3_ppo.py", "40000"])
    runpy.run_path(str(ROOT / "examples" / "sb3_ppo.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[2].rstrip(",")) > 10
