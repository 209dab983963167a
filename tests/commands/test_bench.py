from pathlib import Path

from harness import EXAMPLES, call

from attnlab.analysis.memory import table_bytes


def test_every_backend_is_measured_or_skipped():
    arguments = ("--lengths", "32,1024,1000000", "--batch", "1", "--backends", "numpy,hand,sdpa")
    result = call("bench", *EXAMPLES, "attention=sigmoid", *arguments, "--json").json()
    rows = {(row["backend"], row["length"]): row for row in result["kernels"]}
    names = ["numpy", "hand", "sdpa", "sigmoid"]
    assert [row["backend"] for row in result["single_head"] if row["backward_ms"] > 0] == names
    for name in names:
        assert rows[name, 1024]["table_bytes"] == 4 * 2**20
        assert (rows[name, 1024]["peak_bytes"] > 4 * 2**20) == (name != "sdpa")
        assert "skipped" in rows[name, 1000000]
    assert Path("outputs/bench.png").stat().st_size


def test_table_sizes():
    sizes = [table_bytes(length, 8, 32, 4) / 2**30 for length in (512, 2048, 8192, 32768)]
    assert sizes == [0.25, 4, 64, 1024]
