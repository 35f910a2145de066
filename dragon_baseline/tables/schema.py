"""A schema: the fields to fill for each report. `docs/extraction.md` describes its file."""

import re
import tomllib
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, field_validator, model_validator

from dragon_baseline.errors import InputError
from dragon_baseline.files import read_text

FORMAT_VERSION = 1
BUILT_IN_FOLDER = Path(__file__).parent / "schemas"
LUNGUAGE = "lunguage"
BUILT_IN = ("stroke-ct", "case-report", LUNGUAGE)
MAX_FILE_BYTES, MAX_FIELDS, MAX_CHOICES = 1_000_000, 200, 100

NOT_STATED = "not stated"  # what a model may answer in place of a choice
PHRASE, DETAILS = "phrase", "details"  # the words that a row is about, and its other phrases in a reply
REASONING = "reasoning"
# A result has these columns, and columns with these endings, besides those of the fields.
STATUS, DROPPED = "status", "dropped_phrases"
EVIDENCE, CERTAINTY, CONSISTENCY = "_evidence", "_certainty", "_consistency"
PROBABILITY, READER = "_probability", "_reader"

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class FieldType(StrEnum):
    YES_NO = "yes/no"
    CHOICE = "choice"
    NUMBER = "number"
    PHRASES = "phrases"
    ROWS = "rows"


def plain(name: str) -> str:
    """A name without the differences that typing brings: `Past_Hx` and `past hx` are the same."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Field(_Strict):
    type: FieldType
    description: Text
    choices: list[Text] = pydantic.Field(default=[], max_length=MAX_CHOICES)
    unit: str = ""
    columns: dict[Text, "Field"] = pydantic.Field(default={}, max_length=MAX_FIELDS)
    headings: list[Text] = []
    also_called: list[Text] = []

    @field_validator("type", mode="before")
    @classmethod
    def _ignore_spelling(cls, value: object) -> object:
        return re.sub(r"^yes\W*no$", "yes/no", plain(value)) if isinstance(value, str) else value

    @field_validator("choices", mode="before")
    @classmethod
    def _allow_numerals(cls, value: object) -> object:
        return [str(item) if type(item) in (int, float) else item for item in value] if type(value) is list else value

    @model_validator(mode="after")
    def _keys_suit_the_type(self) -> Self:
        for key, owner in {"choices": FieldType.CHOICE, "unit": FieldType.NUMBER, "columns": FieldType.ROWS}.items():
            if getattr(self, key) and self.type is not owner:
                raise ValueError(f"only the type {owner.value!r} has {key!r}")
        if self.type is FieldType.CHOICE and len(self.choices) < 2:
            raise ValueError("a choice needs 'choices', a list of two or more")
        if any(column.type is FieldType.ROWS for column in self.columns.values()):
            raise ValueError("a column cannot hold rows")
        _refuse_repeats([*self.choices, NOT_STATED], "choice")
        _refuse_repeats([*self.columns, PHRASE, DETAILS], "column")
        return self

    def check(self, value: object) -> None:
        """Refuse an example's value that this field could not have."""
        if self.type is FieldType.ROWS:
            if not isinstance(value, list) or not all(isinstance(row, dict) and PHRASE in row for row in value):
                raise ValueError(f"must be a list of tables, each with {PHRASE!r}")
            for row in value:
                _check_values(row, {PHRASE: Field(type=FieldType.PHRASES, description=PHRASE), **self.columns})
        elif self.type is FieldType.PHRASES:
            if not all(isinstance(item, str) for item in (value if isinstance(value, list) else [value])):
                raise ValueError("must be a phrase or a list of phrases")
        elif self.type is FieldType.CHOICE and str(value) not in self.choices:
            raise ValueError(f"must be one of {', '.join(self.choices)}")
        elif self.type is FieldType.YES_NO and not isinstance(value, bool):
            raise ValueError("must be true or false")
        elif self.type is FieldType.NUMBER and type(value) not in (int, float):
            raise ValueError("must be a number")


class SchemaExample(_Strict):
    """A report with its answers, for few-shot prompts. A field that is left out is absent."""

    text: Text
    answers: dict[str, Any] = {}


class Schema(_Strict):
    format_version: int = FORMAT_VERSION
    reports: Text = "clinical reports"
    fields: dict[Text, Field] = pydantic.Field(min_length=1, max_length=MAX_FIELDS)
    examples: list[SchemaExample] = []
    skip_headings: list[Text] = []

    @field_validator("format_version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            raise ValueError(f"is {version}, but this release reads version {FORMAT_VERSION}")
        return version

    @model_validator(mode="after")
    def _names_and_examples_fit(self) -> Self:
        added = [name + ending for name in self.fields for ending in (EVIDENCE, CERTAINTY, CONSISTENCY)]
        _refuse_repeats([*self.fields, *added, STATUS, DROPPED, REASONING], "field name")
        for number, example in enumerate(self.examples, start=1):
            try:
                _check_values(example.answers, self.fields)
            except ValueError as fault:
                raise ValueError(f"example {number}: {fault}") from None
        return self

    def named(self, *types: FieldType) -> list[str]:
        return [name for name, field in self.fields.items() if field.type in types]


def built_in_name(name_or_file: str) -> str | None:
    return next((name for name in BUILT_IN if plain(name) == plain(name_or_file)), None)


def load_schema(name_or_file: str) -> Schema:
    name = built_in_name(name_or_file)
    path = BUILT_IN_FOLDER / f"{name}.toml" if name else Path(name_or_file)
    if not path.is_file():
        raise InputError(f"--schema {name_or_file}: no such file, and not one of {', '.join(BUILT_IN)}")
    try:
        return Schema.model_validate(tomllib.loads(read_text(path, most_bytes=MAX_FILE_BYTES)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    except ValidationError as error:
        # A mistyped key also leaves one missing, and naming the mistyped one helps more.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place = ".".join(str(key + 1 if isinstance(key, int) else key) for key in fault["loc"])
        raise InputError(f"{path}: {place and place + ': '}{_cause(fault)}") from None


def _cause(fault: Any) -> str:
    if fault["type"] == "extra_forbidden":
        owner = Schema if len(fault["loc"]) == 1 else SchemaExample if fault["loc"][0] == "examples" else Field
        return f"unknown key; there are {', '.join(owner.model_fields)}"
    causes = {"missing": "is missing", "model_type": "must be a table, with keys of its own"}
    return causes.get(fault["type"], fault["msg"].removeprefix("Value error, ").replace("Input should", "must"))


def _refuse_repeats(names: Iterable[str], what: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if plain(name) in seen:
            raise ValueError(f"the {what} {seen[plain(name)]!r} is repeated or reserved")
        seen[plain(name)] = name


def _check_values(values: dict[str, Any], fields: dict[str, Field]) -> None:
    for name, value in values.items():
        if name not in fields:
            raise ValueError(f"{name!r} is not one of {', '.join(fields)}")
        try:
            fields[name].check(value)
        except ValueError as fault:
            raise ValueError(f"{name!r}: {fault}") from None
