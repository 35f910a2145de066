"""The page of `dragon evaluate`: a plot of the scores, and their tables."""

from collections.abc import Sequence
from pathlib import Path

from dragon_baseline.extraction.scoring.results import Evaluation, ResultScores
from dragon_baseline.extraction.scoring.summary import ALL, summarise
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.pages.page import write_page

LONGEST_LISTING = 5000
PANELS = {
    "Agreement": ["Agreement", "Cohen's kappa"],
    "Findings, with 95% intervals": ["Precision", "Recall", "F1"],
    "Words of the phrases": ["Precision", "Recall", "F1"],
    "Values, with 95% intervals": ["Same cell", "Precision", "Recall"],
    "LUNGUAGESCORE": ["Precision", "Recall", "Score"],
}


def write_evaluation_page(path: Path, evaluation: Evaluation, *, raters: bool) -> None:
    series = zip(PANELS, zip(*(_marks(result, raters) for result in evaluation.results), strict=True), strict=True)
    plots = [{"title": title, "panels": PANELS[title], "series": marks} for title, marks in series if marks[0]]
    blocks = list(summarise(evaluation, raters=raters))
    write_page(path, "evaluation.html", evaluation=evaluation, plots=plots, blocks=blocks, longest=LONGEST_LISTING)


def _marks(result: ResultScores, raters: bool) -> list[dict[str, Sequence[Estimate | float | None]]]:
    """For each plot of `PANELS`, and each of its rows, a mark in each panel."""
    found = result.findings
    agreement = found.agreement_by_field | {ALL: found.agreement} if found and raters else {}
    findings = found.fields | {"Micro average": found.micro} if found and not raters else {}
    phrases = result.phrases | {ALL: result.all_phrases} if result.all_phrases else {}
    return [
        {name: [own.observed, own.kappa] for name, own in agreement.items()},
        {name: [own.precision, own.recall, own.f1] for name, own in findings.items()},
        {name: [own.sound[f"word_{key}"] for key in ("precision", "recall", "f1")] for name, own in phrases.items()},
        {name: [own.same_cell, own.precision, own.recall] for name, own in result.values.items()},
        {name: [own.precision, own.recall, own.score] for name, own in result.lunguagescore.items()},
    ]
