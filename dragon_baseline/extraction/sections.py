"""Cut a report into sections by its headings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dragon_baseline.fields.schema import Schema
from dragon_baseline.tables.table import plain

_TITLE = r"[^\W\d_][\w ,/&'()-]{1,50}?"
# At the start of a line, `Title:` or `# Title`; within a line, `TITLE:` after the end of a sentence.
HEADING = re.compile(
    rf"^[ \t]*(?:#+[ \t]*({_TITLE})[ \t:]*\r?$|(?:\d+[.)][ \t]*)?({_TITLE})[ \t]*:(?!\d))"
    r"|(?<=[.!?])[ \t]+([A-ZÄÖÜ][A-ZÄÖÜ /&]{3,40}|Findings?|Impressions?|Conclusions?|Befund|Beurteilung):",
    re.MULTILINE,
)
LONGEST_HEADING = 6  # words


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
