"""DRAGON's eight label types and seven metrics."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

# A label or a prediction, in the form that it has in DRAGON's files.
Label = Any


class Metric(StrEnum):
    AUC = "auc"
    MEAN_AUC = "mean_auc"
    KAPPA = "kappa"
    LINEAR_KAPPA = "linear_kappa"
    RSMAPE = "rsmape"
    MACRO_F1 = "macro_f1"
    WEIGHTED_F1 = "weighted_f1"


@dataclass(frozen=True)
class Scoring:
    metric: Metric
    epsilon: float | None = None  # RSMAPE only


class LabelType(StrEnum):
    """The value is the key under which predictions are written."""

    BINARY = "single_label_binary_classification"
    CLASS = "single_label_multi_class_classification"
    MULTI_BINARY = "multi_label_binary_classification"
    MULTI_CLASS = "multi_label_multi_class_classification"
    NUMBER = "single_label_regression"
    MULTI_NUMBER = "multi_label_regression"
    TAGS = "named_entity_recognition"
    MULTI_TAGS = "multi_label_named_entity_recognition"

    @property
    def label_name(self) -> str:
        return f"{self.value}_target"

    @property
    def is_binary(self) -> bool:
        return self in (LabelType.BINARY, LabelType.MULTI_BINARY)

    @property
    def is_number(self) -> bool:
        return self in (LabelType.NUMBER, LabelType.MULTI_NUMBER)

    @property
    def is_tags(self) -> bool:
        return self in (LabelType.TAGS, LabelType.MULTI_TAGS)

    @property
    def has_slots(self) -> bool:
        return self in (LabelType.MULTI_BINARY, LabelType.MULTI_CLASS, LabelType.MULTI_NUMBER)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The metrics that can score this type, the usual one first."""
        if self.is_binary:
            return Metric.AUC, Metric.MEAN_AUC
        if self.is_number:
            return (Metric.RSMAPE,)
        if self.is_tags:
            return (Metric.MACRO_F1,) if self is LabelType.TAGS else (Metric.WEIGHTED_F1,)
        return Metric.KAPPA, Metric.LINEAR_KAPPA

    def to_slots(self, label: Label) -> list[Any]:
        """A single label is a multi-label target with one slot."""
        return list(label) if self.has_slots else [label]

    def from_slots(self, slots: list[Any]) -> Label:
        return slots if self.has_slots else slots[0]


LABEL_TYPES_BY_NAME = {label_type.label_name: label_type for label_type in LabelType}
