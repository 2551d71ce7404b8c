"""Adds tiny runs of today's format, and what they score: python -m tests.stored.record"""

import io
import json
import socket
from contextlib import chdir, redirect_stdout
from pathlib import Path

from actors.agent import load_agent
from common.formats import FORMAT
from deploy.cli import main

STORED = Path(__file__).parent
TINY = """--serial --frames 20000 --actor.games 8 --evaluator.games 4 --explore.decisions 2000
    --explore.high 0.1 --replay.min-size 500 --replay.ratio 16 --learner.batch-size 64
    --learner.prefetch 8 --learner.average-updates 100 --learner.device cpu
    --learner.precision fp32"""
FLAPPY = "--evaluator.pipes 20 --evaluator.deaths 4 --replay.capacity 800"
OTHER = "--replay.capacity 2000 --network.width 16"
RUNS = {
    "state": f"{FLAPPY} --preset state --network.width 16 --checkpoint.frames 12000",
    "pixels": f"{FLAPPY} --preset pixels --network.width 8 --env.size 32,12",
    "cartpole": f"{OTHER} --env.id CartPole-v1",
    "catch": f"{OTHER} --env.id examples.extensions:Catch-v0 --learner.lr 2e-3",
}


def score(run):
    flappy = load_agent(run).config.env.is_flappy
    flags = ["--episodes", "3", "--max-pipes", "3"] if flappy else ["--episodes", "20"]
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["evaluate", str(run), *flags, "--seed", "1", "--json"]) == 0
    result = json.loads(printed.getvalue())
    return {key: result[key] for key in ("pipes", "deaths", "mean_reward") if key in result}


def q_values(run):
    """Along 48 frames that the agent watches and does not steer."""
    agent, seen = load_agent(run), []
    with agent.task.make_env() as env:
        values, _ = env.reset(seed=1)
        for frame in range(48):
            agent.act(env.render() if agent.config.env.observation == "pixels" else values)
            values, _, ended, *_ = env.step(int(frame % 18 == 17))
            if frame % 6 == 0:
                seen += agent.latest_q.tolist()
            if ended and not agent.config.env.is_flappy:
                values, _ = env.reset()
                agent.reset()
    return seen


def record():
    (folder := STORED / f"format-{FORMAT}").mkdir(exist_ok=True)
    with chdir(folder):
        for name, flags in RUNS.items():
            if Path(name).exists():  # a stored run is never made anew
                continue
            assert main(["train", "--run-dir", name, *TINY.split(), *flags.split()]) == 0
            for file in Path(name).rglob("*.json"):
                host = json.dumps(socket.gethostname()).encode()
                file.write_bytes(file.read_bytes().replace(host, b'"elsewhere"'))
            expected = {"score": score(name), "q_values": q_values(name)}
            Path(f"{name}.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    record()
