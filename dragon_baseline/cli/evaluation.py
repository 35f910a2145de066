"""Commands for trying and scoring an extraction: evaluate and example."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines, print_topics
from dragon_baseline.cli.tables import By, DayOrMonth, Group, JsonFile, RowTables, reads_labels, reads_table, with_rows
from dragon_baseline.errors import InputError
from dragon_baseline.evaluating.evaluation import evaluate_fields, evaluate_rows
from dragon_baseline.evaluating.matching import has_own_answers
from dragon_baseline.evaluating.summary import summarise
from dragon_baseline.fields.columns import LabelOptions
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import BUILT_IN, LUNGUAGE, built_in_name, load_schema
from dragon_baseline.files import write_json
from dragon_baseline.labelled.records import Columns
from dragon_baseline.log import print_messages
from dragon_baseline.pages.evaluation import write_evaluation_page
from dragon_baseline.studies.examples import write_example
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.writing import PAGE_SUFFIXES, check_destination

commands = Typer()


@commands.command()
@options.takes_settings()
@reads_table
@reads_labels
def evaluate(
    flags: options.SettingFlags,
    reading: ReadOptions,
    labelling: LabelOptions,
    truth: Annotated[str, Argument(help="A table with the true values, or the first rater's.")],
    results: Annotated[
        list[str] | None,
        Argument(
            metavar="RESULT...", help="Later ones are compared with the first.  [default: the truth's own answers]"
        ),
    ] = None,
    schema: Annotated[
        str | None,
        Option(metavar="NAME_OR_FILE", help=f"{', '.join(BUILT_IN)}, or a TOML file. A result of the kit needs none."),
    ] = None,
    id_name: Annotated[
        str | None, Option("--id", metavar="COL", help="The truth's column of ids.  [default: the result's first]")
    ] = None,
    rows: RowTables = None,
    group: Group = None,
    date_order: DayOrMonth = None,
    by: By = None,
    raters: Annotated[bool, Option("--raters", help="Show Cohen's kappa and the disagreements.")] = False,
    encoder: Annotated[
        list[str] | None, Option(metavar="NAME", help="lunguage: one or two models, or jaccard or exact. Can repeat.")
    ] = None,
    sections: Annotated[list[str] | None, Option(metavar="NAMES", help="lunguage: of hist, find and impr.")] = None,
    as_package: Annotated[bool, Option("--as-package", help="lunguage: as lunguage-score 1.0.0 computes it.")] = False,
    json_file: JsonFile = None,
    html: options.HtmlFile = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a result of extract or predict against the truth, compare two results, or compare two raters."""
    loaded, is_lunguage = load_schema(schema) if schema else None, built_in_name(schema or "") == LUNGUAGE
    if (encoder or sections or as_package) and not is_lunguage:
        raise InputError(f"--encoder, --sections and --as-package are only for --schema {LUNGUAGE}")
    if is_lunguage and (group or by):
        raise InputError(f"--group and --by are not for --schema {LUNGUAGE}")
    if raters and not (loaded and loaded.named(Kind.YES_NO)):
        raise InputError(
            f"--raters is for yes/no fields, and {schema} has none" if schema else "--raters needs --schema"
        )
    for path, suffixes in ((json_file, (".json",)), (html, PAGE_SUFFIXES)):
        if path:
            check_destination(path, [truth, *(results or [])], suffixes, overwrite=overwrite)
    with print_messages():
        wanted = ["study_id", "dx_status"] if is_lunguage else list(loaded.fields if loaded else [])
        gold = with_rows(open_table(truth, wanted, reading), rows or [], loaded.fields if loaded else {}, id_name)
        if not results and not has_own_answers(gold):
            raise InputError(f"{truth} is no result with --keep-columns, so name a RESULT to score against it")
        tables = [gold, *([open_table(result, wanted) for result in results or []] or [gold])]
        if is_lunguage:
            encoders, chosen = options.listed(encoder), options.listed(sections)
            evaluation = evaluate_rows(tables, encoders, chosen, flags.load(), as_package=as_package)
        else:
            evaluation = evaluate_fields(
                Path(schema or "predictions").stem,
                loaded,
                tables,
                Columns([], [], id_name, group, options=replace(labelling, date_order=date_order)),
                by or [],
            )
    print_lines(f"Reports: {evaluation.reports:,}")
    print_topics(summarise(evaluation, raters=raters))
    if json_file:
        write_json(json_file, evaluation.model_dump(), indent=2, private=True)
    if html:
        write_evaluation_page(html, evaluation, raters=raters)


@commands.command()
def example(
    schema: Annotated[str, Argument(help=", ".join(BUILT_IN))],
    folder: Annotated[Path, Argument(help="Gets the reports, their truth, the schema and the guideline.")],
    reports: Annotated[int, Option(min=1, max=100_000, help="How many to write.")] = 12,
    language: Annotated[str, Option(metavar="en|de", help="Only stroke-ct has de.")] = "en",
    seed: Annotated[int, Option(min=0, help="Another seed gives other reports.")] = 0,
) -> None:
    """Write invented reports with their truth, to try extract and evaluate on."""
    paths = write_example(schema, folder, reports=reports, language=language.lower(), seed=seed)
    print_lines(f"Wrote {', '.join(path.name for path in paths)} to {folder}")
