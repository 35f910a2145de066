"""A guideline: plain text, of which the part under `# <field>` goes only with that field's question."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.fields.schema import Schema, study_folder
from dragon_baseline.llm.guideline import read_guideline
from dragon_baseline.tables.table import plain

HEADING = re.compile(r"#+\s*(.*?)[\s:#]*")
NONE, DEFAULT_LANGUAGE = "none", "en"


@dataclass(frozen=True)
class Guideline:
    general: str = ""
    by_field: dict[str, str] = field(default_factory=dict)


def built_in_guidelines(name: str) -> dict[str, Path]:
    """By language."""
    return {path.suffixes[0][1:]: path for path in sorted(study_folder(name).glob("guideline.*.txt"))}


def load_guideline(choice: str | None, schema: Schema, built_in: str | None) -> Guideline:
    """`choice` is a file, `none`, or a language in which a built-in schema has a guideline."""
    shipped = built_in_guidelines(built_in) if built_in else {}
    if choice is None:
        choice = DEFAULT_LANGUAGE if shipped else NONE
    if choice.lower() == NONE:
        return Guideline()
    path = shipped.get(choice.lower(), Path(choice))
    if not path.is_file():
        raise InputError(f"--guideline {choice}: no such file, and not one of {', '.join([*sorted(shipped), NONE])}")
    return parse_guideline(read_guideline(path), schema)


def parse_guideline(text: str, schema: Schema) -> Guideline:
    names = {plain(alias): name for name, own in schema.fields.items() for alias in (name, *own.also_called)}
    lines: dict[str | None, list[str]] = {None: []}
    subject = None
    for line in text.splitlines():
        if heading := HEADING.fullmatch(line.strip()):
            subject = names.get(plain(heading[1]))
        if not (heading and subject):
            lines.setdefault(subject, []).append(line)
    parts = {name: "\n".join(own).strip() for name, own in lines.items()}
    return Guideline(parts[None], {name: part for name, part in parts.items() if name and part})
