"""What the invented examples of the studies share."""

import tomllib
from typing import Any

from dragon_baseline.fields.schema import study_folder

Tables = dict[str, list[dict[str, Any]]]  # rows, by the name of their file


def load_templates(name: str) -> dict[str, Any]:
    return tomllib.loads((study_folder(name) / "example.toml").read_text(encoding="utf-8"))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
