"""Train small attention models and see what they learned."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from attnlab.analysis.heatmap import plot_attention
    from attnlab.nn import MultiHeadAttention, TransformerBlock, attention, attention_maps
    from attnlab.runs.load import load_run

__version__ = "0.1.0"
__all__ = [
    "MultiHeadAttention",
    "TransformerBlock",
    "attention",
    "attention_maps",
    "load_run",
    "plot_attention",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that help, config errors and reports do not wait for torch.
    if name not in __all__:
        raise AttributeError(f"module 'attnlab' has no attribute {name!r}")
    home = {"load_run": "runs.load", "plot_attention": "analysis.heatmap"}.get(name, "nn")
    return getattr(import_module(f"attnlab.{home}"), name)
