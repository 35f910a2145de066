"""Which sections of a report a field is looked for in."""

import re
from collections.abc import Sequence

from dragon_baseline.fields.schema import Schema
from dragon_baseline.tables.table import plain
from dragon_baseline.text.sections import Section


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
