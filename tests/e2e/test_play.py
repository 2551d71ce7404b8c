"""`flapx play`: the window, the recordings and the panel."""

import signal
import sys
from itertools import islice

import av
import gymnasium
import numpy as np
import pygame
import pytest
from PIL import Image, ImageSequence

from actors.agent import Agent, load_agent
from deploy import api
from deploy.cli import main
from deploy.tools.playthrough import Decision, open_env, play
from deploy.tools.video import panel
from deploy.tools.video.gif import GifRecorder
from deploy.tools.video.panel import QBars
from deploy.tools.video.scene import Scene
from tests.agents import Noise, save, save_constant, save_pilot
from tests.helpers import make_config

CARTPOLE = {"preset": "vector", "env__id": "CartPole-v1"}
NOISE = {"preset": "image", "env__id": "tests.agents:Noise-v0", "env__size": 12}
SCORE_AREA = np.s_[20:56, 120:168]


@pytest.fixture(autouse=True)
def no_screen(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.setenv(name, "")  # so that it is restored even if it was not set
        monkeypatch.delenv(name)
    yield
    pygame.quit()


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    return save_pilot(tmp_path_factory.mktemp("pilot"), env__frame_limit=5)


def flapx_play(*arguments):
    return main(["play", *map(str, arguments)])


def read_gif(path):
    """Its frames, and their delays in milliseconds."""
    with Image.open(path) as gif:
        pairs = [
            (np.array(frame.convert("RGB")), frame.info["duration"])
            for frame in ImageSequence.Iterator(gif)
        ]
    return zip(*pairs, strict=True)


def differing(picture, original):
    """Where it is further off than a GIF's palette allows."""
    return np.linalg.norm(np.subtract(picture, original, dtype="f4"), axis=-1) > 10


def rgb(surface):
    return pygame.surfarray.array3d(surface).swapaxes(0, 1)


def moments(run, count, seed=0):
    agent = load_agent(run)
    return list(islice(play(agent, open_env(agent, render=True), seed), count))


def on_frame(monkeypatch, number, act):
    """Calls `act` while that frame is drawn. Returns the list that the pictures go to."""
    draw, drawn = Scene.draw, []

    def spy(self, moment):
        drawn.append(rgb(surface := draw(self, moment)))
        if len(drawn) == number:
            act()
        return surface

    monkeypatch.setattr(Scene, "draw", spy)
    return drawn


def test_a_gif_is_the_real_game_with_its_score_at_true_speed(pilot, tmp_path, capsys):
    assert flapx_play(pilot, "--record", tmp_path / "a.gif", "--seconds", 2.5, "--seed", 3) == 0
    assert "2.5 s of play in 1 episode, best score 1" in capsys.readouterr().out
    frames, delays = read_gif(tmp_path / "a.gif")
    assert (len(frames), sum(delays)) == (75, 2500)
    played = moments(pilot, 75, seed=3)
    for frame, moment in zip(frames, played, strict=True):
        differs = differing(frame, moment.screen)
        assert differs[SCORE_AREA].sum() == differs.sum() > 0
    white = [(~differing(frame[SCORE_AREA], 255)).sum() for frame in frames]
    assert len(set(zip(white, (moment.score for moment in played), strict=True))) == 2
    assert white[0] > white[-1]  # a 0, then a 1


def test_leaving_frames_out_keeps_the_speed(pilot, tmp_path):
    assert flapx_play(pilot, "--record", tmp_path / "a.gif", "--seconds", 0.4, "--every", 3) == 0
    frames, delays = read_gif(tmp_path / "a.gif")
    assert delays == (100,) * 4
    assert not differing(frames[3], moments(pilot, 10)[9].screen)[60:].any()


def test_an_mp4_holds_every_frame_at_true_speed(pilot, tmp_path, monkeypatch):
    drawn = on_frame(monkeypatch, 0, None)
    assert flapx_play(pilot, "--record", tmp_path / "a.MP4", "--seconds", 1, "--panel") == 0
    with av.open(tmp_path / "a.MP4") as video:
        frames = list(video.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(30) / 30)
    errors = [np.abs(frames[-1].to_ndarray(format="rgb24") - 1.0 * seen).mean() for seen in drawn]
    assert np.argmin(errors) == 29 and errors[29] < 4


@pytest.mark.parametrize("rate", [4, 50, 125])
def test_a_gif_keeps_true_speed_at_any_rate_and_takes_any_number_of_colours(tmp_path, rate):
    recorder, picture = GifRecorder(tmp_path / "a.gif", (40, 40), rate), pygame.Surface((40, 40))
    ramp = np.dstack([*np.mgrid[:240:6, :240:6], np.zeros((40, 40), int)])
    pygame.surfarray.blit_array(picture, ramp)
    for _ in range(rate):
        recorder.add(picture)
    recorder.close()
    frames, delays = read_gif(tmp_path / "a.gif")
    assert sum(delays) == pytest.approx(1000, abs=10) and min(delays) >= 20
    assert np.abs(frames[-1] - ramp.swapaxes(0, 1)).max() <= 18


def test_a_pixel_agent_sees_the_bare_game(tmp_path, monkeypatch):
    act, seen = Agent.act, []
    monkeypatch.setattr(Agent, "act", lambda *given: seen.append(given[1]) or act(*given))
    drawn, run = on_frame(monkeypatch, 0, None), save_constant(tmp_path, [1.0, 0.0], "pixels")
    assert flapx_play(run, "--record", tmp_path / "a.gif", "--seconds", 0.2, "--panel") == 0
    assert not differing(next(read_gif(tmp_path / "a.gif")), drawn).any()
    env = open_env(load_agent(run))
    env.reset(seed=0)
    assert len(seen) == 6
    for screen in seen:
        assert np.array_equal(screen, env.render())
        env.step(0)


def test_episodes_end_with_a_pause_and_are_counted(tmp_path, monkeypatch, capsys):
    drawn, run = on_frame(monkeypatch, 0, None), save_constant(tmp_path, [1.0, 0.0])
    assert flapx_play(run, "--record", tmp_path / "a.gif", "--episodes", 2) == 0
    output = capsys.readouterr().out
    assert "in 2 episodes, best score 0" in output and "limit" not in output
    assert sum(np.array_equal(picture, drawn[-1]) for picture in drawn) == 15


@pytest.mark.parametrize(("flags", "frames"), [([], 3), (["--episodes", 1], 6)])
def test_a_bird_that_lives_is_not_recorded_for_ever(
    pilot, tmp_path, monkeypatch, capsys, flags, frames
):
    monkeypatch.setattr(api, "RECORDED_SECONDS", 0.1)
    monkeypatch.setattr(api, "RECORDED_SECONDS_FOR_EPISODES", 0.2)
    assert flapx_play(pilot, "--record", tmp_path / "a.gif", *flags) == 0
    assert "default limit; --seconds" in capsys.readouterr().out
    assert len(next(read_gif(tmp_path / "a.gif"))) == frames


@pytest.mark.parametrize("name", ["a.gif", "a.mp4"])
def test_ctrl_c_keeps_the_recording_and_a_failure_keeps_the_file_before(
    pilot, tmp_path, monkeypatch, capsys, name
):
    def fill_the_disk():
        raise OSError("No space left on device")

    on_frame(monkeypatch, 7, lambda: signal.raise_signal(signal.SIGINT))
    assert flapx_play(pilot, "--record", tmp_path / name) == 0
    assert "(interrupted)" in capsys.readouterr().out
    with av.open(tmp_path / name) as video:
        assert len(list(video.decode(video=0))) == 7

    before = (tmp_path / name).read_bytes()
    on_frame(monkeypatch, 3, fill_the_disk)
    assert flapx_play(pilot, "--record", tmp_path / name) == 1
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: before}


@pytest.mark.parametrize(
    "ask",
    [
        lambda: pygame.event.post(pygame.event.Event(pygame.QUIT)),
        lambda: pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE)),
        lambda: pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_q)),
        lambda: signal.raise_signal(signal.SIGINT),
    ],
    ids=["close button", "Esc", "q", "Ctrl-C"],
)
def test_the_window_shows_the_game_and_closes_when_asked(pilot, monkeypatch, ask):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    in_window = []
    drawn = on_frame(
        monkeypatch, 3, lambda: (in_window.append(rgb(pygame.display.get_surface())), ask())
    )
    assert flapx_play(pilot, "--seconds", 1) == 0
    assert len(drawn) == 3 and np.array_equal(in_window[0], drawn[1])
    assert not pygame.display.get_init()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ([], "no display to open a window on; use --record"),
        (["--record", "a.avi"], "must end in .gif or .mp4"),
        (["--record", "missing/a.gif"], "there is no folder missing"),
        (["--record", "folder.gif"], "is not a file"),
        (["--record", "file/a.gif"], "cannot write file/a.gif"),
        (["--record", "a.mp4"], "needs flapx's video extra"),
        (["--record", "a.gif", "--seconds", "inf"], "must be from 0.01 to 3,600"),
        (["--record", "a.gif"], "neither a checkpoint nor a run"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capfd, flags, complaint):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "av", None)
    (tmp_path / "folder.gif").mkdir()
    (tmp_path / "file").touch()
    assert flapx_play("no-run", *flags) == 2
    [line] = capfd.readouterr().err.splitlines()
    assert complaint in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder.gif"]


@pytest.mark.parametrize(
    "config",
    [
        lambda: make_config("pixels"),
        lambda: make_config("pixels", env__stack=16, env__size=84, env__crop="0,404,0,288"),
        lambda: make_config(env__observation="state12", env__stack=2),
        lambda: make_config("lidar"),
    ],
    ids=["pixels", "many pictures", "state12", "lidar"],
)
def test_the_panel_follows_the_input_and_marks_the_chosen_action(tmp_path, config):
    agent, (moment,) = load_agent(save(tmp_path, config())), moments(tmp_path, 1)
    scene, stack = Scene(agent, moment, with_panel=True), moment.decision.stack

    def draw(stack, q_values):
        surface = scene.draw(moment._replace(decision=Decision(stack, np.array(q_values))))
        return rgb(surface)[:, -panel.WIDTH :]

    def marked_rows(picture):
        return np.nonzero((picture == panel.CHOSEN).all(axis=2))[0]

    coasting, flapping = draw(stack, [-1e-4, -0.1]), draw(stack, [-0.1, -1e-4])
    assert marked_rows(coasting).max() < marked_rows(flapping).min()
    newer = stack.copy()
    newer[..., -1] = 200 if stack.dtype == np.uint8 else 0.3
    changed_rows = np.nonzero(draw(newer, [-1e-4, -0.1]) != coasting)[0]
    assert 0 < changed_rows.max() < marked_rows(coasting).min()


@pytest.mark.parametrize(
    ("loss", "q_values", "lengths"),
    [
        ("logistic", [-1, -1e-3, -1e-4, 0], [0, 1 / 2, 2 / 3, 1]),
        ("huber", [-2, 6, 4], [0, 1, 0.75]),
    ],
)
def test_bars_tell_q_values_apart(tmp_path, loss, q_values, lengths):
    bars = QBars(load_agent(save(tmp_path, make_config(learner__loss=loss))), panel.TextWriter())
    assert bars.lengths(np.array(q_values)) == pytest.approx(lengths)


def test_another_environment_plays_at_its_own_rate_with_nothing_of_the_bird(
    tmp_path, monkeypatch, capsys
):
    written = set()
    monkeypatch.setattr(panel.TextWriter, "write", lambda _, __, text, *a, **k: written.add(text))
    run = save_constant(tmp_path, [1.0, 0.0], **CARTPOLE)
    assert flapx_play(run, "--record", tmp_path / "a.gif", "--episodes", 1, "--panel") == 0
    output = capsys.readouterr().out.splitlines()[0]
    assert "1 episode, best reward 11" in output
    assert {"action 0", "value 3", "episode 1    reward 11"} <= written
    words = " ".join([output, *written])
    assert not any(word in words for word in ("pipe", "flap", "bird", "score"))
    assert set(list(read_gif(tmp_path / "a.gif"))[1]) == {20}


def test_an_odd_screen_with_many_actions_records_to_mp4(tmp_path, capsys):
    run = save(tmp_path, make_config(**NOISE))
    for flags, size in ([], (34, 328)), (["--panel"], (322, 480)):
        assert flapx_play(run, "--record", tmp_path / "a.mp4", "--episodes", 2, *flags) == 0
        with av.open(tmp_path / "a.mp4") as video:
            assert next(video.decode(video=0)).to_image().size == size
    assert "best reward -12" in capsys.readouterr().out


def test_an_unfinished_episode_does_not_have_the_best_reward(tmp_path, capsys):
    run = save(tmp_path, make_config(**NOISE))  # each step costs 1, and an episode has 12
    assert flapx_play(run, "--record", tmp_path / "a.gif", "--seconds", 1) == 0
    assert "in 2 episodes, best reward -12" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("metadata", {"render_modes": []}),
        ("render", gymnasium.Env.render),
        ("render", lambda _: None),
    ],
)
def test_an_environment_that_cannot_render_gets_one_line(
    tmp_path, monkeypatch, capsys, name, value
):
    run = save(tmp_path / "run", make_config(**NOISE))
    monkeypatch.setattr(Noise, name, value)
    assert flapx_play(run, "--record", tmp_path / "a.gif") == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "Noise-v0 cannot be shown" in line and list(tmp_path.iterdir()) == [run]
