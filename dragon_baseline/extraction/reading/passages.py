"""Cut a report into the passages that readers are shown."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.text.context import Context, scopes_of
from dragon_baseline.text.measurements import only_measures
from dragon_baseline.text.reading import Sentence, context_in, read
from dragon_baseline.text.sections import Role
from dragon_baseline.text.splitting import split_text
from dragon_baseline.text.terms import Word, split_words

LONGEST_PASSAGE = 320  # characters


@dataclass(frozen=True, eq=False)
class Passage:
    text: str  # as readers get it, with broken lines joined
    quote: str  # as the report has it
    heading: str
    role: Role
    changes: Sequence[tuple[int, int]]  # as `Sentence.changes`, in `text`

    @classmethod
    def alone(cls, quote: str, heading: str = "") -> Self:
        """A phrase that is read without what stands around it."""
        return cls(text := _tidy(quote), quote, heading, Role.NONE, scopes_of(text).changes)

    @cached_property
    def words(self) -> list[Word]:
        return split_words(self.text)

    def context(self, start: int, end: int) -> Context:
        """A cue may stand within a term, as in `the heart is not enlarged`, and then only reaches its last word."""
        return Context(context_in(self.changes, start) | context_in(self.changes, end - 1))


def split_passages(report: ClinicalReport) -> list[Passage]:
    return [passage for heading, text in report.parts for passage in _passages(text, heading)]


def _passages(text: str, heading: str) -> Iterator[Passage]:
    """A sentence that only gives a size, such as `It measures 9 mm`, stays with the one before it."""
    groups: list[list[Sentence]] = []
    for sentence in read(text, heading):
        first = groups[-1][0] if groups else None
        is_near = first and sentence.end - first.start <= LONGEST_PASSAGE and first.role is sentence.role
        if is_near and only_measures(sentence.text):
            groups[-1].append(sentence)
        else:
            groups.append([sentence])
    for group in groups:
        first = group[0]
        whole = "".join(
            " " * (own.start - before.end) + own.text for before, own in zip([first, *group], group, strict=False)
        )
        changes = [(own.start - first.start + at, context) for own in group for at, context in own.changes()]
        # The name of a column is the key of what opens it.
        lead = f"{heading}: " if heading and group is groups[0] and first.heading == heading else ""
        for start, piece in split_text(whole, lambda piece: len(piece) <= LONGEST_PASSAGE, guess=LONGEST_PASSAGE):
            own = [(0, context_in(changes, start))]
            own += [
                (len(_tidy(f"{piece[: at - start]}x")) - 1, new) for at, new in changes if 0 < at - start < len(piece)
            ]
            quote = text[first.start + start :][: len(piece)].strip()
            if lead and not start:
                own = _under_key(lead, piece, own)
            yield Passage(lead * (not start) + _tidy(piece), quote, first.heading, first.role, own)


def _under_key(key: str, value: str, changes: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    of_key = [change for change in scopes_of(key + value).changes if change[0] < len(key)]
    return of_key + [(at + len(key), context) for at, context in changes]


def _tidy(text: str) -> str:
    """The cells of a table stay apart, or `12` and `100` would read as one number."""
    return " ".join(re.sub(r"(?<=\d)(?:\t| {3,})\s*(?=\d)", " | ", text).split())
