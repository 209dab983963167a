from functools import partial

import pytest
import torch
from torch.testing import assert_close

from attnlab import MultiHeadAttention, attention_maps
from attnlab.models import Backbone, FindMax, Pool, Tiny
from attnlab.nn import Hand, Sdpa
from attnlab.nn.blocks import shift_tokens

OPTIONS = [
    *({"positions": kind} for kind in ("sinusoidal", "rope", "alibi", "none")),
    *(
        {"scale": kind, "max_len": 4, "positions": "none"}
        for kind in ("none", "log", "linear", "zero")
    ),
    *({flag: True} for flag in ("qk_norm", "zero_init", "tie_embeddings")),
    {"positions": "rope", "rope_fraction": 0.5},
    {"norm": "rms"},
    {"norm_placement": "post"},
    {"activation": "relu2"},
    {"bias": False},
    {"mlp_ratio": 0},
    {"token_shift": 3},
]


def backbone(kernel=Sdpa, **options):
    torch.manual_seed(0)
    attention = partial(MultiHeadAttention, kernel=kernel)
    return Backbone(11, 11, attention=attention, dim=16, heads=2, depth=2, **options)


def test_parameter_counts():
    models = FindMax(), Tiny(64, 64), Backbone(64, 64).blocks
    assert [sum(p.numel() for p in m.parameters()) for m in models] == [4_321, 86_848, 4_738_560]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_each_option_acts_is_causal_and_means_the_same_on_both_kernels(options):
    x = torch.randint(11, (2, 12))
    hand, sdpa = backbone(Hand, **options), backbone(Sdpa, **options)
    without = dict(list(options.items())[1:]) if "scale" in options else {}
    assert not torch.allclose(hand(x), backbone(**without)(x))
    assert_close(hand(x), sdpa(x))
    assert_close(hand(x[:, :7]), hand(x)[:, :7])
    assert_close(
        *(torch.autograd.grad(m(x).logsumexp(-1).mean(), [*m.parameters()]) for m in (hand, sdpa))
    )


def test_outputs_at_chosen_positions():
    x, at = torch.randint(11, (2, 12)), torch.tensor([[3, 0], [11, 5]])
    assert_close(backbone()(x, at), backbone()(x).take_along_dim(at[..., None], 1))


def test_a_scale_of_zero_is_uniform():
    maps = attention_maps(backbone(scale="zero"), torch.randint(11, (1, 5)))
    assert_close(maps[1][0, 0], torch.ones(5, 5).tril() / torch.arange(1, 6)[:, None])


@pytest.mark.parametrize("length", [1, 2, 5])
def test_token_shift_moves_half_the_channels_back(length):
    x = torch.arange(1.0, length + 1)[None, :, None].expand(1, -1, 6)
    wanted = (x - torch.tensor([0, 0, 0, 1, 2, 3])).clamp(min=0)
    assert_close(shift_tokens(x, 3), wanted)


def test_pool_ignores_order_and_padding():
    pool, items = Pool(11, 10), torch.rand(2, 6, 11)
    assert_close(pool(items), pool(torch.cat([items.flip(1), torch.zeros(2, 3, 11)], 1)))
