"""Score a saved model on a labelled table that it has not seen, as a whole and by subgroup."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.log import collect_warnings, collected_warnings, log_progress, logger
from dragon_baseline.models.description import Part
from dragon_baseline.models.drift import Drift
from dragon_baseline.models.figures import LabelFigures, WholeReports, measure, measure_whole_reports
from dragon_baseline.models.predicting import text_columns
from dragon_baseline.models.saved_model import PartModel, SavedModel
from dragon_baseline.models.sheet import is_model_labelled, with_not_stated, with_spans
from dragon_baseline.models.tested import Tested
from dragon_baseline.models.truth import TrueLabels, read_truth
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.labelled import Columns, Labelled, Record
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.picked import find_targeted
from dragon_baseline.tables.splits import find_groups
from dragon_baseline.tables.table import Table, warn_of_rows
from dragon_baseline.tables.texts import digest
from dragon_baseline.task.cases import Case

MOST_SUBGROUPS, CHUNK = 50, 256


class Subgroup(BaseModel):
    column: str | None = None  # None for the whole table
    value: str | None = None
    reports: int
    labels: list[LabelFigures]
    whole_reports: list[WholeReports]


class Validation(BaseModel):
    """`dragon validate --json` writes this."""

    format_version: Literal[1] = 1
    kit_version: str
    model: str  # its name in `model.json`
    model_labelled: list[str]  # the columns in which the labels to test against are a model's answers themselves
    overall: Subgroup
    subgroups: list[Subgroup]
    warnings: list[str]


class AnsweredTable(NamedTuple):
    tested: list[Tested]  # for each part of the model
    rows: set[int]  # that count
    model_labelled: list[str]


@collect_warnings()
def validate_table(model: SavedModel, table: Table, columns: Columns, by: Sequence[str] = ()) -> Validation:
    """`columns.text` and `columns.label` are only needed where their names differ from those in training."""
    description, subgroups = model.description, _subgroups(table, by)
    tested, labelled, model_labelled = answer_table(model, table, columns)

    def figures(members: set[int], column: str | None = None, value: str | None = None) -> Subgroup:
        own = [
            one.take([at for at, record in enumerate(one.records) if int(record.case.uid) in members]) for one in tested
        ]
        return Subgroup(
            column=column,
            value=value,
            reports=len(members & labelled),
            labels=[
                measure(own[part], slot, _threshold(description.parts[part], slot))
                for part, slot in description.slots
                if own[part].known[:, slot].any()
            ],
            whole_reports=[whole for one in own if (whole := measure_whole_reports(one)) and whole.all_right],
        )

    return Validation(
        kit_version=version("dragon-kit"),
        model=description.name,
        model_labelled=model_labelled,
        overall=figures(labelled),
        subgroups=[figures(members, *key) for key, members in subgroups.items() if members & labelled],
        warnings=collected_warnings(),
    )


def answer_table(model: SavedModel, table: Table, columns: Columns) -> AnsweredTable:
    description, text = model.description, text_columns(model.description, columns.text)
    names = _label_columns(table, description.columns, columns.label)
    columns = columns.with_patients(table)
    model_labelled = [name for name in names.values() if is_model_labelled(table, name)]
    tagged = [part.labels.columns[0] for part in description.parts if part.labels.kind is Kind.ENTITIES]
    table = with_spans(with_not_stated(table, model_labelled), text[0], [names[own] for own in tagged if own in names])
    text_at, group_at = list(map(table.find, text)), table.find(columns.group) if columns.group else None
    rows = list(table.rows())
    warn_of_rows([row.number for row in rows if not any(row.cells[at].strip() for at in text_at)], "have no text")
    records = {
        number: Record(Case(str(number), []), "", "" if group_at is None else cells[group_at], own)
        for number, cells in rows
        if any(map(str.strip, own := [cells[at] for at in text_at]))
    }
    cells = {
        own: {number: cells[at] for number, cells in rows if number in records}
        for own, name in names.items()
        for at in [table.find(name)]
    }
    with errors_at(table.source):
        truths = [read_truth(part.labels, cells, records, columns.options) for part in description.parts]
    if not (labelled := {number for truth in truths for number in truth.labels}):
        raise InputError(f"{table.source}: no row has both a text and a label")
    warn_of_rows(sorted(records.keys() - labelled), "lack a label and are left out")
    _compare_with_training(model, {number: records[number] for number in sorted(labelled)})
    targeted = find_targeted(table, text, labelled)
    tested = [_test(part, truth, records).without(targeted) for part, truth in zip(model.parts, truths, strict=True)]
    if targeted == labelled:
        raise InputError(f"{table.source}: every labelled row was picked for being hard; label the random ones too")
    return AnsweredTable(tested, labelled - targeted, model_labelled)


def _label_columns(table: Table, own: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    """The table's column for each of the model's labels that it has."""
    if given and len(given) != len(own):
        raise InputError(f"The model has {len(own)} label columns, like {', '.join(own)}, but got {len(given)}")
    if not given and not any(map(table.has, own)):
        raise InputError(
            f"{table.source}: it has no column of the model's labels, {', '.join(own)}. "
            "Give other names with --label, or another table with --labels."
        )
    for name in [] if given else own:
        if not table.has(name):
            logger.warning(f"The table has no column {name!r}, so that label is not tested.")
    pairs = zip(own, given or own, strict=True)
    return {name: table.columns[table.find(column)] for name, column in pairs if given or table.has(column)}


def _subgroups(table: Table, by: Sequence[str]) -> dict[tuple[str, str], set[int]]:
    subgroups: dict[tuple[str, str], set[int]] = {}
    rows = list(table.rows()) if by else []
    for at in map(table.find, by):
        spellings = {class_key(cells[at]): cells[at].strip() for _, cells in reversed(rows)}
        if len(spellings) > MOST_SUBGROUPS:
            raise InputError(
                f"--by {table.columns[at]!r}: {len(spellings):,} values are over the limit of {MOST_SUBGROUPS}"
            )
        subgroups |= {(table.columns[at], spellings[key]): set() for key in sorted(spellings)}
        for number, cells in rows:
            subgroups[table.columns[at], spellings[class_key(cells[at])]].add(number)
    return subgroups


def _compare_with_training(model: SavedModel, records: Mapping[int, Record]) -> None:
    drift = Drift(model.profile)
    for record in records.values():
        drift.see(record.cells)
    for warning in drift.warnings():
        logger.warning(warning)
    trained_on = set(model.profile.digests.tolist() if model.profile else [])
    seen = [number for number, record in records.items() if digest(record.cells) in trained_on]
    warn_of_rows(seen, "have the text of a training report, which flatters the figures")


def _test(model: PartModel, truth: TrueLabels, records: Mapping[int, Record]) -> Tested:
    own = [
        records[number]._replace(case=replace(records[number].case, label=label))
        for number, label in truth.labels.items()
    ]
    predictions, answered = [], []
    for start in range(0, len(own), CHUNK):
        log_progress("answering", start / len(own))
        answers = model.answer([record.cells for record in own[start : start + CHUNK]])
        predictions += answers.predictions
        answered += [start + at for at in range(len(answers.predictions)) if at not in answers.unanswered]
    silent = sorted(set(range(len(own))) - set(answered))
    warn_of_rows([int(own[at].case.uid) for at in silent], "got no reply from the language model, and are left out")
    labels, scoring = model.part.labels, model.ensemble.target.scoring
    groups = find_groups(Labelled(model.texts, labels, own)) if own else np.zeros(0, dtype=int)
    return Tested(labels, scoring, own, predictions, truth.known, groups).take(answered)


def _threshold(part: Part, slot: int) -> float | None:
    review = part.figures[slot].review if part.figures else None
    return review.threshold if review else None
