"""From a user's choices to an extractor. A choice that cannot have an effect is refused."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.engine import Engine
from dragon_baseline.extraction.extractor import Extractor, FieldExtractor
from dragon_baseline.extraction.guideline import NONE, Guideline, load_guideline
from dragon_baseline.extraction.method import Method, Prompting, Strategy
from dragon_baseline.extraction.questions import make_questions
from dragon_baseline.extraction.reports import Columns
from dragon_baseline.llm import open_language_model
from dragon_baseline.log import logger
from dragon_baseline.settings import Settings
from dragon_baseline.tables.schema import LUNGUAGE, FieldType, Schema, built_in_name, plain

# Small enough for a laptop. The first is the better at choosing a label, and only the second can write JSON.
DEFAULT_CHOOSER, DEFAULT_WRITER = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Order:
    """What `dragon extract` is asked to do."""

    schema_name: str
    schema: Schema
    columns: Columns
    method: Method
    settings: Settings
    vocabulary: str | None = None
    wants_page: bool = False

    @property
    def is_lunguage(self) -> bool:
        return built_in_name(self.schema_name) == LUNGUAGE

    @property
    def uses_model(self) -> bool:
        return self.settings.has_language_model or not self.is_lunguage

    def check(self) -> None:
        method, columns = self.method, self.columns
        for_lunguage = {"--patient": columns.patient, "--date": columns.date, "--vocabulary": self.vocabulary}
        for_models = {
            "--guideline": (self.settings.guideline or NONE).lower() != NONE,
            "--prompt": method.prompting is not Prompting.ZERO_SHOT,
            "--repeats": method.repeats > 1,
            "--temperature": method.temperature,
        }
        for flag, given in (for_lunguage | {"--html": self.wants_page}).items():
            if given and not self.is_lunguage:
                raise InputError(f"{flag} is only for --schema {LUNGUAGE}")
        for flag, is_set in for_models.items():
            if is_set and not self.uses_model:
                raise InputError(f"{flag} needs a language model, and {LUNGUAGE} uses none without --llm or --llm-url")
        if bool(columns.patient) != bool(columns.date) or (self.wants_page and not columns.patient):
            raise InputError("Timelines need both --patient and --date")
        if self.is_lunguage and method.strategy is not Strategy.PER_CATEGORY:
            raise InputError(f"--strategy is not for {LUNGUAGE}, which is always read one section at a time")
        if method.certainty and not self.schema.named(FieldType.YES_NO):
            raise InputError(f"--certainty is for yes/no fields, and {self.schema_name} has none")
        if method.prompting is Prompting.FEW_SHOT and not self.schema.examples:
            raise InputError(f"{self.schema_name}: --prompt few-shot needs [[examples]] in the schema")


def prepare(order: Order, terms: Sequence[object] = ()) -> tuple[Engine | None, object]:
    """The engine if a model is used, and all that the answers depend on. `terms` are those of a user's vocabulary."""
    guideline = load_guideline(order.settings.guideline, order.schema, built_in_name(order.schema_name))
    engine = _open_engine(order, guideline) if order.uses_model else None
    model = engine and [engine.model.name, engine.model.context, order.settings.llm_4bit]
    basis = [
        order.schema.model_dump(),
        asdict(guideline),
        asdict(order.method),
        model,
        repr(list(terms)),
        order.columns.names,
    ]
    return engine, basis


def make_extractor(order: Order, id_column: str) -> tuple[Extractor, object]:
    """An extractor for a schema's own fields, and all that its answers depend on."""
    engine, basis = prepare(order)
    assert engine
    extractor = FieldExtractor(engine, id_column)
    if plain(id_column) in map(plain, extractor.columns[1:]):
        raise InputError(f"The column of ids, {id_column!r}, has the name of a column of the result; rename it")
    return extractor, basis


def _open_engine(order: Order, guideline: Guideline) -> Engine:
    settings = order.settings
    if not settings.has_language_model:
        only_chooses = all(question.labels for question in make_questions(order.schema, guideline, order.method))
        settings = settings.model_copy(update={"llm": DEFAULT_CHOOSER if only_chooses else DEFAULT_WRITER})
        logger.warning(f"With no --llm this uses {settings.llm}, which is small and often wrong. Check its answers.")
    return Engine(open_language_model(settings), order.schema, guideline, order.method)
