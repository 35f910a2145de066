"""Commands for a user's own table: import and example-table."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from dragon_baseline.cli import options
from dragon_baseline.errors import InputError
from dragon_baseline.log import print_messages
from dragon_baseline.synthetic.table import COLUMNS, TEXT_COLUMNS, make_rows
from dragon_baseline.tables.importing import import_task
from dragon_baseline.tables.labelled import Columns, read_labelled
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.writing import check_destination, write_rows
from dragon_baseline.task.suite import Suite

Text = Annotated[list[str], Option(metavar="COL", help="Column with the report. Can repeat.")]
Label = Annotated[list[str], Option(metavar="COL", help="Column with the answer. Can repeat.")]
Group = Annotated[str | None, Option(metavar="COL", help="Column, such as the patient, whose rows stay on one side.")]
Type = Annotated[Kind | None, Option("--type", case_sensitive=False, help="Of the labels.  [default: inferred]")]
Order = Annotated[str | None, Option(metavar="NAMES", help="The classes from low to high, with commas.")]
Seed = Annotated[int | None, Option(min=0, max=10**8, help="Of the splits and the training.  [default: 0]")]

commands = Typer()


@commands.command("import")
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


@commands.command()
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
