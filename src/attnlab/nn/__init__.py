"""Attention and the layers around it. Depends on torch alone."""

from attnlab.nn.attention import attention
from attnlab.nn.blocks import ResidualFFN, TransformerBlock
from attnlab.nn.kernels import Hand, Sdpa
from attnlab.nn.masks import allowed_keys
from attnlab.nn.multihead import Heads, MultiHeadAttention
from attnlab.nn.weights import UnreadableWeightsError, attention_maps

__all__ = [
    "Hand",
    "Heads",
    "MultiHeadAttention",
    "ResidualFFN",
    "Sdpa",
    "TransformerBlock",
    "UnreadableWeightsError",
    "allowed_keys",
    "attention",
    "attention_maps",
]
