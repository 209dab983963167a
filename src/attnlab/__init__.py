"""Train small attention models and see what they learned."""

# Lazy, so that help, config errors and reports do not wait for torch.
lazy from attnlab.analysis.heatmap import plot_attention
lazy from attnlab.nn import MultiHeadAttention, TransformerBlock, attention, attention_maps
lazy from attnlab.runs.load import load_run

__version__ = "0.1.0"
__all__ = [
    "MultiHeadAttention",
    "TransformerBlock",
    "attention",
    "attention_maps",
    "load_run",
    "plot_attention",
]
