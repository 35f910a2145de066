"""Classes from three linear views of a report, blended on validation.

`topic` weighs all its words, `cues` picks the few features that give a class away, and `counts` adds up
how often phrases occur.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.features import Vocabulary
from dragon_baseline.learners.sparse.bags import FAMILIES
from dragon_baseline.learners.sparse.linear import MANY_CLASSES, STRENGTHS, Linear, fit_view
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.task.cases import Case
from dragon_baseline.task.classes import Classes
from dragon_baseline.text.layout import Layout

SHARES = [f"{view}_share" for view in STRENGTHS]
Counts = dict[str, sparse.csr_matrix]  # by family of features


@dataclass
class ClassModel:
    target: Classes
    layout: Layout
    vocabularies: dict[str, Vocabulary]
    rarity: np.ndarray  # inverse document frequency of each feature
    views: dict[str, Linear]
    shares: np.ndarray  # of the views in the blend
    # What `fit` found on validation, which is not saved: each view's strength and share, and the probabilities.
    choices: dict[str, float] = field(default_factory=dict)
    validation_probabilities: np.ndarray | None = None

    @staticmethod
    def training_cost(target: Classes, *, quick: bool = False) -> float:
        """Relative to splitting the text into words."""
        counts = [1 if target.label_type.is_binary else len(names) for names in target.names]
        return 10 + sum(0.3 * min(count, MANY_CLASSES) + 0.02 * count if quick else 0.6 * count for count in counts)

    @classmethod
    def fit(
        cls,
        target: Classes,
        layout: Layout,
        train: Sequence[Case],
        validator: Validator,
        choices: Mapping[str, float] | None = None,
        *,
        quick: bool = False,
    ) -> Self:
        """With the `choices` of an earlier fit, validation chooses nothing. `quick` saves time on many classes."""
        reports = layout.reports(train)
        vocabularies, counts = {}, {}
        for name, family in FAMILIES.items():
            rows = [family(report) for report in reports]
            vocabularies[name] = Vocabulary.from_rows(rows, fewest=2 if len(rows) > 20 else 1)
            counts[name] = vocabularies[name].counts(rows)
        frequency = np.concatenate([matrix.getnnz(axis=0) for matrix in counts.values()])
        model = cls(target, layout, vocabularies, np.log((len(train) + 1) / (frequency + 1)) + 1, {}, np.ones(0))
        truth = target.encode(train)
        held_out = model._count(validator.cases)
        best_probabilities = []
        for view in STRENGTHS:
            features, validation = model._view(view, counts), model._view(view, held_out)
            strengths = [choices[view]] if choices else STRENGTHS[view]
            tried = fit_view(view, strengths, target, features, truth, quick)
            probabilities = [model._probabilities(validation, linear) for linear in tried]
            best = int(np.argmin([validator.loss(target.blend([b], validator.weigh([b]))) for b in probabilities]))
            model.views[view], model.choices[view] = tried[best], strengths[best]
            best_probabilities.append(probabilities[best])
        model.shares = np.array([choices[name] for name in SHARES]) if choices else validator.weigh(best_probabilities)
        model.choices.update(zip(SHARES, model.shares.tolist(), strict=True))
        model.validation_probabilities = target.blend(best_probabilities, model.shares)
        return model

    def predict_proba(self, cases: Sequence[Case]) -> np.ndarray:
        counts = self._count(cases)
        probabilities = [self._probabilities(self._view(view, counts), linear) for view, linear in self.views.items()]
        return self.target.blend(probabilities, self.shares)

    def _count(self, cases: Sequence[Case]) -> Counts:
        reports = self.layout.reports(cases)
        return {name: self.vocabularies[name].counts(map(family, reports)) for name, family in FAMILIES.items()}

    def _view(self, view: str, counts: Counts) -> sparse.csr_matrix:
        if view == "cues":
            return sparse.hstack(list(counts.values()), "csr").sign()
        if view == "counts":
            return sparse.hstack([counts[name] for name in ("phrases", "sizes", "anchored")], "csr")
        ends = np.cumsum([matrix.shape[1] for matrix in counts.values()])
        rarities = dict(zip(counts, np.split(self.rarity, ends[:-1]), strict=True))
        blocks = [
            weight * normalize(counts[name].log1p().multiply(rarities[name]).tocsr())
            for name, weight in {"words": 1, "subwords": 1, "anchored": 0.7}.items()
        ]
        return sparse.hstack(blocks, "csr")

    def _probabilities(self, features: sparse.csr_matrix, linear: Linear) -> np.ndarray:
        logits = np.full((features.shape[0], *self.target.shares.shape), -np.inf)
        logits[:, self.target.shares > 0] = (features @ linear[0].T).toarray() + linear[1]
        return softmax(logits, axis=-1)

    def save(self, folder: Path) -> None:
        names = {name: vocabulary.names for name, vocabulary in self.vocabularies.items()}
        biases = np.array([bias for _, bias in self.views.values()])
        save_fields(folder / "classes", names=names, rarity=self.rarity, shares=self.shares, biases=biases)
        for view, (weights, _) in self.views.items():
            sparse.save_npz(folder / f"{view}.npz", weights)

    @classmethod
    def load(cls, folder: Path, target: Classes, layout: Layout) -> Self:
        saved = load_fields(folder / "classes")
        vocabularies = {name: Vocabulary(names) for name, names in saved["names"].items()}
        views = {v: (sparse.load_npz(folder / f"{v}.npz"), b) for v, b in zip(STRENGTHS, saved["biases"], strict=True)}
        return cls(target, layout, vocabularies, saved["rarity"], views, saved["shares"])
