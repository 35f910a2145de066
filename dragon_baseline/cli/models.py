"""Commands for a model of the user's own: fit, validate and predict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from dragon_baseline.answers.applying import write_result
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.answers.reading import join_labels
from dragon_baseline.answers.table import NOTE
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines, print_topics, show_messages
from dragon_baseline.cli.tables import (
    By,
    DayOrMonth,
    Group,
    JsonFile,
    Order,
    ReportDate,
    ResultFile,
    RowTables,
    Seed,
    Text,
    TextAs,
    Type,
    check_long_tables,
    reads_labels,
    reads_table,
    with_rows,
    writes_result,
)
from dragon_baseline.fields.columns import LabelOptions
from dragon_baseline.fields.schema import load_schema
from dragon_baseline.files import write_json
from dragon_baseline.labelled.records import Columns
from dragon_baseline.log import collect_warnings
from dragon_baseline.models.card import CARD_FILE
from dragon_baseline.models.description import read_description
from dragon_baseline.models.fitting import check_model_folder, fit_table, read_fit_plan
from dragon_baseline.models.predicting import prepare_predicting, text_columns
from dragon_baseline.models.prevalence import estimate_prevalence
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.models.summary import fit_topics, prevalence
from dragon_baseline.models.validating import validate_table
from dragon_baseline.pages.answers import write_answers_page
from dragon_baseline.pages.fit import write_fit_page
from dragon_baseline.pages.validation import write_validation_page
from dragon_baseline.runtime.clock import process_start
from dragon_baseline.scoring import summary
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.table import Table
from dragon_baseline.tables.writing import PAGE_SUFFIXES, check_destination

SavedFolder = Annotated[Path, Argument(metavar="MODEL", help="A folder that `dragon fit` saved.")]
OwnText = Annotated[
    list[str] | None, Option(metavar="COL", help="Column with the report. Can repeat.  [default: as in training]")
]
LabelTable = Annotated[
    str | None, Option("--labels", metavar="TABLE", help="A second table with the labels, joined by --id or `id`.")
]

commands = Typer()


@commands.command()
@options.trains
@reads_table
@reads_labels
@collect_warnings()
def fit(
    source: options.TableSource,
    folder: Annotated[Path, Argument(metavar="MODEL", help="A new folder for the model.")],
    flags: options.SettingFlags,
    reading: ReadOptions,
    labelling: LabelOptions,
    text: Text,
    label: Annotated[
        list[str] | None, Option(metavar="COL", help="Column with the answer. Can repeat, for any kinds of label.")
    ] = None,
    schema: Annotated[
        str | None, Option(metavar="FILE", help="Names the label columns and their kinds, in place of --label.")
    ] = None,
    labels: LabelTable = None,
    rows: RowTables = None,
    id_column: options.IdColumn = None,
    group: Group = None,
    date: ReportDate = None,
    date_order: DayOrMonth = None,
    kind: Type = None,
    order: Order = None,
    text_as: TextAs = None,
    html: options.HtmlFile = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a model that is in the folder, and any page.")
    ] = False,
    seed: Seed = None,
    plan: options.PlanFile = None,
) -> None:
    """Train on a labelled table, measure how good the model is, and save it."""
    started, settings = process_start(), flags.load(seed=seed)
    recorded, fields = read_fit_plan(plan) if plan else None, load_schema(schema) if schema else None
    check_model_folder(folder, overwrite=overwrite)
    if html:
        check_destination(html, [source], PAGE_SUFFIXES, overwrite=overwrite)
    labelling = replace(labelling, date_order=date_order)
    columns = Columns(
        text, label or [], id_column, group, kind, options.listed([order or ""]), text_as, labelling, date
    )
    with show_messages():
        table = _open(source, labels, reading, columns, list(fields.fields) if fields else columns.label)
        table = with_rows(table, rows or [], fields.fields if fields else {}, id_column)
        fitted = fit_table(table, columns, folder, settings, started=started, schema=fields, recorded=recorded)
    figures = fitted.description.figures
    print_topics(
        [
            fit_topics(fitted.description, 0)[0],
            *(own for own in (summary.rates(figures), summary.patient_rates(figures)) if own.rows),
        ]
    )
    print_lines(f"Saved the model in {folder}. Its card, {folder / CARD_FILE}, says what it holds of your reports.")
    if fitted.suspects:
        print_lines(f"Wrote {len(fitted.suspects):,} labels to check to {fitted.suspects_file}, which quotes reports")
    if html:
        write_fit_page(html, fitted)
        print_lines(f"Wrote {html}, which holds report text")


@commands.command()
@options.takes_settings("llm_url")
@reads_table
@reads_labels
@collect_warnings()
def validate(
    folder: SavedFolder,
    source: options.TableSource,
    flags: options.SettingFlags,
    reading: ReadOptions,
    labelling: LabelOptions,
    text: OwnText = None,
    label: Annotated[
        list[str] | None, Option(metavar="COL", help="Column with the answer. Can repeat.  [default: as in training]")
    ] = None,
    labels: LabelTable = None,
    rows: RowTables = None,
    id_column: options.IdColumn = None,
    group: Group = None,
    date: ReportDate = None,
    date_order: DayOrMonth = None,
    by: By = None,
    html: options.HtmlFile = None,
    json_file: JsonFile = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a saved model on a new labelled table, such as another hospital's."""
    settings, description = flags.load(), read_description(folder)
    for path, suffixes in [(html, PAGE_SUFFIXES), (json_file, (".json",))]:
        if path:
            check_destination(path, filter(None, [source, labels, *folder.iterdir()]), suffixes, overwrite=overwrite)
    columns = Columns(
        text_columns(description, text or []),
        label or [],
        id_column,
        group,
        options=replace(labelling, date_order=date_order),
        date=date,
    )
    with show_messages():
        table = _open(source, labels, reading, columns, label or description.columns)
        ranked = {own.reader.name: own.reader.field for own in description.ranked}
        table = with_rows(table, rows or [], ranked, id_column)
        validation = validate_table(SavedModel(folder, settings), table, columns, by or [])
    overall = summary.figure_topics(validation.overall.labels, validation.overall.whole_reports)
    for line in summary.model_labelled(validation.model_labelled):
        print_lines(line)
    print_topics([*overall, *summary.subgroup_topics(validation.subgroups)])
    if json_file:
        write_json(json_file, validation.model_dump(mode="json"), indent=1, private=True)
        print_lines(f"Wrote {json_file}")
    if html:
        write_validation_page(html, validation)
        print_lines(f"Wrote {html}")


@commands.command()
@options.takes_settings("llm_url")
@reads_table
@writes_result
def predict(
    folder: SavedFolder,
    source: options.TableSource,
    result: ResultFile,
    flags: options.SettingFlags,
    reading: ReadOptions,
    asked: ResultOptions,
    text: OwnText = None,
    id_column: options.IdColumn = None,
    html: options.HtmlFile = None,
    evidence: Annotated[bool, Option(help="Give the passage behind each answer. That takes longer.")] = True,
    replacing: Annotated[
        bool, Option("--replace", help="Write the reports with their entities replaced. This is not sure anonymity.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Apply a saved model to a table. After an interruption, the same command goes on."""
    model = SavedModel(folder, flags.load())
    names = text_columns(model.description, text or [])
    check_destination(result, [source], overwrite=overwrite)
    if html:
        check_destination(html, [source], PAGE_SUFFIXES, overwrite=overwrite)
    with show_messages():
        table = open_table(source, [*names, *filter(None, [id_column]), *asked.columns], reading, text=names)
        layout = prepare_predicting(
            model, table, asked, text=names, id_column=id_column, evidence=evidence, replacing=replacing
        )
        others = check_long_tables(result, layout, [source], overwrite=overwrite)
        applied = write_result(result, layout, others)
    shares = prevalence(estimate_prevalence(model.description, applied), layout.unit)
    print_topics([shares] if shares.rows else [])
    if unanswered := applied.notes[NOTE].total():
        print_lines(
            f"Warning: {unanswered:,} reports have no answer: they have no text, or a language model gave no reply."
        )
    print_lines(
        f"Wrote the answers for {applied.reports:,} reports to {result}",
        *(f"Wrote a line for each thing to {path}" for path in others),
    )
    if replacing:
        print_lines(
            "The model can miss names, and the other words can identify a patient too. This is not anonymous text."
        )
    if html:
        write_answers_page(html, applied, shares)
        print_lines(f"Wrote {html}, which holds report text")


def _open(source: str, labels: str | None, reading: ReadOptions, columns: Columns, label: Sequence[str]) -> Table:
    wanted = replace(columns, label=[]).names
    if not labels:
        return open_table(source, [*wanted, *label], reading, text=columns.text)
    reports = open_table(source, wanted, reading, text=columns.text)
    return join_labels(reports, open_table(labels, [*label, columns.id or "id"]), columns.id)
