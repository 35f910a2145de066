"""What a user asks of `dragon extract`, and the model that goes with it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.guideline import NONE, Guideline, load_guideline
from dragon_baseline.extraction.method import Method, Prompting
from dragon_baseline.extraction.prompter import FieldPrompter
from dragon_baseline.extraction.questions import make_questions
from dragon_baseline.extraction.reports import ReportColumns
from dragon_baseline.llm import open_language_model
from dragon_baseline.log import logger
from dragon_baseline.settings import Settings
from dragon_baseline.tables.schema import FieldType, Schema, built_in_name

# Both are small enough for a laptop. The first is better at choosing a label, and only the second can write JSON.
DEFAULT_CHOOSER, DEFAULT_WRITER = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class ExtractionRequest:
    schema_name: str
    schema: Schema
    columns: ReportColumns
    method: Method
    settings: Settings

    def __post_init__(self) -> None:
        if self.method.certainty and not self.schema.named(FieldType.YES_NO):
            raise InputError(f"--certainty is for yes/no fields, and {self.schema_name} has none")
        if self.method.prompting is Prompting.FEW_SHOT and not self.schema.examples:
            raise InputError(f"{self.schema_name}: --prompt few-shot needs [[examples]] in the schema")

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

    def open_prompter(self) -> FieldPrompter:
        settings = self.settings
        if not settings.has_language_model:
            only_chooses = all(question.labels for question in make_questions(self.schema, self.guideline, self.method))
            name = DEFAULT_CHOOSER if only_chooses else DEFAULT_WRITER
            logger.warning(f"With no --llm this uses {name}, which is small and often wrong. Check its answers.")
            settings = settings.model_copy(update={"llm": name})
        return FieldPrompter(open_language_model(settings), self.schema, self.guideline, self.method)

    def basis(self, prompter: FieldPrompter | None, terms: Sequence[object] = ()) -> list[object]:
        """All that the answers depend on besides the reports. `terms` are those of a user's vocabulary."""
        model = prompter and [prompter.model.name, prompter.model.context, self.settings.llm_4bit]
        choices = [self.schema.model_dump(), asdict(self.guideline), asdict(self.method)]
        return [*choices, model, repr(list(terms)), self.columns.names]
