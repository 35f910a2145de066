"""From a job's folder to the requests that the learners get."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dragon_baseline.errors import InputError
from dragon_baseline.learners import LEARNERS
from dragon_baseline.learners.base import TrainingSetup
from dragon_baseline.learners.plan import Plan
from dragon_baseline.log import logger
from dragon_baseline.pipeline.worker import TrainRequest
from dragon_baseline.settings import Settings, TaskSettings
from dragon_baseline.task.cases import Case, Job, labels_of
from dragon_baseline.task.files import read_job, read_job_task
from dragon_baseline.task.kinds import kind_of
from dragon_baseline.task.sampling import Size, sample, shuffle, split_off_outsized
from dragon_baseline.task.table import choose_scoring
from dragon_baseline.text.layout import Layout

PROMPT_SHARE = 0.35  # of the time that the encoder would have had
HELD_OUT_SHARE, FEWEST_TO_HOLD_OUT = 0.15, 20
# A larger validation split would cost more training time than its surer choices win back.
VALIDATION_CHARACTERS_PER_SECOND, MOST_VALIDATION_CASES, FEWEST_VALIDATION_CASES = 2_500, 3_000, 50
# A run that follows the plan must ask for these anew.
NOT_REPEATED = {"strict", "debug", "described_hardware"}


def open_job(folder: Path, all_settings: TaskSettings) -> tuple[Job, Settings]:
    """Read a job, and give the settings for its task."""
    name = read_job_task(folder).name
    settings = all_settings.for_task(name)
    job = read_job(folder, drop_bad_cases=settings.drop_bad_cases)
    return replace(job, warnings=[*job.warnings, *all_settings.likely_typos(name)]), settings


def prepare(job: Job, settings: Settings, recorded: Plan | None) -> tuple[TrainingSetup, Plan]:
    task = job.task
    if recorded:
        if (recorded.task, recorded.label_type) != (task.name, task.label_type):
            raise InputError(f"The plan is for the task {recorded.task!r}, but the job is of {task.name!r}")
        settings = recorded.settings_with(settings)
    check_learners(settings)
    seed = recorded.seed if recorded else task.jobid % 2**31 if settings.seed is None else settings.seed
    if settings.debug:
        logger.warning("Debugging is on: tracebacks and the learners' output are shown, and MAY HOLD REPORT TEXT.")
    for warning in job.warnings:
        logger.warning(warning)
    train, validation = _with_validation(job, seed)
    scoring = choose_scoring(
        task.name, task.label_type, labels_of(train), metric=settings.metric, epsilon=settings.epsilon
    )
    target = kind_of(task.label_type).from_cases(task.label_type, scoring, train)
    for oddity in target.oddities(train, validation):
        logger.warning(oddity)

    ordinary, outsized = split_off_outsized(validation)
    if outsized:
        logger.warning(f"{len(outsized)} validation cases are left out, as they are far longer than the others.")
        validation = ordinary
    characters = VALIDATION_CHARACTERS_PER_SECOND * settings.time_limit
    affordable = len(sample(validation, characters=characters, seed=seed, fewest=FEWEST_VALIDATION_CASES))
    used = recorded.validation_cases if recorded else min(affordable, MOST_VALIDATION_CASES)
    if used < len(validation):
        logger.info(f"Choosing on {used} of the {len(validation)} validation cases, to save time")
        validation = shuffle(validation, seed)[:used]
    layout = Layout.from_cases(task.label_type, train)
    plan = Plan(
        task=task.name,
        label_type=task.label_type,
        scoring=scoring,
        seed=seed,
        data={"train": Size.of(job.train), "validation": Size.of(job.validation), "test": Size.of(job.test)},
        text_version=layout.version,
        validation_cases=len(validation),
        settings=settings.model_dump(mode="json", exclude_unset=True, exclude=NOT_REPEATED),
    )
    logger.info(f"{task.name}: {len(train)} training cases, scored by {scoring.metric}, in {settings.time_limit:g} s")
    if settings.has_language_model and "prompt" not in settings.taking_part:
        logger.warning("A language model is set, but the learners that are named leave out prompt.")
    named = task.slot_names, task.wordings
    return TrainingSetup(task.name, target, layout, train, validation, plan.data["test"], settings, seed, *named), plan


def check_learners(settings: Settings) -> None:
    if unknown := [name for name in settings.learners if name not in LEARNERS]:
        raise InputError(f"There is no learner {unknown[0]!r}; choose from {', '.join(LEARNERS)}")
    if "prompt" in settings.learners and not settings.has_language_model:
        raise InputError("The learner prompt needs a language model. Name one with --llm, or a server with --llm-url.")
    if settings.guideline and not settings.has_language_model:
        raise InputError("Only a language model reads a guideline. Name one with --llm, or a server with --llm-url.")


def check_each_task(all_settings: TaskSettings, check: Callable[[Settings], None] = check_learners) -> None:
    """Check the general settings and each task's own, before any job starts."""
    check(all_settings.general)
    for name, settings in all_settings.by_task.items():
        try:
            check(settings)
        except InputError as error:
            raise InputError(f"[tasks.{name}]: {error}") from None


def _with_validation(job: Job, seed: int) -> tuple[list[Case], list[Case]]:
    if job.validation:
        return job.train, job.validation
    if len(job.train) < FEWEST_TO_HOLD_OUT:
        logger.warning("The validation split is empty, so choices and scores rest on the training cases themselves.")
        return job.train, job.train
    shuffled, count = shuffle(job.train, seed), round(HELD_OUT_SHARE * len(job.train))
    logger.warning(f"The validation split is empty, so {count} training cases are set aside for it.")
    return shuffled[count:], shuffled[:count]


def make_requests(
    setup: TrainingSetup,
    test: list[Case],
    recorded: Plan | None,
    *,
    models_folder: Path | None = None,
    plan_only: bool = False,
) -> list[TrainRequest]:
    names = [name for name in setup.settings.taking_part if recorded is None or name in recorded.learners]
    return [
        TrainRequest(
            name,
            implementation,
            setup,
            test,
            recorded.learners[name] if recorded else None,
            models_folder,
            plan_only,
            PROMPT_SHARE if name == "prompt" and "encoder" in names and not (recorded or plan_only) else 1.0,
        )
        for name, implementation in LEARNERS.items()
        if name in names
    ]


def time_to_finish(job: Job, setup: TrainingSetup) -> float:
    """Seconds to set aside for choosing, writing, verifying and leaving. One core needs about half of this."""
    label_type = job.task.label_type
    if label_type.is_tags:
        words = sum(len(case.parts) for case in job.test) + 10 * sum(len(case.parts) for case in setup.validation)
        work = 8e-6 * words + 8e-4 * (len(job.test) + 5 * len(setup.validation))
    else:
        slots = len(label_type.to_slots(job.train[0].label))
        work = (4e-5 + slots * (6e-5 if label_type.is_number else 1e-5)) * (len(job.test) + 10 * len(setup.validation))
    return 2 + min(0.005 * setup.settings.time_limit, 20) + work
