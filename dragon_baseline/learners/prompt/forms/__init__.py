"""How each kind of target is put to a language model, and how its replies become probabilities. Start with `base`."""

from collections.abc import Callable

from dragon_baseline.learners.prompt.forms.base import Form
from dragon_baseline.learners.prompt.forms.classes import ClassForm
from dragon_baseline.learners.prompt.forms.numbers import NumberForm
from dragon_baseline.learners.prompt.forms.tags import TagForm

FORMS: dict[type, Callable[..., Form]] = {form.kind: form for form in (ClassForm, NumberForm, TagForm)}
