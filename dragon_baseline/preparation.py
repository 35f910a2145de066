"""From a checked job to the learners' orders."""

import tempfile
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.journal import Journal
from dragon_baseline.learners import LEARNERS
from dragon_baseline.learners.base import Assignment
from dragon_baseline.planning.plan import Plan
from dragon_baseline.planning.settings import Settings
from dragon_baseline.planning.statistics import Size, sample, shuffle
from dragon_baseline.task.cases import Case, Job, labels_of
from dragon_baseline.task.kinds import kind_of
from dragon_baseline.task.table import choose_scoring
from dragon_baseline.text.layout import Layout
from dragon_baseline.worker import TrainOrder

PROMPT_SHARE = 0.35  # of the time that the encoder would have had
HELD_OUT_SHARE, FEWEST_TO_HOLD_OUT = 0.15, 20
# A larger validation split would cost more training time than its surer choices win back.
VALIDATION_CHARACTERS_PER_SECOND, MOST_VALIDATION_CASES, FEWEST_VALIDATION_CASES = 2_500, 3_000, 50


def prepare(job: Job, settings: Settings, journal: Journal, recorded: Plan | None) -> tuple[Assignment, Plan]:
    task = job.task
    if recorded:
        if (recorded.task, recorded.label_type) != (task.name, task.label_type):
            raise InputError(f"The plan is for the task {recorded.task!r}, but the job is of {task.name!r}")
        settings = recorded.settings_with(settings)
    check_learners(settings)
    seed = recorded.seed if recorded else task.jobid % 2**31 if settings.seed is None else settings.seed
    for warning in job.warnings:
        journal.warn(warning)
    train, validation = _with_validation(job, seed, journal)
    scoring = choose_scoring(
        task.name, task.label_type, labels_of(train), metric=settings.metric, epsilon=settings.epsilon
    )
    target = kind_of(task.label_type).from_cases(task.label_type, scoring, train)
    for oddity in target.oddities(train, validation):
        journal.warn(oddity)

    characters = VALIDATION_CHARACTERS_PER_SECOND * settings.time_limit
    affordable = len(sample(validation, characters=characters, seed=seed, fewest=FEWEST_VALIDATION_CASES))
    used = recorded.validation_cases if recorded else min(affordable, MOST_VALIDATION_CASES)
    if used < len(validation):
        journal.note(f"Choosing on {used} of the {len(validation)} validation cases, to save time")
        validation = shuffle(validation, seed)[:used]
    layout = Layout.from_cases(task.label_type, train)
    plan = Plan(
        task=task.name,
        label_type=task.label_type,
        scoring=scoring,
        seed=seed,
        data={"train": Size.of(job.train), "validation": Size.of(job.validation), "test": Size.of(job.test)},
        validation_cases=len(validation),
        settings=settings.model_dump(mode="json", exclude_unset=True),
    )
    journal.note(f"{task.name}: {len(train)} training cases, scored by {scoring.metric}, in {settings.time_limit:g} s")
    if settings.has_language_model and "prompt" not in settings.taking_part:
        journal.warn("A language model is set, but the learners that are named leave out prompt.")
    test_size = plan.data["test"]
    return Assignment(task.name, target, layout, train, validation, test_size, settings, seed, task.slot_names), plan


def check_learners(settings: Settings) -> None:
    if unknown := [name for name in settings.learners if name not in LEARNERS]:
        raise InputError(f"There is no learner {unknown[0]!r}; choose from {', '.join(LEARNERS)}")
    if "prompt" in settings.learners and not settings.has_language_model:
        raise InputError("The learner prompt needs a language model. Name one with --llm, or a server with --llm-url.")
    if settings.guideline and not settings.has_language_model:
        raise InputError("Only a language model reads a guideline. Name one with --llm, or a server with --llm-url.")


def _with_validation(job: Job, seed: int, journal: Journal) -> tuple[list[Case], list[Case]]:
    if job.validation:
        return job.train, job.validation
    if len(job.train) < FEWEST_TO_HOLD_OUT:
        journal.warn("The validation split is empty, so choices and scores rest on the training cases themselves.")
        return job.train, job.train
    shuffled, count = shuffle(job.train, seed), round(HELD_OUT_SHARE * len(job.train))
    journal.warn(f"The validation split is empty, so {count} training cases are set aside for it.")
    return shuffled[count:], shuffled[:count]


def make_orders(
    assignment: Assignment,
    test: list[Case],
    recorded: Plan | None,
    *,
    models_folder: Path | None = None,
    plan_only: bool = False,
) -> list[TrainOrder]:
    names = [name for name in assignment.settings.taking_part if recorded is None or name in recorded.learners]
    return [
        TrainOrder(
            name,
            implementation,
            assignment,
            test,
            recorded.learners[name] if recorded else None,
            models_folder,
            plan_only,
            PROMPT_SHARE if name == "prompt" and "encoder" in names and not (recorded or plan_only) else 0.0,
        )
        for name, implementation in LEARNERS.items()
        if name in names
    ]


def time_to_finish(job: Job, assignment: Assignment) -> float:
    """Seconds to set aside for choosing, writing, verifying and leaving. One core needs about half of this."""
    label_type = job.task.label_type
    if label_type.is_tags:
        words = sum(len(case.parts) for case in job.test) + 10 * sum(len(case.parts) for case in assignment.validation)
        work = 8e-6 * words + 8e-4 * (len(job.test) + 5 * len(assignment.validation))
    else:
        slots = len(label_type.to_slots(job.train[0].label))
        work = (4e-5 + slots * (6e-5 if label_type.is_number else 1e-5)) * (
            len(job.test) + 10 * len(assignment.validation)
        )
    return 2 + min(0.005 * assignment.settings.time_limit, 20) + work


def prepare_output(folder: Path) -> None:
    """Find out now, and not after training, that the output cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
