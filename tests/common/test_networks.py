import pytest
import torch
from torch import nn

from actors.envs import env_spec
from common.networks import BandConv, PixelConv, QNetwork
from tests.helpers import make_config

ATARI = {"env__size": 84, "env__stack": 4}


def network(**changes):
    torch.manual_seed(0)
    config = make_config("pixels", **{"learner__precision": "fp32"} | ATARI | changes)
    return QNetwork(config, env_spec(config))


STACKS = torch.randint(256, (5, 84, 84, 4), generator=torch.Generator().manual_seed(0)).byte()


def test_the_first_convolution_is_a_plain_one_on_scaled_pixels():
    ours, plain = PixelConv(4, 16, 4, 4), nn.Conv2d(4, 16, 4, 4)
    plain.load_state_dict(ours.state_dict())
    torch.testing.assert_close(ours(STACKS), plain(STACKS.permute(0, 3, 1, 2) / 255))


def test_the_band_convolution_is_a_plain_one_with_a_kernel_as_wide_as_the_picture():
    ours, plain = BandConv(2 * 84 * 4, 16), nn.Conv2d(4, 16, (2, 84), 2)
    plain.load_state_dict(
        {"weight": ours.weight.view(16, 2, 84, 4).movedim(3, 1), "bias": ours.bias}
    )
    expected = plain(STACKS.permute(0, 3, 1, 2) / 64).movedim(1, 3).flatten(1)
    torch.testing.assert_close(ours(STACKS), expected, atol=1e-4, rtol=0)


def test_the_nature_cnn_has_the_papers_size():
    nature = network(network__kind="nature-cnn", network__dueling=False)
    layers = [4 * 64 * 32 + 32, 32 * 16 * 64 + 64, 64 * 9 * 64 + 64, 3136 * 512 + 512, 512 * 2 + 2]
    assert sum(weights.numel() for weights in nature.parameters()) == sum(layers)


def test_a_dueling_head_adds_centred_advantages_to_the_value():
    dueling = network()
    dueling.head.weight.data.zero_()
    dueling.head.bias.data = torch.tensor([5.0, 1.0, 3.0])
    assert dueling(STACKS).tolist() == [[4, 6]] * 5


@pytest.mark.parametrize("kind", ["band-cnn", "small-cnn", "nature-cnn", "mlp"])
def test_bf16_is_close_to_fp32(kind):
    half = network(network__kind=kind, learner__precision="bf16")(STACKS)
    full = network(network__kind=kind)(STACKS)
    assert half.dtype == torch.float32 and not torch.equal(half, full)
    torch.testing.assert_close(half, full, atol=0.02, rtol=0)
