"""Lightning's Trainer, with the parts that would lose or change work switched off."""

from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from attnlab.runs import ranks
from attnlab.runs.keeper import WholeCheckpoints


def make_trainer(devices: list[torch.device], **options: Any) -> Trainer:
    several, kind = ranks.is_rank(), devices[0].type
    # Looking for unused parameters also keeps the gradient buckets fixed, and with them the order
    # of the sums, which a resumed run must repeat.
    strategy = DDPStrategy(find_unused_parameters=True) if several else "auto"
    trainer = Trainer(
        accelerator=kind,
        devices=[device.index for device in devices] if kind == "cuda" else len(devices),
        strategy=strategy,
        plugins=[
            WholeCheckpoints(),
            TorchElasticEnvironment() if several else LightningEnvironment(),
        ],
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_autolog_hparams=False,
        inference_mode=False,
        **options,
    )
    # Its SIGTERM handler exits with 0 and saves nothing, and there is no argument to decline it.
    trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
    return trainer
