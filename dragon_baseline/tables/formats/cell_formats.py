"""Numbers that a workbook shows with leading zeros, as the id 000123. The fast reader gives no cell formats."""

import re
import warnings
import zipfile
from html import unescape
from pathlib import Path

from dragon_baseline.errors import needs_extra

# A format of digits and fixed text, such as 000000, 000-00-0000 or "P"0000.
PIECE = re.compile(r'"([^"]*)"|\\(.)|([-/ ()])|([0#])')
PADDED = re.compile(rf"(?:{PIECE.pattern})+")
# The record of such a format in the old binary file: its type, length, number, size and encoding, then zeros.
XLS_PADDED = re.compile(rb"\x1e\x04.\0....(?:\x0000+|\x010\0(?:0\0)+)", re.DOTALL)


def padded_numbers(path: Path, sheet: str) -> dict[tuple[int, int], str]:
    """What such cells show, by row and column from 0. The slow reader runs only if the workbook has such a format."""
    codes = re.findall(r'formatCode="([^"]*)"', _part(path, "xl/styles.xml").decode(errors="replace"))
    padded = {code for code in map(unescape, codes) if PADDED.fullmatch(code) and _show(1, code) != "1"}
    if not padded:
        return {}
    with needs_extra("tables"):
        import openpyxl
    # It warns of each feature of Excel that it does not know.
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()  # some programs record a wrong size
        return {
            (cell.row - 1, cell.column - 1): _show(int(cell.value), cell.number_format)
            for row in cells.iter_rows()
            for cell in row
            if type(cell.value) in (int, float) and cell.number_format in padded and cell.value == abs(int(cell.value))
        }


def has_padded_xls_numbers(path: Path) -> bool:
    return path.suffix.lower() == ".xls" and XLS_PADDED.search(path.read_bytes()) is not None


def _part(path: Path, name: str) -> bytes:
    if not zipfile.is_zipfile(path):
        return b""
    with zipfile.ZipFile(path) as archive:
        return archive.read(name) if name in archive.namelist() else b""


def _show(number: int, code: str) -> str:
    """Fill the format's places with digits from the right. The first place takes all that are left."""
    pieces, digits, shown = PIECE.findall(code), str(number), ""
    places = sum(bool(piece[3]) for piece in pieces)
    for *fixed, place in reversed(pieces):
        places -= bool(place)
        taken = "" if not place else digits[-1:] if places else digits
        digits = digits.removesuffix(taken)
        shown = ("".join(fixed) or taken or place.strip("#")) + shown
    return shown.strip()
