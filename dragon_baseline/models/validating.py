"""Score a saved model on a labelled table that it has not seen, as a whole and by subgroup."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel

from dragon_baseline.answers.answer import Answer
from dragon_baseline.answers.applying import answer_all
from dragon_baseline.answers.archive import Archive, ResultOptions
from dragon_baseline.answers.reading import find_model_labelled, with_not_stated
from dragon_baseline.errors import InputError, errors_at
from dragon_baseline.extraction.ranking.readers import Reader
from dragon_baseline.fields.columns import NOT_STATED, Column
from dragon_baseline.fields.field import Field, Kind, Value
from dragon_baseline.labelled.labels import Labels
from dragon_baseline.labelled.picked import find_targeted
from dragon_baseline.labelled.records import Columns
from dragon_baseline.labelled.texts import digest
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.models.findings import entity_places
from dragon_baseline.models.predicting import ModelSource, text_columns, with_date
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.scoring.pairs import Compared, Pair
from dragon_baseline.scoring.scores import slot_scoring
from dragon_baseline.scoring.subgroups import (
    Subgroup,
    find_subgroups,
    measure_table,
)
from dragon_baseline.tables.cells import class_key
from dragon_baseline.tables.table import Row, Table, warn_of_rows
from dragon_baseline.task.spans import Span
from dragon_baseline.task.target import list_names
from dragon_baseline.text.entities import Words


class Validation(BaseModel):
    """`dragon validate --json` writes this."""

    format_version: Literal[1] = 1
    kit_version: str
    model: str  # its name in `model.json`
    model_labelled: list[str]  # the columns in which the labels to test against are a model's answers themselves
    overall: Subgroup
    subgroups: list[Subgroup]
    warnings: list[str]


@collect_warnings()
def validate_table(model: SavedModel, table: Table, columns: Columns, by: Sequence[str] = ()) -> Validation:
    """`columns.text` and `columns.label` are only needed where their names differ from those in training."""
    find_subgroups(table, by)  # which may be refused, and then before the work
    overall, subgroups = measure_table(list(compare_model(model, table, columns).values()), table, by)
    names = _label_columns(table, model.description.columns, columns.label).values()
    return Validation(
        kit_version=version("dragon-kit"),
        model=model.description.name,
        model_labelled=[name for name in names if find_model_labelled(table, name)],
        overall=overall,
        subgroups=subgroups,
        warnings=collected_warnings(),
    )


def compare_model(model: SavedModel, table: Table, columns: Columns) -> dict[tuple[int, int], Compared]:
    """The model's answers beside the table's labels, by part and slot. Dates and rows follow the other parts."""
    description, text = model.description, text_columns(model.description, columns.text)
    names, group = _label_columns(table, description.columns, columns.label), columns.with_patients(table).group
    table, text_at = with_not_stated(table, names.values()), list(map(table.find, text))
    rows = dict(table.rows())
    warn_of_rows(
        blank := [n for n, cells in rows.items() if not any(cells[at].strip() for at in text_at)], "have no text"
    )
    rows = {number: rows[number] for number in sorted(rows.keys() - set(blank))}
    texts = {number: cells[text_at[0]] for number, cells in rows.items()}
    cells = {
        own: Column.of(own, {number: cells[at] for number, cells in rows.items()}, columns.options, texts)
        for own, at in zip(names, map(table.find, names.values()), strict=True)
    }
    with errors_at(table.source):
        truths = [list(_read_truth(part.labels, cells)) for part in description.parts]
        truths += [[_read_ranked(own.reader, cells)] for own in description.ranked]
    if not (labelled := {number for part in truths for _, values in part for number in values}):
        raise InputError(f"{table.source}: no row has both a text and a label")
    warn_of_rows(sorted(rows.keys() - labelled), "lack a label and are left out")
    if not (tested := labelled - find_targeted(table, text, labelled)):
        raise InputError(f"{table.source}: every labelled row was picked for being hard; label the random ones too")
    source = ModelSource(model, text, evidence=False)
    answered = _answer(source, replace(table, read=lambda: (Row(n, rows[n]) for n in sorted(tested))), text, columns)
    patients = {number: own[table.find(group)] for number, own in rows.items()} if group else {}
    compared = {}
    ranked = dict(enumerate(description.ranked, start=len(description.parts)))
    for at, (part, slot) in enumerate([*source.slots, *((part, 0) for part in ranked)]):
        if slot is not None:
            field, values = truths[part][slot]
            scoring = None if part in ranked else slot_scoring(description.parts[part].chosen_scoring)
            threshold = ranked[part].finisher.threshold if part in ranked else description.parts[part].threshold(slot)
            pairs = {
                n: Pair(value, answer, patients.get(n, ""))
                for n, value in values.items()
                if n in answered and (answer := answered[n][at])
            }
            compared[part, slot] = Compared(source.outputs[at].name, field, pairs, scoring, threshold)
    return compared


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


def _read_truth(labels: Labels, columns: Mapping[str, Column]) -> Iterator[tuple[Field, dict[int, Value]]]:
    """For each slot, in the model's terms: its classes, its yes and no, and its units."""
    for (name, field), column in zip(labels.fields, labels.split(columns), strict=True):
        with errors_at(f"column {name!r}"):
            fitted = field if field.kind is Kind.YES_NO else field.fitted_to(column)
            values = fitted.read_labels(column)
        if unseen := [own for own in fitted.choices[len(field.choices) :] if class_key(own) != NOT_STATED]:
            logger.warning(f"{name!r} has classes that the model never saw, and so gets wrong: {list_names(unseen)}.")
        if field.kind is Kind.ENTITIES and (texts := column.texts):  # one that ends within a word takes all of it
            tags = {
                row: Words.of(texts[row]).tags([Span(kind, *at) for *at, kind in own]) for row, own in values.items()
            }
            values = {row: entity_places(texts[row], own) for row, own in tags.items()}
        yield fitted, values


def _read_ranked(reader: Reader, columns: Mapping[str, Column]) -> tuple[Field, dict[int, Value]]:
    with errors_at(f"column {reader.name!r}"):
        return reader.field, reader.field.read_labels(columns.get(reader.name) or Column(reader.name, {}))


def _answer(
    source: ModelSource, table: Table, text: Sequence[str], columns: Columns
) -> dict[int, Sequence[Answer | None]]:
    options = with_date(
        source.description, table, ResultOptions(date=columns.date, date_order=columns.options.date_order)
    )
    answered = list(answer_all(source, Archive(table, text, None, options)))
    profile = source.model.profile
    trained_on = set(profile.digests.tolist() if profile else [])
    seen = [one.report.row.number for one in answered if digest(one.report.cells) in trained_on]
    warn_of_rows(seen, "have the text of a training report, which flatters the figures")
    silent = [one.report.row.number for one in answered if one.notes]
    warn_of_rows(silent, "got no reply from the language model, and are left out")
    return {one.report.row.number: one.answers for one in answered}
