"""Train on a labelled table, test on a part that took no part in any choice, and save the model."""

import math
import shutil
import statistics
import tempfile
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dragon_baseline.errors import InputError
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.learners import LEARNERS
from dragon_baseline.learners.plan import Plan
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.models.card import CARD_FILE, write_card
from dragon_baseline.models.confidence import Calibration, Prediction, give_answers
from dragon_baseline.models.ensemble import MANIFEST_FILE, keep_selected
from dragon_baseline.models.presence import Presence
from dragon_baseline.models.saved_model import DESCRIPTION_FILE, Description, Score
from dragon_baseline.pipeline.outcome import RUN_FILE, Outcome
from dragon_baseline.pipeline.run import solve
from dragon_baseline.settings import Settings
from dragon_baseline.tables.labelled import Labelled, Record
from dragon_baseline.tables.splits import split
from dragon_baseline.task.cases import Job, Task
from dragon_baseline.task.classes import Classes

SMALL_TEST_PART = 50


@dataclass(frozen=True)
class Fitted:
    description: Description
    outcome: Outcome
    tested: list[tuple[Record, list[Prediction]]]
    warnings: list[str]


def check_model_folder(folder: Path, *, overwrite: bool) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        if not (folder / DESCRIPTION_FILE).is_file() or not (folder / CARD_FILE).is_file():
            raise InputError(f"{folder}: it exists and is not a saved model; name a new folder")
        if not overwrite:
            raise InputError(f"{folder}: it holds a model already; name a new folder, or pass --overwrite")
        if own := [path.name for path in folder.iterdir() if not _is_ours(path)]:
            raise InputError(f"{folder}: {own[0]} is not part of the model and would be lost; move it first")
    prepare_output(folder.absolute().parent)


@collect_warnings()
def fit_table(
    labelled: Labelled,
    folder: Path,
    settings: Settings,
    *,
    started: float,
    id_column: str | None = None,
    recorded: Plan | None = None,
) -> Fitted:
    """The folder appears whole or not at all. Call `check_model_folder` first."""
    labels, seed = labelled.labels, recorded.seed if recorded else settings.seed or 0
    (validation, *folds), test = split(labelled, seed)
    train = [record for fold in folds for record in fold]
    logger.info(f"{len(train):,} reports to train on, {len(validation):,} to choose on and {len(test):,} to test on")
    if len(test) < SMALL_TEST_PART:
        logger.warning(f"With {len(test)} test reports the score is rough. Go by its interval.")
    task = Task("table", seed, "text", labels.label_type, labels.slot_names)
    blinded = [replace(record.case, label=None) for record in test]
    job = Job(task, [record.case for record in train], [record.case for record in validation], blinded)
    if not recorded:
        settings = settings.model_copy(update={"metric": settings.metric or labels.metric})
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as scratch:
        draft = Path(scratch, "model")
        draft.mkdir()
        presence = Presence.fit(job, settings.time_limit)
        outcome = solve(job, settings, started=started, recorded=recorded, models_folder=draft)
        if not outcome.blend.weights:
            raise InputError("No model was finished, so none is saved. See the warnings, or raise --time-limit.")
        keep_selected(draft, outcome)
        checked = _validation_answers(outcome)
        shifts = not isinstance(outcome.setup.target, Classes)
        calibration = Calibration.fit([one for own in checked for one in own], shifts=shifts)
        if presence:
            calibrated = [list(map(calibration.apply, own)) for own in checked]
            presence = presence.calibrated(outcome.setup.validation, calibrated)
            presence.save(draft)
        score, answers = _test(outcome, test, calibration, presence)
        description = Description(
            name=uuid.uuid4().hex,
            texts=labelled.texts,
            labels=labels,
            id_column=id_column,
            calibration=calibration,
            finds_gaps=presence is not None,
            score=score,
        )
        write_json(draft / DESCRIPTION_FILE, description.model_dump(mode="json"), indent=1)
        write_json(draft / RUN_FILE, outcome.record(collected_warnings(), time.monotonic() - started), indent=1)
        write_card(draft, description, outcome, collected_warnings())
        if folder.exists():
            shutil.move(folder, Path(scratch, "replaced"))
        draft.rename(folder)
    return Fitted(description, outcome, list(zip(test, answers, strict=True)), collected_warnings())


def _validation_answers(outcome: Outcome) -> list[list[Prediction]]:
    target, cases, blend = outcome.setup.target, outcome.setup.validation, outcome.blend
    probabilities = blend.merge(target, {c.name: c.validation_probabilities for c in outcome.candidates}, cases)
    return give_answers(target, probabilities, cases, blend.expected_score)


def _test(
    outcome: Outcome, test: list[Record], calibration: Calibration, presence: Presence | None
) -> tuple[Score, list[list[Prediction]]]:
    target, cases, blend = outcome.setup.target, [record.case for record in test], outcome.blend
    probabilities = blend.merge(target, {c.name: c.test_probabilities for c in outcome.candidates}, cases)
    answers = [
        list(map(calibration.apply, own)) for own in give_answers(target, probabilities, cases, blend.expected_score)
    ]
    if presence:
        answers = presence.apply(cases, answers)
        # A gap where there is a label counts as 0, as it does officially.
        probabilities[np.array([[one.value is None for one in own] for own in answers]), :, 0] = 0
    validator, known = Validator(target, cases), [one for own in answers for one in own if one.is_right is not None]
    value = validator.score(probabilities, expected_score=blend.expected_score)
    # The official scorer gives an AUC of 0 where the test part has one class only.
    is_undefined = math.isnan(value) or (target.label_type.is_binary and len({str(c.label) for c in cases}) == 1)
    score = Score(
        metric=target.scoring.metric,
        value=None if is_undefined else value,
        interval=None if is_undefined else validator.interval(probabilities, expected_score=blend.expected_score),
        reports=len(cases),
        share_right=statistics.fmean(bool(one.is_right) for one in known) if known else None,
        mean_confidence=statistics.fmean(one.confidence for one in known) if known else None,
    )
    return score, answers


def _is_ours(path: Path) -> bool:
    if path.is_dir():
        return path.name.partition("-")[0] in LEARNERS
    return path.name in (DESCRIPTION_FILE, CARD_FILE, RUN_FILE, MANIFEST_FILE, ".DS_Store", "Thumbs.db")
