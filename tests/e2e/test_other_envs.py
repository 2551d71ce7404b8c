"""Other environments and a user's own code, through the commands."""

import json
import re
import shlex

import gymnasium
import pytest

from actors.agent import load_agent
from benchmarks.commands import as_flags
from benchmarks.screens.scores import NO_STICKY_ACTIONS
from deploy.cli import main
from tests.e2e.harness import ROOT, LiveRun, scrape

FLAPPY_WORDS = re.compile(r"pipe|flap(?!x)|bird|death(?! = 0)|near.miss", re.IGNORECASE)
EXAMPLES = re.findall(r"^flapx (train .*)$", (ROOT / "docs/extending.md").read_text(), re.MULTILINE)


def evaluate(capsys, *arguments):
    capsys.readouterr()
    assert main(["evaluate", *map(str, arguments)]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("command", EXAMPLES)
@pytest.mark.slow
def test_the_manual_s_examples_learn(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert main([*shlex.split(command), "--serial", "--run-dir", str(tmp_path)]) == 0
    report = json.loads(evaluate(capsys, tmp_path, "--episodes", 24, "--json"))
    # At random, Catch earns -0.75 and CartPole 22.
    assert report["mean_reward"] > (0.5 if "Catch" in command else 80)


@pytest.mark.slow
def test_one_s_own_environment_runs_on_ray_and_nothing_speaks_of_flappy_bird(tmp_path, capsys):
    flags = "--env.id", "examples.extensions:Catch-v0", "--evaluator.share", "1"
    with LiveRun(tmp_path / "run", *flags) as run:
        status = run.until(lambda status: status["best_skill"] and status["updates"])
        metrics = scrape(status)
        run.process.terminate()
        run.wait()
    assert -1 <= metrics["flapx_evaluation_reward/best"] <= 1
    assert main(["status", str(run.directory)]) == 0
    shown = [capsys.readouterr().out, run.output, (run.directory / "config.toml").read_text()]
    shown += [evaluate(capsys, run.directory, *flags) for flags in ([], ["--json"])]
    assert not FLAPPY_WORDS.findall("".join([*shown, *metrics]).replace(str(tmp_path), ""))


def test_a_run_resumes_plays_in_a_loop_and_is_compared_on_the_same_seeds(tmp_path, capsys):
    short, longer = tmp_path / "short", tmp_path / "[long]"
    train = ["train", "--serial", "--env.id", "CartPole-v1", "--run-dir"]
    for run in (short, longer):
        assert main([*train, str(run), "--frames", "2000"]) == 0
    assert main([*train, str(longer), "--frames", "12000", "--resume"]) == 0

    agent, env, totals = load_agent(longer), gymnasium.make("CartPole-v1"), []
    for seed in range(3, 8):
        (seen, _), over = env.reset(seed=seed), False
        agent.reset()
        totals.append(0)
        while not over:
            seen, reward, ended, truncated, _ = env.step(agent.act(seen))
            totals[-1], over = totals[-1] + reward, ended or truncated
    flags = short, longer, "--episodes", 5, "--seed", 3
    reports = json.loads(evaluate(capsys, *flags, "--json"))
    assert list(reports[1]["spread"].values()) == sorted(totals)
    best = max(zip(reports, (short, longer), strict=True), key=lambda pair: pair[0]["mean_reward"])
    assert evaluate(capsys, *flags).splitlines()[2].startswith(str(best[1]))
    assert main(["evaluate", str(short), "--max-pipes", "3"]) == 2


@pytest.mark.slow
def test_an_atari_agent_resumes_and_scores_in_the_manuals_loop_as_in_evaluate(tmp_path, capsys):
    game = {"env.noops": 0, "env.frame_limit": 1500, "env.kwargs": NO_STICKY_ACTIONS}
    small = {"actor.games": 2, "replay.min_size": 200, "learner.prefetch": 2, "evaluator.games": 1}
    train = ["train", "--serial", "--run-dir", str(tmp_path), "--env.id", "ALE/SpaceInvaders-v5"]
    assert main([*train, *as_flags(game | small), "--frames", "2000"]) == 0
    assert main([*train, "--frames", "4000", "--resume"]) == 0
    report = json.loads(evaluate(capsys, tmp_path, "--episodes", 1, "--json"))

    (loop,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/atari.md").read_text(), re.S)
    rules = "repeat_action_probability=0, max_num_frames_per_episode=1500, frameskip=1"
    loop = loop.replace("runs/pong", str(tmp_path)).replace("Pong", "SpaceInvaders")
    exec(loop.replace("frameskip=1", rules), played := {})
    assert played["score"] == report["mean_reward"]
    assert played["agent"].config.preset == "atari"
    assert (
        main(
            [
                "play",
                str(tmp_path),
                "--panel",
                "--seconds",
                "1",
                "--record",
                str(tmp_path / "a.gif"),
            ]
        )
        == 0
    )
