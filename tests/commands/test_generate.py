from harness import SMALL, call, refused, train

from attnlab import load_run


def test_a_model_continues_what_it_learned_without_its_corpus(story):
    recipe = (*SMALL, "model.dim=32", "data.batch_size=16", "data.seq_len=16", "optimizer=muon")
    folder = train(
        "run", *recipe, "data=text", f"data.path={story}", "schedule.shape=linear", steps=150
    )
    story.unlink()
    for greedy in (["--temperature", "0"], ["--top-k", "1", "--temperature", "9"]):
        text = call("generate", folder, "--prompt", "the quick", "--length", "35", *greedy).out
        assert text == "the quick brown fox jumps over the lazy dog.\n"
    assert load_run(folder).decode(load_run(folder).encode("my box")) == "my box"
    assert "shown input alone" in call("inspect", folder).out


def test_the_seed_decides_the_sample(text_run):
    a, b, c = (call("generate", text_run, "--prompt", "a", "--seed", n).out for n in (0, 0, 1))
    assert a == b != c


def test_bad_prompts_and_options(text_run):
    assert "lacks 'Z', 'é'" in refused("generate", text_run, "--prompt", "aZé")
    assert "--prompt is empty" in refused("generate", text_run, "--prompt", "")
    assert "--top-k=0" in refused("generate", text_run, "--prompt", "a", "--top-k", "0")
    assert "data=text" in refused("generate", train("numbers"), "--prompt", "a")
