"""A report whose sentences, clauses, amounts and dates all have their place in one text."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from dragon_baseline.answers.archive import ReportRow
from dragon_baseline.text.amounts import Amount, find_amounts
from dragon_baseline.text.context import Context
from dragon_baseline.text.cues import without_accents
from dragon_baseline.text.dates import DateOrder, WrittenDate, find_dates
from dragon_baseline.text.measurements import Time
from dragon_baseline.text.places import BETWEEN_COLUMNS, Place
from dragon_baseline.text.reading import Sentence, context_in, read
from dragon_baseline.text.terms import WORD

AND = r"and|en|und|et|y|plus|as\swell\sas|alsmede|evenals|sowie|but|maar|while|terwijl"
# A clause ends at none of these: in brackets, in `March 3, 2021`, between `6 and 4 mm`, or in `left and right lobes`.
CLAUSE_END = re.compile(
    rf"""(?ix)(?: (?<=:)\ *\r?\n\s* | \n\ *(?=[^\w\s])
    | [,;]\s+(?!(?:19|20)\d\d\b)
    | (?<!left)(?<!right)(?<!linker)(?<!rechter)(?<!upper)(?<!mid)(?<!middle)(?<![-\d,;])\s(?=(?:{AND})\s)
    | (?<=\d)\s(?=(?:{AND})\s\D)
    )(?![^()]{{0,200}}\))"""
)
IN_SERIES = re.compile(rf",? (?:{AND}) |, ")
# `Niet-verkalkte nodus` denies no nodule, and `3 jun. 2021` ends no sentence.
MISLEADING = re.compile(r"(?i)(?<=\bniet)-(?=\w)|(?<=\bnicht)-(?=\w)|(?<=\d [a-z]{3})\.(?= '?\d)")
LONGEST_CLAUSE = 400  # characters

Span = tuple[int, int]


class Token(NamedTuple):
    word: str  # in lower case, without accents
    start: int
    end: int

    @classmethod
    def split(cls, text: str, start: int = 0, end: int = sys.maxsize) -> list[Self]:
        return [cls(without_accents(found[0].lower()), *found.span()) for found in WORD.finditer(text, start, end)]


class Document:
    def __init__(self, parts: Sequence[tuple[str, str]], today: date | None = None, order: DateOrder | None = None):
        """Each part has a heading, which may be empty. `today` is the report's own date."""
        self.text, self.today, self._order = BETWEEN_COLUMNS.join(text for _, text in parts), today, order
        self._part_starts = list(accumulate((len(text + BETWEEN_COLUMNS) for _, text in parts), initial=0))
        self.sentences: list[Sentence] = []
        for (heading, text), start in zip(parts, self._part_starts, strict=False):
            for sentence in read(MISLEADING.sub("_", text), heading):
                sentence.start += start
                self.sentences.append(sentence)
        self._starts = [sentence.start for sentence in self.sentences]
        self._amounts: dict[tuple[int, str], list[Amount]] = {}

    @classmethod
    def of(cls, report: ReportRow, columns: Sequence[str]) -> Self:
        parts = list(zip(columns if len(columns) > 1 else [""], report.cells, strict=True))
        return cls(parts, report.date and report.date.date(), report.date_order)

    def __getitem__(self, span: Span) -> str:
        return self.text[span[0] : span[1]]

    def place(self, span: Span) -> Place:
        column = bisect_right(self._part_starts, span[0]) - 1
        return Place(column, span[0] - self._part_starts[column], span[1] - self._part_starts[column])

    def sentence_at(self, position: int) -> Sentence:
        return self.sentences[max(bisect_right(self._starts, position) - 1, 0)]

    def context(self, position: int) -> Context:
        sentence = self.sentence_at(position)
        return Context(context_in(sentence.changes(), position - sentence.start))

    def clauses(self, sentence: Sentence) -> list[Span]:
        cuts = [0, *(at for found in CLAUSE_END.finditer(sentence.text) for at in found.span()), len(sentence.text)]
        return [
            (sentence.start + at, sentence.start + min(at + LONGEST_CLAUSE, end))
            for start, end in zip(cuts[::2], cuts[1::2], strict=True)
            for at in range(start, end, LONGEST_CLAUSE)
        ]

    def tokens(self, *spans: Span) -> list[Token]:
        return [token for span in spans for token in Token.split(self.text, *span)]

    def stems(self, *spans: Span) -> list[str]:
        """For features. All numbers are alike."""
        return ["0" if one.word.isdigit() else one.word[:7] for one in self.tokens(*spans)]

    def amounts(self, span: Span, unit: str) -> list[Amount]:
        """Those that start in a part of one sentence."""
        sentence = self.sentence_at(span[0])
        if (sentence.start, unit) not in self._amounts:
            self._amounts[sentence.start, unit] = self._read_amounts(sentence, unit)
        return [own for own in self._amounts[sentence.start, unit] if span[0] <= own.start < span[1]]

    def _read_amounts(self, sentence: Sentence, unit: str) -> list[Amount]:
        text = sentence.text
        amounts, changes = find_amounts(text, unit) if re.search(r"\d", text) else [], sentence.changes()
        for at, (one, following) in reversed(list(enumerate(pairwise(amounts)))):  # the 6 of `6 and 4 mm`
            if amounts[at + 1].has_unit > one.has_unit and IN_SERIES.fullmatch(text, one.end, following.start):
                written = f"{one.written} {amounts[at + 1].written.partition(' ')[2]}"
                for alone in find_amounts(written, unit):
                    amounts[at] = one._replace(value=alone.value, written=written, has_unit=True)

        def is_earlier(one: Amount) -> bool:
            is_start = text.endswith(" from ", 0, one.start) and " to " not in text[one.start : one.end + 8]
            return is_start or bool(context_in(changes, one.start) & Context.EARLIER)

        return [
            one._replace(
                start=sentence.start + one.start,
                end=sentence.start + one.end,
                time=Time.EARLIER if is_earlier(one) else one.time,
            )
            for one in amounts
        ]

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return find_dates(self.text, self.today, self._order) if self.sentences else []


def lies_in(position: int, spans: Iterable[Span]) -> bool:
    return any(start <= position < end for start, end in spans)
