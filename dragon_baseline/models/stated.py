"""Tell whether a report states a number at all. The learners always give one, as DRAGON skips missing labels.

A linear model looks at the number that was picked: the words around it, how sure the pick was, and the report's words.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, TypeAdapter
from scipy.special import expit, logit
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from dragon_baseline.learners.features import find_shared
from dragon_baseline.learners.sparse.classes import ClassModel
from dragon_baseline.models.confidence import Prediction, log_odds
from dragon_baseline.models.tested import Tested
from dragon_baseline.task.cases import Case
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.files import read_json
from dragon_baseline.task.folds import fit_apart
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.places import Cells, find_number

TOKEN = re.compile(r"[^\W\d_]+|\d+|\S")
NEAR_WORDS, NEAR_CHARACTERS, MOST_PLACES = 4, 60, 3
FEWEST_EXAMPLES = 3  # of reports with the number, and of those without
# An empty cell may only mean that nobody filled it in. At most this share of the labelled numbers is then given up,
# and only if that leaves at least the second share of the empty cells empty.
LOST_SHARE, EMPTIED_SHARE = 0.02, 0.1
DOUBTED_SHARE = 0.1  # of the labelled numbers are then less than certain to be stated

Signs = dict[str, float]


class StatedModel(BaseModel):
    weights: Signs
    bias: float
    ceiling: float = 1.0  # the chance that a number which is stated was also written in the sheet
    threshold: float = 0.5

    @classmethod
    def fit(cls, signs: Sequence[Signs], is_stated: np.ndarray) -> Self:
        if is_stated.all() or not is_stated.any():
            return cls(weights={}, bias=float(log_odds(is_stated.mean() if len(is_stated) else 1.0)))
        names = DictVectorizer()
        line = LogisticRegression(C=2, max_iter=300).fit(names.fit_transform(signs), is_stated)
        weights = zip(names.feature_names_, line.coef_[0].tolist(), strict=True)
        return cls(weights={name: weight for name, weight in weights if abs(weight) > 1e-3}, bias=line.intercept_[0])

    def chance(self, signs: Signs) -> float:
        odds = self.bias + sum(self.weights.get(name, 0.0) * value for name, value in signs.items())
        return float(expit(odds))

    def gate(self, prediction: Prediction, chance: float) -> Prediction:
        chance = min(chance / self.ceiling, 1.0)
        return _gate(prediction, chance, self.threshold)


def find_signs(cells: Cells, picked: Prediction) -> Signs:
    words = set(TOKEN.findall(" ".join(cells).casefold()))
    signs = {f"has {word}": 2 / math.sqrt(len(words)) for word in words if word.isalpha()}
    places = find_number(cells, picked.value)[:MOST_PLACES]
    for column, start, end in places:
        before = _tokens(cells[column][max(start - NEAR_CHARACTERS, 0) : start])[-NEAR_WORDS:]
        after = _tokens(cells[column][start : end + NEAR_CHARACTERS].lstrip("0123456789.,"))[:NEAR_WORDS]
        near = [*(f"< {word}" for word in before), *(f"> {word}" for word in after)]
        signs |= dict.fromkeys([*near, f"after {before[-1:]}", f"before {after[:1]}"], 1 / math.sqrt(len(places)))
    return signs | {"is written": float(bool(places)), "confidence": float(log_odds(picked.confidence)) / 2}


def _tokens(text: str) -> list[str]:
    return ["0" if token.isdigit() else token for token in TOKEN.findall(text.casefold())]


def learn_stated(raw: Tested, calibrated: Tested) -> tuple[list[StatedModel | None], Tested]:
    """A model for each slot that has gaps, and the calibrated predictions, gated by models that did not see them."""
    to_slots = raw.labels.label_type.to_slots
    is_stated = np.array([[value is not None for value in to_slots(record.case.label)] for record in raw.records])
    slots = [slot for slot, own in enumerate(is_stated.T) if min(own.sum(), (~own).sum()) >= FEWEST_EXAMPLES]
    signs = [
        {slot: find_signs(record.cells, picks[slot]) for slot in slots}
        for record, picks in zip(raw.records, raw.predictions, strict=True)
    ]
    models: list[StatedModel | None] = [None] * is_stated.shape[1]
    predictions = [list(own) for own in calibrated.predictions]
    for slot in slots:
        shared = find_shared(zip(raw.groups.tolist(), (row[slot] for row in signs), strict=True))
        own = np.array([{name: value for name, value in row[slot].items() if name in shared} for row in signs])
        stated = is_stated[:, slot]
        # A number that was picked wrongly is no loss, so only the right ones set the threshold.
        is_right = np.isin(np.arange(len(stated)), [check.report for check in raw.checks[slot] if check.is_right])
        fit = partial(_fit_gate, own, stated, is_right, raw.folds, has_unsure_gaps=not raw.known[:, slot].all())
        models[slot] = fit(np.arange(len(stated)))
        for row, its_signs, model in zip(predictions, own, fit_apart(raw.folds, fit), strict=True):
            row[slot] = model.gate(row[slot], model.chance(its_signs))
    return models, replace(calibrated, predictions=predictions)


def _fit_gate(
    signs: np.ndarray,
    stated: np.ndarray,
    is_right: np.ndarray,
    folds: np.ndarray,
    used: np.ndarray,
    *,
    has_unsure_gaps: bool,
) -> StatedModel:
    """A model and its threshold, from the `used` reports alone."""
    signs, stated, is_right = signs[used], stated[used], is_right[used]
    model = StatedModel.fit(signs.tolist(), stated)
    if has_unsure_gaps and 0 < stated.sum() < len(stated):
        # Learning from positive and unlabelled examples, as Elkan and Noto (2008) describe it.
        apart = fit_apart(folds[used], lambda others: StatedModel.fit(signs[others].tolist(), stated[others]))
        chances = np.array(list(map(StatedModel.chance, apart, signs)))
        found = chances[is_right if is_right.any() else stated]
        model.ceiling = float(np.quantile(found, DOUBTED_SHARE))
        model.threshold = min(float(np.quantile(found, LOST_SHARE, method="lower")) / model.ceiling, 0.5)
        if (chances[~stated] / model.ceiling < model.threshold).mean() < EMPTIED_SHARE:
            model.threshold = 0.0
    return model


@dataclass(frozen=True)
class FirstFormatStated:
    """Models in format 1 told it from the report's words and the confidence alone."""

    model: ClassModel
    weights: Sequence[float]  # of the model's log odds, of the prediction's own, and a bias

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_json(folder / "task.json")
        target = TypeAdapter(Classes).validate_python(saved["target"])
        return cls(ClassModel.load(folder, target, Layout(**saved["layout"])), saved["weights"])

    def apply(self, cases: Sequence[Case], predictions: Sequence[Sequence[Prediction]]) -> list[list[Prediction]]:
        by_words = self.model.predict_proba(cases)[..., 1]
        by_confidence = np.array([[one.confidence for one in own] for own in predictions])
        signs = np.stack([*logit(np.clip([by_words, by_confidence], 1e-3, 1 - 1e-3)), np.ones_like(by_words)], axis=-1)
        chances = expit(signs @ np.array(self.weights)).tolist()
        return [list(map(_gate, *pair)) for pair in zip(predictions, chances, strict=True)]


def _gate(prediction: Prediction, chance: float, threshold: float = 0.5) -> Prediction:
    if chance < threshold:
        return Prediction(None, 1 - chance)
    return Prediction(prediction.value, chance * prediction.confidence)
