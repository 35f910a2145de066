"""A table of text cells that is read row by row, whatever file it came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.task.checks import MAX_CHARACTERS
from dragon_baseline.task.target import list_names

INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff\xad"))


class ExactNumber(str):
    """A cell that its file stores as a number, so that its point is sure to mark decimals."""


class WholeNumber(str):
    """A cell that its file stores as a number without decimals."""


class StoredDate(str):
    """A cell that its file stores as a date."""


class Row(NamedTuple):
    number: int  # as a spreadsheet or an editor shows it
    cells: list[str]  # exactly as written, so that `007` and `NA` stay what they are; a list or object as JSON


@dataclass(frozen=True)
class Table:
    source: str  # for messages
    columns: list[str]
    read: Callable[[], Iterable[Row]]
    has_header: bool = True  # if this is in doubt, `columns` may hold a patient's row
    with_markup: "Table | None" = None  # the same table, before its cells of RTF or HTML became plain text

    def rows(self) -> Iterator[Row]:
        """Read the rows from the top and skip the empty ones. Each row has a cell for each column."""
        width = len(self.columns)
        for number, cells in self.read():
            if any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{self.source}: row {number} has {len(cells)} cells, but the header has {width}. "
                    "Put quotes around text that holds the separator."
                )
            if max(map(len, cells), default=0) >= MAX_CHARACTERS:
                raise InputError(f"{self.source}: row {number}: a cell is over {MAX_CHARACTERS:,} characters")
            if any(map(str.strip, cells)):
                yield Row(number, cells[:width] + [""] * (width - len(cells)))

    def find(self, name: str) -> int:
        """A column's position. Case, spacing and underscores only count where they tell two columns apart."""
        for key in (str, fold, name_key):
            if found := [at for at, column in enumerate(self.columns) if key(column) == key(name)]:
                break
        if len(found) > 1:
            raise InputError(f"{self.source}: {len(found)} columns are named {name!r}")
        if not found and not self.has_header:
            raise InputError(
                f"{self.source}: no column is named {name!r}, and the header seems to be missing. "
                "The first row must name the columns. It is not shown here, as it may be a patient's."
            )
        if not found:
            named = [column for column in self.columns if 0 < len(column) <= 60]
            raise InputError(f"{self.source}: no column is named {name!r}; there are {list_names(named, most=40)}")
        return found[0]

    def has(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.columns)


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case and spacing."""
    visible = text if text.isascii() else unicodedata.normalize("NFC", text).translate(INVISIBLE)
    return " ".join(visible.casefold().split())


def in_either_encoding(text: str) -> str:
    """A pattern for this text, whether an accent is one character with its letter or follows it."""
    forms = ((sign, unicodedata.normalize("NFD", sign)) for sign in unicodedata.normalize("NFC", text))
    return "".join(re.escape(one) if one == other else f"(?:{one}|{other})" for one, other in forms)


def name_key(column: str) -> str:
    """The same for `tumour_size` and `Tumour Size`."""
    return fold(column.replace("_", " ")) or column


def plain(name: str) -> str:
    """A name without the differences that typing brings: `Past_Hx` and `past hx` are the same."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def list_rows(rows: Sequence[int], most: int = 20) -> str:
    return ", ".join(map(str, rows[:most])) + " and more" * (len(rows) > most)


def warn_of_rows(rows: Sequence[int], what: str, column: str = "") -> None:
    if rows:
        logger.warning(f"{len(rows):,} rows{f' of {column!r}' if column else ''} {what}: {list_rows(rows)}.")
