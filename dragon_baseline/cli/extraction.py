"""The command `extract`, which needs no training data."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dragon_baseline.cli import options
from dragon_baseline.cli.display import show_messages
from dragon_baseline.cli.tables import reads_table
from dragon_baseline.errors import InputError
from dragon_baseline.extraction.checked_rows import read_checked_rows
from dragon_baseline.extraction.extractor import Extractor
from dragon_baseline.extraction.method import Method, Prompting, Strategy
from dragon_baseline.extraction.patients import PatientSummary
from dragon_baseline.extraction.reports import POSITION, ReportColumns, id_column, read_reports
from dragon_baseline.extraction.request import ExtractionRequest
from dragon_baseline.extraction.run import Unfinished, run_extraction
from dragon_baseline.log import logger
from dragon_baseline.lunguage.extractor import LunguageExtractor
from dragon_baseline.lunguage.files import read_vocabulary
from dragon_baseline.pages.timelines import write_timelines_page
from dragon_baseline.tables.dates import DateOrder
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.schema import BUILT_IN, LUNGUAGE, built_in_name, load_schema
from dragon_baseline.tables.writing import check_destination

PAGE_SUFFIXES = (".html", ".htm")

SchemaName = Annotated[str, Option("--schema", metavar="NAME_OR_FILE", help=f"{', '.join(BUILT_IN)}, or a TOML file.")]

commands = Typer()


@commands.command()
@reads_table
@options.takes_settings("llm", "llm_url")
def extract(
    source: options.TableSource,
    result: Annotated[Path, Argument(help="A .csv, .tsv, .xlsx or .jsonl file.")],
    schema: SchemaName,
    text: Annotated[list[str], Option(metavar="COL", help="Column with the reports. Can repeat.")],
    flags: options.SettingFlags,
    reading: ReadOptions,
    id_name: options.IdColumn = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add how sure each answer is, and which reader gave it.")
    ] = False,
    examples: Annotated[
        str | None, Option(metavar="TABLE", help="Reports with checked values, to learn from and to estimate accuracy.")
    ] = None,
    per: Annotated[str | None, Option(metavar="COL", help="One row for each patient of this column.")] = None,
    rule: Annotated[
        list[str] | None, Option(metavar="FIELD=RULE", help="With --per: any, latest, earliest or largest. Can repeat.")
    ] = None,
    guideline: Annotated[
        str | None, Option(metavar="FILE", help="Plain text; or none; or en or de for a built-in one.  [default: en]")
    ] = None,
    strategy: Annotated[
        Strategy, Option(case_sensitive=False, help="Which prompts ask which fields.")
    ] = Strategy.PER_CATEGORY,
    prompt: Annotated[Prompting, Option(case_sensitive=False, help="How a model is asked.")] = Prompting.ZERO_SHOT,
    certainty: Annotated[bool, Option("--certainty", help="Answer yes/no fields on five levels.")] = False,
    repeats: Annotated[int, Option(min=1, max=99, help="Runs, of which the commonest answer counts.")] = 1,
    temperature: Annotated[float | None, Option(min=0, max=2, help="[default: 0, and 1 with --repeats]")] = None,
    patient: Annotated[
        str | None, Option(metavar="COL", help="lunguage: link each patient's findings in time.")
    ] = None,
    date: Annotated[str | None, Option(metavar="COL", help="With --per or --patient: the report's date.")] = None,
    date_order: Annotated[DateOrder | None, Option(case_sensitive=False, help="For dates like 03/04/2024.")] = None,
    vocabulary: Annotated[str | None, Option(metavar="FILE", help="lunguage: your terms, in place of ours.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="lunguage: draw the timelines.")] = None,
    unread: Annotated[
        Path | None, Option(metavar="FILE", help="lunguage: list the sentences that gave no row.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fill in a schema for each report, with no training data."""
    chosen = flags.load(guideline=guideline)
    heat = float(repeats > 1) if temperature is None else temperature
    method = Method(strategy, prompt, certainty, repeats, heat, chosen.seed or 0)
    columns = ReportColumns(text, id_name, patient or per, date, date_order)
    request = ExtractionRequest(schema, load_schema(schema), columns, method, chosen, probabilities=probabilities)
    is_lunguage = built_in_name(schema) == LUNGUAGE
    for_lunguage = {"--patient": patient, "--vocabulary": vocabulary, "--html": html, "--unread": unread}
    for_fields = {"--probabilities": probabilities, "--examples": examples, "--per": per, "--rule": rule}
    for flag, given in (for_fields if is_lunguage else for_lunguage).items():
        if given:
            raise InputError(f"{flag} is {'not' if is_lunguage else 'only'} for --schema {LUNGUAGE}")
    if is_lunguage and (bool(patient) != bool(date) or (html and not patient)):
        raise InputError("Timelines need both --patient and --date")
    if (rule or date) and not columns.patient:
        raise InputError("--date and --rule need --per")
    inputs = [name for name in (source, vocabulary, examples) if name]
    check_destination(result, inputs, overwrite=overwrite)
    if html:
        check_destination(html, inputs, PAGE_SUFFIXES, overwrite=overwrite)
    if unread:
        check_destination(unread, inputs, overwrite=overwrite)
        if unread.resolve() == result.resolve():
            raise InputError(f"--unread: {unread} is also the result; name another file")
    with show_messages():
        table = open_table(source, columns.names, reading, text=text)
        reports = read_reports(table, columns)
        summary = PatientSummary(request.schema, per, rule or [], has_dates=bool(date)) if per else None
        if examples:
            checked = read_checked_rows(open_table(examples, text, text=text), request.schema, text)
            request = replace(request, checked=checked)
        if is_lunguage:
            extractor, basis = _lunguage_extractor(request, vocabulary)
        else:
            extractor, basis = request.open_extractor(id_column(table, id_name) or POSITION)
        view = partial(write_timelines_page, html) if html else None
        try:
            run_extraction(extractor, reports, result, basis, view, summary)
        except Unfinished as reason:
            logger.info(str(reason))
            raise Exit(1) from None
        if isinstance(extractor, LunguageExtractor):
            extractor.report_unread(unread)


def _lunguage_extractor(request: ExtractionRequest, vocabulary: str | None) -> tuple[Extractor, object]:
    uses_model = request.settings.has_language_model
    if not uses_model and (flags := request.flags_for_a_model):
        raise InputError(f"{flags[0]} needs a language model, and {LUNGUAGE} uses none without --llm or --llm-url")
    if request.method.strategy is not Strategy.PER_CATEGORY:
        raise InputError(f"--strategy is not for {LUNGUAGE}, which is always read one section at a time")
    terms, prompter = read_vocabulary(vocabulary), request.open_prompter() if uses_model else None
    return LunguageExtractor(terms, prompter, request.columns.text), request.basis(prompter, terms)
