"""Check one record of a data set and turn it into a case."""

import math
import sys
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.task.labels import Label, LabelType

MAX_CHARACTERS = 2_000_000
MAX_SLOTS = 1_000
MAX_NESTING = 32
MAX_MAGNITUDE = 1e15


def check_uid(record: object) -> str:
    if not isinstance(record, dict):
        raise InputError(f"expected an object, found {_kind(record)}")
    uid = record.get("uid")
    if isinstance(uid, bool) or not isinstance(uid, str | int):
        raise InputError(f"'uid' must be a string, found {_kind(uid)}")
    return str(uid)


def check_nesting(value: object, depth: int = 0) -> None:
    if isinstance(value, list | dict):
        if depth >= MAX_NESTING:
            raise InputError(f"lists and objects are nested deeper than the limit of {MAX_NESTING}")
        for child in value.values() if isinstance(value, dict) else value:
            if not isinstance(child, str):
                check_nesting(child, depth + 1)


def check_parts(record: dict[str, Any], input_name: str, label_type: LabelType) -> list[str]:
    if input_name not in record:
        raise InputError(f"{input_name!r} is missing")
    value = record[input_name]
    parts = [value] if isinstance(value, str) and not label_type.is_tags else value
    if not isinstance(parts, list) or not all(isinstance(part, str) for part in parts):
        expected = "a list of words" if label_type.is_tags else "a string or a list of strings"
        raise InputError(f"{input_name!r} must be {expected}, found {_kind(value)}")
    characters = sum(map(len, parts)) + len(parts)
    if characters > MAX_CHARACTERS:
        raise InputError(f"the text has {characters:,} characters, over the limit of {MAX_CHARACTERS:,}")
    return parts


def check_label(record: dict[str, Any], label_type: LabelType, words: int | None) -> Label:
    """Return the label in one spelling: booleans, strings for classes and tags, floats or None."""
    if label_type.label_name not in record:
        raise InputError(f"{label_type.label_name!r} is missing")
    value = record[label_type.label_name]
    if label_type.is_tags:
        if words not in (len(_list(value)), None):
            raise InputError(f"{len(value)} tags for {words} words")
        if label_type is LabelType.TAGS:
            return [_tag(tag) for tag in value]
        return [[_tag(tag) for tag in _list(tags)] or ["O"] for tags in value]
    check_slot = _boolean if label_type.is_binary else _number if label_type.is_number else _class_name
    if not label_type.has_slots:
        return check_slot(value)
    if not 1 <= len(_list(value)) <= MAX_SLOTS:
        raise InputError(f"the label has {len(value)} slots, but must have 1 to {MAX_SLOTS:,}")
    return [check_slot(slot) for slot in value]


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"expected a list in the label, found {_kind(value)}")
    return value


def _boolean(value: Any) -> bool:
    if value not in (0, 1):
        raise InputError(f"a binary label must be true, false, 0 or 1, found {_kind(value)}")
    return bool(value)


def _number(value: Any) -> float | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"a regression label must be a number or null, found {_kind(value)}")
    if abs(value) > MAX_MAGNITUDE:
        raise InputError(f"a regression label lies beyond the limit of ±{MAX_MAGNITUDE:g}")
    return float(value)


def _class_name(value: Any) -> str:
    if not isinstance(value, str | int | float) or value != value:
        raise InputError(f"a class must be a string, found {_kind(value)}")
    return str(value)


def _tag(value: Any) -> str:
    if not isinstance(value, str) or not (value == "O" or (value[:2] in ("B-", "I-") and len(value) > 2)):
        raise InputError("a tag must be 'O', 'B-<type>' or 'I-<type>'")
    return sys.intern(value)  # millions of tags share a few spellings


def _kind(value: object) -> str:
    """Describe a JSON value without quoting it."""
    names = {dict: "an object", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}
    return names.get(type(value), "a number")
