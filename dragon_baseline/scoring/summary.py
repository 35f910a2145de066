"""The figures in words and tables. The model card, the pages and the terminal all show these."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dragon_baseline.fields.field import Kind
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.scoring.figures import SURE, WANTED_ACCURACY, LabelFigures
from dragon_baseline.scoring.rates import Rates
from dragon_baseline.scoring.scores import Score
from dragon_baseline.scoring.subgroups import Subgroup, WholeReports
from dragon_baseline.task.labels import Metric

METRIC_NAMES = {
    Metric.AUC: "AUC",
    Metric.MEAN_AUC: "mean AUC",
    Metric.KAPPA: "kappa",
    Metric.LINEAR_KAPPA: "linear kappa",
    Metric.RSMAPE: "RSMAPE",
    Metric.MACRO_F1: "macro F1",
    Metric.WEIGHTED_F1: "weighted F1",
}
RATE_HEADER = ["Answer", "Found", "False alarms", "Sensitivity", "Specificity", "PPV", "NPV", "F1"]
UNDEFINED = "undefined"


class Topic(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def percent(share: Estimate | None) -> str:
    if share is None:
        return UNDEFINED
    return f"{100 * share.value:.1f}% ({100 * share.low:.1f} to {100 * share.high:.1f})"


def decimal(figure: Estimate | float | None, decimals: int = 3) -> str:
    if isinstance(figure, Estimate):
        return f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})"
    return UNDEFINED if figure is None else f"{figure:.{decimals}f}"


def score_in_words(score: Score) -> str:
    name = METRIC_NAMES[score.metric]
    if score.value is None or score.interval is None:
        has_one_class = score.reports > 0 and name.endswith(("AUC", "kappa"))
        return f"{name} undefined" + ", as the labels have one class" * has_one_class
    return f"{name} {decimal(Estimate(score.value, *score.interval))}"


def scores(labels: Sequence[LabelFigures], whole: Sequence[WholeReports] = ()) -> Topic:
    paragraphs = ["In brackets are 95% intervals. Kappa is the agreement with the labels beyond chance."]
    for own in whole:
        paragraphs.append(f"All yes or no labels of a report were right in {percent(own.all_right)} of the reports.")
        if own.all_found:
            found = round(own.all_found.value * own.with_several)
            paragraphs[-1] += (
                f" Of the {own.with_several:,} reports with two or more findings, it found all findings in {found:,}: "
                f"{percent(own.all_found)}."
            )
    rows = [
        [
            own.name,
            f"{own.score.reports:,}",
            score_in_words(own.score),
            percent(own.right),
            decimal(own.kappa) if own.kappa else "",
            "" if own.mean_error is None else f"{own.mean_error:.3g}",
        ]
        for label in labels
        for own in (label, *label.columns)
    ]
    if any(own.columns for own in labels):
        paragraphs.append("A row is right if all its cells are. A column is scored on the things that were found.")
    return Topic(
        "How well it answers", paragraphs, ["Label", "Reports", "Score", "Answers right", "Kappa", "Mean error"], rows
    )


def rates(labels: Sequence[LabelFigures]) -> Topic:
    each = ((own.name, [*own.classes, *[own.findings] * (own.findings not in own.classes)]) for own in labels)
    rows = [[name, *rate_cells(one)] for name, own in each for one in own if one]
    text = "The positive and negative predictive values (PPV, NPV) only hold where a label is about as common as here."
    if any(UNDEFINED in row for row in rows):
        text += " A figure is undefined where it has nothing to count, as the sensitivity is where no label has it."
    return Topic("What it finds and misses", [text], ["Label", *RATE_HEADER], rows)


def patient_rates(labels: Sequence[LabelFigures]) -> Topic:
    rows = [
        [own.name, f"{one.patients:,}", f"{one.reports_each:.1f}", *rate_cells(one.rates)]
        for own in labels
        if (one := own.patients)
    ]
    text = "A patient has a finding if any of their labels says so. The answer is that of dragon predict --per."
    header = ["Label", "Patients", "Reports each", *RATE_HEADER]
    return Topic("Which patients it finds and misses", [text], header, rows)


def rate_cells(one: Rates) -> list[str]:
    counts = [f"{one.true_positives:,} of {one.labelled:,}", f"{one.false_positives:,}"]
    specificity, npv = ("" if one.true_negatives is None else percent(own) for own in (one.specificity, one.npv))
    return [one.name, *counts, percent(one.sensitivity), specificity, percent(one.ppv), npv, decimal(one.f1)]


def calibration(labels: Sequence[LabelFigures]) -> Topic:
    text = (
        "The calibration error is the mean gap between the confidence of answers and the share of them that is right."
    )
    rows = [
        [own.name, decimal(own.calibration_error), f"{own.sure_answers:,}", percent(own.right_when_sure)]
        for own in labels
        if own.calibration_error
    ]
    header = ["Label", "Calibration error", f"Answers given at {SURE:.0%} or more", "Right among those"]
    return Topic("Does its confidence hold?", [text], header, rows)


def review(labels: Sequence[LabelFigures]) -> Topic:
    text = (
        "A person checks the answers whose confidence is under the threshold, and mends those that are wrong. "
        "The option --review of dragon predict marks them."
    )
    if any(own.kind is Kind.ENTITIES for own in labels):
        text += " An entity that was missed is not marked, and not counted here."
    rows = [
        [
            own.name,
            f"{one.threshold:.3f}" if one.threshold else "none needed",
            percent(one.share),
            percent(one.right_after),
        ]
        for own in labels
        if (one := own.review)
    ]
    header = ["Label", "Threshold", "Answers to check", "Right after checking"]
    return Topic(f"How many answers must a person check to reach {WANTED_ACCURACY:.0%}?", [text], header, rows)


def figure_topics(labels: Sequence[LabelFigures], whole: Sequence[WholeReports]) -> list[Topic]:
    topics = [scores(labels, whole), rates(labels), patient_rates(labels), calibration(labels), review(labels)]
    return [topic for topic in topics if topic.rows]


def model_labelled(columns: Sequence[str]) -> list[str]:
    text = (
        f"The labels of {', '.join(columns)} are model-labelled: another model gave them, and no person. "
        "These figures measure the agreement with that model, not with the truth."
    )
    return [text] if columns else []


def subgroup_topics(subgroups: Sequence[Subgroup]) -> Iterator[Topic]:
    """For each column of `--by`, tables in which the subgroups of one label follow each other."""
    tables: list[Callable[[Sequence[LabelFigures]], Topic]] = [scores, rates, calibration]
    for column in dict.fromkeys(str(subgroup.column) for subgroup in subgroups):
        own = [(one.value or "(empty)", label) for one in subgroups if one.column == column for label in one.labels]
        names = list(dict.fromkeys(label.name for _, label in own))
        own.sort(key=lambda pair: names.index(pair[1].name))
        for table in tables:
            title, _, (first, *header), *_ = table([])
            if rows := [[row[0], value, *row[1:]] for value, label in own for row in table([label]).rows]:
                yield Topic(f"By {column}: {title[0].lower()}{title[1:]}", [], [first, column, *header], rows)


def paper_table(overall: Subgroup, subgroups: Sequence[Subgroup]) -> Topic:
    """What TRIPOD+AI asks of a model's performance, in one table."""
    text = (
        "In brackets are 95% intervals, which count patients. Prevalence is the share of reports whose label is "
        "neither no nor not stated. Sensitivity, PPV and F1 are of all that a field finds. A wrong value counts "
        "as a miss and as a false alarm."
    )
    header = [
        "Label",
        "Group",
        "Reports",
        "Patients",
        "Prevalence",
        "Score",
        "Answers right",
        *RATE_HEADER[3:],
        "Calibration error",
    ]
    rows = [
        [
            own.name,
            "All" if group.column is None else f"{group.column}: {group.value or '(empty)'}",
            f"{own.score.reports:,}",
            f"{own.patient_count:,}",
            percent(own.prevalence),
            score_in_words(own.score),
            percent(own.right),
            *rate_cells(own.findings)[3:],
            decimal(own.calibration_error) if own.calibration_error else "",
        ]
        for label in overall.labels
        for group in [overall, *subgroups]
        for own in group.labels
        if own.name == label.name and own.findings
    ]
    return Topic("The table for a paper", [text], header, rows)
