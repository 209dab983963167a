"""Every speed and memory figure of docs/benchmarks.md. Run it on an otherwise idle machine.

Each ratio is the median of races (see timing.py), with its lowest and highest value.
"""

import argparse
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from timing import Timed, race, show, timed

BASELINES = Path(__file__).resolve().parent / "baselines"
PLAIN, STOCK = ((sys.executable, BASELINES / name) for name in ("plain.py", "stock.py"))
ATTNLAB = (sys.executable, "-m", "attnlab")
TRAIN = (*ATTNLAB, "train", "trainer.accelerator=cpu")
STEPS = {"findmax": 1501, "tiny": 500, "backbone": 60}
RECIPES = ("mqar", "mqar_paper", "induction", "copy", "retrieval", "text_fast", "text_best")


def train(*overrides: object, folder: str = "run") -> Timed:
    shutil.rmtree(folder, ignore_errors=True)
    return timed(*TRAIN, *overrides, f"hydra.run.dir={folder}")


def summary() -> dict[str, Any]:
    """Of the latest `train`."""
    return json.loads(Path("run/summary.json").read_text())


def steps(args: argparse.Namespace) -> None:
    for model, count in STEPS.items():
        # A runner has a third of the time or less, so this is at least the default save in 20 s.
        ours = (*TRAIN, f"model={model}", f"trainer.max_steps={count}", "checkpoint_seconds=60")
        commands = {"plain": (*PLAIN, model, count), "attnlab": ours}
        if model != "findmax":  # what a CPU with no bf16 gets
            commands["attnlab_fp32"] = (*ours, "precision=fp32")
            unwatched = ("callbacks=none", "data.val_size=1", "checkpoint_seconds=3600")
            commands["unwatched_fp32"] = (*ours, "precision=fp32", *unwatched)
        if model != "backbone":
            commands["stock"] = (*STOCK, f"model={model}", f"steps={count}")
        race(f"{model}, {count} steps", args.repeats, "fitting", **commands)


def start(args: argparse.Namespace) -> None:
    python, repeats = (sys.executable, "-c"), 2 * args.repeats + 1
    imports, one_step = (*python, "import lightning, hydra"), (*TRAIN, "trainer.max_steps=1")
    race("a one-step run", repeats, imports=imports, attnlab=one_step)
    quick = {"help": (*TRAIN, "--help"), "refused": (*TRAIN, "model.dimm=1")}
    race("answers", repeats, import_torch=(*python, "import torch"), **quick)


def sweep(args: argparse.Namespace) -> None:
    seeds = ("-m", "seed=range(16)")
    race("16 seeds of findmax", args.repeats, stock=(*STOCK, *seeds), attnlab=(*TRAIN, *seeds))


def memory(args: argparse.Namespace) -> None:
    model = (
        "model=backbone",
        "model.depth=2",
        "data=induction",
        "data.batch_size=2",
        "data.val_size=4",
    )
    for length in (1024, 2048, 4096, 8192):
        peak = train(
            *model, "attention=sdpa", f"data.seq_len={length}", "trainer.max_steps=2"
        ).megabytes
        print(f"sdpa at length {length}: {peak:.0f} MB", flush=True)


def endurance(args: argparse.Namespace) -> None:
    for count in (5_000, 100_000):
        peak = train(f"trainer.max_steps={count}").megabytes
        size = sum(file.stat().st_size for file in Path("run").rglob("*")) / 1e6
        print(
            f"findmax for {count} steps: {peak:.0f} MB of memory, {size:.1f} MB on disk", flush=True
        )


def recipes(args: argparse.Namespace, *overrides: str) -> None:
    peers = {
        name: timed("sh", "-c", command).seconds
        for name in ("nanogpt", "zoology")
        if (command := getattr(args, name))
    }
    print(*(f"{name}: {seconds:.1f} s" for name, seconds in peers.items()), sep="\n")
    for name in args.recipes:
        if (is_text := name.startswith("text")) and not args.text:
            print(f"{name}: needs --text")
            continue
        recipe = (f"experiment={name}", *overrides, *[f"data.path={args.text}"] * is_text)
        times, scores = [], []
        for seed in range(5):
            times.append(train(*recipe, f"seed={seed}").seconds)
            scores.append(f"{summary()['metrics']['val/loss' if is_text else 'val/accuracy']:.3f}")
            if name == "retrieval":
                sizes = "16,64,256,1024,4096,16384"
                found = timed(*ATTNLAB, "eval", "run", "--lengths", sizes, "--json").output
                rows = json.loads(found)["lengths"].values()
                print(f"  at {sizes} items:", *(f"{row['val/accuracy']:.3f}" for row in rows))
        low, _, middle, _, high = sorted(times)
        peer = "nanogpt" if is_text else "zoology" if name == "mqar" else None
        sooner = f", {peers[peer] / middle:.1f}x sooner than {peer}" if peer in peers else ""
        print(
            f"{name}: {' '.join(scores)} in {middle:.1f} s ({low:.1f} to {high:.1f}){sooner}",
            flush=True,
        )


def commands(args: argparse.Namespace) -> None:
    """Each at a usual size, and at ten times that."""

    def pair(title: str, measure: Callable[[int], float]) -> None:
        show(title, ["usual", "ten_times"], [[measure(1), measure(10)]])

    def attnlab(*arguments: object) -> float:
        return timed(*ATTNLAB, *arguments).seconds

    short = "trainer.max_steps=20"
    for data in ("max", "successor", "mqar", "induction", "copy", "retrieval"):
        making = f"from attnlab.data import *; task = {data.title()}(seq_len=%d); import timeit; "
        making += "print(timeit.timeit(lambda: task.train_batch(Random(0)), number=1000))"
        pair(
            f"1000 {data} batches",
            lambda n, code=making: float(timed(sys.executable, "-c", code % (64 * n)).output),
        )
    for kind in ("learned", "sinusoidal", "rope", "alibi", "none"):
        recipe = ("experiment=induction", short, f"model.positions={kind}")
        pair(
            f"20 steps, {kind}",
            lambda n, recipe=recipe: train(*recipe, f"data.seq_len={64 * n}").fitting,
        )
    train("experiment=mqar", short)
    pair("eval, length 64", lambda n: attnlab("eval", "run", "--lengths", 64 * n))
    for n in (1, 10):
        train("experiment=induction", short, f"model.depth={2 * n}", folder=f"deep{n}")
        Path(f"{n}.txt").write_text(
            "".join(f"{i * i} is the square of {i}.\n" for i in range(31_000)) * 10 * n
        )
    pair("inspect, 2 layers", lambda n: attnlab("inspect", f"deep{n}"))
    pair("resume, 2 layers", lambda n: attnlab("resume", f"deep{n}", "trainer.max_steps=21"))
    pair(
        "train on 10 MB of text",
        lambda n: train("experiment=text_fast", short, f"data.path={n}.txt").seconds,
    )
    pair("generate 300", lambda n: attnlab("generate", "run", "--prompt", "1", "--length", 300 * n))
    settings = Path("deep1/config.yaml").read_text()
    for i in range(500):
        folder = shutil.copytree(
            "deep1", f"many/{i // 50}/{i}", ignore=shutil.ignore_patterns("checkpoints", "*.html")
        )
        Path(folder, "config.yaml").write_text(
            settings.replace("seed: 0", f"seed: {i}").replace("lr: 0.02", f"lr: {i % 10}")
        )
    pair("report, 50 runs", lambda n: attnlab("report", "many/0" if n == 1 else "many"))


def gpu(args: argparse.Namespace) -> None:
    on = "trainer.accelerator=gpu"
    train(on, "trainer.max_steps=1")
    print(summary()["environment"]["device"])
    for model in ("findmax", "tiny"):
        ours = (*TRAIN, on, f"model={model}", "trainer.max_steps=3000")
        stock = (*STOCK, f"model={model}", "steps=3000", "accelerator=gpu")
        commands = {"stock": stock, "attnlab": ours, "compiled": (*ours, "attention=compile")}
        race(f"{model}, 3000 steps", 2, "fitting", **commands)
    args.recipes = ["text_gpu"]
    recipes(args, on)


def main() -> None:
    parts = {
        part.__name__: part
        for part in (steps, start, sweep, memory, endurance, commands, recipes, gpu)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(parts)} (default: all but gpu)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--recipes", nargs="+", default=RECIPES, choices=RECIPES)
    parser.add_argument(
        "--text", type=lambda path: Path(path).resolve(), help="tinyshakespeare, or any corpus"
    )
    for peer in ("nanogpt", "zoology"):
        parser.add_argument(
            f"--{peer}", metavar="COMMAND", help="a shell command that runs the peer's recipe"
        )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no part {unknown.pop()}; choose from {', '.join(parts)}")

    info = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    cpu = next((line.split(": ")[1] for line in info if "model name" in line), platform.machine())
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "lightning", "hydra-core"))
    print(f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in args.parts or list(parts)[:-1]:
            parts[name](args)


if __name__ == "__main__":
    main()
