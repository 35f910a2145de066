"""What the example sets share."""

import tomllib
from pathlib import Path
from typing import Any

Tables = dict[str, list[dict[str, Any]]]  # rows, by the name of their file


def load_templates(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]
