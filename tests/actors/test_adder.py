import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.adder import NStepAdder, Step

REWARDS = [1, 2, 4, 8, 16]


def step(time, reward, terminated=False, truncated=False, near_miss=0.0):
    """One game. The observation after decision t is numbered 100 + t, and is worth 10."""
    ending = 0.0 if terminated else 1 - near_miss, terminated or truncated
    values = ([time], time % 2, 1.0, 7, reward, *ending, [100 + time], 1 - time % 2, 10.0, True)
    return Step(*(np.array([value]) for value in values))


def rows(transitions):
    return [(t["reward"], t["discount"], t["next_observation"][0]) for t in transitions]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ({}, [(3, 0.125, 102), (6, 0.125, 103), (12, 0.125, 104)]),
        ({"terminated": True}, [(2, 0, 101), (2, 0, 101), (12, 0.125, 104)]),
        ({"truncated": True}, [(2, 0.25, 101), (2, 0.5, 101), (12, 0.125, 104)]),
        ({"terminated": True, "truncated": True}, [(2, 0, 101), (2, 0, 101), (12, 0.125, 104)]),
        ({"near_miss": 0.5}, [(2.5, 0.0625, 102), (4, 0.0625, 103), (12, 0.125, 104)]),
    ],
    ids=["no ending", "death", "limit", "both", "near miss"],
)
def test_three_step_returns_by_hand(ending, expected):
    adder = NStepAdder(n_step=3, gamma=0.5)
    for time, reward in enumerate(REWARDS):
        adder.add(step(time, reward, **(ending if time == 1 else {})))
    transitions, errors = adder.drain()
    assert rows(transitions) == expected
    assert errors.tolist() == [reward + 10 * discount - 1 for reward, discount, _ in expected]
    assert transitions["next_action"].tolist() == [1 - last % 2 for *_, last in expected]
    assert transitions["action"].tolist() == [0, 1, 0]
    assert transitions["version"].tolist() == [7, 7, 7]


@given(
    n_step=st.integers(1, 6),
    play=st.lists(st.tuples(st.integers(-3, 3), *[st.booleans()] * 3), min_size=1, max_size=30),
)
def test_any_cutting_into_chunks_equals_a_plain_loop(n_step, play):
    adder, drained = NStepAdder(n_step, gamma=0.5), []
    for time, (reward, terminated, truncated, drain) in enumerate(play):
        adder.add(step(time, reward, terminated, truncated))
        if drain or time == len(play) - 1:
            drained += rows(adder.drain(final=time == len(play) - 1)[0])
    expected = []
    for first in range(len(play)):
        total, discount = 0, 1
        for time, (reward, terminated, truncated, _) in enumerate(
            play[first : first + n_step], first
        ):
            total, discount, last = (
                total + discount * reward,
                discount * 0.5 * (not terminated),
                time,
            )
            if terminated or truncated:
                break
        expected.append((total, discount, 100 + last))
    assert drained == expected
