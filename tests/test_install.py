import os
import sys
import zipfile
from pathlib import Path

from harness import ROOT, run, summary


def test_the_wheel_trains_outside_the_checkout(tmp_path):
    run(
        "build",
        "-t",
        "wheel",
        "-d",
        tmp_path,
        program=(sys.executable, "-m", "hatchling"),
        cwd=ROOT,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    installed = os.environ | {"PYTHONPATH": str(site)}
    where = "from attnlab.runs.choices import CONF; print(CONF)"
    conf = run("-c", where, program=[sys.executable], env=installed).out.strip()
    assert Path(conf) == site / "attnlab/conf"
    assert (site / "attnlab/analysis/templates/inspect.js").exists()
    run("train", "experiment=mqar", "trainer.max_steps=2", "hydra.run.dir=run", env=installed)
    assert summary("run")["status"] == "finished"
