import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from attnlab import MultiHeadAttention, TransformerBlock, attention_maps
from attnlab.nn import Hand, Sdpa, UnreadableWeightsError, multihead
from attnlab.nn.positions import alibi, rope


@pytest.mark.parametrize("kernel", [Hand, Sdpa])
@pytest.mark.parametrize("seed", range(12))
def test_equals_torchs_module(kernel, seed):
    batch, heads, queries, keys, size = np.random.default_rng(seed).integers(1, 6, 5).tolist()
    dim, cross, bias = heads * size, seed % 2, seed % 3 > 0
    ours = MultiHeadAttention(dim, heads, bias=bias, kernel=kernel).double()
    theirs = nn.MultiheadAttention(dim, heads, bias=bias, batch_first=True).double()
    for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        other.data.copy_(mine)
    x = torch.randn(batch, queries, dim, dtype=torch.double, requires_grad=True)
    context = torch.randn(batch, keys, dim, dtype=torch.double) if cross else x
    mask = torch.rand(batch, queries, context.shape[1]) < 0.6
    mask[..., 0] = True  # torch's module gives NaN on a row with no key

    got = ours(x, context if cross else None, mask)
    inverted = ~mask.repeat_interleave(heads, 0)
    wanted, weights = theirs(x, context, context, attn_mask=inverted, average_attn_weights=False)
    assert_close(got, wanted)
    assert_close(attention_maps(ours, x, context, mask=mask)[0], weights)
    grads = [
        torch.autograd.grad(out.square().sum(), [x, *m.parameters()])
        for out, m in ((got, ours), (wanted, theirs))
    ]
    assert_close(*grads)


@pytest.mark.parametrize("kernel", [Hand, Sdpa])
def test_dropout_is_for_training_and_never_in_maps(kernel):
    layer, x = MultiHeadAttention(16, 2, dropout=0.5, kernel=kernel), torch.randn(2, 40, 16)
    assert not torch.equal(layer(x), layer(x))
    assert_close(attention_maps(layer, x)[0].sum(-1), torch.ones(2, 2, 40))
    assert layer.training
    assert torch.equal(layer.eval()(x), layer(x))


def test_blocks_have_the_classic_size_and_stack():
    stack = nn.Sequential(TransformerBlock(256, 4), TransformerBlock(256, 8))
    assert sum(p.numel() for p in stack[0].parameters()) == 789_760
    assert sum(p.numel() for p in stack[0].ffn.parameters()) == 526_080
    with torch.inference_mode():
        maps = attention_maps(stack, torch.randn(3, 10, 256))
    assert [m.shape for m in maps] == [(3, 4, 10, 10), (3, 8, 10, 10)]
    assert (maps[0] - 0.1).abs().mean() < 0.04  # untrained, so close to uniform


@pytest.mark.parametrize("kernel", [Hand, Sdpa])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("queries", [23, 9])
def test_scoring_in_blocks_changes_nothing(kernel, causal, queries, monkeypatch):
    layer = MultiHeadAttention(
        8, 2, causal=causal, kernel=kernel, position_bias=alibi, transforms=[rope]
    )
    inputs = torch.randn(2, queries, 8), torch.randn(2, 23, 8), torch.rand(2, 1, 23) < 0.7
    whole, maps, rows = layer.eval()(*inputs), attention_maps(layer, *inputs), []
    monkeypatch.setattr(multihead, "MAX_TABLE", 400)
    layer.heads.kernel.register_forward_pre_hook(lambda _, args: rows.append(args[0].shape[2]))
    assert_close(layer(*inputs), whole)
    assert_close(attention_maps(layer, *inputs), maps)
    assert max(rows) == 4


def test_rope_scores_depend_on_distance_alone():
    q, k = rope(*torch.randn(2, 1, 1, 1, 8).expand(-1, -1, -1, 12, -1))
    scores = (q @ k.mT)[0, 0]
    assert_close(scores[1:, 1:], scores[:-1, :-1])
    assert scores[0].std() > 0.1


def test_alibi_slopes():
    assert alibi(4, torch.tensor([2]), torch.arange(3))[0, :, 0].tolist() == [
        [-2 * slope, -slope, 0] for slope in (1 / 4, 1 / 16, 1 / 64, 1 / 256)
    ]


@pytest.mark.parametrize("bend", [torch.relu, torch.tanh, lambda v: v.flip(-1), lambda v: v + 1])
def test_a_kernel_that_is_no_weighted_sum_is_not_drawn(bend):
    class Bent(Hand):
        def forward(self, q, k, v, **options):
            return super().forward(q, k, bend(v), **options)

    with pytest.raises(UnreadableWeightsError, match="Bent"):
        attention_maps(MultiHeadAttention(8, kernel=Bent), torch.randn(1, 6, 8))
