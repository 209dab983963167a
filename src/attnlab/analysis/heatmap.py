"""Attention maps as pictures. Pillow is quick enough to draw them during training."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from attnlab.analysis.fonts import ink, tick

# One palette holds 240 shades for the weights and 16 greys for the text.
SHADES = 240
RAMP = [(247, 251, 255), (158, 202, 225), (49, 130, 189), (8, 48, 107)]
_shades = [
    np.interp(np.linspace(0, 3, SHADES), range(4), channel) for channel in zip(*RAMP, strict=True)
]
PALETTE = bytes(np.vstack([np.transpose(_shades), np.linspace([255] * 3, 0, 16)]).astype(np.uint8))
TEXT = 14  # pixels


def plot_attention(
    weights: Any, labels: Sequence[Any] | None = None, average: bool = False
) -> Image.Image:
    """One example's weights, (heads, queries, keys) or (queries, keys), as an image.

    There is a panel for each head or, with `average`, one for their mean. `labels` name the keys.
    A notebook shows the result, and `.save("map.png")` writes it.
    """
    heads = np.array(weights.tolist(), ndmin=3)
    if heads.ndim != 3:
        raise ValueError(f"Give one layer and example, (heads, queries, keys), not {heads.shape}.")
    names = range(heads.shape[-1]) if labels is None else labels
    if len(names) != heads.shape[-1]:
        raise ValueError(f"There are {len(names)} labels for {heads.shape[-1]} keys.")
    heatmap = Heatmap([str(name) for name in names])
    if average:
        panels = [heatmap.draw(heads.mean(0), f"mean of {len(heads)} heads")]
    else:
        panels = [heatmap.draw(head, f"head {i}") for i, head in enumerate(heads)]
    (width, height), across = panels[0].size, math.ceil(len(panels) ** 0.5)
    sheet = Image.new("RGB", (width * across, height * math.ceil(len(panels) / across)), "white")
    for i, panel in enumerate(panels):
        sheet.paste(panel, (i % across * width, i // across * height))
    return sheet


def colour_range(weights: NDArray[np.floating]) -> tuple[float, float]:
    """0 to 1, unless a kernel's raw weights leave that range."""
    return min(0, round(float(weights.min()), 3)), max(1, round(float(weights.max()), 3))


class Heatmap:
    """Draws maps over one input. The axes are drawn once, and kept."""

    def __init__(self, labels: list[str]) -> None:
        self.labels = labels
        self.cell = max(11, 256 // len(labels))
        self.ticks = [ink(tick(label), min(TEXT, self.cell - 1)) for label in labels]
        self.margin = max(40, *(mask.width for mask in self.ticks)) + TEXT + 14
        self.frames: dict[tuple[int, int], NDArray[np.uint8]] = {}

    def draw(self, weights: NDArray[np.floating], title: str) -> Image.Image:
        rows, columns = weights.shape
        if weights.shape not in self.frames:
            self.frames[rows, columns] = self._frame(rows, columns)
        pixels = self.frames[rows, columns].copy()
        left, top, width, height = self.margin, 2 * TEXT, columns * self.cell, rows * self.cell

        low, high = colour_range(weights)
        power = 1 if low else 0.5  # the root shows small weights
        shades = ((weights - low) / (high - low)).clip(0, 1) ** power * (SHADES - 1)
        cells = shades.round().astype(np.uint8).repeat(self.cell, 0).repeat(self.cell, 1)
        pixels[top : top + height, left : left + width] = cells

        bar, right = max(height, 100), left + width + 14
        pixels[top : top + bar, right : right + 12] = np.linspace(SHADES - 1, 0, bar)[:, None]
        for share in (0, 0.5, 1):
            value = low + (high - low) * share ** (1 / power)
            _stamp(pixels, ink(f"{value:.2g}", 12), right + 15, top + int(bar * (1 - share)) - 8)
        _stamp(pixels, ink(title, TEXT), left, 4)
        image = Image.fromarray(pixels)
        image.putpalette(PALETTE)
        return image

    def _frame(self, rows: int, columns: int) -> NDArray[np.uint8]:
        cell, left, top = self.cell, self.margin, 2 * TEXT
        width, height = columns * cell, rows * cell
        sheet = Image.new("L", (left + width + 80, top + max(height + self.margin, 115)))
        ImageDraw.Draw(sheet).rectangle((left - 1, top - 1, left + width, top + height), outline=90)

        def ticks(count: int) -> list[Image.Image]:
            # Where the queries or keys are not the input's positions, they get numbers.
            same = count == len(self.ticks)
            return self.ticks if same else [ink(str(i), min(TEXT, cell - 1)) for i in range(count)]

        for i, mask in enumerate(ticks(rows)):
            sheet.paste(
                255, (left - 4 - mask.width, top + i * cell + (cell - mask.height) // 2), mask
            )
        upright = max(mask.width for mask in ticks(columns)) <= max(cell - 2, 13)
        for i, mask in enumerate(ticks(columns)):
            mask = mask if upright else mask.rotate(90, expand=True)
            sheet.paste(255, (left + i * cell + (cell - mask.width) // 2, top + height + 4), mask)
        keys, queries = ink("key", TEXT), ink("query", TEXT).rotate(90, expand=True)
        sheet.paste(255, (left + (width - keys.width) // 2, top + height + self.margin - 22), keys)
        sheet.paste(255, (2, top + (height - queries.height) // 2), queries)
        return _greys(sheet)


def _greys(mask: Image.Image) -> NDArray[np.uint8]:
    return np.asarray(mask) // 16 + np.uint8(SHADES)


def _stamp(pixels: NDArray[np.uint8], mask: Image.Image, x: int, y: int) -> None:
    area = pixels[y : y + mask.height, x : x + mask.width]
    area[:] = _greys(mask)[: area.shape[0], : area.shape[1]]
