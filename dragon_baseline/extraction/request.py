"""What a user asks of `dragon extract`, and the models that go with it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Protocol

from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.extraction.answers import FieldAnswer
from dragon_baseline.extraction.checked_rows import CheckedRow, as_examples
from dragon_baseline.extraction.guideline import NONE, Guideline, load_guideline
from dragon_baseline.extraction.method import Method, Prompting
from dragon_baseline.extraction.prompter import FieldPrompter
from dragon_baseline.extraction.questions import make_questions
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import Schema, built_in_name
from dragon_baseline.llm import open_language_model
from dragon_baseline.log import logger
from dragon_baseline.settings import Settings

# These are for a way of prompting that is asked for without a model. Only the second can write JSON.
DEFAULT_CHOOSER, DEFAULT_WRITER = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"


class FieldReader(Protocol):
    """Either a language model that reads whole reports, or the small models that read passages."""

    batch_size: int
    largest_batch: int

    def answer(self, reports: Sequence[ClinicalReport]) -> list[dict[str, FieldAnswer | None]]: ...


@dataclass(frozen=True)
class ExtractionRequest:
    schema_name: str
    schema: Schema
    columns: Sequence[str]  # that the user named: of the text, and any of the id, the patient and the date
    method: Method
    settings: Settings
    checked: Sequence[CheckedRow] = ()

    def __post_init__(self) -> None:
        if self.method.certainty and not self.schema.named(Kind.YES_NO):
            raise InputError(f"--certainty is for yes/no fields, and {self.schema_name} has none")
        if self.method.prompting is Prompting.CHAIN_OF_THOUGHT and self.checked:
            raise InputError("--examples makes the prompts few-shot, so it cannot go with --prompt chain-of-thought")

    @property
    def flags_for_a_model(self) -> list[str]:
        """Those of the given flags that have no effect without a language model."""
        given = {
            "--guideline": (self.settings.guideline or NONE).lower() != NONE,
            "--prompt": self.method.prompting is not Prompting.ZERO_SHOT,
            "--repeats": self.method.repeats > 1,
            "--temperature": self.method.temperature,
        }
        return [flag for flag, is_given in given.items() if is_given]

    @cached_property
    def guideline(self) -> Guideline:
        return load_guideline(self.settings.guideline, self.schema, built_in_name(self.schema_name))

    def open_reader(self) -> tuple[FieldReader, list[object]]:
        """A reader for the schema's own fields, and all that its answers depend on besides the reports."""
        usual = Method(certainty=self.method.certainty, seed=self.method.seed)
        reader: FieldReader
        if self.settings.has_language_model or self.method != usual:
            request = self._with_examples()
            reader = request.open_prompter()
            basis = request.basis(reader)
        else:
            reader = self._open_cascade()
            models = [self.settings.retrieval_model, self.settings.inference_model, self.settings.reading_model]
            basis = [*self.basis(None), models, [(report.parts, values) for report, values in self.checked]]
        return reader, basis

    def _with_examples(self) -> "ExtractionRequest":
        if not self.checked:
            return self
        logger.info(f"The {len(self.checked)} checked rows are shown to the language model as examples.")
        examples = [*self.schema.examples, *as_examples(self.checked, self.schema)]
        method = replace(self.method, prompting=Prompting.FEW_SHOT)
        return replace(self, schema=self.schema.model_copy(update={"examples": examples}), method=method)

    def _open_cascade(self) -> FieldReader:
        with needs_extra("extraction"):
            from dragon_baseline.extraction.reading.cascade import Cascade
            from dragon_baseline.extraction.reading.checked import learn_from_rows
        guideline = self.guideline
        if guideline.general or guideline.by_field:
            logger.warning(
                "Without --llm, most of the guideline has no effect: only the lines under a field's heading are used, "
                "and only by the question reader, which most fields get only if you set reading_model."
            )
        # The class is named and not imported, so that torch is only loaded where it is needed.
        models = resolve_name("dragon_baseline.extraction.reading.networks:SmallModels")(self.settings)
        cascade = Cascade(models, self.schema, guideline, self.method)
        if cascade.needs_models:
            names = models.fetch(for_questions=cascade.asks_questions)
            logger.info(f"Reading with rules and small models: {', '.join(names)}.")
        if self.checked:
            learn_from_rows(cascade, self.checked)
        return cascade

    def open_prompter(self) -> FieldPrompter:
        if self.method.prompting is Prompting.FEW_SHOT and not self.schema.examples:
            raise InputError(f"{self.schema_name}: --prompt few-shot needs [[examples]] in the schema, or --examples")
        settings = self.settings
        if not settings.has_language_model:
            only_chooses = all(question.labels for question in make_questions(self.schema, self.guideline, self.method))
            name = DEFAULT_CHOOSER if only_chooses else DEFAULT_WRITER
            logger.warning(
                f"This way of prompting with no --llm uses {name}, which is small and often wrong. Check its answers."
            )
            settings = settings.model_copy(update={"llm": name})
        return FieldPrompter(open_language_model(settings), self.schema, self.guideline, self.method)

    def basis(self, prompter: FieldPrompter | None, terms: Sequence[object] = ()) -> list[object]:
        """All that the answers depend on besides the reports. `terms` are those of a user's vocabulary."""
        model = prompter and [prompter.model.name, prompter.model.context, self.settings.llm_4bit]
        choices = [self.schema.model_dump(exclude_none=True), asdict(self.guideline), asdict(self.method)]
        return [*choices, model, repr(list(terms)), list(self.columns)]
