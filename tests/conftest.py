import atexit
import gc
import os
import shutil

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side

import pytest
import torch
import torch._dynamo  # it looks into the functions that `scratch` replaces
from harness import SMALL, STORY, train

atexit.register(gc.unfreeze)  # commands freeze objects, which Triton would list as leaks
HAS_GPU = torch.cuda.is_available() or torch.backends.mps.is_available()


def pytest_collection_modifyitems(items):
    for item in items:
        if "gpu" in item.keywords and not HAS_GPU:
            item.add_marker(pytest.mark.skip(reason="no GPU"))
        if "compiles" in item.keywords and not (shutil.which("g++") or shutil.which("clang++")):
            item.add_marker(pytest.mark.skip(reason="no C++ compiler"))


@pytest.fixture(autouse=True)
def scratch(request, tmp_path, monkeypatch):
    """Each test works in a folder of its own and, unless it is marked, sees no GPU."""
    monkeypatch.chdir(tmp_path)
    if "gpu" not in request.keywords:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    torch.manual_seed(0)


@pytest.fixture
def story(tmp_path):
    (file := tmp_path / "story.txt").write_text(STORY)
    return file


@pytest.fixture
def text_run(tmp_path, story):
    return train(tmp_path / "run", *SMALL, "data=text", f"data.path={story}", "data.seq_len=16")


@pytest.fixture
def browser():
    """A page that fails its test on a script error, a dialog or any request for the network."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        page, trouble = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.route("http*://**", lambda route: (trouble.append(route.request.url), route.abort()))
        yield page
    assert not trouble
