"""Cut a report into sections by its headings, and into sentences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dragon_baseline.tables.schema import Schema, plain

_TITLE = r"[^\W\d_][\w ,/&'()-]{1,50}?"
# At the start of a line, `Title:` or `# Title`; within a line, `TITLE:` after the end of a sentence.
HEADING = re.compile(
    rf"^[ \t]*(?:#+[ \t]*({_TITLE})[ \t:]*\r?$|(?:\d+[.)][ \t]*)?({_TITLE})[ \t]*:(?!\d))"
    r"|(?<=[.!?])[ \t]+([A-ZÄÖÜ][A-ZÄÖÜ /&]{3,40}|Findings?|Impressions?|Conclusions?|Befund|Beurteilung):",
    re.MULTILINE,
)
LONGEST_HEADING = 6  # words

SENTENCE_END = re.compile(r"(?<![.!?])[.!?]++[\"')\]]*+(?=\s|$)|(?<=\w\w)\.(?=[A-Z][a-z]+\b)|\n(?:[ \t\r]*+\n)?")
# A line break after these only wraps the text, as does one between a long line and a small letter or a number.
LOOSE_END = re.compile(r"(?i)(?:,|\b(?:the|a|an|of|in|at|to|with|without|and|or|no|not|is|are))[ \t\r]*\Z")
LINE_GOES_ON = re.compile(r"[ \t]*(?:[a-zäöü(]|\d+(?:\.\d|[^\d.)]))")
WRAPPED_LINE = 50  # characters, at least
# A full stop after these does not end a sentence.
ABBREVIATION = re.compile(r"(?i)(?:\b(?:dr|mr|mrs|ms|vs|approx|ca|fig|bzw|ggf|evtl|bds|li|re)|(?<![\w-])[^\W\d_])\Z")
LIST_MARK = re.compile(r"\s*(?:\d{1,2}[.)](?!\d)|[-*•](?=\s))?\s*")


@dataclass(frozen=True)
class Section:
    heading: str  # empty for text before any heading
    text: str
    written: str  # heading and text, letter for letter


def split_sections(text: str, heading: str = "") -> list[Section]:
    """What comes before the text's first heading gets `heading`."""
    sections, start, body = [], 0, 0
    lead = f"{heading}: " if heading else ""
    for match in HEADING.finditer(text):
        title = next(group for group in match.groups() if group)
        if len(title.split()) <= LONGEST_HEADING:
            sections.append(Section(heading, text[body : match.start()].strip(), lead + text[start : match.start()]))
            heading, start, body, lead = title.strip(), match.start(), match.end(), ""
    sections.append(Section(heading, text[body:].strip(), f"{lead}{text[start:]}\n"))
    return [section for section in sections if section.heading or section.text]


def join_sections(sections: Sequence[Section]) -> str:
    return "".join(own.written for own in sections).strip() if any(own.text for own in sections) else ""


def has_word(heading: str, words: Sequence[str]) -> bool:
    """Whole words, or their beginnings with `*`. A match inside a word would find `nose` in `Diagnoses`."""
    patterns = (re.escape(plain(word)).replace(r"\*", r"\w*") for word in words)
    return any(re.search(rf"(?<!\w){pattern}(?!\w)", plain(heading)) for pattern in patterns)


def fields_for(heading: str, schema: Schema) -> list[str]:
    """The fields to look for under a heading: the one that claims it, none if it is skipped, and otherwise all."""
    claiming = [name for name, field in schema.fields.items() if has_word(heading, field.headings)]
    if not claiming and has_word(heading, schema.skip_headings):
        return []
    if len(claiming) != 1:
        return list(schema.fields)
    return [name for name, field in schema.fields.items() if name in claiming or not field.headings]


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Each sentence's start and end, without the number or bullet of a list."""
    spans, start = [], _skip_list_mark(text, 0)
    for match in SENTENCE_END.finditer(text):
        if match.start() >= start and not _goes_on(text, match):
            spans.append((start, match.end()))
            start = _skip_list_mark(text, match.end())
    spans.append((start, len(text)))
    return [(start, start + len(text[start:end].rstrip())) for start, end in spans if _has_words(text[start:end])]


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _goes_on(text: str, end: re.Match[str]) -> bool:
    before = text[max(end.start() - WRAPPED_LINE, 0) : end.start()]
    if end[0] != "\n":
        return end[0] == "." and bool(ABBREVIATION.search(before))
    is_long = len(before) == WRAPPED_LINE and "\n" not in before
    return bool(LOOSE_END.search(before) or (is_long and LINE_GOES_ON.match(text, end.end())))


def _skip_list_mark(text: str, position: int) -> int:
    mark = LIST_MARK.match(text, position)
    return mark.end() if mark else position


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
