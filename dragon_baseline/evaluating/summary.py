"""An evaluation as tables of text, for the terminal and the page alike."""

from collections.abc import Iterator, Mapping

from dragon_baseline.evaluating.results import Evaluation, ResultScores
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import built_in_name
from dragon_baseline.scoring.rates import Rates
from dragon_baseline.scoring.summary import RATE_HEADER, Topic, decimal, figure_topics, rate_cells, subgroup_topics
from dragon_baseline.studies.stroke_ct.scores import Comparison, Detection, FindingScores

ALL, MICRO = "All", "Micro average"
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


def summarise(evaluation: Evaluation, *, raters: bool) -> Iterator[Topic]:
    for result in evaluation.results:
        if result.findings and raters:
            yield from _agreement(evaluation.truth, result.file, result.findings)
        if result.overall:
            labels = [own for own in result.labels if not (raters and own.kind is Kind.YES_NO)]
            topics = [*figure_topics(labels, result.overall.whole_reports), *subgroup_topics(result.subgroups)]
            yield from (topic._replace(title=f"{result.file}: {topic.title}") for topic in topics)
        if result.findings and result.micro and not raters:
            yield _findings(result.file, result.micro, result.findings)
            if built_in_name(evaluation.schema) == "stroke-ct":
                yield _stroke_ct(result.file, result.yes_no_rates | {MICRO: result.micro})
        yield from _phrases(result)
    for result in evaluation.results:
        if result.against_first and not raters:
            yield _comparison(evaluation.results[0].file, result.file, result.against_first)
    if evaluation.encoders:
        yield _lunguage(evaluation)


def _findings(file: str, micro: Rates, scores: FindingScores) -> Topic:
    notes = [
        scores.unknown_in_truth and f"Left out as unknown in the truth: {scores.unknown_in_truth}.",
        scores.unknown_in_result and f"Left out as unknown in the result: {scores.unknown_in_result}.",
        scores.empty_in_result and f"Empty in the result, and counted as no: {scores.empty_in_result}.",
        scores.same_level and f"The level of certainty is right in {decimal(scores.same_level)}.",
    ]
    rows = [[MICRO, *rate_cells(micro)[1:]]] * (len(scores.agreement_by_field) > 1)
    return Topic(f"{file}: All yes/no fields together", [str(note) for note in notes if note], RATE_HEADER, rows)


def _stroke_ct(file: str, rates: Mapping[str, Rates]) -> Topic:
    rows = [[name, *map(decimal, vars(Detection.of(own)).values())] for name, own in rates.items()]
    note = "To compare with that study. Its intervals are Wilson's, and take no account of patients."
    return Topic(
        f"{file}: By the formulas of Wihl et al.", [note], ["Finding", "Precision", "Recall", "F1 of the bounds"], rows
    )


def _agreement(first: str, second: str, scores: FindingScores) -> Iterator[Topic]:
    rows = [
        [name, str(own.points), decimal(own.observed), decimal(own.kappa)]
        for name, own in [*scores.agreement_by_field.items(), (ALL, scores.agreement)]
    ]
    note = "Unknown is a label of its own. A cell that either rater left empty does not count."
    yield Topic(f"Agreement of {first} and {second}", [note], ["Finding", "Points", "Agreement", "Cohen's kappa"], rows)
    listed = [
        list(own.values()) for name in scores.agreement_by_field for own in scores.disagreements if own["field"] == name
    ]
    note = "Several on one finding point to a rule that the guideline lacks." if listed else ""
    yield Topic(f"Disagreements: {len(listed)}", [note], ["Report", "Finding", first, second], listed)


def _comparison(first: str, second: str, comparison: Comparison) -> Topic:
    p = "p < 0.001" if comparison.mcnemar_p < 0.001 else f"p = {comparison.mcnemar_p:.3f}"
    note = (
        f"Of {comparison.points:,} data points, only {first} is right on {comparison.only_first_right}, "
        f"and only {second} on {comparison.only_second_right}. Exact McNemar test: {p}."
    )
    rows = [list(change.values()) for change in comparison.changes]
    return Topic(f"Answers that changed: {len(rows)}", [note], ["Report", "Finding", "Truth", first, second], rows)


def _phrases(result: ResultScores) -> Iterator[Topic]:
    if not (whole := result.all_phrases):
        return

    def cells(figures: Mapping[str, float | None], names: Mapping[str, str]) -> list[str]:
        return [
            decimal(figures[n], 1 if n.endswith(("ratio", "percent")) else 3) if n in figures else "-" for n in names
        ]

    published = [(name, own.published) for name, own in result.phrases.items()]
    published += [("Mean", whole.published), ("Mean on non-empty cells", whole.non_empty)]
    published += [("An always-empty answer", whole.always_empty)]
    note = "Two empty cells earn full marks, so read the mean against the always-empty answer."
    rows = [[name, *cells(figures, PUBLISHED)] for name, figures in published]
    yield Topic(f"Published metrics for {result.file}", [note], ["Field", *PUBLISHED.values()], rows)
    rows = [[n, str(own.filled_cells), *cells(own.sound, SOUND)] for n, own in [*result.phrases.items(), (ALL, whole)]]
    note = "Cell figures ask whether a cell is filled at all, and word figures whether its words are the truth's."
    yield Topic(f"Non-empty cells of {result.file}", [note], ["Field", "In truth", *SOUND.values()], rows)


def _lunguage(evaluation: Evaluation) -> Topic:
    rows = [
        [result.file, mode, *map(decimal, (own.score, own.precision, own.recall, own.same_status, own.same_side))]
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
    return Topic("LUNGUAGESCORE", [note], [*header, "Only in truth", "Only in result"], rows)
