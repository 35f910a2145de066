"""A field: one thing that is asked of each report. Each type of field is a subclass."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import pydantic
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SerializeAsAny,
    StringConstraints,
    field_validator,
    model_validator,
)

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import NOT_STATED, Column
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import list_rows, plain, warn_of_rows
from dragon_baseline.tables.writing import Cell

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Value = Any  # of a field, in the form that its type describes
MAX_FIELDS, MAX_CHOICES = 200, 100
TYPES: dict[str, type["Field"]] = {}  # by their names in a schema


class Kind(StrEnum):
    """How learners, readers and the page take a field. `--type` names these."""

    YES_NO = "yes-no"
    CLASSES = "classes"
    ORDERED = "ordered"  # classes that are learned with their order
    NUMBER = "number"
    DATE = "date"
    LIST = "list"
    ENTITIES = "entities"


class Rule(StrEnum):
    """Which of a patient's reports gives their answer."""

    ANY = "any"
    LATEST = "latest"
    EARLIEST = "earliest"
    LARGEST = "largest"


class Matches(NamedTuple):
    """Of the things that a label and an answer name."""

    found: int
    missed: int
    false: int


class Field(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    type_name: ClassVar[str]
    kind: ClassVar[Kind]
    own_keys: ClassVar[tuple[str, ...]] = ()  # of `choices`, `unit`, `tolerance` and `columns`
    nothing: ClassVar[Value] = None  # the value for a report that does not state it

    type: str
    description: Text
    choices: list[Text] = pydantic.Field(default=[], max_length=MAX_CHOICES)
    unit: str = ""
    tolerance: str | None = None
    columns: dict[Text, "AnyField"] = pydantic.Field(default={}, max_length=MAX_FIELDS)
    headings: list[Text] = []
    also_called: list[Text] = []

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "type_name" in vars(cls):
            TYPES[cls.type_name] = cls

    @classmethod
    def of(cls, description: str, **keys: Any) -> Self:
        """A field that comes from a table or a model, which the limits of a schema do not bind."""
        return cls.model_construct(type=cls.type_name, description=description, **keys)

    @field_validator("type")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in TYPES:
            raise ValueError(f"must be {' or '.join(map(repr, sorted(TYPES)))}")
        return name

    @field_validator("choices", "tolerance", mode="before")
    @classmethod
    def _allow_numerals(cls, value: object) -> object:
        if isinstance(value, list):
            return [str(item) if type(item) in (int, float) else item for item in value]
        return str(value) if type(value) in (int, float) else value

    @model_validator(mode="after")
    def _keys_suit_the_type(self) -> Self:
        for key in ("choices", "unit", "tolerance", "columns"):
            if getattr(self, key) and key not in self.own_keys:
                owner = next(name for name, own in TYPES.items() if key in own.own_keys)
                raise ValueError(f"only the type {owner!r} has {key!r}")
        return self

    @property
    def expected(self) -> str:
        """What a cell must be, for messages."""
        return f"a value of the type {self.type}"

    @property
    def has_dates(self) -> bool:
        return Kind.DATE in (self.kind, *(own.kind for own in self.columns.values()))

    def fitted_to(self, column: Column) -> Self:
        """The field with the words, classes or unit that this column has."""
        return self

    def read(self, column: Column) -> dict[int, Value]:
        """The values by row, without the rows that cannot be read."""
        raise NotImplementedError

    def read_labels(self, column: Column, *, lenient: bool = False) -> dict[int, Value]:
        """A cell that cannot be read is an error, or with `lenient` no label. No message quotes a cell."""
        cells = {row: cell for row, cell in column.cells.items() if class_key(cell) != NOT_STATED}
        values = dict.fromkeys(column.cells.keys() - cells.keys(), self.nothing)
        values |= self.read(replace(column, cells=cells))
        if (unread := [row for row in cells if row not in values]) and not lenient:
            raise InputError(
                f"row {unread[0]} is not {self.expected} ({len(unread)} such rows: {list_rows(unread)}); "
                "mend or empty it, or name its mark with --missing"
            )
        warn_of_rows(unread, f"are no {self.type} answer and count as no label", column.name)
        return {row: value for row, value in sorted(values.items()) if value is not None or self.nothing is None}

    def is_valid(self, value: Value) -> bool:
        raise NotImplementedError

    def spell(self, value: Value) -> Cell:
        """The value as a result has it."""
        return value

    def agree(self, truth: Value, value: Value) -> bool:
        """Whether an answer is right. Every figure, and every comparison of two readers, goes by this."""
        return bool(truth == value)

    def match(self, truth: Value, value: Value) -> Matches:
        found = not is_empty(truth) and self.agree(truth, value)
        return Matches(found, (not is_empty(truth)) - found, (not is_empty(value)) - found)

    @property
    def rules(self) -> Sequence[Rule]:
        """Those that can combine a patient's reports, the usual one first."""
        return ()

    def rank(self, value: Value) -> float:
        """For the rules that compare values."""
        return float(value)


def _as_its_type(keys: Any) -> Any:
    if not isinstance(keys, dict) or not isinstance(keys.get("type"), str):
        return keys
    name = re.sub(r"^yes\W*no$", "yes/no", plain(keys["type"]))
    return TYPES.get(name, Field).model_validate(keys | {"type": name})


AnyField = Annotated[SerializeAsAny[Field], BeforeValidator(_as_its_type)]
Field.model_rebuild()


class ListField(Field):
    """Its value is a list, whose items are right or wrong one by one."""

    nothing = []

    def item_key(self, item: Any) -> Hashable:
        raise NotImplementedError

    def match(self, truth: Value, value: Value) -> Matches:
        true, given = (Counter(map(self.item_key, side)) for side in (truth, value))
        return Matches((true & given).total(), (true - given).total(), (given - true).total())

    def agree(self, truth: Value, value: Value) -> bool:
        return not any(self.match(truth, value)[1:])


def is_empty(value: Value) -> bool:
    """Whether the value says that the report holds nothing for its field. The number 0 is something."""
    return value is None or value is False or value == []


def refuse_repeats(names: Iterable[str], what: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if plain(name) in seen:
            raise ValueError(f"the {what} {seen[plain(name)]!r} is repeated or reserved")
        seen[plain(name)] = name
