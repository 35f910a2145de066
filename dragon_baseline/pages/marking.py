"""Cut a text into pieces, for a template to mark some of them."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple


class Mark(NamedTuple):
    start: int
    end: int
    label: str


class Piece(NamedTuple):
    text: str
    is_marked: bool
    labels: list[str]  # of the marks that end with it


def mark_up(text: str, marks: Iterable[Mark]) -> list[Piece]:
    """Marks may overlap."""
    marks = list(marks)
    cuts = sorted({0, len(text), *(mark.start for mark in marks), *(mark.end for mark in marks)})
    return [
        Piece(
            text[start:end],
            any(mark.start <= start < mark.end for mark in marks),
            [mark.label for mark in marks if mark.end == end and mark.label],
        )
        for start, end in pairwise(cuts)
    ]
