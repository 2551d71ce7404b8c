import gymnasium
import numpy as np
import pytest

from actors.agent import load_agent
from actors.scoring import score
from common import settings
from common.errors import InputError
from deploy.driver.plan import with_suitable_preset
from tests.agents import save
from tests.helpers import make_config


def bare_game(config):
    mode = "rgb_array" if config.env.observation == "pixels" else None
    return gymnasium.make(
        "FlappyBird-v0",
        use_lidar=config.env.observation == "lidar",
        render_mode=mode,
        disable_env_checker=True,
    )


@pytest.mark.parametrize(
    "config",
    [
        make_config("state", env__observation="state12", env__stack=2),
        make_config("state", env__observation="state5", env__action_rule="hold", env__frame_skip=4),
        make_config("pixels", env__size=48, env__crop="10,400,20,260", env__threshold=9),
        make_config("pixels", env__frame_max=True, env__subtract_background=False),
        make_config("lidar"),
    ],
    ids=["state12", "state5 hold", "cropped", "frame max", "lidar"],
)
def test_frame_by_frame_it_sees_and_does_what_it_did_in_training(tmp_path, config):
    save(tmp_path, config)
    agent, seen = load_agent(tmp_path), []

    def predict(stacks):
        seen.append(stacks[0])
        return np.eye(2)[[int(np.abs(stacks[0]).sum(dtype=float) * 1000 % 7 < 1.2)]]

    agent.network.predict = predict
    for seed in (5, 6):
        episode = score(agent, "real", seed, lambda _: False, episodes=1).episodes[0]
        batched, seen[:] = seen.copy(), []
        env, total, frames, terminated = bare_game(config), 0, 0, False
        values, _ = env.reset(seed=seed)
        agent.reset()
        while not terminated:
            observation = env.render() if config.env.observation == "pixels" else values
            values, reward, terminated, _, _ = env.step(agent.act(observation))
            total, frames = total + reward, frames + 1
        assert (total, frames) == (pytest.approx(episode["reward"]), episode["frames"])
        assert np.array_equal(seen, batched)
        seen.clear()


def test_loads_a_run_a_checkpoint_or_its_file(tmp_path):
    [folder] = (save(tmp_path, make_config()) / "checkpoints").iterdir()
    for path in (tmp_path, str(folder), folder / "agent.pt"):
        assert load_agent(path).source.folder.path == str(folder)
    with pytest.raises(InputError, match="neither a checkpoint nor a run"):
        load_agent(tmp_path / "checkpoints")


@pytest.mark.parametrize(("preset", "hint"), [("state", "use_lidar=False"), ("pixels", "render")])
def test_the_wrong_observation_says_which_is_right(tmp_path, preset, hint):
    save(tmp_path, make_config(preset))
    with pytest.raises(ValueError, match=hint):
        load_agent(tmp_path).act(np.zeros(180))


def test_scoring_plays_each_episode_once_and_ignores_training_limits(tmp_path):
    save(tmp_path, make_config(env__frame_limit=5))
    real, simulated = (
        score(load_agent(tmp_path), backend, 3, lambda _: False, episodes=19)
        for backend in ("real", "simulator")
    )
    assert real.skill == simulated.skill and real.skill.deaths == len(real.episodes) == 19
    assert sorted(real.episodes.tolist()) == sorted(simulated.episodes.tolist())


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_a_batch_of_observations_gets_what_each_would_alone(env_id, tmp_path):
    config = settings.from_preset(with_suitable_preset({"env.id": env_id}))
    agent = load_agent(save(tmp_path, config))
    batch, _ = gymnasium.make_vec(env_id, 5, "sync").reset(seed=0)
    singles = [gymnasium.make(env_id).reset(seed=seed)[0] for seed in range(5)]
    actions, q_values = zip(*((agent.act(each), agent.latest_q) for each in singles), strict=True)
    for form in (batch, singles):
        np.testing.assert_allclose(agent.q_values(form), q_values, atol=1e-6)
        assert agent.actions(form).tolist() == [*actions]


def test_a_stacking_agent_takes_stacks_in_either_order_and_no_single_frames(tmp_path):
    agent = load_agent(save(tmp_path, settings.from_preset()))
    stacks = np.random.default_rng(0).integers(256, size=(3, 64, 16, 2))
    assert np.array_equal(agent.q_values(stacks), agent.q_values(np.moveaxis(stacks, -1, 1)))
    for wrong in (stacks[..., 0], stacks / 255):
        with pytest.raises(ValueError, match="this agent takes"):
            agent.q_values(wrong)


def test_a_stack_that_fits_both_orders_needs_its_time_axis(tmp_path):
    config = settings.from_preset({"preset": "state", "env.stack": 5})
    agent, stacks = load_agent(save(tmp_path, config)), np.random.default_rng(0).random((3, 5, 5))
    with pytest.raises(ValueError, match="give time_axis"):
        agent.q_values(stacks)
    assert np.array_equal(agent.q_values(stacks, 1), agent.q_values(stacks.mT, -1))
    assert not np.array_equal(agent.q_values(stacks, 1), agent.q_values(stacks, -1))
