import copy

import pytest
import torch
from torch.testing import assert_close

from attnlab.models import Backbone
from attnlab.optim import Muon, Schedule, orthogonalise


def test_orthogonalise_evens_the_singular_values_and_keeps_the_directions():
    x = torch.randn(3, 16, 48) * torch.linspace(0.2, 2, 16)[:, None]
    u, _, v = torch.linalg.svd(x, full_matrices=False)
    inner = u.mT @ orthogonalise(x, 5) @ v.mT
    values = inner.diagonal(dim1=1, dim2=2)
    assert_close(inner, values.diag_embed(), atol=1e-4, rtol=0)
    assert values.min() > 0.6 and values.max() < 1.3


def test_muon_follows_torchs_muon_and_adamw():
    ours = Backbone(9, 9, dim=16, heads=2, depth=1, bias=False)
    theirs, start = copy.deepcopy(ours), copy.deepcopy(ours)
    hidden = [p for p in theirs.blocks.parameters() if p.ndim == 2]
    tables = [theirs.embed.weight, theirs.positions.weight]
    rest = [p for p in theirs.parameters() if not any(p is q for q in hidden + tables)]
    groups = [{"params": tables, "lr": 0.04}, {"params": rest, "lr": 0.006}]
    optimizers = [
        Muon(ours.named_parameters(), lr=0.02, iterations=5),
        torch.optim.Muon(hidden, lr=0.02, momentum=0.9, weight_decay=0),
        torch.optim.AdamW(groups, betas=(0.9, 0.95), weight_decay=0),
    ]
    for _ in range(3):
        for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for a, b, first in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (a - b).norm() < 0.05 * (b - first).norm()  # torch's computes in bf16


@pytest.mark.parametrize(
    ("schedule", "factors"),
    [
        (Schedule(), [1, 1, 1, 1]),
        (Schedule(warmup=2), [0.5, 1, 1, 1]),
        (Schedule("linear", decay=0.5), [1, 1, 1, 0.5]),
        (Schedule("linear", floor=0.2), [1, 0.8, 0.6, 0.4]),
        (Schedule("cosine"), [1, 0.85355, 0.5, 0.14645]),
    ],
)
def test_schedules(schedule, factors):
    assert [schedule.factor(step, 4) for step in range(4)] == pytest.approx(factors, abs=1e-5)
