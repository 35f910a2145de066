"""The JSON in which a model fills in a field."""

import re
from typing import Any

from dragon_baseline.extraction.method import Method
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.rows import DETAILS, PHRASE
from dragon_baseline.tables.dates import LONGEST_DATE
from dragon_baseline.text.report import stem
from dragon_baseline.text.splitting import split_sentences

Form = dict[str, Any]  # a JSON schema

VALUE, QUOTE = "value", "quote"
# A row lists only those of its phrase columns that it has: most of them are empty in most rows.
KIND = "kind"
LONGEST_PHRASE, MOST_DETAILS = 240, 8  # characters; for one row
LISTS = (Kind.ENTITIES, Kind.LIST)

_PHRASE: Form = {"type": "string", "maxLength": LONGEST_PHRASE}


def labels_of(field: Field, method: Method) -> list[str]:
    """The answers that a field allows, with the one for silence first. Empty if they are not a fixed few."""
    if field.kind is Kind.YES_NO:
        return method.presence
    return [NOT_STATED, *field.choices] if field.kind is Kind.CLASSES else []


def object_of(properties: dict[str, Form]) -> Form:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def form_of(field: Field, method: Method, most_items: int) -> Form:
    if field.kind not in LISTS:
        return object_of({VALUE: _value(field, method), QUOTE: _PHRASE})
    item = _PHRASE if field.kind is Kind.ENTITIES else _row(field)
    return {"type": "array", "items": item, "maxItems": most_items}


def tokens_for(field: Field, most_items: int) -> int:
    """Room for a full reply."""
    if field.kind not in LISTS:
        return 96
    return 24 + most_items * (32 + 12 * min(len(field.columns), MOST_DETAILS))


def filled_in(field: Field, method: Method, value: Any, text: str) -> Any:
    """An example's value, as a model should write it."""
    if field.kind is Kind.ENTITIES:
        return _as_list(value)
    if field.kind is Kind.LIST:
        return [_filled_row(field, row) for row in value or []]
    return {
        VALUE: label_of(field, method, value),
        QUOTE: "" if value is None or value is False else _quote(field, value, text),
    }


def label_of(field: Field, method: Method, value: Any) -> Any:
    if field.kind is Kind.YES_NO:
        return method.presence[-1 if value else 0]
    if field.kind is Kind.CLASSES:
        return NOT_STATED if value is None else str(value)
    return value or "" if field.kind is Kind.DATE else value


def detail_columns(field: Field) -> list[str]:
    return [name for name, column in field.columns.items() if column.kind is Kind.ENTITIES]


def _value(field: Field, method: Method) -> Form:
    if field.kind is Kind.DATE:
        return {"type": "string", "maxLength": LONGEST_DATE}
    return {"enum": labels} if (labels := labels_of(field, method)) else {"type": ["number", "null"]}


def _row(field: Field) -> Form:
    details = detail_columns(field)
    form = {PHRASE: _PHRASE} | {n: _value(own, Method()) for n, own in field.columns.items() if n not in details}
    if details:
        detail = object_of({KIND: {"enum": details}, PHRASE: _PHRASE})
        form[DETAILS] = {"type": "array", "items": detail, "maxItems": min(2 * len(details), MOST_DETAILS)}
    return object_of(form)


def _filled_row(field: Field, row: dict[str, Any]) -> dict[str, Any]:
    details = detail_columns(field)
    filled = {n: label_of(own, Method(), row.get(n)) for n, own in field.columns.items() if n not in details}
    if details:
        filled[DETAILS] = [{KIND: name, PHRASE: words} for name in details for words in _as_list(row.get(name))]
    return {PHRASE: row[PHRASE], **filled}


def _quote(field: Field, value: Any, text: str) -> str:
    """An example gives no quotes, so the sentence that is most like the field and its value stands in for one."""

    def stems(words: str) -> set[str]:
        return {stem(word) for word in re.findall(r"\w{4,}|\d+", words)}

    wanted = stems(f"{field.description} {value}")
    return max(split_sentences(text), key=lambda sentence: len(wanted & stems(sentence)), default="")[:LONGEST_PHRASE]


def _as_list(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])
