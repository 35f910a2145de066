"""An evaluation as tables of text, for the terminal and the page alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from dragon_baseline.extraction.scoring.findings import Comparison, FindingScores
from dragon_baseline.extraction.scoring.results import Evaluation, ResultScores
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.tables.schema import FieldType

ALL, UNDEFINED = "All", "undefined"
PUBLISHED = {
    "token_set_ratio": "Token set ratio",
    "levenshtein": "Levenshtein",
    "exact_match": "Exact match",
    "bleu_1": "BLEU-1",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "hallucination_percent": "Hallucination %",
    "omission_percent": "Omission %",
}
SOUND = {
    f"{unit}_{name.lower()}": f"{unit.title()} {name}"
    for unit in ("cell", "word")
    for name in ("precision", "recall", "F1")
}
# Why a figure can be undefined, by a word in the name of its column.
CAUSES = {
    "precision": "the result finds nothing",
    "recall": "the truth has nothing to find",
    "f1": "neither side finds anything",
    "agreement": "no report has both labels",
    "kappa": "both sides only ever give one and the same label",
    "same cell": "the truth has no label",
    "mean error": "no report has a number on both sides",
    "same status": "no matched rows name the same entity",
    "same side": "no matched row of the truth has a side",
}


@dataclass(frozen=True)
class Block:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    is_listing: bool = False  # It has a row for each report, so it may be of any length.


def summarise(evaluation: Evaluation, *, raters: bool) -> Iterator[Block]:
    """Under each table stands why any of its figures is undefined."""
    for block in _blocks(evaluation, raters):
        columns = [name for at, name in enumerate(block.header) if any(row[at] == UNDEFINED for row in block.rows)]
        causes = {name: cause for name in columns for word, cause in CAUSES.items() if word in name.lower()}
        reasons = [] if block.is_listing else [f"{name} is undefined where {cause}." for name, cause in causes.items()]
        yield replace(block, note=" ".join([block.note, *reasons]))


def _blocks(evaluation: Evaluation, raters: bool) -> Iterator[Block]:
    for result in evaluation.results:
        if result.findings and raters:
            yield from _agreement(evaluation.truth, result.file, result.findings)
        elif result.findings:
            yield _findings(result.file, result.findings)
        yield from _phrases(result)
        if result.values:
            yield _values(result, evaluation.types)
    for result in evaluation.results:
        if result.against_first and not raters:
            yield _comparison(evaluation.results[0].file, result.file, result.against_first)
    if evaluation.encoders:
        yield _lunguage(evaluation)


def _figure(value: Estimate | float | None, decimals: int = 3) -> str:
    if isinstance(value, Estimate):
        return f"{value.value:.3f} ({value.low:.2f} to {value.high:.2f})"
    return UNDEFINED if value is None else f"{value:.{decimals}f}"


def _findings(file: str, scores: FindingScores) -> Block:
    rows = [
        [name, *map(str, (own.tp, own.fp, own.fn)), *map(_figure, (own.precision, own.recall, own.f1))]
        for name, own in [*scores.fields.items(), ("Micro average", scores.micro)]
    ]
    notes = [
        f"Intervals are Wilson's, at 95%. Cohen's kappa is {_figure(scores.agreement.kappa)}.",
        scores.unknown_in_truth and f"Left out as unknown in the truth: {scores.unknown_in_truth}.",
        scores.unknown_in_result and f"Left out as unknown in the result: {scores.unknown_in_result}.",
        scores.empty_in_truth and f"Left out as empty in the truth: {scores.empty_in_truth}.",
        scores.empty_in_result and f"Empty in the result, and counted as no: {scores.empty_in_result}.",
        scores.same_level and f"The level of certainty is right in {_figure(scores.same_level)}.",
    ]
    header = ["Finding", "TP", "FP", "FN", "Precision", "Recall", "F1"]
    return Block(f"Findings in {file}", header, rows, " ".join(str(note) for note in notes if note))


def _agreement(first: str, second: str, scores: FindingScores) -> Iterator[Block]:
    rows = [
        [name, str(own.points), _figure(own.observed), _figure(own.kappa)]
        for name, own in [*scores.agreement_by_field.items(), (ALL, scores.agreement)]
    ]
    note = "Unknown is a label of its own. A cell that either rater left empty does not count."
    yield Block(f"Agreement of {first} and {second}", ["Finding", "Points", "Agreement", "Cohen's kappa"], rows, note)
    listed = [list(own.values()) for name in scores.fields for own in scores.disagreements if own["field"] == name]
    note = "Several on one finding point to a rule that the guideline lacks." if listed else ""
    yield Block(f"Disagreements: {len(listed)}", ["Report", "Finding", first, second], listed, note, is_listing=True)


def _comparison(first: str, second: str, comparison: Comparison) -> Block:
    p = "p < 0.001" if comparison.mcnemar_p < 0.001 else f"p = {comparison.mcnemar_p:.3f}"
    note = (
        f"Of {comparison.points:,} data points, only {first} is right on {comparison.only_first_right}, "
        f"and only {second} on {comparison.only_second_right}. Exact McNemar test: {p}."
    )
    rows = [list(change.values()) for change in comparison.changes]
    return Block(f"Answers that changed: {len(rows)}", ["Report", "Finding", "Truth", first, second], rows, note, True)


def _phrases(result: ResultScores) -> Iterator[Block]:
    if not (whole := result.all_phrases):
        return

    def cells(figures: Mapping[str, float | None], names: Mapping[str, str]) -> list[str]:
        return [
            _figure(figures[n], 1 if n.endswith(("ratio", "percent")) else 3) if n in figures else "-" for n in names
        ]

    published = [(name, own.published) for name, own in result.phrases.items()]
    published += [("Mean", whole.published), ("Mean on non-empty cells", whole.non_empty)]
    published += [("An always-empty answer", whole.always_empty)]
    note = "Two empty cells earn full marks, so read the mean against the always-empty answer."
    rows = [[name, *cells(figures, PUBLISHED)] for name, figures in published]
    yield Block(f"Published metrics for {result.file}", ["Field", *PUBLISHED.values()], rows, note)
    rows = [[n, str(own.filled_cells), *cells(own.sound, SOUND)] for n, own in [*result.phrases.items(), (ALL, whole)]]
    note = "Cell figures ask whether a cell is filled at all, and word figures whether its words are the truth's."
    yield Block(f"Non-empty cells of {result.file}", ["Field", "In truth", *SOUND.values()], rows, note)


def _values(result: ResultScores, types: Mapping[str, FieldType]) -> Block:
    rows = [
        [
            name,
            *map(_figure, (own.same_cell, own.precision, own.recall)),
            _figure(own.kappa) if types[name] is FieldType.CHOICE else "-",
            _figure(own.mean_absolute_error) if types[name] is FieldType.NUMBER else "-",
        ]
        for name, own in result.values.items()
    ]
    header = ["Field", "Same cell", "Precision", "Recall", "Kappa", "Mean error"]
    return Block(f"Values in {result.file}", header, rows, "Precision and recall count exact values and whole rows.")


def _lunguage(evaluation: Evaluation) -> Block:
    rows = [
        [result.file, mode, *map(_figure, (own.score, own.precision, own.recall, own.same_status, own.same_side))]
        + [f"{count:,}" for count in (len(own.units), own.only_in_truth, own.only_in_result)]
        for result in evaluation.results
        for mode, own in result.lunguagescore.items()
    ]
    header = ["Result", "Mode", "Score", "Precision", "Recall", "Same status", "Same side", "Units"]
    missing = "is skipped, as lunguage-score does" if evaluation.as_package else "scores 0"
    note = (
        f"Similarity: {' and '.join(evaluation.encoders)}. Scores under other encoders are not comparable. "
        f"A unit is a study or a patient. One that is only in the truth {missing}."
    )
    return Block("LUNGUAGESCORE", [*header, "Only in truth", "Only in result"], rows, note)
