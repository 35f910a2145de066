"""The command `extract`, which needs no training data."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from dragon_baseline.answers.applying import choose_table, write_result
from dragon_baseline.answers.archive import Archive, ResultOptions
from dragon_baseline.answers.progress import Unfinished
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines, show_messages
from dragon_baseline.cli.tables import ResultFile, check_long_tables, reads_table, writes_result
from dragon_baseline.errors import InputError
from dragon_baseline.extraction.checked_rows import read_checked_rows
from dragon_baseline.extraction.extractor import FAILED, FieldExtractor
from dragon_baseline.extraction.method import Method, Prompting, Strategy
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.extraction.request import ExtractionRequest
from dragon_baseline.fields.schema import BUILT_IN, LUNGUAGE, built_in_name, load_schema
from dragon_baseline.log import logger
from dragon_baseline.pages.answers import write_answers_page
from dragon_baseline.pages.timelines import write_timelines_page
from dragon_baseline.studies.lunguage.extractor import LunguageExtractor
from dragon_baseline.studies.lunguage.files import read_vocabulary
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.writing import PAGE_SUFFIXES, check_destination

SchemaName = Annotated[str, Option("--schema", metavar="NAME_OR_FILE", help=f"{', '.join(BUILT_IN)}, or a TOML file.")]

commands = Typer()


@commands.command()
@reads_table
@writes_result
@options.takes_settings("llm", "llm_url")
def extract(
    source: options.TableSource,
    result: ResultFile,
    schema: SchemaName,
    text: Annotated[list[str], Option(metavar="COL", help="Column with the reports. Can repeat.")],
    flags: options.SettingFlags,
    reading: ReadOptions,
    asked: ResultOptions,
    id_name: options.IdColumn = None,
    examples: Annotated[
        str | None, Option(metavar="TABLE", help="Reports with checked values, to learn from and to estimate accuracy.")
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
    vocabulary: Annotated[str | None, Option(metavar="FILE", help="lunguage: your terms, in place of ours.")] = None,
    html: options.HtmlFile = None,
    unread: Annotated[
        Path | None, Option(metavar="FILE", help="lunguage: list the sentences that gave no row.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fill in a schema for each report, with no training data."""
    chosen = flags.load(guideline=guideline)
    heat = float(repeats > 1) if temperature is None else temperature
    method = Method(strategy, prompt, certainty, repeats, heat, chosen.seed or 0)
    named = [*text, *filter(None, [id_name, patient]), *asked.columns]
    request = ExtractionRequest(schema, load_schema(schema), named, method, chosen)
    is_lunguage = built_in_name(schema) == LUNGUAGE
    for_lunguage = {"--patient": patient, "--vocabulary": vocabulary, "--unread": unread}
    for_fields = {
        "--examples": examples,
        "--per": asked.per,
        "--rule": asked.rules,
        "--review": asked.review,
        "--keep-columns": asked.keep_columns,
    }
    for flag, given in (for_fields if is_lunguage else for_lunguage).items():
        if given:
            raise InputError(f"{flag} is {'not' if is_lunguage else 'only'} for --schema {LUNGUAGE}")
    if is_lunguage and (bool(patient) != bool(asked.date) or (html and not patient)):
        raise InputError("Timelines need both --patient and --date")
    inputs = [name for name in (source, vocabulary, examples) if name]
    check_destination(result, inputs, overwrite=overwrite)
    if html:
        check_destination(html, inputs, PAGE_SUFFIXES, overwrite=overwrite)
    if unread:
        check_destination(unread, inputs, overwrite=overwrite)
        if unread.resolve() == result.resolve():
            raise InputError(f"--unread: {unread} is also the result; name another file")
    with show_messages():
        table = open_table(source, named, reading, text=text)
        archive = Archive(table, text, id_name, replace(asked, per=patient or asked.per), counts=True)
        archive.check_ids()
        if examples:
            checked = read_checked_rows(open_table(examples, text, text=text), request.schema, text)
            request = replace(request, checked=checked)
        written = [result]
        try:
            if is_lunguage:
                statuses, dropped = _extract_lunguage(request, archive, result, vocabulary, html, unread)
            else:
                extractor = FieldExtractor(request, archive.text_columns)
                layout = choose_table(extractor, archive)
                others = check_long_tables(result, layout, inputs, overwrite=overwrite)
                statuses, dropped = extractor.sum_up(applied := write_result(result, layout, others))
                written += others
                if html:
                    write_answers_page(html, applied)
        except Unfinished as reason:
            logger.info(str(reason))
            raise Exit(1) from None
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    print_lines(
        f"Reports: {counts}. Phrases dropped as not in the report: {dropped:,}.", *(f"Wrote {path}" for path in written)
    )
    if statuses[FAILED]:
        print_lines(f"The model failed on {statuses[FAILED]:,} reports. Run the same command to try those again.")
        raise Exit(1)


def _extract_lunguage(
    request: ExtractionRequest,
    archive: Archive,
    result: Path,
    vocabulary: str | None,
    html: Path | None,
    unread: Path | None,
) -> tuple[Counter[str], int]:
    uses_model = request.settings.has_language_model
    if not uses_model and (flags := request.flags_for_a_model):
        raise InputError(f"{flags[0]} needs a language model, and {LUNGUAGE} uses none without --llm or --llm-url")
    if request.method.strategy is not Strategy.PER_CATEGORY:
        raise InputError(f"--strategy is not for {LUNGUAGE}, which is always read one section at a time")
    terms, prompter = read_vocabulary(vocabulary), request.open_prompter() if uses_model else None
    extractor = LunguageExtractor(terms, prompter, archive.text_columns)
    reports = [ClinicalReport.of(report, archive.text_columns) for report in archive.reports()]
    view = partial(write_timelines_page, html) if html else None
    verdicts = extractor.write(result, reports, request.basis(prompter, terms), view)
    extractor.report_unread(unread)
    return verdicts
