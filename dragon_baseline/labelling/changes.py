"""Changes to the fields that the answers must follow, and the merging of a schema file with what the page made."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
from pydantic import BaseModel

from dragon_baseline.errors import InputError
from dragon_baseline.fields.field import Field, Value
from dragon_baseline.fields.number import read_tolerance
from dragon_baseline.fields.schema import Schema
from dragon_baseline.labelling.readings import Draft, Reading
from dragon_baseline.labelling.values import Values
from dragon_baseline.text.units import conversion, measure_of


class Changes(BaseModel):
    """Each is by a field's earlier name. Stored answers stay as they were given, and pass through this when read."""

    names: dict[str, str] = {}  # two fields that get one name are merged
    choices: dict[str, dict[str, str | None]] = {}
    factors: dict[str, float] = {}  # from the earlier unit to the new one

    def __bool__(self) -> bool:
        return bool(self.names or self.choices or self.factors)

    def name(self, earlier: str) -> str:
        return self.names.get(earlier, earlier)

    def with_units(self, earlier: Mapping[str, Field], schema: Schema) -> "Changes":
        """A unit that is not known may be a typing error, so its numbers stay as they are."""
        factors: dict[str, float] = {}
        for name, old in earlier.items():
            if (new := schema.fields.get(self.name(name))) and measure_of(old.unit) and measure_of(new.unit):
                if (factor := conversion(old.unit, new.unit)) is None:
                    raise InputError(f"{name!r} cannot go from {old.unit} to {new.unit}. Add a new field for that.")
                factors |= {name: factor} if factor != 1 else {}
        return self.model_copy(update={"factors": factors})

    def of_schema(self, earlier: Mapping[str, Field], schema: Schema) -> Schema:
        """A tolerance that was left as it was is in the earlier unit."""
        fields = dict(schema.fields)
        for name, factor in self.factors.items():
            old, new = earlier[name], fields[self.name(name)]
            if old.tolerance == new.tolerance and (amount := read_tolerance(new.tolerance)[0]):
                fields[self.name(name)] = new.model_copy(
                    update={"tolerance": np.format_float_positional(amount * factor, 10, trim="-")}
                )
        return schema.model_copy(update={"fields": fields})

    def of_reading(self, reading: Reading) -> Reading:
        """Where merged fields disagree, the report is marked unsure, and its note keeps the other answer."""
        values, lost = self._of_values(reading.values)
        notes = [reading.note, *(f"Before a merge, {name} was {reading.values[name]}." for name in lost)]
        accepted = reading.accepted and list(map(self.name, reading.accepted))
        note, unsure = " ".join(filter(None, notes)), reading.unsure or bool(lost)
        return replace(reading, values=values, accepted=accepted, note=note, unsure=unsure)

    def of_draft(self, draft: Draft) -> Draft:
        typed, accepted = {self.name(name): own for name, own in draft.typed.items()}, map(self.name, draft.accepted)
        return draft.model_copy(
            update={"values": self._of_values(draft.values)[0], "typed": typed, "accepted": [*accepted]}
        )

    def _of_values(self, values: Values) -> tuple[Values, list[str]]:
        """Also gives the fields whose value had to give way to that of the field that kept its name."""
        changed, lost = dict[str, Value](), []
        for name in sorted(values, key=self.names.__contains__):
            value = self._of_value(name, values[name])
            kept = changed.setdefault(self.name(name), value)
            if isinstance(kept, list) and isinstance(value, list):
                changed[self.name(name)] = [*kept, *(item for item in value if item not in kept)]
                changed[self.name(name)].sort(key=lambda item: item if isinstance(item, list) else [])
            elif kept != value:
                lost.append(name)
        return changed, lost

    def _of_value(self, name: str, value: Value) -> Value:
        if isinstance(value, str):
            return self.choices.get(name, {}).get(value, value)
        return float(f"{value * self.factors[name]:.10g}") if name in self.factors and value is not None else value


def merge_file(current: Schema | None, last: Schema | None, file: Schema, changes: list[Changes]) -> Schema:
    """Take from a schema file only what differs from the `last` one, so that what the page made stays."""
    if current is None or last is None:
        return file
    fields = dict(current.fields)
    for name, field in file.fields.items():
        before = last.fields.get(name)
        if not before or before.model_dump() != field.model_dump():
            renamed = reduce(lambda own, change: change.name(own), changes if before else [], name)
            fields[renamed] = _merged(fields[renamed], before, field) if renamed in fields else field
    others = {key: value for key, value in file if key != "fields" and value != getattr(last, key)}
    return current.model_copy(update={"fields": fields, **others})


def _merged(current: Field, before: Field | None, field: Field) -> Field:
    if not before or current.kind is not field.kind:
        return field
    changed = {key: value for key, value in field if value != getattr(before, key)}
    if "choices" in changed:  # those that were added on the page stay
        changed["choices"] = [
            *field.choices,
            *(c for c in current.choices if c not in (*before.choices, *field.choices)),
        ]
    return type(field).model_validate(current.model_dump() | changed)
