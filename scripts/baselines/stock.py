"""The same training in stock Lightning under stock Hydra: a default Trainer with TensorBoard,
a progress bar and `self.log` on each step. It is spared validation, and per-sample data loading.

python scripts/baselines/stock.py [-m] model=findmax steps=1501 seed=0 prints the seconds taken.
"""

import time

import hydra
import lightning
import torch
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig
from plain import RATES, make_batch, make_loss, make_model

ConfigStore.instance().store(
    "stock", {"model": "findmax", "steps": 1501, "seed": 0, "accelerator": "cpu"}
)


class Module(lightning.LightningModule):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model, self.measure, self.rate = make_model(name), make_loss(name), RATES[name]

    def training_step(self, batch: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        loss = self.measure(self.model(batch[0]), batch[1])
        self.log("train/loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.rate)


@hydra.main(version_base="1.3", config_name="stock")
def main(config: DictConfig) -> None:
    lightning.seed_everything(config.seed)
    name = config.model
    clip = None if name == "findmax" else 1.0
    trainer = lightning.Trainer(
        max_steps=config.steps, accelerator=config.accelerator, devices=1, gradient_clip_val=clip
    )
    print(f"Training {name}", flush=True)
    module, start = Module(name), time.perf_counter()
    trainer.fit(module, (make_batch(name) for _ in range(config.steps)))
    print(f"\nFinished after {time.perf_counter() - start:.2f} s", flush=True)


if __name__ == "__main__":
    main()
