"""What each head of a trained model does, and what looks wrong with it."""

import math
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from attnlab.analysis.fonts import tick
from attnlab.analysis.grades import Stats, grade, head_stats, spread
from attnlab.analysis.heatmap import RAMP, colour_range
from attnlab.data.measures import MEASURES
from attnlab.data.task import Batch, Task
from attnlab.nn.weights import attention_layers, attention_maps, observing

# What marks a head, as (statistic, threshold, finding with what to try).
ILLS = (
    (
        "forbidden",
        1e-4,
        "weight on future or masked keys. Make the kernel obey `causal` and `mask`, "
        "and run `attnlab verify`.",
    ),
    (
        "dead",
        0.01,
        "dead rows, whose weights are all zero. Check the mask, and whether the kernel "
        "saturates; model.qk_norm=true keeps scores small.",
    ),
    (
        "collapsed",
        0.8,
        "collapse onto position 0, which is how a softmax head does nothing. Try fewer heads, "
        "a lower optimizer.lr, or a gate.",
    ),
    (
        "evenness",
        0.97,
        "still uniform, so no key is preferred. The task may not need attention here; "
        "if the score is poor, train longer or raise optimizer.lr.",
    ),
)


def examine(model: nn.Module, task: Task, example: Tensor, batch: Batch | None) -> dict[str, Any]:
    """The table of heads and the findings. With no validation batch, `example` alone is used."""
    inputs = example[None] if batch is None else batch.inputs
    rows = spread(inputs.shape[1]).expand(len(inputs), -1)
    anywhere = head_stats(model, inputs, rows, rows > 0 if inputs.shape[1] > 1 else rows >= 0)
    labelled = anywhere if batch is None else grade(model, task, batch)
    metric = f"val/{list(MEASURES[task.objective])[-1]}"
    score = cache(partial(_score_without, model, task, batch))
    whole = score()

    heads: list[dict[str, Any]] = []
    for name, stats in labelled.items():
        without = score(name)
        lost = None if whole is None or without is None else whole - without
        heads.append(
            {"name": name}
            | {key: stats.get(key) for key in ("on_target", "uniform", "entropy")}
            | {"previous_token": anywhere[name].get("previous")}
            | {"score_lost": lost and (-lost if metric == "val/loss" else lost)}
        )
    working = [
        name
        for name, s in labelled.items()
        if s.get("on_target", 0) > max(0.3, 2 * s.get("uniform", 1))
    ]
    looking_back = [
        name
        for name, s in anywhere.items()
        if s.get("previous", 0) > max(0.3, 2 * math.exp(-s["uniform_entropy"]))
    ]
    needed = [head["name"] for head in heads if (head["score_lost"] or 0) > 0.2]
    findings = []
    if not working and any("on_target" in stats for stats in labelled.values()):
        findings.append("No head attends mainly to the right keys.")
    for names, role in (
        (working, "doing the job, by attending to the right keys"),
        (looking_back, "looking at the previous token"),
        ([name for name in needed if name not in working + looking_back], "needed in other ways"),
    ):
        if names:
            findings.append(f"{', '.join(names)}: {role}.")
        if names and whole is not None:
            findings[-1] += (
                f" Removing that takes {metric} from {whole:.3g} to {score(*names):.3g}."
            )
    return {
        "metric": metric,
        "score": whole,
        "heads": heads,
        "working_heads": working,
        "score_without_working_heads": score(*working) if working else None,
        "findings": findings + _health(anywhere, labelled),
    }


def page_maps(
    untrained: nn.Module, model: nn.Module, task: Task, example: Tensor
) -> dict[str, Any]:
    """What the page draws for one example."""
    before, after = (attention_maps(each, example[None]) for each in (untrained, model))
    right = task.right_keys(example[None], torch.arange(after[0].shape[2])[None])
    low, high = colour_range(torch.cat([maps.flatten() for maps in before + after]).numpy())
    heads = [
        {"name": f"layer{layer}_head{head}"}
        | {when: maps[0, head].double().round(decimals=4).tolist() for when, maps in pair.items()}
        for layer, pair in enumerate(
            {"before": b, "after": a} for b, a in zip(before, after, strict=True)
        )
        for head in range(pair["after"].shape[1])
    ]
    return {
        "tokens": [tick(label) for label in task.show(example)],
        "right": [] if right is None else right[0].nonzero().tolist(),
        "heads": heads,
        "ramp": RAMP,
        "low": low,
        "high": high,
    }


def _health(anywhere: Stats, labelled: Stats) -> list[str]:
    signs = {}
    for name, stats in anywhere.items():
        asked = labelled[name]
        signs[name] = stats | {
            # A head may rest wherever there is no label, so both views must agree.
            "collapsed": min(stats["first"], asked["first"]) if stats["uniform_entropy"] else 0,
            "evenness": min(s["entropy"] / max(s["uniform_entropy"], 1e-9) for s in (stats, asked)),
        }
    return [
        f"{'Every head' if 1 < len(names) == len(signs) else ', '.join(names)}: {finding}"
        for sign, threshold, finding in ILLS
        if (names := [name for name in signs if signs[name][sign] > threshold])
    ]


def _score_without(model: nn.Module, task: Task, batch: Batch | None, *names: str) -> float | None:
    """Accuracy, or for regression the loss, with the output of the named heads set to zero."""
    if batch is None:
        return None

    def silence(layer: int, _: nn.Module, inputs: Any, out: Tensor) -> Tensor:
        kept = [f"layer{layer}_head{head}" not in names for head in range(out.shape[1])]
        return out * torch.tensor(kept, device=out.device)[:, None, None]

    with observing(model), ExitStack() as hooks:
        for index, layer in enumerate(attention_layers(model)):
            hooks.enter_context(layer.register_forward_hook(partial(silence, index)))
        measure = list(MEASURES[task.objective].values())[-1]
        return measure(model(batch.inputs, batch.at), batch.labels).item()
