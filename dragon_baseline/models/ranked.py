"""Train and test the readers of dates and rows. They need no encoder, so this takes seconds."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

from dragon_baseline.answers.answer import Answer
from dragon_baseline.answers.archive import Archive
from dragon_baseline.extraction.ranking.document import Document
from dragon_baseline.extraction.ranking.readers import Labelled, Reader
from dragon_baseline.fields.field import Field, Kind
from dragon_baseline.fields.rows import PHRASE
from dragon_baseline.labelled.records import RankedColumn, Record
from dragon_baseline.labelled.splits import FOLDS, link_reports
from dragon_baseline.log import log_progress, logger
from dragon_baseline.models.confidence import Calibration, Prediction
from dragon_baseline.models.making import Ingredient, Making
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.scoring.figures import LabelFigures, measure, needed_threshold
from dragon_baseline.scoring.pairs import Compared, Pair
from dragon_baseline.scoring.scores import Rated
from dragon_baseline.task.folds import deal_folds, fit_apart, fit_in_turn

MOST_REPORTS = 3_000  # more add next to nothing to so few weights


class Finisher(BaseModel):
    """Turns a reader's confidences into chances of being right, and marks the answers to check."""

    calibration: Calibration = Calibration()
    threshold: float = 0.0

    @classmethod
    def fit(cls, field: Field, pairs: Sequence[Pair]) -> "Finisher":
        rated = Rated.of(field, pairs, np.zeros(len(pairs)))
        calibration = Calibration.fit([Prediction(None, own) for own in rated.confidence], rated.right.tolist())
        chances = np.array([round(calibration.apply(Prediction(None, own)).confidence, 4) for own in rated.confidence])
        return cls(calibration=calibration, threshold=needed_threshold(chances, rated.right))

    def apply(self, answer: Answer) -> Answer:
        """Also to each row, but not to its cells."""
        chance = round(self.calibration.apply(Prediction(None, answer.confidence or 0.0)).confidence, 4)
        rows = list(map(self.apply, answer.items)) if isinstance(answer.value, list) else answer.items
        return answer._replace(confidence=chance, needs_review=chance < self.threshold, items=rows)


class RankedPart(BaseModel):
    """One date, or one field of rows, in a saved model."""

    reader: Reader
    finisher: Finisher
    figures: LabelFigures
    making: Making

    def answer(self, document: Document) -> Answer:
        return self.finisher.apply(self.reader.answer(document))

    def describe(self) -> str:
        name, field = self.reader.name, self.reader.field
        return f"{name}: date" if field.kind is Kind.DATE else f"{name}: rows of {', '.join([PHRASE, *field.columns])}"


def fit_ranked(
    column: RankedColumn, records: Mapping[int, Record], archive: Archive, clock: Clock, targeted: set[int], seed: int
) -> tuple[RankedPart, Compared]:
    name, field, values = column
    rows = set(np.random.default_rng(seed).permutation(sorted(values))[:MOST_REPORTS].tolist())
    if len(rows) < len(values):
        logger.info(f"{name!r} learns from a random {MOST_REPORTS:,} of its {len(values):,} labelled reports")
    documents = {
        one.row.number: Document.of(one, archive.text_columns) for one in archive.reports() if one.row.number in rows
    }
    groups = link_reports([own.text for own in documents.values()], [records[row].group for row in documents])
    reports = [Labelled(own, values[row], int(at)) for (row, own), at in zip(documents.items(), groups, strict=True)]
    folds = deal_folds(groups.tolist(), [bool(one.value) for one in reports], FOLDS)
    started = clock.left

    def test(fold: int) -> dict[int, Pair]:
        log_progress(f"{name}, cross-fitting", fold / FOLDS)
        reader = Reader.fit(name, field, [one for one, own in zip(reports, folds, strict=True) if own != fold])
        return {
            row: Pair(values[row], reader.answer(document), records[row].group)
            for (row, document), own in zip(documents.items(), folds, strict=True)
            if own == fold
        }

    tested: list[dict[int, Pair]] = []
    fit_in_turn(FOLDS, test, lambda: not clock.left < 2.5 * (started - clock.left) / len(tested), tested)
    raw = {row: pair for own in tested for row, pair in own.items()}
    pairs, apart = list(raw.values()), np.repeat(np.arange(len(tested)), list(map(len, tested)))
    finishers = fit_apart(apart, lambda others: Finisher.fit(field, [pairs[at] for at in others]))
    finished = {
        row: pair._replace(answer=own.apply(pair.answer))
        for (row, pair), own in zip(raw.items(), finishers, strict=True)
    }
    finisher = Finisher.fit(field, pairs)
    compared = Compared(name, field, finished, threshold=finisher.threshold, folds=len(tested))
    figures = measure(compared.among(finished.keys() - targeted))
    reader = Reader.fit(name, field, reports)
    ingredients = [Ingredient(name="ranker", weight=1.0, reports=len(reports))]
    making = Making(reports=len(values), folds=len(tested), ingredients=ingredients, targeted=len(rows & targeted))
    return RankedPart(reader=reader, finisher=finisher, figures=figures, making=making), compared
