"""Each generator against a slow, obvious solver that sees only the input."""

import numpy as np
import pytest
import torch

from attnlab.data import Copy, Induction, Max, Mqar, Random, Retrieval, Successor


def solve_max(task, x):
    return {i: (max(x), [x.index(max(x))]) for i in range(len(x))}


def solve_successor(task, x):
    assert all(b == (a + 1) % task.vocab_size for a, b in zip(x, x[1:]))  # noqa: B905, RUF007
    return {i: ((token + 1) % task.vocab_size, None) for i, token in enumerate(x)}


def solve_mqar(task, x):
    """Every place that could be a query. Noise may equal a key, so not all of them are."""
    half, keys, values = task.vocab_size // 2, x[: 2 * task.pairs : 2], x[1 : 2 * task.pairs : 2]
    assert len(set(keys)) == len(set(values)) == task.pairs
    assert min(keys) >= 1 and max(keys) < half <= min(values) and max(values) < task.vocab_size
    places = [i for i in range(2 * task.pairs, len(x), 2) if x[i] in keys]
    return {i: (values[keys.index(x[i])], [2 * keys.index(x[i]) + 1]) for i in places}


def solve_induction(task, x):
    period = x.index(x[0], 1)
    assert len(set(x)) == period
    assert 8 <= period <= min(len(x) // 2, task.vocab_size)
    followers = {i: [j + 1 for j in range(i) if x[j] == x[i]] for i in range(period, len(x))}
    return {i: (x[keys[0]], keys) for i, keys in followers.items()}


def solve_copy(task, x):
    tokens, markers = ([i for i, t in enumerate(x) if test(t)] for test in ((1).__lt__, (1).__eq__))
    assert markers == list(range(len(x) - task.tokens, len(x)))
    return {marker: (x[i], [i]) for marker, i in zip(markers, tokens, strict=True)}


def solve_retrieval(task, x):
    assert all(sorted(item[1:]) == [0] * 9 + [1] for item in x)
    top = x.index(max(x))
    return {0: (x[top][1:].index(1), [top])}


def random_tasks(seed):
    a, b, c = np.random.default_rng(seed).integers(0, 12, 3).tolist() if seed else (0, 0, 0)
    return [
        (Max(seq_len=1 + a), solve_max),
        (Successor(seq_len=1 + a, vocab_size=2 + b), solve_successor),
        (Mqar(pairs=1 + a, seq_len=4 + 4 * a + b, vocab_size=4 + 2 * a + c), solve_mqar),
        (Induction(seq_len=16 + 3 * a, vocab_size=8 + 2 * b), solve_induction),
        (Copy(tokens=1 + a, seq_len=2 + 2 * a + b, vocab_size=4 + c), solve_copy),
        (Retrieval(seq_len=1 + a), solve_retrieval),
    ]


@pytest.mark.parametrize("seed", range(15))
def test_labels_and_right_keys_follow_from_the_input(seed):
    for task, solve in random_tasks(seed):
        batch = task.sample(8, Random(seed))
        labels = batch.labels.reshape(8, -1)
        at = torch.arange(labels.shape[1]).expand(8, -1) if batch.at is None else batch.at
        right = task.right_keys(batch.inputs, at)
        assert batch.inputs.shape[:2] == (8, task.seq_len)
        for row, x in enumerate(batch.inputs.tolist()):
            wanted = solve(task, x)
            got = {
                place: (label, None if right is None else right[row, i].nonzero()[:, 0].tolist())
                for i, (place, label) in enumerate(
                    zip(at[row].tolist(), labels[row].tolist(), strict=True)
                )
                if label != -100
            }
            if solve is solve_mqar:
                assert len({label for label, _ in got.values()}) == task.pairs
                wanted = {place: wanted[place] for place in got}
            assert got == wanted


def test_mqar_places_follow_their_weights_and_give_nothing_away():
    gaps = (Mqar(pairs=1).sample(40_000, Random(0)).at[:, 0] - 2) // 2
    weights = torch.arange(1.0, 32) ** -0.99
    assert (gaps.bincount() / 40_000 - weights / weights.sum()).abs().max() < 0.01
    asked_first = Mqar().sample(20_000, Random(0)).at.argmin(1)
    assert (asked_first.bincount() / 20_000 - 0.25).abs().max() < 0.015


def test_no_fixed_offset_solves_induction():
    x, labels, _ = Induction().sample(4000, Random(0))
    hits = [(x[:, : 64 - back] == labels[:, back:]).sum() for back in range(64)]
    assert max(hits) / (labels != -100).sum() < 0.15


@pytest.mark.parametrize(
    "task", [Mqar(vocab_size=32), Induction(vocab_size=32), Copy(), Retrieval()], ids=repr
)
def test_no_label_is_likelier_than_chance(task):
    labels = task.sample(20_000, Random(0)).labels
    shares = labels[labels != -100].bincount() / (labels != -100).sum()
    assert shares.max().item() == pytest.approx(
        task.baselines()["chance"]["val/accuracy"], rel=0.08
    )


def test_chance_for_max_is_the_best_constants_loss():
    assert Max().baselines()["chance"]["val/loss"] == pytest.approx(0.00988, abs=5e-6)
    assert Max().sample(50_000, Random(0)).labels.var().item() == pytest.approx(0.00988, rel=0.03)


def test_retrieval_trains_on_5_to_16_items():
    items, labels, _ = Retrieval(batch_size=500).train_batch(Random(0))
    assert set(items.any(-1).sum(1).tolist()) == set(range(5, 17))
    assert torch.equal(items[range(500), items[..., 0].argmax(1), 1:].argmax(1), labels)


def test_validation_ignores_the_batch_size_and_never_repeats():
    a, b = (
        torch.cat([t.val_batch(i).inputs for i in range(t.val_batches())])
        for t in (Mqar(batch_size=1, val_size=300), Mqar(batch_size=99, val_size=300))
    )
    assert torch.equal(a, b)
    assert len(a.unique(dim=0)) == 300
