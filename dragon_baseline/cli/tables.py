"""The options of every command that reads a table, and the commands import and example-table."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from dragon_baseline.answers.archive import USUAL_ID, ResultOptions
from dragon_baseline.answers.long_table import long_tables
from dragon_baseline.answers.reading import join_rows
from dragon_baseline.answers.table import ResultTable
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines
from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.fields.columns import DecimalMark, LabelOptions
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.rows import has_things
from dragon_baseline.files import prepare_output
from dragon_baseline.labelled.blinding import TaskKey
from dragon_baseline.labelled.importing import import_task
from dragon_baseline.labelled.records import Columns, read_labelled
from dragon_baseline.labelled.texts import TextMode
from dragon_baseline.log import print_messages
from dragon_baseline.synthetic.table import example_tables
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.table import Table
from dragon_baseline.tables.writing import check_destination, write_rows
from dragon_baseline.task.suite import Suite
from dragon_baseline.text.dates import DateOrder

Text = Annotated[list[str], Option(metavar="COL", help="Column with the report. Can repeat.")]
Label = Annotated[list[str], Option(metavar="COL", help="Column with the answer. Can repeat.")]
Group = Annotated[
    str | None, Option(metavar="COL", help="Column with the patient, or `none`.  [default: one that is named so]")
]
Type = Annotated[Kind | None, Option("--type", case_sensitive=False, help="Of the labels.  [default: inferred]")]
Order = Annotated[str | None, Option(metavar="NAMES", help="The classes from low to high, with commas.")]
By = Annotated[list[str] | None, Option(metavar="COL", help="Also score each value of this column. Can repeat.")]
JsonFile = Annotated[Path | None, Option("--json", metavar="FILE", help="Also write all figures as JSON.")]
ResultFile = Annotated[Path, Argument(help="A .csv, .tsv, .xlsx or .jsonl file.")]
Seed = Annotated[int | None, Option(min=0, max=10**8, help="Of the splits and the training.  [default: 0]")]
TextAs = Annotated[
    TextMode | None,
    Option(
        case_sensitive=False, help="Two text columns as a report and a question, or as one text.  [default: inferred]"
    ),
]

ReportDate = Annotated[str | None, Option("--date", metavar="COL", help="Column with the report's own date.")]
DayOrMonth = Annotated[DateOrder | None, Option(case_sensitive=False, help="Of dates such as 03/04/2024.")]
RowTables = Annotated[
    list[str] | None,
    Option("--rows", metavar="[FIELD=]TABLE", help="The labels of a field of rows, a line for each thing. Can repeat."),
]

READ_OPTIONS = {
    "encoding": options.Encoding,
    "sheet": options.Sheet,
    "join_lines": Annotated[
        str | None, Option(metavar="COL", help="Each row is one line of a report, and this column names the report.")
    ],
    "line_number": Annotated[str | None, Option(metavar="COL", help="With --join-lines: the order of the lines.")],
    "keep_markup": Annotated[bool, Option("--keep-markup", help="Leave cells of RTF or HTML as they are.")],
    "all_rows": Annotated[bool, Option("--all-rows", help="Keep rows that look like a second header or a total.")],
}
LABEL_OPTIONS = {
    "missing": Annotated[
        list[str] | None, Option(metavar="MARKS", help="What means no label, beside ?. With commas. Can repeat.")
    ],
    "decimal": Annotated[
        DecimalMark | None, Option(case_sensitive=False, help="The decimal mark, for labels such as 1.250.")
    ],
    "unit": Annotated[str | None, Option(metavar="NAME", help="Of the numbers that have none, if others have one.")],
    "empty_as": Annotated[
        str | None, Option(metavar="LABEL", help="What an empty label cell stands for, such as no or 'not stated'.")
    ],
    "tolerance": Annotated[
        str | None, Option(metavar="AMOUNT", help="How far off a number may be and count as right, such as 2 or 5%.")
    ],
}
RESULT_OPTIONS = {
    "review": Annotated[bool, Option("--review", help="Mark the answers that a person should check.")],
    "keep_columns": Annotated[
        bool, Option("--keep-columns", help="Keep the table's own columns, and name an answer FIELD_predicted.")
    ],
    "per": Annotated[str | None, Option(metavar="COL", help="One row for each patient of this column.")],
    "date": ReportDate,
    "date_order": DayOrMonth,
    "rule": Annotated[
        list[str] | None, Option(metavar="FIELD=RULE", help="With --per: any, latest, earliest or largest. Can repeat.")
    ],
}

commands = Typer()


def _takes(
    parameter: str, added: dict[str, Any], build: Callable[..., object]
) -> Callable[[options.Command], options.Command]:
    """Give a command the `added` flags. It gets them as one `parameter`, which `build` makes of them."""

    def decorate(command: options.Command) -> options.Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            built = build(**{name: arguments.pop(name) for name in added})
            command(**arguments, **{parameter: built})

        # Typer makes the options from the signature.
        parameters = [own for own in inspect.signature(command).parameters.values() if own.name != parameter]
        for name, kind in added.items():
            default = False if kind.__origin__ is bool else None
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {own.name: own.annotation for own in parameters}
        return with_flags

    return decorate


reads_table = _takes("reading", READ_OPTIONS, ReadOptions)
reads_labels = _takes("labelling", LABEL_OPTIONS, lambda missing, **rest: LabelOptions(options.listed(missing), **rest))
writes_result = _takes("asked", RESULT_OPTIONS, lambda rule, **rest: ResultOptions(rules=rule or [], **rest))


def with_rows(table: Table, given: Sequence[str], fields: Mapping[str, Field], id_column: str | None) -> Table:
    """Each long table of `--rows` becomes a column of the reports' table."""
    names = [name for name, field in fields.items() if has_things(field)]
    for one in given:
        name, _, source = one.partition("=") if one.partition("=")[0] in names else ("", "", one)
        if not names or (source == one and len(names) > 1):
            advice = (
                f"write FIELD=TABLE, with one of {', '.join(names)}"
                if names
                else "it needs a field of rows in --schema"
            )
            raise InputError(f"--rows {one}: {advice}")
        table = join_rows(table, open_table(source, [id_column or USUAL_ID]), name or names[0], id_column)
    return table


def check_long_tables(
    result: Path, table: ResultTable, inputs: Sequence[str], *, overwrite: bool
) -> dict[Path, ResultTable]:
    tables = long_tables(result, table.source, table.archive)
    for path in tables:
        check_destination(path, inputs, overwrite=overwrite)
    return tables


@commands.command("import")
@reads_table
@reads_labels
def import_table(
    source: options.TableSource,
    folder: Annotated[Path, Argument(metavar="SUITE", help="A new suite, or one to add the task to.")],
    text: Text,
    label: Label,
    reading: ReadOptions,
    labelling: LabelOptions,
    id_column: options.IdColumn = None,
    group: Group = None,
    kind: Type = None,
    order: Order = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="Its name in the suite.  [default: after the first label column]")
    ] = None,
    seed: Seed = None,
    text_as: TextAs = None,
    hide_ids: Annotated[bool, Option("--hide-ids", help="Keep the ids of --id with the ground truth only.")] = False,
) -> None:
    """Turn a labelled table into a task of a suite, in five folds."""
    columns = Columns(text, label, id_column, group, kind, options.listed([order or ""]), text_as, labelling)
    with print_messages():
        table = open_table(source, columns.names, reading, text=text)
        if not id_column and table.columns.count("id") == 1:  # for the key alone
            columns = replace(columns, id="id")
        columns = columns.with_patients(table)
        key = TaskKey(table=Path(source).absolute().name, id_column=columns.id, group_column=columns.group)
        name, keep_ids = task or re.sub(r"\W+", "_", label[0]), bool(id_column) and not hide_ids
        jobs = import_task(read_labelled(table, columns), Suite(folder), name, key, seed=seed or 0, keep_ids=keep_ids)
    print(f"Wrote {len(jobs)} folds of the task {jobs[0].task} to {folder}")


@commands.command()
def example_table(folder: Annotated[Path, Argument(help="Gets labelled.xlsx, new.csv and two more tables.")]) -> None:
    """Write invented reports, with and without labels, to try fit and predict on."""
    tables = example_tables()
    for path in map(folder.joinpath, tables):
        if path.exists():
            raise InputError(f"{path}: it exists already; name another folder")
    with needs_extra("tables"):
        import xlsxwriter  # noqa: F401  (or only some of the tables would be written)
    prepare_output(folder)
    for name, (columns, rows) in tables.items():
        write_rows(folder / name, columns, rows)
    print_lines(f"Wrote {', '.join(tables)} to {folder}")
