import pytest

from benchmarks.hold import MOST_PIPES, best_flight, real_score
from common.config import EnvConfig


@pytest.mark.parametrize(("rule", "capped"), [("hold", True), ("tap", False)])
def test_holding_for_four_frames_caps_the_score_in_the_real_game(rule, capped):
    env = EnvConfig(observation="state12", frame_skip=4, action_rule=rule)
    for seed in range(3):
        score, flight = best_flight(env, seed)
        assert real_score(env, seed, flight) == score > 0
        assert (score < MOST_PIPES) == capped
