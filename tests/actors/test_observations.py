import cv2
import gymnasium
import numpy as np
import pygame
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.envs import task_for
from actors.envs.base import StepResult
from actors.envs.flappy.observations import five_values
from actors.envs.flappy.physics import clearance
from actors.envs.flappy.real import RealFlappy
from actors.rollout import death_shares, training_rewards
from common.config import EnvConfig, RewardConfig


@pytest.mark.parametrize(("first_x", "expected"), [(20, (-37, 110, 210)), (4, (91, 150, 250))])
def test_five_values_take_the_first_pipe_that_the_bird_has_not_cleared(first_x, expected):
    pixels = np.array([[first_x, 110, 210, 148, 150, 250, 288, 0, 512, 200, -9, 45]])
    values = five_values(pixels / ([288, 512, 512] * 3 + [512, 10, 90]))
    assert values[0] * [512, 10, 288, 512, 512] == pytest.approx([200, -9, *expected])


@pytest.mark.parametrize(("rule", "velocity"), [("tap", -6), ("hold", -9)])
def test_tap_flaps_once_and_hold_on_every_frame(rule, velocity):
    games = task_for(EnvConfig(observation="state12", frame_skip=4, action_rule=rule)).make_envs(
        [0]
    )
    games.reset(np.arange(1))
    assert games.step(np.array([1])).observations[0, 10] * 10 == pytest.approx(velocity)


@pytest.mark.parametrize("frame_max", [False, True])
@pytest.mark.parametrize("crop", [(0, 404, 0, 288), (200, 330, 60, 281)])
def test_preprocessing_is_plain_opencv_on_the_rendered_screen(frame_max, crop):
    config = EnvConfig(frame_max=frame_max, subtract_background=False, frame_skip=2, crop=crop)
    top, bottom, left, right = crop
    games = RealFlappy(config, [0])
    env = gymnasium.make(
        "FlappyBird-v0", use_lidar=False, render_mode="rgb_array", disable_env_checker=True
    )

    def plain(screen):
        gray = cv2.cvtColor(
            np.ascontiguousarray(screen[top:bottom, left:right]), cv2.COLOR_RGB2GRAY
        )
        return cv2.resize(gray, (84, 84), interpolation=cv2.INTER_AREA)

    for seed in (0, None):  # the second episode must not see the first one's last screen
        env.reset(seed=seed)
        screen = env.render()
        assert (games.reset(np.arange(1))[0] == plain(screen)).all()
        for _ in range(5):
            env.step(0), env.step(0)
            previous, screen = screen, env.render()
            expected = plain(np.maximum(previous, screen) if frame_max else screen)
            assert (games.step(np.zeros(1, int)).observations[0] == expected).all()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [0, 0, -1]),
        ({"game": 1, "death": 0}, [0.3, 1.2, -0.8]),
        ({"game": 1, "death": 0, "clip": "sign"}, [1, 1, -1]),
        ({"game": 1, "death": -2, "pipe": 3, "clip": "unit"}, [0.3, 1, -1]),
        ({"pipe": 3}, [0, 3, -1]),
        ({"near_miss": 0.2}, [0, -0.05, -1]),
        ({"near_miss": 0.2, "near_miss_pixels": 6}, [0, 0, -1]),
        ({"near_miss": 0.2, "pipe": 3, "death": -9, "clip": "sign"}, [0, 0.95, -1]),
    ],
)
def test_reward_shaping_and_clipping(settings, expected):
    pipes, terminated = np.array([0, 1, 0]), np.array([False, False, True])
    outcome = StepResult(
        None, np.array([0.3, 1.2, -0.8]), None, pipes, terminated, None, np.array([50, 6, -3])
    )
    config = RewardConfig(**settings)
    rewards = training_rewards(config, outcome, death_shares(config, outcome))
    assert rewards == pytest.approx(expected)


@given(y=st.floats(0, 380), x=st.floats(-52, 300), top=st.integers(100, 170))
def test_clearance_is_how_far_the_hit_box_can_grow_by_pygames_rules(y, x, top):
    pipes = [pygame.Rect(x, top - 1000, 52, 1000), pygame.Rect(x, top + 100, 52, 1000)]
    bird, room = pygame.Rect(57, y, 34, 24), clearance(y, x, top, top + 100)
    assert (room < 0) == (bird.collidelist(pipes) >= 0)
    if room >= 0:
        assert bird.inflate(2 * room, 2 * room).collidelist(pipes) < 0
        assert bird.inflate(2 * room + 2, 2 * room + 2).collidelist(pipes) >= 0
