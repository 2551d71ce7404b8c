"""The simulator against the real package, from the same seeds and actions."""

import flappy_bird_gymnasium  # noqa: F401  (registers the game)
import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actors.envs import task_for
from actors.envs.flappy import rules, simulator
from actors.envs.flappy.real import RealFlappy
from actors.envs.flappy.simulator import SimulatedFlappy
from common.config import EnvConfig
from common.seeding import Purpose, game_seeds
from tests.helpers import make_config, pilot, state_twin


def random_player(flap_chance):
    rng = np.random.default_rng(0)
    return lambda states: (rng.random(len(states)) < flap_chance).astype(np.int64)


def sloppy_pilot():
    rng = np.random.default_rng(0)
    return lambda states: pilot(states) | (rng.random(len(states)) < 0.01)


def compare(config, seeds, player, decisions, tolerance=0):
    """Plays both games through their resets; returns the best score and the episodes ended."""
    real, simulated = RealFlappy(config, seeds), SimulatedFlappy(config, seeds)
    guide = SimulatedFlappy(state_twin(config), seeds)
    states, scores = np.zeros((len(seeds), 12)), np.zeros(len(seeds), int)
    ended, best, episodes = np.arange(len(seeds)), 0, 0

    def assert_close(ours, theirs):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.abs(ours.astype(float) - theirs).max() <= tolerance

    for _ in range(decisions):
        if len(ended):
            assert_close(simulated.reset(ended), real.reset(ended))
            states[ended], scores[ended] = guide.reset(ended), 0
        actions = player(states)
        ours, theirs = simulated.step(actions), real.step(actions)
        assert_close(ours.observations, theirs.observations)
        assert [column.tolist() for column in ours[1:7]] == [c.tolist() for c in theirs[1:7]]
        states = guide.step(actions).observations
        scores += ours.points
        ended = np.flatnonzero(ours.terminated | ours.truncated)
        best, episodes = max(best, scores.max()), episodes + len(ended)
    return best, episodes


@pytest.mark.parametrize("player", [pilot, sloppy_pilot(), random_player(0.06), random_player(0.5)])
def test_float64_states_equal_the_bare_package(player):
    env = gymnasium.make("FlappyBird-v0", use_lidar=False, disable_env_checker=True)
    games = SimulatedFlappy(EnvConfig(observation="state12", frame_skip=1), [7], np.float64)
    states = games.reset(np.arange(1))
    assert states[0].tolist() == env.reset(seed=7)[0].tolist()
    score = 0
    for _ in range(15_000):
        actions = player(states)
        outcome = games.step(actions)
        state, reward, terminated, _, info = env.step(actions[0])
        states, score = outcome.observations, score + outcome.points[0]
        assert states[0].tolist() == state.tolist()
        assert (outcome.rewards[0], outcome.terminated[0], score) == (
            reward,
            terminated,
            info["score"],
        )
        if terminated:
            states, score = games.reset(np.arange(1)), 0
            assert states[0].tolist() == env.reset()[0].tolist()


@pytest.mark.parametrize("observation", ["state12", "state5"])
def test_states_over_hundreds_of_pipes(observation):
    config = EnvConfig(observation=observation, frame_skip=1)
    best, _ = compare(config, range(6), pilot, 12_000)
    assert best >= 200


@pytest.mark.parametrize("player", [sloppy_pilot(), random_player(0.06), random_player(0.1)])
def test_float64_rays_and_their_penalty_equal_the_bare_package(player):
    env = gymnasium.make("FlappyBird-v0", disable_env_checker=True)
    config = EnvConfig(observation="lidar", frame_skip=1)
    games, guide = (
        SimulatedFlappy(config, [7], np.float64),
        SimulatedFlappy(state_twin(config), [7]),
    )
    assert np.abs(games.reset(np.arange(1))[0] - env.reset(seed=7)[0]).max() < 3e-16
    states, penalties = guide.reset(np.arange(1)), 0
    for _ in range(700):
        actions = player(states)
        outcome, states = games.step(actions), guide.step(actions).observations
        rays, reward, terminated, _, _ = env.step(actions[0])
        # The package squares with the C library's pow, which can be off in the last bit.
        assert np.abs(outcome.observations[0] - rays).max() < 3e-16
        assert outcome.observations[0].astype("f4").tolist() == rays.astype("f4").tolist()
        assert (outcome.rewards[0], outcome.terminated[0]) == (reward, terminated)
        penalties += reward == -0.5 and states[0, 9] > 0
        if terminated:
            states = guide.reset(np.arange(1))
            assert np.abs(games.reset(np.arange(1))[0] - env.reset()[0]).max() < 3e-16
    assert penalties


@pytest.mark.parametrize("pipe_gap", [25, 131, 230])
def test_rays_with_other_gaps_and_skipped_frames(pipe_gap):
    config = EnvConfig(observation="lidar", pipe_gap=pipe_gap)
    assert compare(config, [1], sloppy_pilot(), 120) != (0, 0)


def test_pictures_over_hundreds_of_pipes():
    config = EnvConfig(frame_skip=2, pipe_gap=130)
    best, _ = compare(config, [1], lambda states: pilot(states + np.eye(12)[9] * 0.03), 4_000, 2)
    assert best >= 200


@settings(max_examples=40)
@given(
    frame_skip=st.integers(1, 16),
    action_rule=st.sampled_from(["tap", "hold"]),
    pipe_gap=st.integers(25, 230),
    score_limit=st.integers(0, 3),
    frame_limit=st.sampled_from([0, 1, 50, 101]),
    flap_chance=st.floats(0, 1),
    seed=st.integers(0, 2**32),
)
def test_any_rules(flap_chance, seed, **rules):
    config = EnvConfig(observation="state12", **rules)
    seeds = game_seeds(seed, Purpose.TRAINING, 0, 3)
    assert compare(config, seeds, random_player(flap_chance), 150)[1] > 0
    compare(config, seeds, pilot, 150)


@pytest.mark.parametrize(
    "looks",
    [
        {},
        {"subtract_background": False},
        {"crop": (0, 512, 0, 288), "subtract_background": False},
        {"crop": (0, 512, 0, 288), "background": "night", "bird_color": "red"},
        {"crop": (61, 430, 50, 231), "size": 45, "pipe_color": "red", "bird_color": "blue"},
        {"crop": (100, 228, 40, 104), "size": 64, "background": "none", "pipe_gap": 131},
        {"crop": (64, 320, 48, 192), "size": (64, 16)},
        {"crop": (0, 404, 0, 288), "size": (20, 90)},
        {"size": 36, "action_rule": "hold"},
        {"frame_max": True, "crop": (61, 430, 50, 231), "size": 45, "background": "none"},
    ],
    ids=str,
)
def test_pictures_across_resets(looks):
    config = EnvConfig(frame_skip=1, **looks)
    for player in (random_player(0.04), random_player(0.5), sloppy_pilot()):
        _, episodes = compare(config, [3], player, 260, tolerance=2)
        assert episodes or player.__qualname__.startswith("sloppy")


@pytest.mark.parametrize("player", [random_player(0.5), sloppy_pilot()])
def test_the_tutorials_pictures_and_closeness_penalty(player):
    assert compare(make_config("tutorial-pixels").env, [3, 4], player, 50, tolerance=1)[1] > 1


def test_the_closeness_penalty_lowers_rewards_and_leaves_pictures_alone():
    batches = [SimulatedFlappy(EnvConfig(closeness_penalty=on), [0]) for on in (False, True)]
    for games in batches:
        games.reset(np.arange(1))
    without, penalized = ([games.step(np.zeros(1, int)) for _ in range(12)] for games in batches)
    assert sum(step.rewards for step in penalized) < sum(step.rewards for step in without)
    assert (without[-1].observations == penalized[-1].observations).all()


def test_threshold_differs_only_where_the_gray_level_is_borderline():
    plain, binary = EnvConfig(), EnvConfig(threshold=20)
    batches = [RealFlappy(plain, [0]), RealFlappy(binary, [0]), SimulatedFlappy(binary, [0])]
    for games in batches:
        games.reset(np.arange(1))
    for decision in range(16):
        actions = np.array([int(decision % 6 == 5)])
        gray, real, simulated = (games.step(actions).observations for games in batches)
        assert (real == np.where(gray >= 20, 255, 0)).all()
        assert (real == simulated)[np.abs(gray - 20.0) > 2].all()
    assert set(np.unique(simulated)) == {0, 255}


def test_gaps_stay_equal_when_they_are_drawn_again(monkeypatch):
    monkeypatch.setattr(simulator, "GAPS_DRAWN_AHEAD", 11)
    config = EnvConfig(observation="state12", frame_skip=1)
    assert compare(config, range(4), sloppy_pilot(), 3_000)[1] > 10


@pytest.mark.parametrize("kind", [RealFlappy, SimulatedFlappy])
@pytest.mark.parametrize("seen", [{"observation": "state12"}, {"frame_max": True}])
def test_a_game_that_has_ended_stands_still(kind, seen):
    games = kind(EnvConfig(frame_skip=16, **seen), [0])
    games.reset(np.arange(1))
    *_, last, after = (games.step(np.zeros(1, int)) for _ in range(3))
    assert last.terminated[0]
    assert (after.observations == last.observations).all()
    assert not any(column[0] for column in after[1:6])


def test_the_simulator_is_the_default():
    assert isinstance(task_for(EnvConfig()).make_envs([0]), SimulatedFlappy)
    assert isinstance(task_for(EnvConfig(backend="real")).make_envs([0]), RealFlappy)


@pytest.mark.parametrize("changes", [{}, {"env__silhouettes": False}, {"env__frame_max": True}])
def test_every_look_is_drawn_as_the_real_game_does_and_loses_its_own_background(changes):
    config = make_config("pixels", **changes).env
    seeds, looks = range(20), rules.every_look(config)
    real = task_for(config.model_copy(update={"backend": "real"}))
    batches = [task_for(config).make_training_envs(seeds), real.make_evaluation_envs(seeds)]
    # These know their background, where the others must tell it from the picture.
    known = [look.model_copy(update={"any_look": False}) for look in looks]
    alone = [SimulatedFlappy(known[seed % len(looks)], [seed]) for seed in seeds]
    guide = SimulatedFlappy(state_twin(config), seeds)
    states = guide.reset(np.array(seeds))
    for games in (*batches, *alone):
        games.reset(np.arange(len(games)))
    for _ in range(12 if config.frame_max else 50):
        actions = pilot(states)
        states = guide.step(actions).observations
        simulated, rendered = (games.step(actions).observations for games in batches)
        assert np.abs(simulated.astype(int) - rendered).max() <= 2
        for seed, games in enumerate(alone):
            assert (games.step(actions[[seed]]).observations == simulated[seed]).all()
    assert len(set(looks)) == 18
