from hypothesis import given
from hypothesis import strategies as st

from replay.flow_control import RateLimiter
from tests.helpers import make_config


def test_no_sampling_before_the_minimum_and_no_debt_for_it():
    limiter = RateLimiter(ratio=2, band=10, min_size=100)
    limiter.inserted(99)
    assert not limiter.can_sample(1)
    assert limiter.can_insert(1000)
    limiter.inserted(1)
    assert limiter.can_insert(5) and not limiter.can_insert(6)
    assert limiter.can_sample(10) and not limiter.can_sample(11)


def test_restored_transitions_count_towards_the_minimum():
    assert RateLimiter(ratio=1, band=10, min_size=100, size=100).can_sample(1)


@given(
    ratio=st.floats(0.01, 50),
    games=st.integers(1, 64),
    batch=st.integers(1, 512),
    min_size=st.integers(0, 3000),
    moves=st.lists(st.tuples(st.booleans(), st.floats(0, 1)), max_size=200),
)
def test_the_narrowest_band_holds_the_ratio_and_never_deadlocks(
    ratio, games, batch, min_size, moves
):
    config = make_config(replay__ratio=ratio, actor__games=games, learner__batch_size=batch)
    band, fetch = config.least_band, config.samples_per_fetch
    limiter, inserted, sampled = RateLimiter(ratio, band, min_size), -min_size, 0
    for actor_first, share in moves:
        chunk = int(share * config.largest_chunk)
        assert limiter.can_insert(chunk) or limiter.can_sample(fetch)
        if limiter.can_insert(chunk) and (actor_first or not limiter.can_sample(fetch)):
            limiter.inserted(chunk)
            inserted += chunk
        else:
            limiter.sampled(fetch)
            sampled += fetch
        # The chunk that ends the filling is always let in.
        assert -band <= max(0, inserted) * ratio - sampled <= band + config.largest_chunk * ratio
