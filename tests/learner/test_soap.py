"""SOAP, against a plain version of it and against Adam."""

import pytest
import torch

from learner.optimizers import Adam
from learner.soap import EPSILON, MEMORY, MOMENTUM, Soap, axes_of


@pytest.mark.parametrize("shape", [(5, 7), (3, 640), (6, 4, 2, 2), (4, 64, 3, 3), (300, 257), (9,)])
def test_it_steps_as_adam_does_on_turned_gradients(shape):
    torch.manual_seed(0)
    weights = torch.zeros(shape)
    if len(shape) == 4:
        weights = weights.contiguous(memory_format=torch.channels_last)
    soap, axes = Soap([weights], lr=0.1), axes_of(weights)
    bases = [torch.eye(size) for size in axes]
    for axis, size in enumerate(axes):
        if (basis := soap.state[weights].get(f"basis_{axis}")) is not None:
            bases[axis] = basis.copy_(torch.linalg.qr(torch.randn(size, size))[0])

    def turned(values, back=False):
        for basis in bases:
            values = torch.tensordot(values, basis.T if back else basis, dims=([0], [0]))
        return values

    def flat(values):
        return (values.movedim(1, -1) if values.ndim == 4 else values).reshape(axes)

    plain = torch.zeros(axes)
    adam = torch.optim.Adam([plain], 0.1, (MOMENTUM, MEMORY), EPSILON)
    for _ in range(5):
        weights.grad = torch.randn_like(weights)
        plain.grad = turned(flat(weights.grad))
        soap.step()
        adam.step()
    torch.testing.assert_close(flat(weights), turned(plain, back=True), atol=2e-3, rtol=0)


def test_it_finds_a_faint_signal_under_a_background_long_before_adam():
    def final_loss(make):
        torch.manual_seed(0)
        weights, truth = torch.zeros(1, 64, requires_grad=True), torch.randn(64)
        optimizer = make([weights], lr=0.1)
        for step in range(300):
            signal = torch.randn(32, 64) / 50
            inputs = signal + torch.randn(32, 1)
            loss = ((inputs @ weights.T)[:, 0] - signal @ (truth - truth.mean())).square().mean()
            (weights.grad,) = torch.autograd.grad(loss, weights)
            optimizer.lr *= 0.99
            optimizer.step()
            if isinstance(optimizer, Soap) and step % 10 == 0:
                optimizer.update_bases()
        return (weights - truth + truth.mean()).square().mean()

    assert final_loss(Soap) < final_loss(Adam) / 5


def test_new_bases_keep_the_momentum_and_survive_zero_gradients():
    torch.manual_seed(0)
    weights, idle = torch.zeros(4, 6), torch.zeros(3, 3)
    soap = Soap([weights, idle], lr=0.1)
    weights.grad, idle.grad = torch.randn(4, 6), torch.zeros(3, 3)
    soap.step()
    soap.update_bases()
    state = soap.state[weights]
    momentum = state["basis_0"] @ state["mean"] @ state["basis_1"].T
    torch.testing.assert_close(momentum, (1 - MOMENTUM) * weights.grad)
    assert not torch.equal(state["basis_1"], torch.eye(6))
    soap.step()
    assert not idle.any()
