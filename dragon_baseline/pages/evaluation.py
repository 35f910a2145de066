"""The page of `dragon evaluate`: a plot of the scores, and their tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dragon_baseline.extraction.scoring.results import Evaluation, ResultScores
from dragon_baseline.extraction.scoring.statistics import Estimate
from dragon_baseline.extraction.scoring.summary import ALL, summarise
from dragon_baseline.pages.page import write_page

LONGEST_LISTING = 5000

Marks = dict[str, Sequence[Estimate | float | None]]  # for each row, a mark in each panel


@dataclass(frozen=True)
class Plot:
    title: str
    panels: Sequence[str]
    series: list[Marks]  # one for each result


def write_evaluation_page(path: Path, evaluation: Evaluation, *, raters: bool) -> None:
    plots = [plot for plot in _plots(evaluation.results, raters) if plot.series[0]]
    blocks = list(summarise(evaluation, raters=raters))
    write_page(path, "evaluation.html", evaluation=evaluation, plots=plots, blocks=blocks, longest=LONGEST_LISTING)


def _plots(results: Sequence[ResultScores], raters: bool) -> Iterator[Plot]:
    if raters:
        yield Plot("Agreement", ["Agreement", "Cohen's kappa"], [_agreement(own) for own in results])
    else:
        yield Plot("Findings, with 95% intervals", ["Precision", "Recall", "F1"], [_findings(own) for own in results])
    yield Plot("Words of the phrases", ["Precision", "Recall", "F1"], [_phrases(own) for own in results])
    values: list[Marks] = [{n: [v.same_cell, v.precision, v.recall] for n, v in own.values.items()} for own in results]
    yield Plot("Values, with 95% intervals", ["Same cell", "Precision", "Recall"], values)
    rows: list[Marks] = [{n: [v.precision, v.recall, v.score] for n, v in own.lunguagescore.items()} for own in results]
    yield Plot("LUNGUAGESCORE", ["Precision", "Recall", "Score"], rows)


def _findings(result: ResultScores) -> Marks:
    scores = result.findings.fields | {"Micro average": result.findings.micro} if result.findings else {}
    return {name: [own.precision, own.recall, own.f1] for name, own in scores.items()}


def _agreement(result: ResultScores) -> Marks:
    scores = result.findings.agreement_by_field | {ALL: result.findings.agreement} if result.findings else {}
    return {name: [own.observed, own.kappa] for name, own in scores.items()}


def _phrases(result: ResultScores) -> Marks:
    scores = result.phrases | {ALL: result.all_phrases} if result.all_phrases else {}
    return {name: [own.sound[f"word_{key}"] for key in ("precision", "recall", "f1")] for name, own in scores.items()}
