"""A report as a list of sentences, each with its section, its place in a list or table, and its contexts."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragon_baseline.text import context as contexts
from dragon_baseline.text.context import scopes_of
from dragon_baseline.text.cues import cues_of, words_of
from dragon_baseline.text.sections import Role, Section, role_of, split_sections
from dragon_baseline.text.splitting import CELL_BORDER, Statement, find_statements

OF_ROLE = {
    Role.QUESTION: contexts.ASKED,
    Role.HISTORY: contexts.HISTORICAL,
    Role.FAMILY: contexts.OTHER_PERSON,
    Role.COMPARISON: contexts.PAST | contexts.EARLIER,
}
DATE = re.compile(r"(?:(\d\d?)[-/.])?(?:(\d\d?)[-/.])?((?:19|20)\d\d)(?:-(\d\d)-(\d\d))?")


@dataclass(slots=True)
class Sentence:
    start: int  # in the report
    text: str  # as long as in the report, but without the full stops that OCR puts at the end of a line
    heading: str = ""
    role: Role = Role.NONE
    entry: int = 0  # the number of the list's entry or the table's row that it is part of
    # What its section, the line that opens its list, or the head of a column says of it, from each character on.
    inherited: Sequence[tuple[int, int]] = ((0, 0),)

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def changes(self) -> list[tuple[int, int]]:
        """The characters at which the context of single words changes, each with the new one."""
        own = scopes_of(self.text).changes
        if len(self.inherited) == 1:
            return [(at, value | inherited) for at, value in own] if (inherited := self.inherited[0][1]) else own
        places = sorted({at for at, _ in (*own, *self.inherited)})
        return [(at, context_in(own, at) | context_in(self.inherited, at)) for at in places]


def read(text: str, heading: str = "") -> list[Sentence]:
    """`heading` is the name of the column or the part that the text is in."""
    sections = split_sections(text)
    statements = find_statements(text, [section.start for section in sections])
    starts, headings = [own.start for own in sections], [heading, *(own.heading or heading for own in sections)]
    sentences = [Sentence(own.start, own.text, headings[bisect_right(starts, own.start)]) for own in statements]
    _give_roles(sentences, statements, sections, role_of(heading) or Role.NONE)
    _number_entries(sentences, statements)
    return sentences


def _give_roles(
    sentences: Sequence[Sentence], statements: Sequence[Statement], sections: Sequence[Section], usual: Role
) -> None:
    starts = [own.start for own in statements]
    known = [(role, own) for own in sections if (role := role_of(own.heading)) is not None]
    firsts = [bisect_left(starts, section.start) for _, section in known]
    last_findings = max((at for at, (role, _) in enumerate(known) if role is Role.FINDINGS), default=-1)
    last_closing = max((at for at, (role, _) in enumerate(known) if role is Role.NONE), default=-1)
    roles, before, has_results = [usual] * len(sentences), Role.NONE, False
    for at, ((role, section), first, end) in enumerate(zip(known, firsts, [*firsts[1:], len(starts)], strict=False)):
        # An addendum that is closed may have any headings. One at the end may have a conclusion.
        if before is Role.ADDENDUM and (at < last_closing or (role is Role.CONCLUSION and has_results)):
            role = role and Role.ADDENDUM
        if role.is_referral:
            is_last = at == len(known) - 1
            length = _length_of_referral(statements[first:end], section, is_closed=at < last_findings, is_last=is_last)
            end = first + length
        roles[first:end] = [role] * (end - first)
        before, has_results = role, has_results or role in (Role.FINDINGS, Role.CONCLUSION)
    for sentence, role in zip(sentences, roles, strict=True):
        sentence.role = role
        if role in OF_ROLE:
            sentence.inherited = ((0, OF_ROLE[role]),)


def _length_of_referral(statements: Sequence[Statement], section: Section, *, is_closed: bool, is_last: bool) -> int:
    """In sentences. Findings often follow without a heading, and must not be taken for part of the question.

    So it ends at an empty line. If no heading announces the findings, it ends with its line or its list.
    """
    if not statements:
        return 0
    has_own_line = not statements[0].text.strip(" :.-*=_#").removeprefix(section.heading).strip()
    opening = 1 + has_own_line  # its heading and its first sentence
    is_one_line = not any(own.breaks for own in statements[opening:])
    if not is_closed and ((is_one_line and is_last) or role_of(section.heading) is Role.COMPARISON):
        return min(opening, len(statements))
    ends = (
        at
        for at, own in enumerate(statements[opening:], start=opening)
        if own.breaks > 1 or (own.breaks and not is_closed and not own.mark)
    )
    return next(ends, len(statements))


def _number_entries(sentences: Sequence[Sentence], statements: Sequence[Statement]) -> None:
    """An entry has what the line before its list says, as in `No signs of:`. A row has what its table's head says."""
    entry, lead, head = 0, 0, list[int]()
    for at, (sentence, own) in enumerate(zip(sentences, statements, strict=True)):
        before, is_next_row = statements[at - 1] if at else None, bool(at and own.is_row and statements[at - 1].is_row)
        if own.mark and not entry:
            lead = _context_of_lead(before.text) if before else 0
        if own.mark:
            entry = int(own.mark[:-1]) if own.mark[0].isdigit() else entry + 1
        elif is_next_row:
            entry += 1
        elif own.breaks or not at or sentence.role != sentences[at - 1].role:
            entry, head = 0, _contexts_of_columns(own.text) if own.is_row else []
        sentence.entry, inherited = entry, sentence.inherited[0][1]
        if is_next_row and any(head):
            cells = [0, *(border.end() for border in CELL_BORDER.finditer(own.text.rstrip(" |"), 1))]
            sentence.inherited = [(start, inherited | column) for start, column in zip(cells, head, strict=False)]
        elif own.mark and lead:
            sentence.inherited = ((0, inherited | lead),)


def _context_of_lead(line: str) -> int:
    if not line.endswith(":"):
        return 0
    asked = f"{line[:-1]} x"
    return scopes_of(asked).of_characters(len(asked) - 1, len(asked))


def _contexts_of_columns(head: str) -> list[int]:
    """A column holds earlier values if its name says so, or if its date is before that of another."""
    names = CELL_BORDER.split(head.strip(" |"))
    dates = [list(_readings_of_date(name)) for name in names]

    def is_earlier(at: int) -> bool:
        is_older = any(other and all(map(tuple.__lt__, dates[at], other)) for other in dates) and bool(dates[at])
        return is_older or any("earlier_column" in cue.kinds for cue in cues_of("headings").find(words_of(names[at])))

    return [contexts.EARLIER * is_earlier(at) for at in range(len(names))]


def _readings_of_date(text: str) -> Iterator[tuple[int, ...]]:
    """Year, month and day, once with the day first and once with the month first."""
    if found := DATE.search(text):
        one, other, year, month, day = (int(part or 0) for part in found.groups())
        for own in ((other, one), (one, other)):
            yield year, *((month, day) if month else own if 0 < own[0] <= 12 else own[::-1])


def context_in(changes: Sequence[tuple[int, int]], position: int) -> int:
    """At one character, from a list such as `Sentence.changes`."""
    return changes[max(bisect_right(changes, position, key=lambda change: change[0]) - 1, 0)][1]
