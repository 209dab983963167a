"""Every speed and memory figure of docs/benchmarks.md. Run it on an otherwise idle machine.

Each ratio is the median of interleaved runs, with its lowest and highest value.
"""

import argparse
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

HERE = Path(__file__).resolve().parent
ATTNLAB = (sys.executable, "-m", "attnlab")
CPU = "trainer.accelerator=cpu"
STEPS = {"findmax": 1501, "tiny": 500, "backbone": 30}
RECIPES = ("mqar", "mqar_paper", "induction", "copy", "retrieval", "text_fast", "text_best")


@dataclass
class Timed:
    seconds: float
    megabytes: float  # the peak resident size
    output: str
    summary: dict[str, Any] | None = None


def timed(*command: object, code: int = 0) -> Timed:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if os.waitstatus_to_exitcode(status) != code:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{text[-2000:]}")
    return Timed(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), text)


def train(*overrides: object, folder: str = "run") -> Timed:
    shutil.rmtree(folder, ignore_errors=True)
    result = timed(*ATTNLAB, "train", CPU, *overrides, f"hydra.run.dir={folder}")
    result.summary = json.loads(Path(folder, "summary.json").read_text())
    return result


def whole(*command: object, code: int = 0) -> Callable[[], float]:
    return lambda: timed(*command, code=code).seconds


def fitting(*overrides: object) -> Callable[[], float]:
    """Logging, validation and checkpoints included."""
    return lambda: train(*overrides).summary["seconds"]


def baseline(script: str, *arguments: object) -> Callable[[], float]:
    return lambda: float(
        timed(sys.executable, HERE / "baselines" / script, *arguments).output.split()[-1]
    )


def race(title: str, repeats: int, **runners: Callable[[], float]) -> None:
    """The first runner is the baseline."""
    rounds = [[run() for run in runners.values()] for _ in range(repeats)]
    for i, name in enumerate(runners):
        ratios = [times[i] / times[0] for times in rounds]
        ratio = f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})" if i else ""
        print(
            f"{title * (not i):24}{name:16}{median(t[i] for t in rounds):7.2f} s  {ratio}",
            flush=True,
        )


def steps(args: argparse.Namespace) -> None:
    for model, count in STEPS.items():
        ours = (f"model={model}", f"trainer.max_steps={count}")
        others = {}
        if model != "findmax":  # what a CPU with no bf16 gets
            others["attnlab_fp32"] = fitting(*ours, "precision=fp32")
        if model != "backbone":
            others["stock"] = baseline("stock.py", f"model={model}", f"steps={count}")
        race(
            f"{model}, {count} steps",
            args.repeats if model == "backbone" else 2 * args.repeats + 1,
            plain=baseline("plain.py", model, count),
            attnlab=fitting(*ours),
            **others,
        )


def start(args: argparse.Namespace) -> None:
    python, repeats = (sys.executable, "-c"), 2 * args.repeats + 1
    one_step = whole(*ATTNLAB, "train", CPU, "trainer.max_steps=1")
    race(
        "a one-step run",
        repeats,
        imports=whole(*python, "import lightning, hydra"),
        attnlab=one_step,
    )
    quick = {
        "help": whole(*ATTNLAB, "train", "--help"),
        "mistyped_key": whole(*ATTNLAB, "train", "model.dimm=1", code=2),
    }
    race("answers", repeats, import_torch=whole(*python, "import torch"), **quick)


def sweep(args: argparse.Namespace) -> None:
    seeds = ("-m", "seed=range(16)")
    race(
        "16 seeds of findmax",
        args.repeats,
        stock=whole(sys.executable, HERE / "baselines/stock.py", *seeds),
        attnlab=whole(*ATTNLAB, "train", CPU, *seeds),
    )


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


def recipes(args: argparse.Namespace) -> None:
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
        runs = []
        for seed in range(5):
            runs.append(
                train(f"experiment={name}", f"seed={seed}", *[f"data.path={args.text}"] * is_text)
            )
            if name == "retrieval":
                sizes = "16,64,256,1024,4096,16384"
                scores = json.loads(
                    timed(*ATTNLAB, "eval", "run", "--lengths", sizes, "--json").output
                )["lengths"]
                print(
                    f"  at {sizes} items:", *(f"{s['val/accuracy']:.3f}" for s in scores.values())
                )
        scores = [
            f"{run.summary['metrics']['val/loss' if is_text else 'val/accuracy']:.3f}"
            for run in runs
        ]
        low, _, middle, _, high = sorted(run.seconds for run in runs)
        peer = "zoology" if name == "mqar" else "nanogpt"
        sooner = f", {peers[peer] / middle:.1f}x sooner than {peer}" if peer in peers else ""
        print(
            f"{name}: {' '.join(scores)} in {middle:.1f} s ({low:.1f} to {high:.1f}){sooner}",
            flush=True,
        )


def commands(args: argparse.Namespace) -> None:
    """Each at a usual size, and at ten times that."""

    def pair(title: str, measure: Callable[[int], float]) -> None:
        race(title, 1, usual=partial(measure, 1), ten_times=partial(measure, 10))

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
            lambda n, recipe=recipe: fitting(*recipe, f"data.seq_len={64 * n}")(),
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
    print(train(on, "trainer.max_steps=1").summary["environment"]["device"])
    for model in ("findmax", "tiny"):
        ours = (on, f"model={model}", "trainer.max_steps=5000")
        stock = baseline("stock.py", f"model={model}", "steps=5000", "accelerator=gpu")
        race(
            f"{model}, 5000 steps",
            2,
            stock=stock,
            attnlab=fitting(*ours),
            compiled=fitting(*ours, "attention=compile"),
        )
    if args.text:
        result = train(on, "experiment=text_gpu", f"data.path={args.text}")
        print(
            f"text_gpu: loss {result.summary['metrics']['val/loss']:.4f} in {result.seconds:.1f} s"
        )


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
