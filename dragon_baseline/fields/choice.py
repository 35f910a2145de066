"""Fields whose value is one of their choices, or None where the report does not state it."""

import re
from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from dragon_baseline.fields.columns import NOT_STATED, Column
from dragon_baseline.fields.field import Field, Kind, Rule, Value, refuse_repeats
from dragon_baseline.fields.inference import find_order
from dragon_baseline.tables.cells import class_key, read_yes_no
from dragon_baseline.tables.writing import Cell
from dragon_baseline.task.target import list_names

NO_CHOICE = {"null", "none", "nan"}  # as programs write it


class Choice(Field):
    type_name = "choice"
    kind = Kind.CLASSES
    own_keys = ("choices",)

    @property
    def expected(self) -> str:
        return f"one of {list_names(self.choices)}"

    @model_validator(mode="after")
    def _has_choices(self) -> Self:
        if len(self.choices) < 2:
            raise ValueError("a choice needs 'choices', a list of two or more")
        refuse_repeats([*self.choices, NOT_STATED], "choice")
        return self

    def fitted_to(self, column: Column) -> Self:
        """With the column's other classes after its own. Beside `unsure`, `yes` and `y` are still one class."""
        known, words = self._by_key(), yes_and_no([*self.choices, *column.spellings.values()])
        new = [
            word
            for key, word in column.spellings.items()
            if key not in known and _loosely(key) not in known and words.get(_meaning(key), word) == word
        ]
        return self.model_copy(update={"choices": [*self.choices, *new]})

    def read(self, column: Column) -> dict[int, Value]:
        known, words = dict.fromkeys(NO_CHOICE) | self._by_key(), yes_and_no(self.choices)
        values: dict[str, Value] = {
            key: words[meaning] for key in column.spellings if (meaning := read_yes_no(key)) in words
        }
        values |= {key: known[own] for key in column.spellings for own in (_loosely(key), key) if own in known}
        return {row: values[key] for row, cell in column.cells.items() if (key := class_key(cell)) in values}

    def _by_key(self) -> dict[str, Value]:
        return {key(choice): choice for key in (_loosely, class_key) for choice in self.choices}

    def is_valid(self, value: Value) -> bool:
        return value is None or value in self.choices

    def spell(self, value: Value) -> Cell:
        return value or next((own for own in self.choices if class_key(own) == NOT_STATED), NOT_STATED)

    @property
    def order(self) -> list[str] | None:
        """The choices from low to high, if their words tell."""
        by_key = {class_key(choice): choice for choice in self.choices}
        return [by_key[key] for key in keys] if (keys := find_order(by_key)) else None

    @property
    def rules(self) -> Sequence[Rule]:
        return [Rule.LATEST, Rule.EARLIEST, Rule.LARGEST, *[Rule.ANY] * (len(self.choices) == 2)]

    def rank(self, value: Value) -> float:
        return self.choices.index(value)


class Ordered(Choice):
    """Its choices run from low to high."""

    type_name = "ordered"

    @property
    def order(self) -> list[str] | None:
        return self.choices

    @property
    def rules(self) -> Sequence[Rule]:
        return [Rule.LARGEST, *super().rules]


class Unordered(Choice):
    """Choices that were found in a column, in no order."""

    @property
    def order(self) -> None:
        return None

    @property
    def rules(self) -> Sequence[Rule]:
        return Rule.LATEST, Rule.EARLIEST


def _loosely(choice: str) -> str:
    """The same for `non-small cell` and `non_small_cell`, but not for `1` and `-1`."""
    return re.sub(r"(?<=[^\W\d])[_-](?=[^\W\d])", " ", class_key(choice))


def _meaning(key: str) -> bool | None:
    return read_yes_no(key) if key.isalpha() and key != "x" else None


def yes_and_no(choices: Sequence[str]) -> dict[bool | None, str]:
    """The first choice for each, if there are both. A letter alone may be a class of its own, such as T or N."""
    words = [word for word in reversed(choices) if len(word) > 1 or class_key(word) in "yjn"]
    found: dict[bool | None, str] = {
        meaning: word for word in words if (meaning := _meaning(class_key(word))) is not None
    }
    return found if len(found) == 2 else {}
