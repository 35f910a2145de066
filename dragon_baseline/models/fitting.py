"""Train on a labelled table, measure how good the model is, and save it with its card."""

import math
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from dragon_baseline.answers.archive import Archive, ResultOptions
from dragon_baseline.answers.reading import as_given, find_model_labelled
from dragon_baseline.errors import InputError
from dragon_baseline.fields.schema import Schema
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.labelled.picked import find_targeted
from dragon_baseline.labelled.records import Columns
from dragon_baseline.labelled.splits import find_groups
from dragon_baseline.learners import LEARNERS
from dragon_baseline.learners.plan import Plan, parse
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.models.card import CARD_FILE, write_card
from dragon_baseline.models.description import DESCRIPTION_FILE, CurvePoint, Description, Part
from dragon_baseline.models.drift import PROFILE_STEM, Profile
from dragon_baseline.models.ensemble import MANIFEST_FILE
from dragon_baseline.models.folds import Folds
from dragon_baseline.models.ranked import fit_ranked
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.models.sheet import LabelSet, read_label_sets
from dragon_baseline.models.stated import StatedModel, learn_stated
from dragon_baseline.models.suspects import Suspect, contradicted, find_suspects, write_suspects
from dragon_baseline.models.tested import (
    Tested,
    cross_calibrate,
    cross_fit_thresholds,
    fit_calibrations,
    fit_thresholds,
)
from dragon_baseline.models.training import PartPlan, PartTrainer
from dragon_baseline.models.validating import compare_model
from dragon_baseline.models.workspace import model_draft
from dragon_baseline.pipeline.outcome import RUN_FILE
from dragon_baseline.pipeline.preparation import check_learners
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.scoring.figures import measure
from dragon_baseline.scoring.pairs import Compared, by_patient
from dragon_baseline.scoring.rates import rate_findings
from dragon_baseline.scoring.scores import score_pairs, score_together, slot_scoring, usual_scoring
from dragon_baseline.scoring.subgroups import measure_whole_reports
from dragon_baseline.settings import Settings
from dragon_baseline.tables.table import Table
from dragon_baseline.task.cases import count_characters
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import Scoring

# Seconds to set aside: for writing the card and leaving, and for the figures of each slot and of each of its labels.
CLOSING_SECONDS, SLOT_SECONDS, LABEL_SECONDS = 1.5, 0.2, 8e-4
EVIDENCE_SHARE, LONGEST_EVIDENCE = 0.04, 30  # of a part's time, and in seconds, for the evidence of its suspects
FEW_TESTED = 50
# Earlier releases kept the suspects in the folder.
OWN_FILES = {DESCRIPTION_FILE, CARD_FILE, RUN_FILE, MANIFEST_FILE, "suspects.csv", ".DS_Store", "Thumbs.db"}


class FitPlan(BaseModel):
    """What `fit` records in `run.json`, and what `fit --plan` follows."""

    format_version: Literal[2] = 2
    seed: int
    settings: dict[str, object] = {}  # those that bear on the folds and the sparse learner
    parts: list[PartPlan]


class FittedPart(NamedTuple):
    part: Part
    tested: Tested
    cross_fitted: list[Compared]
    suspects: list[Suspect]
    trainer: PartTrainer


@dataclass(frozen=True)
class Fitted:
    description: Description
    tested: list[Tested]  # for each part
    cross_fitted: list[Compared]  # for each label, also with the reports that count in no figure
    suspects: list[Suspect]
    suspects_file: Path
    warnings: list[str]


def read_fit_plan(path: Path) -> FitPlan | Plan:
    """A model in format 1 has the plan of a single job."""
    content = read_json(path)
    plan = content.get("plan", content) if isinstance(content, dict) else content
    return parse(FitPlan, plan) if isinstance(plan, dict) and "parts" in plan else parse(Plan, plan)


def check_model_folder(folder: Path, *, overwrite: bool) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        if not (folder / DESCRIPTION_FILE).is_file() or not (folder / CARD_FILE).is_file():
            raise InputError(f"{folder}: it exists and is not a saved model; name a new folder")
        if not overwrite:
            raise InputError(f"{folder}: it holds a model already; name a new folder, or pass --overwrite")
        if own := [path.name for path in folder.iterdir() if not _is_ours(path)]:
            raise InputError(f"{folder}: {own[0]} is not part of the model and would be lost; move it first")
    prepare_output(folder.absolute().parent)


def _is_ours(path: Path) -> bool:
    if path.is_dir():
        return path.name.partition("-")[0] in ("part", *LEARNERS)
    return path.name in (*OWN_FILES, f"{PROFILE_STEM}.json", f"{PROFILE_STEM}.npz")


@collect_warnings()
def fit_table(
    table: Table,
    columns: Columns,
    folder: Path,
    settings: Settings,
    *,
    started: float,
    schema: Schema | None = None,
    recorded: FitPlan | Plan | None = None,
    test: Table | None = None,
) -> Fitted:
    """The folder appears whole or not at all. Call `check_model_folder` first.

    With a `test` table, which is never trained on, the card has the saved model's figures on that.
    """
    columns = columns.with_patients(table)
    if bool(schema) == bool(columns.label):
        raise InputError("Name the label columns with --label, or with --schema, but not with both")
    if schema and (columns.kind or columns.order):
        raise InputError("A schema gives the kinds of its fields, so --type and --order do not go with it")
    check_learners(settings)
    named = [
        table.columns[table.find(name)] for name in columns.label or filter(table.has, schema.fields if schema else [])
    ]
    model_labelled = [name for name in named if find_model_labelled(table, name)]
    label_sets, sheet = read_label_sets(as_given(table, named, columns.text), columns, schema)
    all_folds, plan = _cut(label_sets, settings, recorded)
    archive = Archive(
        table, columns.text, None, ResultOptions(date=columns.date, date_order=columns.options.date_order)
    )
    if any(own.field.has_dates for own in sheet.ranked):
        archive.find_date_order()
    # A run that is repeated must not be cut short where the first one just made it.
    is_unhurried = recorded and "time_limit" not in settings.model_fields_set
    clock = Clock(math.inf if is_unhurried else started + settings.time_limit - CLOSING_SECONDS)
    names = {*(name for folds in all_folds for name in folds.labels.columns), *(own.name for own in sheet.ranked)}
    learned = [name for name in named if name in names]
    records = {row: sheet.rows[row] for own in sheet.ranked for row in own.values}
    records |= {int(one.case.uid): one for folds in all_folds for one in folds.label_set.labelled.records}
    targeted = find_targeted(table, columns.text, records)
    patients = find_groups(list(records.values()), sheet.texts)
    with model_draft(folder := folder.resolve()) as draft:
        Profile.of([record.cells for record in records.values()], patients.tolist()).save(draft)
        shares = range(len(sheet.ranked) + len(all_folds), 0, -1)
        ranked = [
            fit_ranked(own, records, archive, Clock.starting_now(clock.left / share), targeted, plan.seed)
            for own, share in zip(sheet.ranked, shares, strict=False)
        ]
        sizes, parts = [count_characters(folds.cases) for folds in all_folds], list[FittedPart]()
        for at, folds in enumerate(all_folds):
            if clock.left <= 0:
                raise InputError(f"The time ran out before {folds.name} could be learned. Raise --time-limit.")
            own = Clock.starting_now(clock.left * sizes[at] / sum(sizes[at:]))
            part_plan = plan.parts[at] if recorded else None
            parts.append(_fit_part(folds, settings, own, draft / f"part-{at + 1}", part_plan, targeted))
        description = Description(
            name=uuid.uuid4().hex,
            kit_version=version("dragon-kit"),
            texts=all_folds[0].label_set.labelled.texts if all_folds else sheet.texts,
            id_column=columns.id,
            columns=learned,
            model_labelled=[name for name in model_labelled if name in learned],
            parts=[fitted.part for fitted in parts],
            ranked=[part for part, _ in ranked],
            date_column=columns.date,
            date_order=archive.date_order,
        )
        suspects = [one for fitted in parts for one in fitted.suspects]
        suspects += [one for _, compared in ranked for one in contradicted(compared, records)]
        suspects.sort(key=lambda one: -one.confidence)
        write_json(draft / DESCRIPTION_FILE, description.model_dump(mode="json"), indent=1)
        if test:
            description = _test_saved_model(SavedModel(draft, settings), test, columns.group, all_folds)
            write_json(draft / DESCRIPTION_FILE, description.model_dump(mode="json"), indent=1)
        write_json(draft / RUN_FILE, _record(plan, parts, time.monotonic() - started), indent=1)
        write_card(draft, description, len(suspects), collected_warnings())
    tested = [fitted.tested for fitted in parts]
    cross_fitted = [own for fitted in parts for own in fitted.cross_fitted] + [own for _, own in ranked]
    return Fitted(description, tested, cross_fitted, suspects, write_suspects(folder, suspects), collected_warnings())


def _cut(
    label_sets: Sequence[LabelSet], settings: Settings, recorded: FitPlan | Plan | None
) -> tuple[list[Folds], FitPlan]:
    """Cut the labels' folds, which finds all that is wrong with them before any training."""
    for line in (line for own in label_sets for line in own.labelled.labels.describe()):
        logger.info(f"Label {line}")
    if isinstance(recorded, Plan) and label_sets:
        part = PartPlan(columns=label_sets[0].labelled.labels.columns, jobs=[recorded])
        recorded = FitPlan(seed=recorded.seed, settings=recorded.settings, parts=[part])
    if isinstance(recorded, FitPlan):
        if [own.labelled.labels.columns for own in label_sets] != [part.columns for part in recorded.parts]:
            raise InputError("The plan is for other label columns than these")
        settings = parse(Settings, recorded.settings | settings.model_dump(exclude_unset=True))
    if settings.metric and all(settings.metric not in own.labelled.labels.label_type.metrics for own in label_sets):
        raise InputError(f"The metric {settings.metric} cannot score any of these labels")
    plan_settings = settings.model_dump(mode="json", include={"metric", "epsilon"}, exclude_none=True)
    whole = FitPlan(seed=settings.seed or 0, parts=[]) if not isinstance(recorded, FitPlan) else recorded
    all_folds = [Folds.cut(own, settings, whole.seed) for own in label_sets]
    return all_folds, whole.model_copy(update={"settings": plan_settings})


def _fit_part(
    folds: Folds, settings: Settings, clock: Clock, folder: Path, recorded: PartPlan | None, targeted: set[int]
) -> FittedPart:
    slots = range(len(folds.labels.fields))
    figure_seconds = len(slots) * (SLOT_SECONDS + LABEL_SECONDS * len(folds.label_set.labelled.records))
    reserved = min(figure_seconds + min(EVIDENCE_SHARE * clock.left, LONGEST_EVIDENCE), 0.5 * clock.left)
    trainer = PartTrainer(folds, settings, clock.minus(reserved), folder, recorded)
    predictions, making = trainer.run()
    raw, sparse = folds.tested(predictions), trainer.sparse
    stated, tested = _finish(raw)
    usual = tested.without(targeted)
    if len(usual.records) < FEW_TESTED and usual.records:
        logger.warning(
            f"With {len(usual.records)} tested reports the figures of {folds.name} are rough. Go by their intervals."
        )
    curve = {size: folds.tested(own) for size, own in (sparse.curve if sparse else {}).items()}
    chosen = folds.scoring if settings.epsilon or settings.metric == folds.scoring.metric else None
    part = Part(
        folder=folder.name,
        labels=folds.labels,
        calibrations=fit_calibrations(raw),
        stated=stated,
        making=making.model_copy(update={"targeted": sum(int(case.uid) in targeted for case in folds.cases)}),
        curve=[_curve_point(size, own, targeted) for size, own in curve.items()],
        chosen_scoring=chosen,
        # The hard reports have a say in the thresholds, which a few random ones would set too low.
        **_figures(
            [usual.compared(slot)._replace(folds=making.folds) for slot in slots],
            fit_thresholds(tested),
            folds.scoring,
            chosen,
        ),
    )
    # The sparse learner may have been tested on more folds than the blend, and then has an opinion on more labels.
    models = sparse.tested if sparse else []
    widest = _finish(folds.tested([one.predictions for one in models]))[1] if len(models) > len(predictions) else tested
    return FittedPart(
        part, usual, list(map(tested.compared, slots)), find_suspects(widest, folds, models, clock), trainer
    )


def _figures(
    compared: Sequence[Compared], thresholds: Sequence[float | None], together: Scoring, chosen: Scoring | None
) -> dict[str, Any]:
    """The fields of a `Part` that are measured."""
    figures = [
        measure(own._replace(scoring=slot_scoring(chosen), threshold=threshold))
        for own, threshold in zip(compared, thresholds, strict=True)
    ]
    score = figures[0].score if len(figures) == 1 else score_together(compared, together)
    return {"score": score, "figures": figures, "whole_reports": measure_whole_reports(compared)}


def _test_saved_model(model: SavedModel, test: Table, group: str | None, all_folds: Sequence[Folds]) -> Description:
    parts, compared = [], compare_model(model, test, Columns([], [], group=group))
    for at, (part, folds) in enumerate(zip(model.description.parts, all_folds, strict=True)):
        own = [compared[at, slot] for slot in range(len(part.labels.fields))]
        figures = _figures(own, [one.threshold for one in own], folds.scoring, part.chosen_scoring)
        making = part.making and part.making.on_test_reports()
        parts.append(part.model_copy(update={"making": making, **figures}))
    ranked = [
        one.model_copy(
            update={"figures": measure(compared[len(parts) + at, 0]), "making": one.making.on_test_reports()}
        )
        for at, one in enumerate(model.description.ranked)
    ]
    return model.description.model_copy(update={"parts": parts, "ranked": ranked})


def _finish(raw: Tested) -> tuple[list[StatedModel | None], Tested]:
    """The predictions as a user would get them."""
    calibrated = cross_calibrate(raw)
    stated, gated = learn_stated(raw, calibrated) if raw.labels.label_type.is_number else ([], calibrated)
    return stated, cross_fit_thresholds(gated)


def _curve_point(reports: int, raw: Tested, targeted: set[int]) -> CurvePoint:
    """F1 stands in for AUC, which is near its top long before the answers are."""
    is_binary, scores = raw.labels.label_type.is_binary, []
    tested = (cross_calibrate(raw) if is_binary else raw).without(targeted)
    for _, field, pairs, *_ in map(tested.compared, range(raw.known.shape[1])):
        own, patients = by_patient(pairs.values())
        score = (
            rate_findings(field, own, patients).f1
            if is_binary
            else score_pairs(field, own, patients, usual_scoring(field, own))
        )
        scores.append(score.value if score else None)
    return CurvePoint(reports=reports, scores=scores)


def _record(plan: FitPlan, parts: Sequence[FittedPart], seconds: float) -> dict[str, object]:
    """The content of `run.json`. Each job has the record that `dragon run` writes, but for its plan."""
    jobs = [
        {"columns": fitted.part.labels.columns, "step": step}
        | {
            key: value
            for key, value in outcome.record([], 0).items()
            if key in ("candidates", "selected", "lost_learners")
        }
        for fitted in parts
        for step, outcome in [*enumerate(fitted.trainer.outcomes, start=1), ("final", fitted.trainer.final)]
        if outcome
    ]
    carried_out = plan.model_copy(update={"parts": [fitted.trainer.plan for fitted in parts]})
    return {
        "format_version": plan.format_version,
        "seconds": round(seconds, 1),
        "warnings": collected_warnings(),
        "jobs": jobs,
        "plan": carried_out.model_dump(mode="json"),
    }
