"""The command `extract`, which needs no training data."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dragon_baseline.cli import options
from dragon_baseline.cli.display import show_messages
from dragon_baseline.extraction.dates import DateOrder
from dragon_baseline.extraction.extractor import Extractor
from dragon_baseline.extraction.method import Method, Prompting, Strategy
from dragon_baseline.extraction.order import Order, make_extractor, prepare
from dragon_baseline.extraction.reports import POSITION, Columns, id_column, read_reports
from dragon_baseline.extraction.run import Unfinished, run_extraction
from dragon_baseline.log import logger
from dragon_baseline.lunguage.extractor import LunguageExtractor
from dragon_baseline.lunguage.files import read_vocabulary
from dragon_baseline.pages.timelines import write_timelines_page
from dragon_baseline.settings import load_settings
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.schema import BUILT_IN, load_schema
from dragon_baseline.tables.writing import check_destination

PAGE_SUFFIXES = (".html", ".htm")

SchemaName = Annotated[str, Option("--schema", metavar="NAME_OR_FILE", help=f"{', '.join(BUILT_IN)}, or a TOML file.")]

commands = Typer()


@commands.command()
def extract(
    source: options.TableSource,
    result: Annotated[Path, Argument(help="A .csv, .tsv, .xlsx or .jsonl file.")],
    schema: SchemaName,
    text: Annotated[list[str], Option(metavar="COL", help="Column with the reports. Can repeat.")],
    id_name: options.IdColumn = None,
    guideline: Annotated[
        str | None, Option(metavar="FILE", help="Plain text; or none; or en or de for a built-in one.  [default: en]")
    ] = None,
    llm: options.Llm = None,
    llm_url: options.LlmUrl = None,
    strategy: Annotated[
        Strategy, Option(case_sensitive=False, help="Which prompts ask which fields.")
    ] = Strategy.PER_CATEGORY,
    prompt: Annotated[Prompting, Option(case_sensitive=False)] = Prompting.ZERO_SHOT,
    certainty: Annotated[bool, Option("--certainty", help="Answer yes/no fields on five levels.")] = False,
    repeats: Annotated[int, Option(min=1, max=99, help="Runs, of which the commonest answer counts.")] = 1,
    temperature: Annotated[float | None, Option(min=0, max=2, help="[default: 0, and 1 with --repeats]")] = None,
    patient: Annotated[
        str | None, Option(metavar="COL", help="lunguage: link each patient's findings in time.")
    ] = None,
    date: Annotated[str | None, Option(metavar="COL", help="lunguage: the date of the study.")] = None,
    date_order: Annotated[DateOrder | None, Option(case_sensitive=False, help="For dates like 03/04/2024.")] = None,
    vocabulary: Annotated[str | None, Option(metavar="FILE", help="lunguage: your terms, in place of ours.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="lunguage: draw the timelines.")] = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    settings: options.SettingsFile = None,
) -> None:
    """Fill in a schema for each report, with no training data."""
    chosen = load_settings(settings, llm=llm, llm_url=llm_url, guideline=guideline)
    heat = float(repeats > 1) if temperature is None else temperature
    method = Method(strategy, prompt, certainty, repeats, heat, chosen.seed or 0)
    columns = Columns(text, id_name, patient, date, date_order)
    order = Order(schema, load_schema(schema), columns, method, chosen, vocabulary, wants_page=bool(html))
    order.check()
    table = open_table(source, columns.names, encoding=encoding, sheet=sheet)
    reports = read_reports(table, columns)
    inputs = [name for name in (source, vocabulary) if name]
    check_destination(result, inputs)
    if html:
        check_destination(html, inputs, PAGE_SUFFIXES)
    with show_messages():
        if order.is_lunguage:
            terms = read_vocabulary(vocabulary)
            engine, basis = prepare(order, terms)
            extractor: Extractor = LunguageExtractor(terms, engine, text)
        else:
            extractor, basis = make_extractor(order, id_column(table, id_name) or POSITION)
        try:
            run_extraction(extractor, reports, result, basis, partial(write_timelines_page, html) if html else None)
        except Unfinished as reason:
            logger.info(str(reason))
            raise Exit(1) from None
