import re
from pathlib import Path

import pytest
from harness import EXAMPLES, SMALL, call, own_kernel, refused

WRONG_BACKWARD = "return attention(2 * q - q.detach(), k, v, mask, causal)[0]"
NAN_ON_DEAD_ROWS = """from attnlab.nn import allowed_keys
allowed, scores = allowed_keys(q, k, mask, causal), q @ k.mT
return (scores if allowed is None else scores.masked_fill(~allowed, -torch.inf)).softmax(-1) @ v"""


@pytest.mark.parametrize("choice", ["attention=hand", "attention=sdpa", "attention=sigmoid"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_sound_kernels_pass(choice, precision):
    table = call("verify", *EXAMPLES, "model=tiny", choice, f"precision={precision}").out
    assert ("agrees with NumPy" in table) == ("sigmoid" not in choice)
    assert table.count(" pass ") >= 9


@pytest.mark.parametrize(
    ("body", "failed"),
    [
        ("return attention(q, k, v, mask)[0]", {"causality"}),
        ("return attention(q, k, v, None, causal)[0]", {"mask", "fully masked row"}),
        (WRONG_BACKWARD, {"gradients"}),
        (NAN_ON_DEAD_ROWS, {"fully masked row"}),
    ],
)
def test_wrong_kernels_fail_where_they_are_wrong(tmp_path, body, failed):
    table = call("verify", *own_kernel(tmp_path / "mine", body), code=1).out
    assert set(re.findall(r"(.+?) +FAIL", table)) == failed


def test_a_kernel_that_raises_fails_every_check_of_it_with_the_cause(tmp_path):
    kernel = own_kernel(tmp_path / "mine", "return q @ k")
    rows = call("verify", "model=tiny", "model.heads=2", *kernel, code=1).out.splitlines()[4:]
    assert len(rows) == 9
    assert all("FAIL" in row and "mine.py:8: RuntimeError: " in row for row in rows)


@pytest.mark.parametrize("options", [[], ["model.zero_init=true"], ["model.dropout=0.5"]])
@pytest.mark.parametrize("causal", ["False", "causal and not self.training"])
def test_train_stops_a_kernel_that_sees_the_future(tmp_path, options, causal):
    kernel = own_kernel(tmp_path / "mine", f"return attention(q, k, v, mask, {causal}, dropout)[0]")
    assert "sees the future" in refused("train", *SMALL, *options, *kernel)
    assert not Path("outputs").exists()


def test_bias_and_dropout_are_checked_where_the_model_uses_them(tmp_path):
    options = (*SMALL, "model.positions=alibi", "model.dropout=0.1")
    kernel = own_kernel(tmp_path / "mine", "return attention(q, k, v, mask, causal)[0]")
    call("verify", *kernel, *SMALL)
    call("verify", *options)
    assert "Failed: applies bias, applies dropout." in call("verify", *kernel, *options, code=1).err
