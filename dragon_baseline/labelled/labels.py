"""A user's label columns as one of DRAGON's label types. A saved model stores this description."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from pydantic import BaseModel

from dragon_baseline.fields.choice import Ordered, Unordered
from dragon_baseline.fields.columns import NOT_STATED, Column
from dragon_baseline.fields.field import AnyField, Field, Kind, Value
from dragon_baseline.fields.inference import find_separator, split_list
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.numerals import unit_in_name
from dragon_baseline.fields.phrases import Entities
from dragon_baseline.fields.rows import PHRASE, Items
from dragon_baseline.fields.yes_no import NO, YES, YesNo
from dragon_baseline.log import logger
from dragon_baseline.tables.cells import class_key, read_yes_no
from dragon_baseline.task.cases import Wording
from dragon_baseline.task.labels import Label, LabelType, Metric
from dragon_baseline.task.target import list_names

USUAL_FIELDS: dict[Kind, type[Field]] = {
    Kind.YES_NO: YesNo,
    Kind.CLASSES: Unordered,
    Kind.ORDERED: Ordered,
    Kind.NUMBER: Number,
    Kind.LIST: YesNo,  # for each item
    Kind.ENTITIES: Entities,
}


class Slot(BaseModel):
    name: str
    spellings: dict[str, str] = {}  # the user's own for each class, in order; `False` and `True` for two classes
    unit: str = ""

    def spell(self, label: Label) -> str | float | None:
        if label is None:
            return None
        if self.spellings:
            return self.spellings[str(label)]
        rounded = float(f"{label:.6g}")
        return int(rounded) if rounded.is_integer() else rounded


class Labels(BaseModel):
    kind: Kind
    label_type: LabelType
    columns: list[str]
    slots: list[Slot]  # a column each, or an item of a list each; none for entities
    defined: dict[str, AnyField] = {}  # by column: the fields that a schema or a tolerance says more about

    @cached_property
    def fields(self) -> list[tuple[str, Field]]:
        """Each slot's name and field. A column of entities counts as one slot."""
        if self.kind is Kind.ENTITIES:
            return [(name := self.columns[0], self.defined.get(name) or Entities.of(name))]
        return [(slot.name, self._field(slot)) for slot in self.slots]

    def _field(self, slot: Slot) -> Field:
        field = self.defined.get(slot.name) or USUAL_FIELDS[self.kind].of(slot.name)
        classes = dict.fromkeys([*field.choices, *slot.spellings.values()])
        return field.model_copy(update={"choices": list(classes), "unit": slot.unit})

    def to_value(self, slot: int, spelled: str | float | None) -> Value:
        if self.label_type.is_binary:
            return spelled == self.slots[slot].spellings["True"]
        return None if isinstance(spelled, str) and class_key(spelled) == NOT_STATED else spelled

    def to_labels(self, slot: int, values: Mapping[int, Value]) -> dict[int, Label]:
        """Of a slot that is no entity."""
        if self.kind not in (Kind.CLASSES, Kind.ORDERED):
            return dict(values)
        labels = {self.to_value(slot, spelled): label for label, spelled in self.slots[slot].spellings.items()}
        return {row: labels[value] for row, value in values.items()}

    def split(self, columns: Mapping[str, Column]) -> list[Column]:
        """The cells of each slot, from the columns by their names. A column that is not there has none."""
        own = [columns.get(name) or Column(name, {}) for name in self.columns]
        if self.kind is Kind.LIST:
            return split_items(own[0], [slot.name for slot in self.slots])
        names = [name for name, _ in self.fields]
        pieces = {
            one.name: one
            for name, column in zip(self.columns, own, strict=True)
            for one in _pieces(name, column, names)
        }
        return [pieces.get(name) or Column(name, {}) for name in names]

    @property
    def metric(self) -> Metric:
        if self.kind is Kind.ORDERED:
            return Metric.LINEAR_KAPPA
        # Pooled over slots, AUC would reward knowing no more than which slots are common.
        return Metric.MEAN_AUC if self.kind is Kind.YES_NO and len(self.slots) > 1 else self.label_type.metrics[0]

    @property
    def slot_names(self) -> tuple[str, ...]:
        """The names for a prompt. It answers two classes with yes and no, so the name says which class is yes."""
        is_pair = self.kind is Kind.YES_NO
        return tuple(f"{slot.name} = {slot.spellings['True']}" if is_pair else slot.name for slot in self.slots)

    @property
    def wordings(self) -> tuple[Wording, ...]:
        return tuple(wording_of(name, field) for name, field in self.fields)

    def describe(self) -> list[str]:
        if self.kind in (Kind.LIST, Kind.ENTITIES):
            items = f" of {list_names([slot.name for slot in self.slots])}" if self.slots else ""
            return [f"{self.columns[0]}: {self.kind}{items}"]
        return [f"{slot.name}: {self.kind}{self._detail(slot)}" for slot in self.slots]

    def _detail(self, slot: Slot) -> str:
        if self.kind is Kind.YES_NO:
            return f", {slot.spellings['True']!r} against {slot.spellings['False']!r}"
        if self.kind is Kind.NUMBER:
            return f", in {slot.unit}" if slot.unit else ""
        return f", {list_names(list(slot.spellings.values()), most=20)}"


def wording_of(name: str, field: Field) -> Wording:
    """Of two classes that are not called yes and no, the one that counts as yes is a name of the label too."""
    is_pair = field.kind is Kind.YES_NO
    own = [word for word in field.choices[1:] if is_pair and read_yes_no(class_key(word)) is None]
    return Wording((name, *field.also_called, *own), field.description, () if is_pair else tuple(field.choices))


def _pieces(name: str, column: Column, slots: Collection[str]) -> list[Column]:
    return [replace(column, name=name)] if name in slots else split_numbers(replace(column, name=name))


def split_numbers(column: Column) -> list[Column]:
    """A column for each position in cells such as `12; 8`."""
    separator = find_separator(column.cells, sure=True)
    lists = {row: split_list(cell, separator) for row, cell in column.cells.items()}
    unit = column.options.unit or unit_in_name(column.name)
    return [
        Column(
            f"{column.name}_{at + 1}",
            {row: own[at] if at < len(own) else NOT_STATED for row, own in lists.items()},
            options=replace(column.options, unit=unit),
        )
        for at in range(max(map(len, lists.values()), default=0))
    ]


def read_items(column: Column) -> dict[int, list[str]]:
    """If no cell says `none`, an empty cell is a list with no item."""
    lists = {row: [one[PHRASE] for one in own] for row, own in Items.of(column.name).read_labels(column).items()}
    return {row: [] for row in column.empty if lists and all(lists.values())} | lists


def split_items(column: Column, items: Sequence[str]) -> list[Column]:
    """A column of yes and no for each item."""
    lists = {row: set(map(class_key, own)) for row, own in read_items(column).items()}
    if unknown := sorted(set().union(*lists.values()) - set(map(class_key, items))):
        logger.warning(
            f"{column.name!r} has items that the model never saw, which are not scored: {list_names(unknown)}."
        )
    return [Column(item, {row: YES if class_key(item) in own else NO for row, own in lists.items()}) for item in items]
