"""The readers of chunks: from the wire, and from saved pages."""

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from common.messages import Counts, FrameBlock, SampleRequest
from common.spec import Spec
from learner.batches import BatchBuilder
from replay.server import ReplayServer
from tests.helpers import TINY, make_config, train, wire


@pytest.fixture(scope="module")
def system():
    return train(wire(make_config(**TINY, learner__record=False, learner__device="cpu")), 1)


@given(arrays.arrays(st.sampled_from(["uint8", "float32"]), arrays.array_shapes(min_dims=2)))
def test_frames_cross_the_wire_bit_for_bit(frames):
    spec = Spec(frames.shape[1:], frames.dtype.name, (0.5, 0.5))
    for in_memory in (frames, np.asfortranarray(frames)):
        unpacked = FrameBlock.pack(7, in_memory).unpack(spec)
        assert (unpacked.shape, unpacked.tobytes()) == (frames.shape, frames.tobytes())


@given(st.data())
def test_any_page_can_be_learned_from_or_leaves_replay_untouched(system, data):
    records = msgpack.unpackb(system.replay.export(0).data)
    record, donor = (data.draw(st.sampled_from(records)) for _ in range(2))
    field = data.draw(st.sampled_from(list(record)))
    junk = st.none() | st.integers(-1, 99) | st.floats() | st.binary(max_size=8)
    record[field] = data.draw(junk | st.sampled_from(list(donor.values())))
    page = msgpack.packb(records)
    page = data.draw(st.sampled_from([page, page, page[:-1]]) | st.binary(max_size=8))

    server = ReplayServer(system.config, system.spec, 1, Counts())
    if server.restore(page):
        batches = BatchBuilder(system.config, system.spec, lambda x: x).batches(
            server.sample(SampleRequest(1, 0))
        )
        assert batches and all(np.isfinite(batch.importance.numpy()).all() for batch in batches)
    else:
        assert not server.store.frames


def test_a_page_of_other_observations_or_out_of_turn_is_refused(system):
    page, wider = system.replay.export(0).data, Spec((12,), "float32", (0.5, 0.5))
    assert not ReplayServer(system.config, wider, 1, Counts()).restore(page)
    server = ReplayServer(system.config, system.spec, 1, Counts())
    assert [server.restore(page), server.restore(page)] == [True, False]
