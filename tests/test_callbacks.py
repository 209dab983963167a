import io
from pathlib import Path

import pytest
import torch
from harness import NOISY, SMALL, call, curve, events, same_weights, summary, train
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.plugins import MixedPrecision
from PIL import Image
from tensorboard.plugins.hparams import metadata

from attnlab.callbacks import GradNorms
from attnlab.data import Random, Successor
from attnlab.data.measures import cross_entropy
from attnlab.data.random import Stream, mix
from attnlab.models import Tiny
from attnlab.modules.datamodule import TaskData
from attnlab.modules.supervised import Supervised
from attnlab.optim import Muon, fused_adamw
from attnlab.runs.events import EventLog
from attnlab.runs.overhead import STEP_HOOKS, trim_steps, without_step_hooks
from attnlab.runs.trainer import make_trainer


def test_tensorboard_has_scalars_maps_and_hparams():
    log = events(train("run", *SMALL, "seed=7", steps=20))
    wanted = {"train/loss", "train/lr", "val/loss", "val/accuracy", "entropy/layer1_head1"}
    wanted |= {f"grad_norm/{part}" for part in ("total", "embed", "blocks.0", "blocks.1", "head")}
    assert wanted <= set(log.Tags()["scalars"])
    assert "hp_metric" not in log.Tags()["scalars"]
    assert log.Tags()["images"] == [f"attention/layer{i}_head{j}" for i in (0, 1) for j in (0, 1)]
    images = log.Images("attention/layer1_head0")
    assert [image.step for image in images] == [0, 8, 16, 20]
    assert Image.open(io.BytesIO(images[0].encoded_image_string)).width > 300

    content = log.PluginTagToContent("hparams")
    session = metadata.parse_session_start_info_plugin_data(
        content[metadata.SESSION_START_INFO_TAG]
    )
    assert session.hparams["seed"].number_value == 7
    experiment = metadata.parse_experiment_plugin_data(content[metadata.EXPERIMENT_TAG])
    assert "val/loss" in [metric.name.tag for metric in experiment.metric_infos]


def test_hparams_opens_with_the_overridden_settings():
    content = events(train("run", "optimizer.lr=0.1", "model.dim=4")).PluginTagToContent("hparams")
    columns = metadata.parse_experiment_plugin_data(content[metadata.EXPERIMENT_TAG]).hparam_infos
    shown = {column.name for column in columns if column.differs}
    assert shown == {"trainer.max_steps", "optimizer.lr", "model.dim", "seed", "model"}


def test_a_users_callback_is_logged_once_at_the_right_steps_across_a_resume():
    Path("mine.py").write_text("""
from lightning import Callback

class Mine(Callback):
    def on_train_start(self, trainer, module):
        note = lambda *_: print("stepped", file=open("steps", "a"), flush=True)
        trainer.optimizers[0].register_step_post_hook(note)

    def on_train_batch_end(self, trainer, *_):
        self.log("mine/step", float(trainer.global_step))
        self.log("mine/mean", float(trainer.global_step), on_step=False, on_epoch=True)

    def on_validation_epoch_end(self, trainer, module):
        self.log("val/step", float(trainer.global_step))
""")
    pace = ("trainer.log_every_n_steps=3", "trainer.val_check_interval=4")
    folder = train("run", "+callbacks.mine._target_=mine.Mine", *pace, steps=4)
    call("resume", folder, "--trust", "trainer.max_steps=12")
    assert curve(folder, "mine/step") == [(3, 3), (6, 6), (9, 9), (12, 12)]
    assert curve(folder, "mine/mean") == [(4, 2.5), (8, 6.5), (12, 10.5)]
    assert curve(folder, "val/step") == [(4, 4), (8, 8), (12, 12)]
    assert Path("steps").read_text().count("stepped") == 12
    metrics = summary(folder)["metrics"]
    assert metrics["val/step"] == 12 and "mine/mean" not in metrics


def test_watching_changes_nothing():
    watched = train("watched", *NOISY, "trainer.val_check_interval=3", steps=20)
    alone = train("alone", *NOISY, "callbacks=none", "trainer.log_every_n_steps=999", steps=20)
    assert same_weights(watched, alone)
    assert not events(alone).Tags()["images"]


@pytest.mark.parametrize(("clip", "parts", "make"), [(None, 2, fused_adamw), (0.01, 1, Muon)])
def test_trimmed_steps_call_the_hooks_and_give_the_weights_of_stock_ones(clip, parts, make):
    watched = {*STEP_HOOKS, "on_validation_end"}

    def fit(trimmed):
        torch.manual_seed(0)
        optimizer = without_step_hooks(make) if trimmed else make
        module, calls = Supervised(Tiny(64, 64, dim=16), "classification", optimizer), []
        hooks = {name: lambda *_, name=name: calls.append(name) for name in watched}
        trainer = make_trainer(
            [torch.device("cpu")],
            logger=False,
            callbacks=[Callback(), LambdaCallback(**hooks)],
            max_steps=6,
            accumulate_grad_batches=parts,
            gradient_clip_val=clip,
        )
        if trimmed:
            trim_steps(trainer, module)
        trainer.fit(module, TaskData(Successor(seq_len=8, val_size=4), val_every=5))
        return calls, torch.nn.utils.parameters_to_vector(module.parameters()).tolist()

    calls, weights = fit(trimmed=True)
    assert set(calls) == watched
    assert (calls, weights) == fit(trimmed=False)


@pytest.mark.parametrize("optimizer", [fused_adamw, Muon])
@pytest.mark.parametrize("scaled", [False, True])
def test_the_logged_norm_is_the_true_one_before_clipping(tmp_path, optimizer, scaled):
    task, model = Successor(seq_len=8, val_size=4), Tiny(64, 64, dim=16, dropout=0.0)
    batch = task.train_batch(Random(mix(Stream.TRAIN)))
    grads = torch.autograd.grad(
        cross_entropy(model(batch.inputs), batch.labels), [*model.parameters()]
    )
    clipped = []

    def note_norm(*_):
        clipped.append(torch.nn.utils.get_total_norm([p.grad for p in model.parameters()]))

    Trainer(
        accelerator="cpu",
        plugins=[MixedPrecision("16-mixed", "cpu")] if scaled else [],  # a real loss scale
        max_steps=1,
        gradient_clip_val=1e-3,
        callbacks=[GradNorms(), LambdaCallback(on_train_batch_end=note_norm)],
        logger=EventLog(tmp_path, 0),
        enable_checkpointing=False,
        enable_model_summary=False,
    ).fit(Supervised(model, "classification", optimizer), TaskData(task))
    true = torch.nn.utils.get_total_norm(grads).item()
    assert curve(tmp_path, "grad_norm/total") == [(1, pytest.approx(true, rel=0.01))]
    assert clipped == [pytest.approx(1e-3, rel=0.01)]


def test_uniform_attention_gets_the_uniform_grade():
    scores = summary(train("run", *SMALL, "data=max", "model.scale=zero"))
    assert scores["metrics"]["val/on_target"] == pytest.approx(0.125)
    assert scores["metrics"]["entropy/layer0_head1"] == pytest.approx(2.0794, abs=1e-4)
    assert scores["baselines"]["uniform"]["val/on_target"] == pytest.approx(0.125)
