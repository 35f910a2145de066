"""Commands for extraction with no training data: extract, evaluate and example."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_table, show_messages
from dragon_baseline.errors import InputError
from dragon_baseline.extraction.dates import DateOrder
from dragon_baseline.extraction.evaluation import RowScoring, evaluate_fields, evaluate_rows
from dragon_baseline.extraction.examples.folder import write_example
from dragon_baseline.extraction.method import Method, Prompting, Strategy
from dragon_baseline.extraction.order import Order, make_extractor
from dragon_baseline.extraction.reports import POSITION, Columns, id_column, read_reports
from dragon_baseline.extraction.run import Unfinished, run_extraction
from dragon_baseline.extraction.scoring.summary import summarise
from dragon_baseline.files import write_json
from dragon_baseline.log import logger, print_messages
from dragon_baseline.pages.evaluation import write_evaluation_page
from dragon_baseline.pages.timelines import write_timelines_page
from dragon_baseline.settings import load_settings
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.schema import BUILT_IN, LUNGUAGE, FieldType, built_in_name, load_schema
from dragon_baseline.tables.writing import check_destination

LONGEST_LISTING = 30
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
        extractor, basis = make_extractor(order, id_column(table, id_name) or POSITION)
        try:
            run_extraction(extractor, reports, result, basis, partial(write_timelines_page, html) if html else None)
        except Unfinished as reason:
            logger.info(str(reason))
            raise Exit(1) from None


@commands.command()
def evaluate(
    truth: Annotated[str, Argument(help="A table with the true values, or the first rater's.")],
    results: Annotated[list[str], Argument(metavar="RESULT...", help="Each later one is compared with the first.")],
    schema: SchemaName,
    id_name: Annotated[
        str | None, Option("--id", metavar="COL", help="The truth's column of ids.  [default: the result's first]")
    ] = None,
    raters: Annotated[bool, Option("--raters", help="Show Cohen's kappa and the disagreements.")] = False,
    encoder: Annotated[
        list[str] | None, Option(metavar="NAME", help="lunguage: one or two models, or jaccard or exact. Can repeat.")
    ] = None,
    sections: Annotated[list[str] | None, Option(metavar="NAMES", help="lunguage: of hist, find and impr.")] = None,
    as_package: Annotated[bool, Option("--as-package", help="lunguage: as lunguage-score 1.0.0 computes it.")] = False,
    json_file: Annotated[Path | None, Option("--json", metavar="FILE", help="Also write all figures.")] = None,
    html: options.HtmlFile = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    settings: options.SettingsFile = None,
) -> None:
    """Score extractions against the truth, compare two, or compare two raters."""
    loaded, is_lunguage = load_schema(schema), built_in_name(schema) == LUNGUAGE
    if (encoder or sections or as_package) and not is_lunguage:
        raise InputError(f"--encoder, --sections and --as-package are only for --schema {LUNGUAGE}")
    if raters and not loaded.named(FieldType.YES_NO):
        raise InputError(f"--raters is for yes/no fields, and {schema} has none")
    wanted = ["study_id", "dx_status"] if is_lunguage else list(loaded.fields)
    gold = open_table(truth, wanted, encoding=encoding, sheet=sheet)
    tables = [open_table(result, wanted) for result in results]
    for path, suffixes in ((json_file, (".json",)), (html, PAGE_SUFFIXES)):
        if path:
            check_destination(path, [truth, *results], suffixes)
    with print_messages():
        if is_lunguage:
            scoring = RowScoring(options.listed(encoder), options.listed(sections), as_package)
            evaluation = evaluate_rows(gold, tables, scoring, load_settings(settings))
        else:
            evaluation = evaluate_fields(Path(schema).stem, loaded, gold, tables, id_name)
    print(f"Reports: {evaluation.reports:,}")
    for block in summarise(evaluation, raters=raters):
        print(f"\n{block.title}")
        shown = block.rows[:LONGEST_LISTING] if block.is_listing else block.rows
        if shown:
            print_table(block.header, shown)
        more = (
            f"{len(block.rows) - len(shown):,} more are in --json and --html." if len(shown) < len(block.rows) else ""
        )
        print(*filter(None, (more, block.note)), sep="\n")
    if json_file:
        write_json(json_file, evaluation.to_json(), indent=2)
    if html:
        write_evaluation_page(html, evaluation, raters=raters)


@commands.command()
def example(
    schema: Annotated[str, Argument(help=", ".join(BUILT_IN))],
    folder: Annotated[Path, Argument(help="Gets the reports, their truth, the schema and the guideline.")],
    reports: Annotated[int, Option(min=1, max=100_000)] = 12,
    language: Annotated[str, Option(metavar="en|de", help="Only stroke-ct has de.")] = "en",
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Write invented reports with their truth, to try extract and evaluate on."""
    paths = write_example(schema, folder, reports=reports, language=language.lower(), seed=seed)
    print(f"Wrote {', '.join(path.name for path in paths)} to {folder}")
