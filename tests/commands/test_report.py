import csv
import io
import json
import shutil
from pathlib import Path

import pytest
import yaml
from harness import call, config, summary, train


@pytest.fixture
def runs():
    """Copies of a real run, with other seeds, settings and endings."""
    original = train("original", "trainer.val_check_interval=1")

    def add(name, seed, loss, note, status="finished"):
        folder = shutil.copytree(original, Path("runs", name))
        settings, result = config(folder), summary(folder)
        settings["seed"], settings["model"]["note"] = seed, note
        result |= {"status": status, "metrics": {"val/loss": loss}}
        (folder / "config.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
        (folder / "summary.json").write_text(json.dumps(result))

    for seed in range(3):
        add(f"a{seed}", seed, 1.0 + seed, "=1+1")
        add(f"b{seed}", seed, 11.0 + seed, "<script>alert(1)</script> $x^$ 日本")
    add("failed", 3, None, "=1+1", "failed")
    add("killed", 4, 0.0, "=1+1", "running")
    add("damaged", 5, 0.0, "=1+1")
    Path("runs/damaged/summary.json").write_text("{")
    return Path("runs")


def test_groups_count_every_run(runs):
    report = call("report", runs, runs / "a0", "--json").json()
    groups = {group["settings"].get("model.note", "")[:1]: group for group in report["groups"]}
    assert report["runs"] == 9
    assert (groups["="]["mean"], groups["="]["interval"]) == pytest.approx((2, 2.4841), abs=1e-4)
    assert groups["="]["statuses"] == {"finished": 3, "failed": 1, "interrupted": 1}
    assert groups["="]["chance"] == pytest.approx(0.00988, abs=1e-5)
    assert groups["<"]["verdict"] == "worse than best"
    assert groups[""]["statuses"] == {"unreadable": 1}
    assert "1 failed, 1 interrupted" in call("report", runs).out


def test_a_formula_stays_text_in_the_csv(runs):
    printed = call("report", runs, "--csv").out
    for text in (printed, (runs / "report.csv").read_text(encoding="utf-8-sig")):
        assert "'=1+1" in [row["model.note"] for row in csv.DictReader(io.StringIO(text))]


def test_the_page_is_offline_and_shows_text_as_text(runs, browser):
    call("report", runs)
    browser.goto((runs / "report.html").resolve().as_uri())
    label = "model.note=<script>alert(1)</script> $x^$ 日本"
    assert label in browser.locator("td").all_text_contents()
    assert label in browser.locator("svg text").all_text_contents()


def test_guessing_among_the_values_shown_stands_beside_chance():
    folder = train("run", "experiment=mqar", steps=1)
    [group] = call("report", folder, "--json").json()["groups"]
    assert (group["chance"], group["guess"]) == (1 / 128, 1 / 4)
    assert "guess" in call("report", folder).out
