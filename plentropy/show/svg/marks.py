"""Lettering and shapes, as markup.

The viewer's fonts cannot be measured here. So each line is given Helvetica's width, and told to
take just that much: with any other font it is a little stretched or squeezed, but overlaps nothing.
"""

from __future__ import annotations

import unicodedata
from functools import cache
from html import escape
from typing import NamedTuple

from rich.cells import cell_len

from plentropy.show.wrapping import Piece, wrapped

INK = "currentColor"
FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"

_EMS = {
    0.22: "'ijl",
    0.28: " !,./:;I[\\]ft·|",
    0.33: '()-`r{}"',
    0.39: "*",
    0.5: "Jcksvxyz^",
    0.556: "#$0123456789?L_abdeghnopqu",
    0.58: "+<=>~×",
    0.61: "FTZ",
    0.67: "&ABEKPSVXY",
    0.72: "CDHNRUw",
    0.78: "GOQ",
    0.83: "Mm",
    0.89: "%",
    1.0: "W@…→",
}
_LETTER_EMS = {letter: ems for ems, letters in _EMS.items() for letter in letters}


@cache
def _ems(letter: str, bold: bool) -> float:
    unaccented = unicodedata.normalize("NFD", letter)[0]
    if unaccented in _LETTER_EMS:
        ems = _LETTER_EMS[unaccented]
    elif cell_len(letter) != 1:
        return (0.0, 0.0, 1.2 if unicodedata.category(letter) == "So" else 1.0)[cell_len(letter)]
    else:
        ems = 0.74 if letter.isupper() else 0.56
    return ems + 0.04 * (bold and letter.isalpha())


class Font(NamedTuple):
    size: float
    bold: bool = False
    faint: bool = False

    @property
    def pitch(self) -> int:
        """From one baseline to the next."""
        return round(1.3 * self.size)

    def width(self, text: str) -> float:
        return self.size * sum(_ems(letter, self.bold) for letter in text)

    def lines(self, pieces: list[Piece], width: float) -> list[str]:
        return wrapped(pieces, width, self.width)

    def write(self, text: str, left: float, baseline: float) -> str:
        if not text:
            return ""
        style = ' font-weight="bold"' * self.bold + ' fill-opacity=".7"' * self.faint
        return (
            f'<text x="{left:.1f}" y="{baseline:.0f}" font-size="{self.size}"{style} '
            f'textLength="{self.width(text):.1f}" lengthAdjust="spacingAndGlyphs">'
            f"{escape(text, quote=False)}</text>"
        )

    def write_before(self, text: str, right: float, baseline: float) -> str:
        return self.write(text, right - self.width(text), baseline)


def patch(
    left: float, top: float, width: float, height: float, colour: str, opacity: float = 1.0
) -> str:
    faded = f' fill-opacity="{opacity:.2f}"' * (opacity < 1)
    return (
        f'<rect x="{left:.1f}" y="{top:.1f}" width="{width:.1f}" height="{height:.1f}" '
        f'fill="{colour}"{faded}/>'
    )


def frame(width: float, height: float, colour: str, tint: float, *, edge: float) -> str:
    """A card's outline. `tint` and `edge` are the opacities of its fill and its border."""
    return (
        f'<rect width="{width:.0f}" height="{height:.0f}" rx="6" fill="{colour}" '
        f'fill-opacity="{tint:.2f}" stroke="{colour}" stroke-opacity="{edge:.2f}"/>'
    )


def moved(markup: str, left: float, top: float, attributes: str = "") -> str:
    return f'<g transform="translate({left:.0f} {top:.0f})"{attributes}>{markup}</g>'


def tooltip(text: str) -> str:
    return f"<title>{escape(text, quote=False)}</title>"
