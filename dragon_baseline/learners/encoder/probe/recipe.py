"""Choose how much a frozen encoder reads, from the data and the time that is left."""

from pydantic import BaseModel, ConfigDict, Field

from dragon_baseline.learners.encoder.recipe import ModelShape, Workload, explain_focus, focus_budgets
from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.settings import Precision, Settings

PROBE = "probe"  # the candidate's name
PROBES = 4  # whose answers are averaged
WINDOW = 128
FOCUS_FLOOR = 96  # words
# The most of the time that reading may take. A focused probe adds less, so it leaves more to fine-tuning.
WHOLE_SHARE, TAGGING_SHARE, FOCUSED_SHARE = 0.8, 0.6, 0.45
# The share of the training cases that a stronger model must read to be preferred. On pairs it is far ahead.
LEAST_TRAINING_SHARE, LEAST_PAIR_SHARE = 0.5, 0.25
MOST_STATE_BYTES = 600 * 2**20


class ProbeRecipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    seed: int
    threads: int = Field(ge=1)
    precision: Precision
    layers: int = Field(ge=1)
    window: int = Field(ge=16)
    overlap: int = Field(ge=0)
    focus_words: int | None = Field(ge=1)  # None reads every passage
    expected_seconds: dict[str, float]
    reasons: list[str]


class ProbeRecord(BaseModel):
    """What the clock decided, which a run that is repeated takes over."""

    train_cases: int = Field(ge=1)
    steps: int = Field(ge=1)  # in the schedule of each probe
    steps_taken: list[int] = Field(default=[], min_length=PROBES, max_length=PROBES)  # fewer if time ran out
    has_crf: bool
    share_of_words_read: float
    tokens_per_second: float  # of the frozen encoder


class ProbePlan(BaseModel):
    hardware: Hardware
    speed: float  # tokens a second that one frozen layer reads
    recipe: ProbeRecipe
    outcome: ProbeRecord | None = None  # once it is carried out


def count_layers(shape: ModelShape, workload: Workload) -> int:
    """The top layers serve a model's own task, and tell less about another. Comparing two texts needs a few more."""
    share = 5 / 6 if workload.question_tokens else 2 / 3
    return max(round(share * shape.layers), 1) if shape.can_be_cut else shape.layers


def choose_window(shape: ModelShape, workload: Workload, hardware: Hardware, settings: Settings) -> int:
    """Attention costs less in a short window. A question, which each window repeats, needs a longer one."""
    usual = shape.window(workload, hardware, settings)
    return usual if settings.window or shape.is_longformer or workload.question_tokens else min(WINDOW, usual)


def plan_probe(
    shape: ModelShape,
    workload: Workload,
    hardware: Hardware,
    settings: Settings,
    *,
    is_tags: bool,
    is_last_choice: bool,
    speed: float,
    seconds: float,
    seed: int,
) -> ProbeRecipe | None:
    """None if the model is too slow. `speed` is measured: tokens a second that one frozen layer reads."""
    layers, window = count_layers(shape, workload), choose_window(shape, workload, hardware, settings)
    overlap = min(window // 8, 64) if settings.overlap else 0

    def tokens_per_case(focus_words: int | None) -> float:
        tokens = workload.tokens(focus_words)
        repeated = (tokens // window) * (overlap + workload.question_tokens)
        return float(shape.padded(tokens + repeated).mean())

    def reading_seconds(focus_words: int | None, training_share: float = 1) -> float:
        cases = training_share * workload.train_cases + workload.validation_cases + workload.test_cases
        return tokens_per_case(focus_words) * cases * layers / speed

    def allowed_seconds(focus_words: int | None) -> float:
        return seconds * (FOCUSED_SHARE if focus_words else TAGGING_SHARE if is_tags else WHOLE_SHARE)

    def fits(focus_words: int | None, training_share: float = 1) -> bool:
        kept_tokens = tokens_per_case(focus_words) * (workload.train_cases + workload.validation_cases)
        has_room = 2 * shape.width * kept_tokens <= MOST_STATE_BYTES
        return has_room and reading_seconds(focus_words, training_share) <= allowed_seconds(focus_words)

    # An entity that is not read is lost, so tagging would rather have a smaller model read everything.
    may_focus = settings.focus and (is_last_choice or not is_tags)
    choices = [None, *(focus_budgets(workload, FOCUS_FLOOR) if may_focus else [])]
    least_share = LEAST_PAIR_SHARE if workload.question_tokens else LEAST_TRAINING_SHARE
    if fitting := list(filter(fits, choices)):
        focus_words = fitting[0]
    elif not (is_tags or is_last_choice) and fits(None, least_share):
        focus_words = None  # the clock then decides how many training cases are read
    else:
        return None
    return ProbeRecipe(
        model=shape.name,
        seed=seed,
        threads=hardware.threads,
        precision=settings.precision or hardware.precision,
        layers=layers,
        window=window,
        overlap=overlap,
        focus_words=focus_words,
        expected_seconds={"reading": round(min(reading_seconds(focus_words), allowed_seconds(focus_words)), 1)},
        reasons=[
            f"{hardware.name} reads {speed / layers:,.0f} tokens a second with {layers} of {shape.layers} layers",
            explain_focus(focus_words),
        ],
    )
