"""What the card says of a model beside its figures, and what `predict` says of its answers."""

from collections.abc import Sequence

from dragon_baseline.labelled.splits import FOLDS
from dragon_baseline.models.description import Description
from dragon_baseline.models.making import Making
from dragon_baseline.models.prevalence import Prevalence
from dragon_baseline.models.suspects import SUSPECTS_ENDING
from dragon_baseline.scoring.summary import METRIC_NAMES, Topic, figure_topics, model_labelled, percent
from dragon_baseline.task.labels import Metric

CLEAR_GAIN, ENOUGH_FOR_A_CURVE, NEAR_THE_TOP = 0.01, 150, 0.98


def fit_topics(description: Description, suspects: int) -> list[Topic]:
    whole = [part.whole_reports for part in description.parts if part.whole_reports]
    first, *others = figure_topics(description.figures, whole)
    ways = [*model_labelled(description.model_labelled), *dict.fromkeys(_ways(description))]
    first = first._replace(paragraphs=[*ways, *first.paragraphs])
    return [first, *others, _suspects(suspects), _curve(description), _making(description)]


def _ways(description: Description) -> list[str]:
    """How each part was tested and trained. Parts that went the same way share a sentence."""
    by_way: dict[str, list[str]] = {}
    for part in description.parts:
        assert part.making
        by_way.setdefault(_way(part.making), []).extend(part.labels.columns)
    for own in description.ranked:
        by_way.setdefault(_way(own.making), []).append(own.reader.name)
    return [way if len(by_way) == 1 else f"{', '.join(columns)}: {way}" for way, columns in by_way.items()]


def _way(making: Making) -> str:
    folds, short = making.folds, [one.name for one in making.ingredients if one.reports < making.reports]
    if folds == FOLDS:
        tested = "Cross-fitted in five folds: each report was answered by a model that was trained without it."
    else:
        tested = (
            f"Held out: time allowed {folds} of five folds to be answered by a model that was trained without them."
        )
    if making.has_test_reports:
        tested = "Tested on random reports that were set aside, and that the saved model was not trained on."
    elif targeted := making.targeted:
        tested += f" The figures leave out the {targeted:,} reports that were picked for being hard."
    if making.shortcut:
        tested += f" Here and in predict, the sparse model answers alone where it is {making.shortcut:.1%} sure."
    if not short:
        return f"{tested} The saved model was trained on all{' other' * making.has_test_reports} labels."
    return f"{tested} In the saved model, {' and '.join(short)} could only be trained on a part of the labels."


def _suspects(count: int) -> Topic:
    text = (
        f"A model that had not seen them contradicts {count:,} labels. MODEL{SUSPECTS_ENDING}, beside the model, "
        "lists them with the evidence, the surest first. Check those at the top, mend your sheet, and fit again."
    )
    return Topic("Which of my labels are probably wrong?", [text if count else "The model contradicts none of them."])


def _curve(description: Description) -> Topic:
    rows = []
    for (at, slot), figures in zip(description.slots, description.figures, strict=False):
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
    makings = [(part.labels.columns, part.making) for part in description.parts]
    rows = [
        [", ".join(columns), one.name, f"{one.weight:.2f}", f"{one.reports:,}", one.pretrained]
        for columns, making in [*makings, *(([own.reader.name], own.making) for own in description.ranked)]
        for one in (making.ingredients if making else [])
    ]
    text = "The file run.json has the details. A pretrained model's own licence still applies to what was made from it."
    return Topic("How it was made", [text], ["Labels", "Learner", "Weight", "Trained on", "Pretrained model"], rows)


def prevalence(estimates: Sequence[Prevalence], unit: str) -> Topic:
    text = (
        f"The corrected share of {unit} allows for the sensitivity and specificity on the model card, with a 95% "
        "interval. It holds as far as the model errs here as it did there."
    )
    if unit == "patients":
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
