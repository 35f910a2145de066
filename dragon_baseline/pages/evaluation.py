"""The page of `dragon evaluate`: a plot of the scores, and their tables."""

from collections.abc import Sequence
from pathlib import Path

from dragon_baseline.evaluating.results import Evaluation, ResultScores
from dragon_baseline.evaluating.summary import ALL, MICRO, summarise
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.pages.page import write_page
from dragon_baseline.scoring.summary import paper_table

PANELS = {
    "Agreement": ["Agreement", "Cohen's kappa"],
    "Findings, with 95% intervals": ["Precision", "Recall", "F1"],
    "Words of the phrases": ["Precision", "Recall", "F1"],
    "LUNGUAGESCORE": ["Precision", "Recall", "Score"],
}


def write_evaluation_page(path: Path, evaluation: Evaluation, *, raters: bool) -> None:
    series = zip(PANELS, zip(*(_marks(result, raters) for result in evaluation.results), strict=True), strict=True)
    plots = [{"title": title, "panels": PANELS[title], "series": marks} for title, marks in series if marks[0]]
    papers = [
        (result, paper_table(result.overall, result.subgroups)._replace(title=f"{result.file}: The table for a paper"))
        for result in evaluation.results
        if result.overall and not raters
    ]
    figures = [topic for topic in summarise(evaluation, raters=raters) if topic.rows or topic.paragraphs]
    write_page(path, "evaluation.html", evaluation=evaluation, plots=plots, papers=papers, figures=figures)


def _marks(result: ResultScores, raters: bool) -> list[dict[str, Sequence[Estimate | float | None]]]:
    """For each plot of `PANELS`, and each of its rows, a mark in each panel."""
    found = result.findings
    agreement = found.agreement_by_field | {ALL: found.agreement} if found and raters else {}
    findings = {own.name: own.findings for own in result.labels} | {MICRO: result.micro}
    phrases = result.phrases | {ALL: result.all_phrases} if result.all_phrases else {}
    return [
        {name: [own.observed, own.kappa] for name, own in agreement.items()},
        {name: [own.ppv, own.sensitivity, own.f1] for name, own in findings.items() if own and not raters},
        {name: [own.sound[f"word_{key}"] for key in ("precision", "recall", "f1")] for name, own in phrases.items()},
        {name: [own.precision, own.recall, own.score] for name, own in result.lunguagescore.items()},
    ]
