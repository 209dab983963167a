import numpy as np
import pytest
import torch

from attnlab import plot_attention
from attnlab.analysis.fonts import ink
from attnlab.analysis.heatmap import RAMP


def test_the_darkest_cell_is_where_the_weight_is():
    weights = torch.zeros(4, 4)
    weights[0, 3] = 1
    pixels = np.asarray(plot_attention(weights, "abcd"))[:, :-70]  # without the colour bar
    rows, columns = np.nonzero((pixels == RAMP[-1]).all(-1))
    assert len(rows) == 64 * 64
    assert rows.max() < pixels.shape[0] / 3 and columns.min() > pixels.shape[1] * 2 / 3


def test_by_head_or_averaged():
    weights, labels = torch.rand(4, 5, 5) - 0.5, ["<script>", "$x^$", "[bold]", "日", "\n"]
    assert (
        plot_attention(weights, labels).width
        == 2 * plot_attention(weights, labels, average=True).width
    )
    with pytest.raises(ValueError, match="one layer and example"):
        plot_attention(weights[None])


def test_characters_that_the_usual_font_lacks_are_still_told_apart():
    assert ink("日", 14).tobytes() != ink("本", 14).tobytes()
