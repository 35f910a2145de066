"""How each kind of target is put to a language model, and how its replies become probabilities."""

from collections.abc import Sequence
from typing import Any

from dragon_baseline.learners.prompt.forms.base import Form
from dragon_baseline.learners.prompt.forms.classes import ClassForm
from dragon_baseline.learners.prompt.forms.numbers import NumberForm
from dragon_baseline.learners.prompt.forms.tags import TagForm
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.task.tags import Tags
from dragon_baseline.task.target import Target

FORMS: dict[type[Target], Any] = {Classes: ClassForm, Numbers: NumberForm, Tags: TagForm}


def form_for(target: Target, slot_names: Sequence[str]) -> Form:
    return FORMS[type(target)](target, slot_names)
