"""A user's label columns as one of DRAGON's label types, and answers back in the user's spelling.

This file holds the description that a saved model stores. `inference` tells which kind of label a column holds, and
`columns` reads it as that kind. `missing` finds the cells that hold no label, and `spans` reads entities.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel

from dragon_baseline.tables.cells import DecimalMark
from dragon_baseline.task.labels import Label, LabelType, Metric
from dragon_baseline.task.target import list_names


class Kind(StrEnum):
    """What `--type` takes."""

    YES_NO = "yes-no"
    CLASSES = "classes"
    ORDERED = "ordered"
    NUMBER = "number"
    LIST = "list"
    ENTITIES = "entities"


@dataclass(frozen=True)
class LabelOptions:
    """What the user says about label cells that can mean two things."""

    missing: Sequence[str] = ()  # marks that mean no label, beside `?`
    decimal: DecimalMark | None = None
    unit: str | None = None  # of the numbers that have none


class Slot(BaseModel):
    name: str
    spellings: dict[str, str] = {}  # the user's own for each class, in order; `False` and `True` for two classes
    unit: str = ""

    def spell(self, value: Label) -> str | float | None:
        if value is None:
            return None
        if self.spellings:
            return self.spellings[str(value)]
        rounded = float(f"{value:.6g}")
        return int(rounded) if rounded.is_integer() else rounded


class Labels(BaseModel):
    kind: Kind
    label_type: LabelType
    columns: list[str]
    slots: list[Slot]  # a column each, or an item of a list each; none for entities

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
