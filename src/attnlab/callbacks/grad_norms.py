import math
import re
from collections import defaultdict
from typing import Any

import torch
from lightning import Callback, Trainer


class GradNorms(Callback):
    """Logs gradient norms in total and by layer: with no loss scale, and before clipping."""

    def on_before_optimizer_step(self, trainer: Trainer, module: Any, optimizer: Any) -> None:
        if not (trainer.logger and module.logs_this_step()):
            return
        grads = {name: p.grad for name, p in module.model.named_parameters() if p.grad is not None}
        norms = torch.stack(torch._foreach_norm(list(grads.values()))).tolist()
        layers = defaultdict(list, total=norms)
        for name, norm in zip(grads, norms, strict=True):
            layers[re.split(r"\.(?!\d)", name)[0]].append(norm)  # "blocks.3.ffn..." -> "blocks.3"
        totals = {f"grad_norm/{layer}": math.hypot(*parts) for layer, parts in layers.items()}
        trainer.logger.log_metrics(totals, trainer.global_step + 1)
