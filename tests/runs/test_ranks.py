import os
import signal
import socket
import sys
from pathlib import Path

import pytest
from harness import (
    NOISY,
    ROOT,
    call,
    checkpoint,
    finish,
    own_kernel,
    run,
    same_weights,
    start,
    summary,
    wait_for,
)

CPU = "trainer.accelerator=cpu"
# Each rank notes its first training queries, and its first draw of the dropout's random stream.
SPY = """if self.training and self.calls == 1 and "RANK" in os.environ:
    open("rank" + os.environ["RANK"], "w").write(f"{q.sum().item()} {torch.rand(1).item()}")
return attention(q, k, v, mask, causal, dropout)[0]"""


def test_two_processes_stop_and_resume_exactly():
    recipe = (
        "train",
        *NOISY,
        CPU,
        "trainer.devices=2",
        "trainer.max_steps=300",
        "trainer.val_check_interval=20",
    )
    process = start(*recipe, "hydra.run.dir=run")
    wait_for(Path("run/checkpoints/best.ckpt").exists, process)
    os.killpg(process.pid, signal.SIGINT)
    outcome = finish(process, 130)
    assert outcome.out.count("Training tiny") == outcome.out.count("attnlab resume") == 1
    assert not outcome.err
    assert 20 <= checkpoint("run")["global_step"] == summary("run")["step"] < 300
    call("resume", "run")
    call(*recipe, "hydra.run.dir=unbroken")
    assert same_weights("run", "unbroken")
    assert len(list(Path("run").glob("events.*"))) == 1


def test_two_torchrun_nodes(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = (
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    )
    # Five validation batches, the last one short, cannot be shared out evenly.
    recipe = (
        *own_kernel(tmp_path / "mine", SPY),
        CPU,
        "trainer.num_nodes=2",
        "trainer.max_steps=5",
        "data.val_size=4500",
    )
    nodes = [
        start(f"--node-rank={rank}", ROOT / "scripts/train.py", *recipe, program=torchrun)
        for rank in (0, 1)
    ]
    assert ["Run folder" in finish(node).out for node in nodes] == [True, False]
    [folder] = Path("outputs").glob("*/*")
    first, second = (Path(f"rank{rank}").read_text().split() for rank in (0, 1))
    assert first[0] != second[0] and first[1] != second[1]
    alone = call("eval", folder, "--trust", "--json").json()["metrics"]
    assert summary(folder)["metrics"] == pytest.approx(alone, rel=1e-5)


def test_a_rank_that_dies_fails_the_run(tmp_path):
    body = 'if os.environ.get("RANK") == "1" and self.calls == 3: os._exit(9)\nreturn v'
    outcome = run(
        "train",
        *own_kernel(tmp_path / "mine", body),
        CPU,
        "trainer.devices=2",
        "hydra.run.dir=run",
        code=1,
    )
    assert summary("run")["status"] == "failed"
    assert "Traceback (" not in outcome.err
