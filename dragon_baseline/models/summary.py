"""The figures in words and tables. The model card, the pages and the terminal all show these."""

from collections.abc import Sequence
from typing import NamedTuple

from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.models.description import Description, Part
from dragon_baseline.models.figures import SURE, WANTED_ACCURACY, LabelFigures, Rates, WholeReports
from dragon_baseline.models.prevalence import Prevalence
from dragon_baseline.models.scores import Score
from dragon_baseline.models.suspects import SUSPECTS_ENDING
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.splits import FOLDS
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
CLEAR_GAIN, ENOUGH_FOR_A_CURVE, NEAR_THE_TOP = 0.01, 150, 0.98


class Topic(NamedTuple):
    title: str
    paragraphs: Sequence[str]
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()


def percent(share: Estimate | None) -> str:
    if share is None:
        return "undefined"
    return f"{100 * share.value:.1f}% ({100 * share.low:.1f} to {100 * share.high:.1f})"


def decimal(figure: Estimate | None) -> str:
    return "undefined" if figure is None else f"{figure.value:.3f} ({figure.low:.3f} to {figure.high:.3f})"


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
        ]
        for own in labels
    ]
    return Topic("How well it answers", paragraphs, ["Label", "Reports", "Score", "Answers right", "Kappa"], rows)


def rates(labels: Sequence[LabelFigures]) -> Topic:
    rows = [[own.name, *_rate_cells(one)] for own in labels for one in own.classes]
    text = "The positive and negative predictive values (PPV, NPV) only hold where a label is about as common as here."
    return Topic("What it finds and misses", [text], ["Label", *RATE_HEADER], rows)


def patient_rates(labels: Sequence[LabelFigures]) -> Topic:
    rows = [
        [own.name, f"{one.patients:,}", f"{one.reports_each:.1f}", *_rate_cells(one.rates)]
        for own in labels
        if (one := own.patients)
    ]
    text = "A patient has a finding if any of their labels says so. The answer is that of dragon predict --per."
    header = ["Label", "Patients", "Reports each", *RATE_HEADER]
    return Topic("Which patients it finds and misses", [text], header, rows)


def _rate_cells(one: Rates) -> list[str]:
    counts = [f"{one.true_positives:,} of {one.labelled:,}", f"{one.false_positives:,}"]
    return [one.name, *counts, *map(percent, (one.sensitivity, one.specificity, one.ppv, one.npv)), decimal(one.f1)]


def calibration(labels: Sequence[LabelFigures]) -> Topic:
    text = (
        "The calibration error is the mean gap between the confidence of answers and the share of them that is right."
    )
    rows = [
        [own.name, decimal(own.calibration_error), f"{own.sure_answers:,}", percent(own.right_when_sure)]
        for own in labels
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


def fit_topics(description: Description, suspects: int) -> list[Topic]:
    whole = [part.whole_reports for part in description.parts if part.whole_reports]
    first, *others = figure_topics(description.figures, whole)
    ways = [*model_labelled(description.model_labelled), *dict.fromkeys(_ways(description))]
    first = first._replace(paragraphs=[*ways, *first.paragraphs])
    return [first, *others, _suspects(suspects), _curve(description), _making(description)]


def model_labelled(columns: Sequence[str]) -> list[str]:
    text = (
        f"The labels of {', '.join(columns)} are model-labelled: another model gave them, and no person. "
        "These figures measure the agreement with that model, not with the truth."
    )
    return [text] if columns else []


def _ways(description: Description) -> list[str]:
    """How each part was tested and trained. Parts that went the same way share a sentence."""
    by_way: dict[str, list[str]] = {}
    for part in description.parts:
        by_way.setdefault(_way(part), []).extend(part.labels.columns)
    return [way if len(by_way) == 1 else f"{', '.join(columns)}: {way}" for way, columns in by_way.items()]


def _way(part: Part) -> str:
    assert part.making
    folds, short = part.making.folds, [one.name for one in part.making.ingredients if one.reports < part.making.reports]
    if folds == FOLDS:
        tested = "Cross-fitted in five folds: each report was answered by a model that was trained without it."
    else:
        tested = (
            f"Held out: time allowed {folds} of five folds to be answered by a model that was trained without them."
        )
    if part.making.has_test_reports:
        tested = "Tested on random reports that were set aside, and that the saved model was not trained on."
    elif targeted := part.making.targeted:
        tested += f" The figures leave out the {targeted:,} reports that were picked for being hard."
    if not short:
        return f"{tested} The saved model was trained on all{' other' * part.making.has_test_reports} labels."
    return f"{tested} In the saved model, {' and '.join(short)} could only be trained on a part of the labels."


def _suspects(count: int) -> Topic:
    text = (
        f"A model that had not seen them contradicts {count:,} labels. MODEL{SUSPECTS_ENDING}, beside the model, "
        "lists them with the evidence, the surest first. Check those at the top, mend your sheet, and fit again."
    )
    return Topic("Which of my labels are probably wrong?", [text if count else "The model contradicts none of them."])


def _curve(description: Description) -> Topic:
    rows = []
    for (at, slot), figures in zip(description.slots, description.figures, strict=True):
        if curve := description.parts[at].curve:
            name = "F1" if figures.score.metric is Metric.AUC else METRIC_NAMES[figures.score.metric]
            values = [point.scores[slot] for point in curve]
            points = [
                f"{'undefined' if v is None else f'{v:.3f}'} with {p.reports:,}"
                for v, p in zip(values, curve, strict=True)
            ]
            rows.append([figures.name, name, *points, _verdict(values, curve[-1].reports)])
    text = "This is the score of the sparse learner with a quarter, a half and all of a fold's training reports."
    if len(rows) < len(description.figures):
        text += " A label has no curve if the sparse learner took no part, or time was short."
    return Topic("Would more labels help?", [text], ["Label", "Score", "Quarter", "Half", "All", "Answer"], rows)


def _verdict(scores: Sequence[float | None], reports: int) -> str:
    half, whole = (score or 0.0 for score in scores[-2:])
    if whole >= NEAR_THE_TOP:
        return "Little: the score is near its top"
    if whole - half >= CLEAR_GAIN:
        return "Probably: the score still rises"
    if reports < ENOUGH_FOR_A_CURVE or whole < 0.5:
        return "Too few examples to tell"
    return "Little: the score has levelled off"


def _making(description: Description) -> Topic:
    rows = [
        [", ".join(part.labels.columns), one.name, f"{one.weight:.2f}", f"{one.reports:,}", one.pretrained]
        for part in description.parts
        for one in (part.making.ingredients if part.making else [])
    ]
    text = "The file run.json has the details. A pretrained model's own licence still applies to what was made from it."
    return Topic("How it was made", [text], ["Labels", "Learner", "Weight", "Trained on", "Pretrained model"], rows)


def prevalence(estimates: Sequence[Prevalence], *, of_patients: bool = False) -> Topic:
    unit = "patients" if of_patients else "reports"
    text = (
        f"The corrected share of {unit} allows for the sensitivity and specificity on the model card, with a 95% "
        "interval. It holds as far as the model errs here as it did there."
    )
    if of_patients:
        text += " It takes a yes or no that was tested on patients with about as many reports."
    rows = [
        [
            one.label,
            one.answer,
            f"{one.answered:,}",
            f"{one.share:.1%}",
            percent(one.corrected) if one.corrected else "too uncertain",
        ]
        for one in estimates
    ]
    return Topic(
        "How common each label is", [text], ["Label", "Answer", unit.title(), "Share", "Corrected share"], rows
    )
