import os
import signal
from pathlib import Path

import psutil
import pytest
from harness import (
    NOISY,
    call,
    config,
    finish,
    own_kernel,
    run,
    same_weights,
    start,
    summary,
    train,
    wait_for,
)

from attnlab.runs.files import is_held
from attnlab.runs.sweep import job_names

SWEEP = ("train", "-m", "hydra.sweep.dir=sweep", "trainer.accelerator=cpu")
TWO = "hydra.launcher.n_jobs=2"


def statuses():
    return [
        summary(job.parent).get("status") for job in sorted(Path("sweep").glob("*/config.yaml"))
    ]


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_sweep_resumes_to_the_same_results(stop):
    recipe = (*NOISY, "trainer.val_check_interval=20")
    process = start(*SWEEP, TWO, *recipe, "seed=range(5)", "trainer.max_steps=300")
    wait_for(
        lambda: "finished" in statuses() and Path("sweep/seed=2/checkpoints/best.ckpt").exists(),
        process,
    )
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, stop) if stop == signal.SIGINT else process.send_signal(stop)
    outcome = finish(process, -stop if stop == signal.SIGKILL else 128 + stop)
    wait_for(lambda: not alive(children))
    assert len(statuses()) == 5 and {"finished", "interrupted"} <= set(statuses()) <= {
        "finished",
        "interrupted",
        None,
    }
    if stop != signal.SIGKILL:
        assert "attnlab resume sweep" in outcome.out and not outcome.err

    done = {
        f: f.stat().st_mtime_ns
        for f in Path("sweep").glob("*/summary.json")
        if summary(f.parent)["status"] == "finished"
    }
    run("resume", "sweep")
    assert statuses() == ["finished"] * 5
    assert all(file.stat().st_mtime_ns == time for file, time in done.items())
    for seed in (2, 4):
        assert same_weights(
            f"sweep/seed={seed}", train(f"alone{seed}", *recipe, f"seed={seed}", steps=300)
        )


def test_failures_are_all_listed_and_cost_only_their_own_jobs(tmp_path):
    body = """if self.calls == 9 and q.shape[-1] == 4: os._exit(1)
if self.calls == 9 and q.shape[-1] == 6: raise KeyError("oops")
return attention(q, k, v)[0] * (float("nan") if self.calls == 9 and q.shape[-1] == 8 else 1)"""
    kernel = own_kernel(tmp_path / "mine", body)
    outcome = run(
        *SWEEP,
        TWO,
        *kernel,
        "model.dim=2,4,6,8,9",
        "trainer.max_steps=20",
        "callbacks=none",
        code=1,
    )
    assert statuses() == ["finished", "failed", "failed", "failed", "finished"]
    for words in (
        "model.dim=4: Its worker died",
        "model.dim=6: KeyError",
        "model.dim=8: Training diverged at step 9",
    ):
        assert words in outcome.err
    assert outcome.out.count("1 failed\n") >= 3 and f"resume sweep {TWO} --trust" in outcome.out


def test_each_job_on_several_devices_runs_once():
    run(*SWEEP, "trainer.devices=2", "seed=0,1", "trainer.max_steps=2")
    assert statuses() == ["finished"] * 2
    assert [file.read_text().count("2 x cpu") for file in Path().rglob("train.log")] == [1, 1]


def test_a_preempted_submitit_job_goes_on_from_its_checkpoint():
    recipe = (*NOISY, "trainer.val_check_interval=20")
    process = start(*SWEEP, "hydra/launcher=submitit_local", *recipe, "trainer.max_steps=600")
    job = Path("sweep/job=0")
    wait_for((job / "checkpoints/best.ckpt").exists, process)
    [worker] = [
        p
        for p in psutil.Process(process.pid).children(recursive=True)
        if "submitit.core._submit" in p.cmdline() and not p.children()
    ]
    assert is_held(job)
    worker.send_signal(signal.SIGUSR2)
    finish(process)
    assert "Resuming tiny" in (job / "train.log").read_text()
    assert same_weights(job, train("alone", *recipe, steps=600))


def test_the_slurm_config_composes():
    from attnlab.runs.compose import Composer

    launcher = Composer().compose(["hydra/launcher=slurm"], sweep=True).hydra.launcher
    assert launcher._target_.endswith("SlurmLauncher") and launcher.max_num_timeout > 0


def test_another_sweeper_is_given_each_objective(tmp_path):
    Path("hydra_plugins").mkdir()
    Path("hydra_plugins/greedy.py").write_text("""
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

class Greedy(Sweeper):
    def setup(self, **given):
        self.launcher = Plugins.instance().instantiate_launcher(**given)

    def sweep(self, arguments):
        for i in range(2):
            [result] = self.launcher.launch([[*arguments, f"seed={i}"]], initial_job_idx=i)
            print("objective", result.return_value)

ConfigStore.instance().store("greedy", {"_target_": "hydra_plugins.greedy.Greedy"}, "hydra/sweeper")
""")
    outcome = run(*SWEEP, "hydra/sweeper=greedy", "hydra/launcher=basic", "trainer.max_steps=2")
    for seed in (0, 1):
        assert config(f"sweep/job={seed}")["seed"] == seed
        assert f"objective {summary(f'sweep/job={seed}')['metrics']['val/loss']}" in outcome.out


def test_sweeps_go_under_outputs_and_end_with_the_table():
    outcome = call(
        "train", "-m", "hydra/launcher=basic", "model.dim=4,8", "seed=0,1", "trainer.max_steps=2"
    )
    assert len(list(Path("outputs").glob("*/*/model.dim=?,seed=?/summary.json"))) == 4
    assert [path.name for path in Path().iterdir()] == ["outputs"]
    assert "model.dim=4  2" in outcome.out


def test_job_names_are_distinct_and_stay_inside_the_sweep():
    labels = ["p=x", "p=X", "p='a b'", "../up", ""]
    assert job_names(labels, []) == ["p=x", "p=X,job=1", "p=a_b", "_up", "job=4"]


def test_job_folders_can_be_named_as_in_hydra():
    subdir = "hydra.sweep.subdir=${hydra.job.num}-${seed}"
    call(*SWEEP, "hydra/launcher=basic", subdir, "seed=5,6", "trainer.max_steps=1")
    assert sorted(job.parent.name for job in Path("sweep").glob("*/summary.json")) == ["0-5", "1-6"]


def test_a_refused_sweep_names_the_job_at_fault():
    error = call("train", "-m", "model=tiny", "model.heads=4,5", code=2).err
    assert error.endswith("model=tiny model.heads=5\n")
