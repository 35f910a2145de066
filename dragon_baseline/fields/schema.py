"""A schema: the fields to fill for each report. `docs/fields.md` describes its file."""

import tomllib
from pathlib import Path
from typing import Any, Self

import pydantic
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import MAX_FIELDS, AnyField, Field, Kind, Text, refuse_repeats
from dragon_baseline.fields.rows import is_example
from dragon_baseline.files import read_text
from dragon_baseline.tables.table import plain

FORMAT_VERSION = 1
LUNGUAGE = "lunguage"
BUILT_IN = ("stroke-ct", "case-report", LUNGUAGE)
MAX_FILE_BYTES = 1_000_000

# A result of `extract` has these columns, and columns with these endings, besides those of the fields.
STATUS, DROPPED = "status", "dropped_phrases"
EVIDENCE, CERTAINTY, CONSISTENCY = "_evidence", "_certainty", "_consistency"
REASONING = "reasoning"  # the key of that in a model's reply


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SchemaExample(_Strict):
    """A report with its answers, for few-shot prompts. A field that is left out is absent."""

    text: Text
    answers: dict[str, Any] = {}


class Schema(_Strict):
    format_version: int = FORMAT_VERSION
    reports: Text = "clinical reports"
    fields: dict[Text, AnyField] = pydantic.Field(min_length=1, max_length=MAX_FIELDS)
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
        refuse_repeats([*self.fields, *added, STATUS, DROPPED, REASONING], "field name")
        for number, example in enumerate(self.examples, start=1):
            for name, value in example.answers.items():
                if name not in self.fields:
                    raise ValueError(f"example {number}: {name!r} is not one of {', '.join(self.fields)}")
                if not is_example(self.fields[name], value):
                    raise ValueError(f"example {number}: {name!r}: must be of the type {self.fields[name].type}")
        return self

    def named(self, *kinds: Kind) -> list[str]:
        return [name for name, field in self.fields.items() if field.kind in kinds]


def built_in_name(name_or_file: str) -> str | None:
    return next((name for name in BUILT_IN if plain(name) == plain(name_or_file)), None)


def study_folder(name: str) -> Path:
    """Where a built-in schema is, with its guidelines."""
    return Path(__file__).parents[1] / "studies" / name.replace("-", "_")


def load_schema(name_or_file: str) -> Schema:
    name = built_in_name(name_or_file)
    path = study_folder(name) / "schema.toml" if name else Path(name_or_file)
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
