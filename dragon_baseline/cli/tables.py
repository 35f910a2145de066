"""Commands for a user's own table: import, fit and predict."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dragon_baseline.cli import options
from dragon_baseline.cli.display import show_messages
from dragon_baseline.errors import InputError
from dragon_baseline.learners.plan import read_plan
from dragon_baseline.log import collect_warnings, print_messages
from dragon_baseline.models.fitting import check_model_folder, fit_table
from dragon_baseline.models.predicting import predict_table, text_columns
from dragon_baseline.models.saved_model import TableModel, read_description
from dragon_baseline.pages.fit import write_fit_page
from dragon_baseline.pages.predictions import write_predictions_page
from dragon_baseline.runtime.clock import process_start
from dragon_baseline.settings import load_settings
from dragon_baseline.synthetic.table import COLUMNS, TEXT_COLUMNS, make_rows
from dragon_baseline.tables.importing import import_task
from dragon_baseline.tables.labelled import Columns, read_labelled
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.writing import check_destination, write_rows
from dragon_baseline.task.suite import Suite

PAGE_SUFFIXES = (".html", ".htm")

Text = Annotated[list[str], Option(metavar="COL", help="Column with the report. Can repeat.")]
Label = Annotated[list[str], Option(metavar="COL", help="Column with the answer. Can repeat.")]
Group = Annotated[str | None, Option(metavar="COL", help="Column, such as the patient, whose rows stay on one side.")]
Type = Annotated[Kind | None, Option("--type", case_sensitive=False, help="Of the labels.  [default: inferred]")]
Order = Annotated[str | None, Option(metavar="NAMES", help="The classes from low to high, with commas.")]
Seed = Annotated[int | None, Option(min=0, max=10**8, help="Of the splits and the training.  [default: 0]")]


def import_table(
    source: options.TableSource,
    folder: Annotated[Path, Argument(metavar="SUITE", help="A new suite, or one to add the task to.")],
    text: Text,
    label: Label,
    id_column: options.IdColumn = None,
    group: Group = None,
    kind: Type = None,
    order: Order = None,
    task: Annotated[str | None, Option(metavar="NAME", help="[default: after the first label column]")] = None,
    seed: Seed = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Turn a labelled table into a task of a suite, in five folds."""
    columns = Columns(text, label, id_column, group, kind, options.listed([order or ""]))
    with print_messages():
        labelled = read_labelled(open_table(source, columns.names, encoding=encoding, sheet=sheet), columns)
    jobs = import_task(labelled, Suite(folder), task or re.sub(r"\W+", "_", label[0]), seed=seed or 0)
    print(f"Wrote {len(jobs)} folds of the task {jobs[0].task} to {folder}")


@collect_warnings()
def fit(
    source: options.TableSource,
    folder: Annotated[Path, Argument(metavar="MODEL", help="A new folder for the model.")],
    text: Text,
    label: Label,
    id_column: options.IdColumn = None,
    group: Group = None,
    kind: Type = None,
    order: Order = None,
    html: options.HtmlFile = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a model that is in the folder.")] = False,
    seed: Seed = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    time_limit: options.TimeLimit = None,
    model: options.Models = None,
    llm: options.Llm = None,
    llm_url: options.LlmUrl = None,
    guideline: options.Guideline = None,
    learners: options.Learners = None,
    metric: options.MetricName = None,
    epsilon: options.Epsilon = None,
    settings: options.SettingsFile = None,
    plan: options.PlanFile = None,
) -> None:
    """Train on a labelled table, test on a part of it, and save the model."""
    started = process_start()
    models = {"model": model, "llm": llm, "llm_url": llm_url, "guideline": guideline, "learners": learners}
    chosen = load_settings(settings, time_limit=time_limit, metric=metric, epsilon=epsilon, seed=seed, **models)
    recorded = read_plan(plan) if plan else None
    check_model_folder(folder, overwrite=overwrite)
    if html:
        check_destination(html, [source], PAGE_SUFFIXES)
    columns = Columns(text, label, id_column, group, kind, options.listed([order or ""]))
    with show_messages():
        labelled = read_labelled(open_table(source, columns.names, encoding=encoding, sheet=sheet), columns)
        fitted = fit_table(labelled, folder, chosen, started=started, id_column=id_column, recorded=recorded)
    print(f"Test score: {fitted.description.score}\nSaved the model in {folder}. Treat it as patient data.")
    if html:
        write_fit_page(html, fitted)
        print(f"Wrote {html}, which holds report text")


def predict(
    folder: Annotated[Path, Argument(metavar="MODEL", help="A folder that `dragon fit` saved.")],
    source: options.TableSource,
    result: Annotated[Path, Argument(help="A .csv, .tsv, .xlsx or .jsonl file.")],
    text: Annotated[list[str] | None, Option(metavar="COL", help="Can repeat.  [default: as in training]")] = None,
    id_column: options.IdColumn = None,
    html: options.HtmlFile = None,
    evidence: Annotated[bool, Option(help="Finding it takes several times as long as the answers do.")] = True,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    llm_url: options.LlmUrl = None,
    settings: options.SettingsFile = None,
) -> None:
    """Apply a saved model to a table. After an interruption, the same command goes on."""
    chosen, names = load_settings(settings, llm_url=llm_url), text_columns(read_description(folder), text or [])
    check_destination(result, [source])
    if html:
        check_destination(html, [source], PAGE_SUFFIXES)
    wanted = [*names, *filter(None, [id_column])]
    table = open_table(source, wanted, encoding=encoding, sheet=sheet)
    for name in wanted:  # before the model takes its time to load
        table.find(name)
    with show_messages():
        model = TableModel(folder, chosen)
        predicted = predict_table(model, table, result, text=names, id_column=id_column, evidence=evidence)
    print(f"Wrote the answers for {predicted.reports:,} reports to {result}")
    if html:
        write_predictions_page(html, predicted)
        print(f"Wrote {html}, which holds report text")


def example_table(folder: Annotated[Path, Argument(help="Gets labelled.xlsx and new.csv.")]) -> None:
    """Write invented reports, with and without labels, to try fit and predict on."""
    labelled, new = folder / "labelled.xlsx", folder / "new.csv"
    for path in (labelled, new):
        if path.exists():
            raise InputError(f"{path}: it exists already; name another folder")
        check_destination(path, [])
    write_rows(labelled, COLUMNS, make_rows(400, name="old"))
    write_rows(new, COLUMNS[:TEXT_COLUMNS], (row[:TEXT_COLUMNS] for row in make_rows(200, name="new")))
    print(f"Wrote {labelled} and {new}")
