"""Line plots, as files and as SVG for pages."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from attnlab.terminal import printable

STYLE: Any = {
    "text.parse_math": False,  # a label such as $x^$ is text
    "svg.fonttype": "none",  # the browser draws the text, in its own fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}
COLOURS = matplotlib.colormaps["tab10"].colors  # type: ignore[attr-defined]


@dataclass
class Line:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    band: Sequence[float | None] | None = None  # half-widths


@dataclass
class Panel:
    x_label: str
    y_label: str
    lines: list[Line]
    title: str = ""
    log: Literal["", "x", "y", "xy"] = ""
    levels: dict[str, float] = field(default_factory=dict)  # dotted, such as chance


def to_png(panels: list[Panel]) -> bytes:
    return _render(panels, (5.2 * len(panels), 3.8), "png", {"Software": None})


def to_svg(panel: Panel) -> str:
    svg = _render([panel], (9, 4.2), "svg", dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return svg[svg.index(b"<svg") :].decode()


def _render(panels: list[Panel], size: tuple[float, float], kind: str, metadata: Any) -> bytes:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout|Data has no positive")
        figure = Figure(size, dpi=120, layout="constrained")
        for axes, panel in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True
        ):
            _draw(axes, panel)
        figure.savefig(file := io.BytesIO(), format=kind, metadata=metadata)
    return file.getvalue()


def _draw(axes: Any, panel: Panel) -> None:
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, title=printable(panel.title))
    if "y" in panel.log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(lambda y, _: f"{y:g}")
        axes.yaxis.set_minor_formatter(lambda y, _: "")
    if "x" in panel.log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        places = sorted({x for line in panel.lines for x in line.x})
        axes.set_xticks(places, [f"{x:g}" for x in places])
    handles = []
    for i, line in enumerate(panel.lines):
        style = {"color": COLOURS[i % 10], "linestyle": ("-", "--", "-.")[i // 10 % 3]}
        handles += axes.plot(line.x, line.y, marker="o" if len(line.x) < 12 else "", ms=4, **style)
    for value in panel.levels.values():
        handles.append(axes.axhline(value, color="grey", linestyle=":"))
    if "y" in panel.log:
        axes.set_ylim(axes.get_ylim())  # a band that reaches below 0 must not stretch the axis
    is_share = panel.y_label.endswith(("accuracy", "on_target"))
    for i, line in enumerate(panel.lines):
        if line.band:
            half = np.array([half or 0 for half in line.band])
            edges = np.clip([line.y - half, line.y + half], 0, 1 if is_share else None)
            axes.fill_between(line.x, *edges, color=COLOURS[i % 10], alpha=0.15, lw=0)
    labels = [printable(line.label) for line in panel.lines] + list(panel.levels)
    axes.legend(handles, labels, frameon=False, fontsize="small")
