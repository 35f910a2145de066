"""Tell whether a report gives a number at all.

DRAGON skips a missing label, so the learners always answer. In a user's table, a gap must stay a gap.
"""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from dragon_baseline.files import write_json
from dragon_baseline.learners.sparse.classes import ClassModel
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.models.confidence import Prediction
from dragon_baseline.task.cases import Case, Job, in_chunks
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import LabelType, Metric, Scoring
from dragon_baseline.task.sampling import sample
from dragon_baseline.text.layout import Layout

PRESENCE_FOLDER = "sparse-presence"
CHARACTERS_PER_SECOND, MOST_CHARACTERS = 6_000, 4_000_000  # to train on, for each second of the time limit


@dataclass(frozen=True)
class Presence:
    model: ClassModel
    weights: Sequence[float] = (1.0, 0.0, 0.0)  # of the model's log odds, of the answer's own, and a bias

    @classmethod
    def fit(cls, job: Job, time_limit: float) -> Self | None:
        """None if no training label has a gap."""
        if job.task.label_type is not LabelType.MULTI_NUMBER or all(None not in case.label for case in job.train):
            return None

        def as_presence(cases: Sequence[Case], share: float) -> list[Case]:
            characters = share * min(CHARACTERS_PER_SECOND * time_limit, MOST_CHARACTERS)
            some = sample(cases, characters=characters, seed=job.task.jobid, fewest=20)
            return [replace(case, label=[value is not None for value in case.label]) for case in some]

        train = as_presence(job.train, 1)
        target = Classes.from_cases(LabelType.MULTI_BINARY, Scoring(Metric.AUC), train)
        validator = Validator(target, as_presence(job.validation, 0.25))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return cls(ClassModel.fit(target, Layout.from_cases(target.label_type, train), train, validator))

    def calibrated(self, cases: Sequence[Case], answers: Sequence[Sequence[Prediction]]) -> Self:
        """A learner that finds no fitting number is unsure of its answer, which tells as much as the words do."""
        given = np.array([[value is not None for value in case.label] for case in cases]).ravel()
        if given.all() or not given.any():
            return self
        line = LogisticRegression(fit_intercept=False).fit(self._signs(cases, answers).reshape(-1, 3), given)
        return replace(self, weights=line.coef_[0].tolist())

    def apply(self, cases: Sequence[Case], answers: Sequence[Sequence[Prediction]]) -> list[list[Prediction]]:
        """An answer that is probably not in its report becomes None."""
        chances = expit(self._signs(cases, answers) @ np.array(self.weights)).tolist()
        return [
            [_checked(answer, own[slot], case, slot) for slot, answer in enumerate(given)]
            for case, given, own in zip(cases, answers, chances, strict=True)
        ]

    def _signs(self, cases: Sequence[Case], answers: Sequence[Sequence[Prediction]]) -> np.ndarray:
        by_words = np.concatenate([self.model.predict_proba(chunk) for chunk in in_chunks(cases, 200_000)])[..., 1]
        by_answer = np.array([[answer.confidence for answer in own] for own in answers])
        return np.stack([*logit(np.clip([by_words, by_answer], 1e-3, 1 - 1e-3)), np.ones_like(by_words)], axis=-1)

    def save(self, folder: Path) -> None:
        content = {"target": asdict(self.model.target), "layout": asdict(self.model.layout), "weights": self.weights}
        write_json(folder / PRESENCE_FOLDER / "task.json", content)
        self.model.save(folder / PRESENCE_FOLDER)

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved = read_json(folder / PRESENCE_FOLDER / "task.json")
        target = TypeAdapter(Classes).validate_python(saved["target"])
        return cls(ClassModel.load(folder / PRESENCE_FOLDER, target, Layout(**saved["layout"])), saved["weights"])


def _checked(answer: Prediction, chance: float, case: Case, slot: int) -> Prediction:
    is_known = case.label is not None
    if chance < 0.5:
        return Prediction(None, 1 - chance, case.label[slot] is None if is_known else None)
    return Prediction(answer.value, chance * answer.confidence, bool(answer.is_right) if is_known else None)
