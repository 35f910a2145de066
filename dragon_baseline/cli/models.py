"""Commands for a model of the user's own: fit and predict."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from dragon_baseline.cli import options
from dragon_baseline.cli.display import show_messages
from dragon_baseline.cli.tables import Group, Label, Order, Seed, Text, Type
from dragon_baseline.learners.plan import read_plan
from dragon_baseline.log import collect_warnings
from dragon_baseline.models.fitting import check_model_folder, fit_table
from dragon_baseline.models.predicting import predict_table, text_columns
from dragon_baseline.models.saved_model import SavedModel, read_description
from dragon_baseline.pages.fit import write_fit_page
from dragon_baseline.pages.predictions import write_predictions_page
from dragon_baseline.runtime.clock import process_start
from dragon_baseline.tables.labelled import Columns, read_labelled
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.writing import check_destination

PAGE_SUFFIXES = (".html", ".htm")

commands = Typer()


@commands.command()
@options.trains
@collect_warnings()
def fit(
    source: options.TableSource,
    folder: Annotated[Path, Argument(metavar="MODEL", help="A new folder for the model.")],
    flags: options.SettingFlags,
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
    plan: options.PlanFile = None,
) -> None:
    """Train on a labelled table, test on a part of it, and save the model."""
    started = process_start()
    chosen = flags.load(seed=seed)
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


@commands.command()
@options.takes_settings("llm_url")
def predict(
    folder: Annotated[Path, Argument(metavar="MODEL", help="A folder that `dragon fit` saved.")],
    source: options.TableSource,
    result: Annotated[Path, Argument(help="A .csv, .tsv, .xlsx or .jsonl file.")],
    flags: options.SettingFlags,
    text: Annotated[list[str] | None, Option(metavar="COL", help="Can repeat.  [default: as in training]")] = None,
    id_column: options.IdColumn = None,
    html: options.HtmlFile = None,
    evidence: Annotated[bool, Option(help="Finding it takes several times as long as the answers do.")] = True,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Apply a saved model to a table. After an interruption, the same command goes on."""
    chosen, names = flags.load(), text_columns(read_description(folder), text or [])
    check_destination(result, [source])
    if html:
        check_destination(html, [source], PAGE_SUFFIXES)
    wanted = [*names, *filter(None, [id_column])]
    table = open_table(source, wanted, encoding=encoding, sheet=sheet)
    for name in wanted:  # before the model takes its time to load
        table.find(name)
    with show_messages():
        model = SavedModel(folder, chosen)
        predicted = predict_table(model, table, result, text=names, id_column=id_column, evidence=evidence)
    print(f"Wrote the answers for {predicted.reports:,} reports to {result}")
    if html:
        write_predictions_page(html, predicted)
        print(f"Wrote {html}, which holds report text")
