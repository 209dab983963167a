"""Each page's bash and Python blocks run in order, in one folder. `text` blocks are not run."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import ROOT, call, refused

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The set-up is CI's own first step. The rest serve pages, or take minutes.
ELSEWHERE = re.compile(r"source |tensorboard |python scripts/(bootstrap|benchmark|study)")


def run_line(line):
    words = shlex.split(line.replace("python scripts/train.py", "attnlab train"), comments=True)
    assert words.pop(0) == "attnlab"
    if "trainer.accelerator=gpu" in words:
        assert "trainer.accelerator=cpu" in refused(*words)
    elif "-m" in words:  # test_recipes.py checks what is learned, and test_sweep.py the workers
        call(*words, "trainer.max_steps=2", "hydra/launcher=basic")
    else:
        call(*words, *["trainer.max_steps=20"] * (words[0] == "train"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_run(page):
    for folder in ("examples", "docs"):
        shutil.copytree(ROOT / folder, folder)
    Path("outputs").mkdir()
    blocks = re.findall(r"^```(bash|python|yaml)\n(.*?)^```", page.read_text(), re.M | re.S)
    for kind, code in blocks:
        if named := re.match(r"# (\S+\.(py|yaml))\n", code):  # a file that the reader saves
            (file := Path(named[1])).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(code)
        elif kind == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                if not ELSEWHERE.match(line):
                    run_line(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)(.+?)\)", page.read_text()):
        path, _, anchor = target.partition("#")
        file = page.parent / path if path else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], target
