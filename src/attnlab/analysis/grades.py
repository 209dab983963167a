"""Numbers that say where each head looks."""

import torch
from torch import Tensor, nn

from attnlab.data.task import UNLABELLED, Batch, Task
from attnlab.nn.weights import Call, map_layers, read_weights, visible_keys

MAX_INPUTS = 2048  # graded at once, unless one example is longer
MAX_QUERIES = 32  # in each example, so that memory is linear in the length

Stats = dict[str, dict[str, float]]  # head name -> statistic -> value


def grade_metrics(model: nn.Module, task: Task) -> dict[str, float]:
    """The grades on the start of the validation set, named as in summary.json."""
    heads = grade(model, task, grading_batch(task))
    metrics = {
        f"{kind}/{name}": stats[kind]
        for kind in ("on_target", "entropy")
        for name, stats in heads.items()
        if kind in stats
    }
    if graded := [stats for stats in heads.values() if "on_target" in stats]:
        best = max(graded, key=lambda stats: stats["on_target"])
        metrics |= {"val/on_target": best["on_target"], "val/on_target_uniform": best["uniform"]}
    return metrics


def grading_batch(task: Task) -> Batch:
    return task.val_batch(0).map(lambda part: part[: max(1, MAX_INPUTS // task.seq_len)])


def grade(model: nn.Module, task: Task, batch: Batch) -> Stats:
    """Each head's statistics at the labelled queries."""
    batch = batch.to(next(model.parameters()).device)
    labels = batch.labels.reshape(len(batch.labels), -1)
    columns = spread(labels.shape[1]).to(labels.device)
    rows = columns.expand(len(labels), -1) if batch.at is None else batch.at[:, columns]
    counted = labels[:, columns] != UNLABELLED
    return head_stats(model, batch.inputs, rows, counted, task.right_keys(batch.inputs, rows))


def spread(count: int) -> Tensor:
    """Up to MAX_QUERIES of `count` indices, evenly spaced."""
    return torch.linspace(0, count - 1, min(count, MAX_QUERIES)).round().long()


def head_stats(
    model: nn.Module, inputs: Tensor, rows: Tensor, counted: Tensor, right: Tensor | None = None
) -> Stats:
    """Means over those of the queries `rows` (B, R) that are `counted` (B, R).

    Weights are made absolute and normalised by row, so any linear kernel can be graded.
    """

    def measure(call: Call) -> dict[str, list[float]]:
        queries, keys = call[1].shape[2], call[2].shape[2]
        at = rows.clamp(max=queries - 1)
        weights, visible = read_weights(call, at).abs(), visible_keys(call, at)  # (B, H, R, Lk)
        total = weights.sum(-1)
        shares, seen = weights / total[..., None].clamp(min=1e-30), visible.sum(-1).clamp(min=1)
        stats = {
            "entropy": torch.special.entr(shares).sum(-1),
            "uniform_entropy": seen.log(),
            "first": shares[..., 0],
            "forbidden": (shares * ~visible).sum(-1),
            "dead": (total < 1e-6) & visible.any(-1),
        }
        if queries == keys:
            previous = torch.arange(keys, device=at.device) == at[:, None, :, None] - 1
            stats["previous"] = (shares * previous).sum(-1)
        if right is not None and right.shape[-1] == keys:
            stats["on_target"] = (shares * right[:, None]).sum(-1)
            stats["uniform"] = (visible & right[:, None]).sum(-1) / seen
        share = counted[:, None] / counted.sum().clamp(min=1)
        return {name: (values * share).sum((0, 2)).tolist() for name, values in stats.items()}

    return {
        f"layer{layer}_head{head}": {name: values[head] for name, values in stats.items()}
        for layer, stats in enumerate(map_layers(measure, model, inputs))
        for head in range(len(stats["entropy"]))
    }
