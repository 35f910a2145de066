"""Cut a report into sections by its headings, and tell what each heading stands for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from dragon_baseline.text.cues import cues_of, words_of

_TITLE = r"[^\W\d_][\w ,/&'()-]{1,50}?"
# At the start of a line, `Title:` or `# Title`; within a line, `TITLE:` after the end of a sentence.
ANY_HEADING = re.compile(
    rf"^[ \t]*(?:#+[ \t]*({_TITLE})[ \t:]*\r?$|(?:\d+[.)][ \t]*)?({_TITLE})[ \t]*:(?!\d))"
    r"|(?<=[.!?])[ \t]+([A-ZÄÖÜ][A-ZÄÖÜ /&]{3,40}):",
    re.MULTILINE,
)
# A heading that the language files know may also stand alone on its line, or before a colon anywhere.
SHORT_LINE = re.compile(r"^[ \t*=_-]*+([^\W\d_][^\n:.]{3,45}?)[ \t*=_.-]*+\r?$", re.MULTILINE)
COLON = re.compile(r":(?!\d)")
# What a title has beside its words: a date, or initials in brackets.
STAMP = re.compile(
    r"\([^()]*\)|\b(?:d\.?d\.?|start|begin|of|on|van|vom|du|del)(?!\w)|\d[\d /.-]*(?:[^\W\d_]+\.?(?: \d{4})?)?",
    re.IGNORECASE,
)
LONGEST_HEADING, LONGEST_TITLE = 6, 50  # in words, and in characters


class Role(IntEnum):
    """Encoders get these numbers as hints, so their order is fixed."""

    NONE = 0
    QUESTION = 1
    HISTORY = 2
    FAMILY = 3
    COMPARISON = 4
    FINDINGS = 5
    CONCLUSION = 6
    ADDENDUM = 7

    @property
    def is_referral(self) -> bool:
        """Whether it tells what was known before the examination."""
        return Role.QUESTION <= self <= Role.COMPARISON


@dataclass(frozen=True)
class Section:
    heading: str  # empty for text before any heading
    text: str
    written: str  # heading and text, letter for letter
    start: int = 0  # of the heading, in characters


class _Heading(NamedTuple):
    start: int
    end: int
    title: str


def split_sections(text: str, heading: str = "") -> list[Section]:
    """What comes before the text's first heading gets `heading`."""
    sections, start, body = [], 0, 0
    lead = f"{heading}: " if heading else ""
    for found in sorted(_headings(text)):
        if found.start >= body:
            sections.append(Section(heading, text[body : found.start].strip(), lead + text[start : found.start], start))
            heading, start, body, lead = found.title, found.start, found.end, ""
    sections.append(Section(heading, text[body:].strip(), f"{lead}{text[start:]}\n", start))
    return [section for section in sections if section.heading or section.text]


@lru_cache(maxsize=20_000)
def role_of(heading: str) -> Role | None:
    """None for a heading that the language files lack, such as `Lungs`."""
    kinds = [kind for cue in cues_of("headings").find(words_of(heading.replace("_", " "))) for kind in cue.kinds]
    if "addendum_end" in kinds:
        return Role.NONE
    return max((Role[kind.upper()] for kind in kinds if kind != "earlier_column"), default=None, key=_precedence)


def _precedence(role: Role) -> int:
    # What stands under `History and question` may be about the patient, and is no mere question.
    return role + 10 * (role is Role.FAMILY)


def _headings(text: str) -> Iterator[_Heading]:
    for found in ANY_HEADING.finditer(text):
        if len((title := found[found.lastindex or 0].strip()).split()) <= LONGEST_HEADING:
            yield _Heading(*found.span(), title)
    for found in SHORT_LINE.finditer(text):
        # A line that only ends a wrapped sentence is no heading.
        if _is_known(found[1]) and (found[1][0].isupper() or _follows_stop(text, found.start())):
            yield _Heading(*found.span(), found[1])
    for colon in COLON.finditer(text):
        before = text[max(colon.start() - LONGEST_TITLE, 0) : colon.start()].rpartition("\n")[2].rpartition(":")[2]
        for length, is_capital in _known_endings(before):
            if is_capital or _follows_stop(text, colon.start() - length):
                yield _Heading(colon.start() - length, colon.end(), before[-length:].strip())
                break


@lru_cache(maxsize=20_000)
def _known_endings(before: str) -> list[tuple[int, bool]]:
    """The length of each known title that this text ends in, and whether it has a capital."""
    titles = [before[word.start() :] for word in re.finditer(r"(?<!\S)[^\W\d_]", before)]
    return [(len(title), title[0].isupper()) for title in titles if _is_known(title)]


@lru_cache(maxsize=20_000)
def _is_known(title: str) -> bool:
    """Whether all of it is a heading of the language files. Only an addendum's may have a date."""
    headings, words = cues_of("headings"), words_of(title)
    if not (cue := headings.longest_at(words, 0)) or cue.kinds == {"earlier_column"}:
        return False
    return cue.end == len(words_of(STAMP.sub("", title)) if "addendum" in cue.kinds else words)


def _follows_stop(text: str, position: int) -> bool:
    before = text[max(position - 4, 0) : position]
    return not before.strip() or before.rstrip()[-1] in ".?!#" or before.replace("\r", "").endswith("\n\n")
