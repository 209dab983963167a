import pytest
from harness import SMALL, call, own_kernel, refused, train

from attnlab import load_run

AWKWARD = "</script><script>alert(1)</script> $x^$ [bold] 日本語 \x1b[31m"


def test_the_page_shows_every_head_of_the_backbone(browser):
    folder = train(
        "run", "model=backbone", "model.dim=16", "data=max", "optimizer.lr=0.02", steps=8
    )
    call("inspect", folder, "--input", "0.1, 0.9 0.4")
    browser.goto((folder / "inspect.html").resolve().as_uri())
    assert browser.locator("section").count() == 24
    browser.locator("tr[data-head=layer5_head3]").click()
    before, after = browser.locator("#layer5_head3 svg").all()
    assert after.locator("text").all_text_contents()[:3] == ["0.10", "0.90", "0.40"]
    assert [float(box.get_attribute("x")) for box in after.locator(".right").all()] == [40] * 3
    for svg, name in ((before, "first"), (after, "last")):
        loaded = load_run(folder, checkpoint=name)
        wanted = loaded.attention(loaded.task.parse("0.1 0.9 0.4")[None])[5, 0, 3, 2, 1].item()
        svg.locator("image").hover(position={"x": 60, "y": 100})
        query, key, weight = browser.locator("#tip").inner_text().splitlines()
        assert (query, key) == ("query 2: 0.40", "key 1: 0.90")
        assert float(weight.split()[1]) == pytest.approx(wanted, abs=1e-4)


def test_text_stays_text(browser, tmp_path):
    (tmp_path / "a.txt").write_text(AWKWARD * 30, encoding="utf-8")
    folder = train("<i>[bold]", *SMALL, "data=text", "data.path=a.txt")
    assert "<i>[bold]" in call("inspect", folder, "--input", AWKWARD).out
    browser.goto((folder / "inspect.html").resolve().as_uri())
    assert browser.locator("h1").inner_text() == "Attention in <i>[bold]"
    shown = "".join(browser.locator("svg").first.locator("text").all_text_contents())
    assert shown.startswith(AWKWARD.replace(" ", "␣").replace("\x1b", "\\x1b"))
    printed = call("generate", folder, "--prompt", AWKWARD).out
    assert AWKWARD[:-5] in printed and "\x1b" not in printed


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("return attention(0 * q, k, v, mask, causal)[0]", "still uniform"),
        ("return v[:, :, :1].expand_as(q)", "collapse onto position 0"),
        ("return 0 * v", "dead rows"),
        ("return attention(q, k, v.tanh(), mask, causal)[0]", "not a weighted sum of v"),
    ],
)
def test_health_findings(tmp_path, body, finding):
    folder = train("run", *own_kernel(tmp_path / "mine", body))
    assert finding in call("inspect", folder, "--trust").out


def test_weight_on_masked_keys_is_found():
    import torch

    from attnlab.analysis.inspection import examine
    from attnlab.data import Successor
    from attnlab.models import Tiny

    task, model = Successor(seq_len=8), Tiny(64, 64, dim=8)
    arguments = model, task, task.probe(), task.val_batch(0)
    assert "future or masked" not in str(examine(*arguments)["findings"])
    model.attention.heads.kernel.forward = lambda q, k, v, **_: torch.softmax(q @ k.mT, -1) @ v
    assert "future or masked" in str(examine(*arguments)["findings"])


@pytest.mark.parametrize(
    ("model", "text", "words"),
    [
        ("findmax", "0.1 x", "not a list of numbers"),
        ("findmax", "", "from 1 to 128"),
        ("tiny", "1 64", "from 0 to 63"),
        ("tiny", "1 " * 33, "learned positions"),
        ("pool", "0.5:10", "priority:class"),
    ],
)
def test_bad_input(model, text, words):
    assert words in refused("inspect", train("run", f"model={model}", steps=1), "--input", text)


def test_items():
    found = call("inspect", train("run", "model=pool"), "--input", "0.2:7 0.9:3", "--json").json()
    assert found["heads"][0]["uniform"] == pytest.approx(1 / 16)
