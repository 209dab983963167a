import numpy as np
import pytest
import torch
from torch.testing import assert_close

from attnlab import attention, reference
from attnlab.nn import Hand, Sdpa

KERNELS = [Hand(), Sdpa()]


def random_case(seed):
    """q, k, v, a mask of any allowed shape, causality, and what they mean written out in full."""
    rng = np.random.default_rng(seed)
    batch, heads, queries, keys, dim = rng.integers(1, 6, 5)
    heads = batch if seed % 2 else heads  # where a 3-D mask could be taken for heads
    q, k, v = (rng.normal(size=(batch, heads, n, dim)) for n in (queries, keys, keys))
    shape = [None, (queries, keys), (batch, queries, keys), (batch, heads, queries, keys)][seed % 4]
    mask = shape and rng.random([1 if rng.random() < 0.2 else n for n in shape]) < 0.6
    causal = bool(rng.integers(2))
    allowed = np.ones((batch, heads, queries, keys), bool)
    if shape:
        allowed &= mask[:, None] if mask.ndim == 3 else mask
    for i, j in np.ndindex(queries, keys):
        allowed[..., i, j] &= not causal or j <= keys - queries + i
    return q, k, v, mask, causal, allowed


def assert_agrees(kernel, seed):
    *qkv, mask, causal, allowed = random_case(seed)
    out, weights = reference.attention(*qkv, allowed)
    d_out = np.random.default_rng(seed).normal(size=out.shape)
    leaves = [torch.tensor(x, dtype=torch.float32, requires_grad=True) for x in qkv]
    got = kernel(*leaves, mask=None if mask is None else torch.tensor(mask), causal=causal)
    got.backward(torch.tensor(d_out).float())
    np.testing.assert_allclose(got.detach(), out, atol=1e-5)
    for leaf, grad in zip(leaves, reference.attention_backward(*qkv, weights, d_out), strict=True):
        np.testing.assert_allclose(leaf.grad, grad, atol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernels_agree_with_the_reference(kernel):
    for seed in range(300):
        assert_agrees(kernel, seed)


@pytest.mark.compiles
def test_compiled_kernel_agrees_with_the_reference():
    torch.compiler.reset()
    for seed in (3, 6):
        assert_agrees(torch.compile(Sdpa(), dynamic=False, fullgraph=True), seed)


def test_worked_example():
    words = torch.tensor([[1, 1, 0, 0.2], [1, 0.9, 0, 0], [0, 0, 1, 0.3], [0, 0, 1, 1]])
    wanted = [[37, 35, 14, 15], [37, 35, 14, 14], [18, 18, 30, 34], [16, 15, 28, 40]]
    assert (attention(words, words, words)[1] * 100).round().tolist() == wanted


@pytest.mark.parametrize("kernel", KERNELS)
def test_large_scores_stay_finite(kernel):
    q, k, v = (100 * torch.randn(3, 2, 2, 9, 8)).requires_grad_()
    out = kernel(q, k, v, causal=True)
    assert out.isfinite().all()
    assert torch.autograd.grad(out.sum(), q)[0].isfinite().all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.uint8])
def test_masks_that_are_not_boolean_are_refused(kernel, dtype):
    with pytest.raises(TypeError, match="boolean"):
        kernel(*torch.randn(3, 1, 1, 4, 2), mask=torch.ones(4, 4, dtype=dtype))


def test_a_mask_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"\(3, 4, 4\)"):
        attention(*torch.randn(3, 2, 3, 4, 8), mask=torch.ones(3, 4, 4, dtype=torch.bool))


@pytest.mark.parametrize("kernel", KERNELS)
def test_dropout_drops_weights_and_keeps_their_mean(kernel):
    q, v = torch.zeros(64, 1, 16, 16), torch.eye(16).expand(64, 1, 16, 16)
    weights = kernel(q, q, v, dropout=0.25)
    assert_close(weights.unique(), torch.tensor([0, 1 / 12]))
    assert (weights == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
