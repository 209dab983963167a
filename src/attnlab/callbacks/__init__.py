"""Callbacks that watch a run. None of them changes its weights."""

from attnlab.callbacks.attention_maps import AttentionMaps
from attnlab.callbacks.grad_norms import GradNorms
from attnlab.callbacks.grades import Grades

__all__ = ["AttentionMaps", "GradNorms", "Grades"]
