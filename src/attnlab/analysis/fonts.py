"""Draw any label as text, in whichever installed font has its characters."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
lazy from matplotlib import font_manager

from attnlab.terminal import printable

BLANKS = {" ": "␣", "\n": "↵", "\t": "→"}


def tick(label: str) -> str:
    """A token as it is shown on an axis, where a blank must still be seen."""
    return BLANKS.get(label) or printable(label, keep="")


@cache
def font_for(text: str) -> str | None:
    """The path of a font that covers the text, if there is one."""
    spec = find_spec("matplotlib")  # located, not imported, which would be slow
    assert spec is not None and spec.origin is not None
    usual = str(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf")
    if all(c.isascii() or c in BLANKS.values() for c in text):
        return usual
    for path in [usual, *_system_fonts()]:
        if all(font_manager.get_font(path).get_char_index(ord(c)) for c in text):
            return path
    return None


@cache
def _system_fonts() -> list[str]:
    paths = {font.fname for font in font_manager.fontManager.ttflist}
    usable = (path for path in paths if "LastResort" not in path and Path(path).exists())
    return sorted(usable, key=lambda path: ("Regular" not in path, path))


def ink(text: str, size: int) -> Image.Image:
    """The text as a mask, white on black. With no font for it, its code points are drawn."""
    if font_for(text) is None:
        text = " ".join(f"U+{ord(c):04X}" for c in text)
    font = _font(font_for(text), size)
    mask = Image.new("L", (int(font.getlength(text)) + 2, size + 4))
    ImageDraw.Draw(mask).text((1, mask.height / 2), text, 255, font, anchor="lm")
    return mask


@cache
def _font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
