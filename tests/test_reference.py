import numpy as np
import pytest
import torch

from attnlab import MultiHeadAttention, reference
from attnlab.analysis.checks import numpy_gradient_error


@pytest.mark.parametrize("seed", range(2))
def test_gradients_agree_with_central_differences(seed):
    assert numpy_gradient_error(seed) < 1e-5


@pytest.mark.parametrize("seed", range(5))
def test_bare_single_head_agrees_in_outputs_and_gradients(seed):
    rng, layer = np.random.default_rng(seed), reference.SelfAttention(32, 16, seed)
    x, d_out, mask = (
        rng.normal(size=(10, 32)),
        rng.normal(size=(10, 16)),
        rng.random((10, 10)) < 0.5,
    )
    mask[3] = False
    out, _ = layer.forward(x, mask)
    d_x, *d_matrices = layer.backward(d_out)

    module = MultiHeadAttention(32, head_dim=16, bias=False, out_proj=False).double()
    module.qkv.weight.data = torch.tensor(np.hstack([layer.w_q, layer.w_k, layer.w_v]).T)
    leaf = torch.tensor(x[None], requires_grad=True)
    got = module(leaf, mask=torch.tensor(mask))[0]
    got.backward(torch.tensor(d_out))
    np.testing.assert_allclose(got.detach(), out, atol=1e-12)
    np.testing.assert_allclose(leaf.grad[0], d_x, atol=1e-12)
    np.testing.assert_allclose(module.qkv.weight.grad.T, np.hstack(d_matrices), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_keeps_its_dtype_and_stays_finite(dtype):
    layer = reference.SelfAttention(8, 4)
    out, weights = layer.forward(np.random.default_rng(0).normal(0, 100, (5, 8)).astype(dtype))
    for array in (out, weights, *layer.backward(out)):
        assert array.dtype == dtype
        assert np.isfinite(array).all()
