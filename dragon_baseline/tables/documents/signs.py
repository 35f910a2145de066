"""What the formats have in common: raised digits, fonts of symbols, and the numbers of a list."""

import re
from functools import cache
from string import ascii_lowercase

from dragon_baseline.errors import needs_extra

RAISED = "\ue000"  # marks where raised text begins, so that 10⁹ does not become 109
PRIVATE_USE = 0xF000  # Word stores a symbol's code in its font with this added
BULLET = "*"
ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9}
ROMAN |= {"v": 5, "iv": 4, "i": 1}


class Unreadable(Exception):
    """A document that gives no report. The message says what it is, such as `damaged`."""


def with_powers(text: str) -> str:
    return re.sub(rf"(?<=\d){RAISED}+([-\u2212]?{RAISED}*\d[\d{RAISED}]*)", r"^\1", text).replace(RAISED, "")


@cache
def symbols(font: str) -> dict[int, int]:
    """What a font such as Symbol or Wingdings draws for each code, for `str.translate`. Empty for any other font."""
    with needs_extra("documents"):
        from mammoth.docx.dingbats import dingbats
    drawn = {code: sign for (name, code), sign in dingbats.items() if name.casefold() == font.strip().casefold()}
    return drawn | {PRIVATE_USE + code: sign for code, sign in drawn.items()}


def numeral(number: int, kind: str) -> str:
    """An item's number in a list. `kind` is how the first item is written: `1`, `a`, `A`, `i` or `I`."""
    if kind.lower() not in ("a", "i") or not 0 < number < 4_000:
        return str(number)
    rounds, letter = divmod(number - 1, len(ascii_lowercase))
    text = ascii_lowercase[letter] * (rounds + 1)
    if kind.lower() == "i":
        text = ""
        for letters, worth in ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if kind.isupper() else text
