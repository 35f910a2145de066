"""How a row's text cells become a case."""

import hashlib
from collections.abc import Sequence
from enum import StrEnum

from pydantic import BaseModel

from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.tables.table import fold
from dragon_baseline.task.cases import Case
from dragon_baseline.task.labels import Label
from dragon_baseline.text.entities import Words

LONGEST_QUESTION = 40  # words


class TextMode(StrEnum):
    """What `--text-as` takes."""

    PAIR = "pair"
    ONE = "one"


class Texts(BaseModel):
    columns: list[str]
    is_pair: bool = False  # a report and a short question about it; other columns are read as one text
    as_words: bool = False

    @classmethod
    def for_rows(
        cls, columns: Sequence[str], rows: Sequence[Sequence[str]], *, as_words: bool, mode: TextMode | None = None
    ) -> "Texts":
        """Unless the user says how, two columns are a pair if one of them is short. The choice is logged."""
        if mode is TextMode.PAIR and len(columns) != 2:
            raise InputError(f"--text-as pair takes two text columns, not {len(columns)}")
        is_pair = mode is TextMode.PAIR
        if len(columns) == 2 and rows and not mode:
            lengths = [sorted(len(cell.split()) for cell in cells) for cells in zip(*rows, strict=True)]
            is_pair = min(own[int(0.9 * len(own))] for own in lengths) <= LONGEST_QUESTION
        if len(columns) > 1:
            how = "a pair: a report and a short question about it" if is_pair else "one text"
            other = f" (--text-as {'one' if is_pair else 'pair'} changes that)" * (len(columns) == 2 and not mode)
            logger.info(f"The text columns {' and '.join(map(repr, columns))} are read as {how}{other}")
        return cls(columns=list(columns), is_pair=is_pair, as_words=as_words)

    @property
    def input_name(self) -> str:
        return "text_parts" if self.is_pair or self.as_words else "text"

    def case(self, uid: str, cells: Sequence[str], label: Label = None) -> Case:
        if self.as_words:
            return Case(uid, Words.of(cells[0]).words, label)
        return Case(uid, list(cells) if self.is_pair else ["\n\n".join(cells)], label)


def digest(cells: Sequence[str]) -> int:
    """64 bits that are the same for copies of a report, whatever their case and spacing."""
    text = fold(" ".join(cells)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())
