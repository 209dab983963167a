"""Run one of the studies in docs/studies.md, and plot it into the sweep's folder."""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from attnlab import load_run
from attnlab.analysis.plots import Line, Panel, to_png
from attnlab.analysis.statistics import mean_interval
from attnlab.runs.evaluate import evaluate, task_at
from attnlab.runs.events import read_events
from attnlab.runs.folder import RunFolder, sweep_jobs
from attnlab.terminal import number, say

Point = tuple[str, float, float]  # a line's label, x, and one seed's y
# The classic block under AdamW with no warm-up, on a short copy task.
CLASSIC = [
    *("model=backbone", "data=copy", "data.seq_len=16", "data.tokens=4", "data.val_size=256"),
    *("trainer.max_steps=200", "trainer.gradient_clip_val=null", "callbacks.attention_maps=null"),
]


def lines(points: Iterable[Point]) -> list[Line]:
    """Means over seeds, with 95% intervals. The numbers are printed too."""
    seeds: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    for label, x, y in sorted(points):
        seeds[label][x].append(y)
    drawn = []
    for label, values in seeds.items():
        means, halves = zip(*map(mean_interval, values.values()), strict=True)
        drawn.append(Line(label, list(values), means, halves))
        say(
            f"{label}: "
            + ", ".join(f"{x:g}: {number(y)}" for x, y in zip(values, means, strict=True))
        )
    return drawn


def norm(runs: list[RunFolder]) -> list[Panel]:
    scores, norms = defaultdict(list), []
    for run in runs:
        model, rate = run.settings()["model"], run.settings()["optimizer"]["lr"]
        label, depth = f"{model['norm_placement']}-norm", model["depth"]
        scores[depth].append((label, rate, run.summary()["metrics"]["val/accuracy"]))
        if depth == 12 and rate == 0.001:  # the first gradient does not depend on the rate
            first = (e for _, e in read_events(next(run.path.glob("events.*"))) if e.step == 1)
            blocks = (v for e in first for v in e.summary.value if "grad_norm/blocks" in v.tag)
            norms += [(label, int(v.tag.split(".")[1]), v.simple_value) for v in blocks]
    panels = [
        Panel("learning rate", "val/accuracy", lines(p), f"{d} layers", "x")
        for d, p in scores.items()
    ]
    return [*panels, Panel("layer", "gradient norm at step 1", lines(norms), "12 layers")]


def positions(runs: list[RunFolder]) -> list[Panel]:
    points = []
    for run in (load_run(folder.path) for folder in runs):
        kind = run.config["model"]["positions"]
        for length in (64,) if kind == "learned" else (64, 96, 128, 256, 512):
            points.append((kind, length, evaluate(run, task_at(run, length))["val/accuracy"]))
    return [Panel("length (trained on 64)", "val/accuracy", lines(points), "induction", "x")]


def scale(runs: list[RunFolder]) -> list[Panel]:
    panels = []
    for metric in ("val/accuracy", "entropy/layer0_head0"):
        models = ((run.settings()["model"], run.summary()["metrics"][metric]) for run in runs)
        points = [(f"scale={model['scale']}", model["dim"], score) for model, score in models]
        panels.append(Panel("head size", metric, lines(points), "copy", "x"))
    return panels


STUDIES: dict[str, tuple[Callable[[list[RunFolder]], list[Panel]], list[str]]] = {
    "norm": (
        norm,
        [
            *CLASSIC,
            "model.dim=32",
            "model.norm_placement=pre,post",
            "model.depth=2,12",
            "optimizer.lr=0.001,0.003,0.01,0.03",
        ],
    ),
    "positions": (
        positions,
        [
            "experiment=induction",
            "model.heads=2",
            "model.bias=false",
            "model.positions=learned,sinusoidal,rope,alibi,none",
            "trainer.max_steps=800",
            "target.stop=false",
        ],
    ),
    "scale": (
        scale,
        [
            *CLASSIC,
            "model.depth=2",
            "model.heads=1",
            "model.mlp_ratio=1",
            "precision=fp32",
            "optimizer.lr=0.003",
            "model.scale=sqrt,none",
            "model.dim=16,32,64,128,256",
        ],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    plot, overrides = STUDIES[args.study]
    folder = Path("outputs", time.strftime(f"%Y-%m-%d/%H-%M-%S-{args.study}"))
    sweep = [
        "train",
        "-m",
        *overrides,
        "seed=range(4)",
        *args.overrides,
        f"hydra.sweep.dir={folder}",
    ]
    if code := subprocess.call([sys.executable, "-m", "attnlab", *sweep]):
        sys.exit(code)
    (file := folder / f"{args.study}.png").write_bytes(to_png(plot(sweep_jobs(folder) or [])))
    say(f"Plot: {file}")


if __name__ == "__main__":
    main()
