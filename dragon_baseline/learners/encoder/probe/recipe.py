"""Choose how much a frozen encoder reads, and whether it leaves time to fine-tune it afterwards."""

from dataclasses import replace

from pydantic import BaseModel, Field

from dragon_baseline.learners.encoder.effort import NARROW_FOCUS, Budget, Effort, choose_any_effort, choose_effort
from dragon_baseline.learners.encoder.recipe import BaseRecipe, base_recipe
from dragon_baseline.runtime.hardware import Hardware

PROBE = "probe"  # the candidate's name
PROBES = 4  # whose answers are averaged
# The most of the time that reading may take, for a probe that no fine-tuning follows.
READING_SHARE, TAG_READING_SHARE = 0.75, 0.6
# The most of the time that training the heads may take: for labels, for tags, and before fine-tuning.
HEAD_SHARE, TAG_HEAD_SHARE, EARLY_HEAD_SHARE = 0.25, 0.5, 0.15
# The share of the training cases that a stronger model must read to be preferred. On pairs it is far ahead.
LEAST_TRAINING_SHARE, LEAST_PAIR_SHARE = 0.5, 0.25
# Reading runs faster, a token for a token, in a frozen encoder than in one that is trained.
TRAINING_SPEED_SHARE = 0.75
MOST_STATE_BYTES = 600 * 2**20


class ProbeRecipe(BaseRecipe):
    head_share: float = Field(default=HEAD_SHARE, gt=0, le=1)
    int8: bool = False  # The heads learn from such states, so they get them on every CPU.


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
    gain: float = 1.0  # of that speed, over reading as fine-tuning does
    recipe: ProbeRecipe
    revision: str | None = None  # the model's commit, once it was used; a folder of one's own has none
    outcome: ProbeRecord | None = None  # once it is carried out


def most_kept_tokens(width: int) -> float:
    return MOST_STATE_BYTES / (2 * width)


def plan_probe(
    budget: Budget,
    hardware: Hardware,
    *,
    is_tags: bool,
    must_fine_tune: bool,
    is_last_choice: bool,
    seed: int,
    gain: float = 1.0,
) -> ProbeRecipe | None:
    """None if the model is too slow. If fine-tuning is to follow, the probe reads as that will."""
    effort, head_share = _effort_for_both(budget, gain, must_fine_tune=must_fine_tune), EARLY_HEAD_SHARE
    if effort is None:
        effort = _effort_alone(budget, is_tags=is_tags, is_last_choice=is_last_choice)
        head_share = TAG_HEAD_SHARE if is_tags else HEAD_SHARE
    if effort is None:
        return None
    speed = budget.tokens_per_case(effort) / budget.reading_seconds(effort)
    return ProbeRecipe(
        **base_recipe(budget, effort, hardware, seed),
        head_share=head_share,
        expected_seconds={"reading": round(min(_reading_seconds(budget, effort), READING_SHARE * budget.seconds), 1)},
        reasons=[
            f"{hardware.name} reads {speed:,.0f} tokens a second with {effort.layers} of {budget.shape.layers} layers",
            effort.explain_focus(),
        ],
    )


def _reading_seconds(budget: Budget, effort: Effort, training_share: float = 1) -> float:
    workload = budget.workload
    kept = min(training_share * workload.train_cases, _room_for_cases(budget, effort))
    return budget.reading_seconds(effort) * (kept + workload.validation_cases + workload.test_cases)


def _room_for_cases(budget: Budget, effort: Effort) -> float:
    return most_kept_tokens(budget.shape.width) / budget.tokens_per_case(effort)


def _effort_for_both(budget: Budget, gain: float, *, must_fine_tune: bool) -> Effort | None:
    """Each effort is judged by the time that its own probe would leave."""

    def after_probe(effort: Effort) -> Budget:
        seconds = (1 - EARLY_HEAD_SHARE / 2) * budget.seconds - _reading_seconds(budget, effort)
        speeds = {window: TRAINING_SPEED_SHARE * speed / gain for window, speed in budget.speeds.items()}
        return replace(budget, seconds=seconds, speeds=speeds)

    return choose_any_effort(budget, after_probe) if must_fine_tune else choose_effort(budget, after_probe)


def _effort_alone(budget: Budget, *, is_tags: bool, is_last_choice: bool) -> Effort | None:
    lightest = replace(budget.whole_reading()[-1], window=min(budget.speeds))
    allowed = budget.seconds * (TAG_READING_SHARE if is_tags else READING_SHARE)

    def fits(effort: Effort, training_share: float = 1) -> bool:
        has_room = _room_for_cases(budget, effort) >= training_share * budget.workload.train_cases
        return has_room and _reading_seconds(budget, effort, training_share) <= allowed

    # An entity that is not read is lost, so tagging would rather have a smaller model read everything.
    choices = [lightest, *(budget.focused(lightest, NARROW_FOCUS) if is_last_choice or not is_tags else [])]
    if fitting := next(filter(fits, choices), None):
        return fitting
    # From here on, the clock and the memory decide how many training cases are read.
    least_share = LEAST_PAIR_SHARE if budget.workload.question_tokens else LEAST_TRAINING_SHARE
    if not is_last_choice:
        return lightest if not is_tags and fits(lightest, least_share) else None
    resorts = [choices[-1], *(own for own in budget.last_resorts() if own.layers < lightest.layers)]
    return next((own for own in resorts if _reading_seconds(budget, own, least_share) <= allowed), resorts[-1])
