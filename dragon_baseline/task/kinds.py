"""The eight label types come down to three kinds of target."""

from dragon_baseline.task.classes import Classes
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.tags import Tags


def kind_of(label_type: LabelType) -> type[Classes] | type[Numbers] | type[Tags]:
    return Tags if label_type.is_tags else Numbers if label_type.is_number else Classes
