"""Commands for reports that have no labels yet: label and pick."""

import getpass
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines
from dragon_baseline.cli.tables import Group, Type, reads_labels, reads_table, writes_result
from dragon_baseline.errors import InputError, needs_extra
from dragon_baseline.fields.columns import LabelOptions
from dragon_baseline.fields.schema import load_schema
from dragon_baseline.log import print_messages
from dragon_baseline.pages.answers import write_answers_page
from dragon_baseline.pages.page import write_page
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.writing import PAGE_SUFFIXES, check_destination

SchemaFile = Annotated[
    str | None, Option("--schema", metavar="FILE", help="The fields with their guidelines, in TOML.")
]

# The commands import `labelling` themselves, so that no other command waits for it.
commands = Typer()


@commands.command()
@options.trains
@reads_table
@reads_labels
@writes_result
def label(
    flags: options.SettingFlags,
    reading: ReadOptions,
    labelling: LabelOptions,
    asked: ResultOptions,
    source: Annotated[
        str | None, Argument(metavar="REPORTS", help="A table of reports. Leave it out to go on with a study.")
    ] = None,
    folder: Annotated[Path | None, Argument(metavar="STUDY", help="The folder that holds all the work.")] = None,
    text: Annotated[list[str] | None, Option(metavar="COL", help="Column with the report. Can repeat.")] = None,
    id_column: options.IdColumn = None,
    group: Group = None,
    schema_file: SchemaFile = None,
    reader: Annotated[
        str | None, Option(metavar="NAME", help="A name that the page offers when it asks who labels.")
    ] = None,
    port: Annotated[int | None, Option(min=0, max=65535, help="On 127.0.0.1.  [default: 8642, or a free one]")] = None,
    browser: Annotated[bool, Option(help="Open the link in a browser.")] = True,
    demo: Annotated[bool, Option("--demo", help="Try it on invented reports. Name a STUDY to keep the work.")] = False,
    html: options.HtmlFile = None,
) -> None:
    """Label reports in your browser, while a model learns and asks for those that teach it most.

    The flags for training and for the result apply to the last step, Finish. Its sheet always keeps your columns.
    """
    with needs_extra("labelling"):
        import xlsxwriter  # noqa: F401  (or the sheet would fail after all the work)

        from dragon_baseline.labelling.server import Server
    from dragon_baseline.labelling import demo as invented
    from dragon_baseline.labelling.creating import create_study
    from dragon_baseline.labelling.finishing import FinishOptions
    from dragon_baseline.labelling.sheet import open_archive
    from dragon_baseline.labelling.study import STUDY_FILE
    from dragon_baseline.labelling.workspace import Workspace

    settings, schema = flags.load(), load_schema(schema_file) if schema_file else None
    if source and not folder:
        folder, source = Path(source), None
    if demo and source:
        raise InputError("--demo brings its own reports; name at most a STUDY")
    if not demo and (not folder or (source and not text)):
        raise InputError("Run: dragon label REPORTS STUDY --text COL. To look around first: dragon label --demo")
    if html:
        check_destination(html, filter(None, [source]), PAGE_SUFFIXES, overwrite=False)
    finish = FinishOptions(
        settings, replace(asked, keep_columns=False), partial(write_answers_page, html) if html else None
    )
    with ExitStack() as stack:
        stack.enter_context(print_messages())
        folder = folder.expanduser() if folder else Path(stack.enter_context(tempfile.TemporaryDirectory()), "demo")
        is_new, text = not (folder / STUDY_FILE).exists(), text or []
        table = open_table(source, [*text, *filter(None, [id_column])], reading, text=text) if source else None
        if is_new and demo:
            create_study(folder, invented.demo_table(), invented.TEXT, seed=settings.seed)
            schema = schema or invented.SCHEMA
        elif is_new and table:
            create_study(folder, table, text, id_column, group, seed=settings.seed)
        workspace = stack.enter_context(
            closing(Workspace(folder, finish, replace(labelling, date_order=asked.date_order), reader or ""))
        )
        if table and not is_new and not workspace.study.holds(table, text):
            raise InputError(
                f"{folder}: it was made from another table, or other text columns. "
                f"Name a new STUDY, or go on with its own reports: dragon label {folder}"
            )
        open_archive(workspace.study, finish.result)  # A wrong column is refused now, and not at the last step.
        if schema:
            workspace.loop.use_file(schema, reader or getpass.getuser())
        server, about = Server(workspace, port), workspace.study.about
        workspace.train()
        print_lines(f"{about.reports:,} distinct reports in {about.rows:,} rows. Treat {folder} as patient data.")
        print_lines(f"Open {server.link}", "Every answer is saved at once. Press Ctrl-C to stop.")
        if browser:  # One that runs in the terminal would block until it is closed.
            page = stack.enter_context(_page_that_opens(server.link, folder))
            threading.Thread(target=webbrowser.open, args=[page.absolute().as_uri()], daemon=True).start()
        server.serve_forever()


@contextmanager
def _page_that_opens(link: str, folder: Path) -> Iterator[Path]:
    """Every user of a machine can read a browser's arguments, so the link's token goes through a private file."""
    write_page(page := folder / "open.html", "open.html", link=link)
    try:
        yield page
    finally:
        page.unlink(missing_ok=True)


@commands.command()
@reads_table
@reads_labels
def pick(
    source: options.TableSource,
    result: Annotated[Path, Argument(metavar="NEXT", help="A new .csv, .tsv, .xlsx or .jsonl file.")],
    text: Annotated[list[str], Option(metavar="COL", help="Column with the report. Can repeat.")],
    reading: ReadOptions,
    labelling: LabelOptions,
    label: Annotated[
        list[str] | None, Option(metavar="COL", help="Column with the labels so far, which may be empty. Can repeat.")
    ] = None,
    count: Annotated[int, Option(metavar="N", min=1, max=5_000, help="How many rows to write.")] = 50,
    schema_file: SchemaFile = None,
    kind: Type = None,
    group: Group = None,
    seed: Annotated[int, Option(min=0, help="Decides between rows of equal worth.")] = 0,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace NEXT, with any labels that you typed in it.")
    ] = False,
) -> None:
    """Write the unlabelled rows of a table that are most worth labelling, and a share of random ones."""
    from dragon_baseline.labelling.picking import pick_rows

    schema, label = load_schema(schema_file) if schema_file else None, label or []
    check_destination(result, [source], overwrite=overwrite)
    with print_messages():
        table = open_table(source, [*text, *label], reading, text=text)
        written = pick_rows(
            table,
            result,
            text=text,
            label=label,
            count=count,
            schema=schema,
            kind=kind,
            options=labelling,
            group=group,
            seed=seed,
        )
    print_lines(f"Wrote {written:,} rows to {result}. Label the random ones too: the figures of `fit` come from those.")
