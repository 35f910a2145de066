"""Classes from a few linear views of a report, blended on validation.

`topic` weighs all its words, `cues` picks the few features that give a class away, and `counts` adds up
how often phrases occur. `mentions.py` looks for the names of the classes, and `keywords.py` starts from
that of the label.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.features import Vocabulary
from dragon_baseline.learners.sparse.bags import FAMILIES
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.learners.sparse.keywords import KeywordModel, Keywords
from dragon_baseline.learners.sparse.linear import MANY_CLASSES, STRENGTHS, Linear, fit_view
from dragon_baseline.learners.sparse.mentions import MentionModel, find_mentions, has_names
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.task.cases import Case, Wording, patients_of
from dragon_baseline.task.classes import Classes
from dragon_baseline.task.folds import cross_fit
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.report import Report

SHARES = [f"{view}_share" for view in STRENGTHS]
MENTIONS_SHARE, KEYWORDS_SHARE = "mentions_share", "keywords_share"
MOST_KEYWORD_CLASSES = 100  # of all slots together
FEW_YESES, ENOUGH_YESES = 5, 300
TELLING_LOSS = 0.7  # as a share of the loss of not reading the reports
FOLDS = 4
Counts = dict[str, sparse.csr_matrix]  # by family of features


@dataclass
class ClassModel:
    target: Classes
    layout: Layout
    vocabularies: dict[str, Vocabulary]
    rarity: np.ndarray  # inverse document frequency of each feature
    views: dict[str, Linear]
    shares: np.ndarray  # of the views in the blend, then of the mentions, and then of the keywords
    mentions: MentionModel | None = None
    keywords: Sequence[KeywordModel] = ()  # by slot
    # What `fit` found on validation, which is not saved: each view's strength and share, and the probabilities.
    choices: dict[str, float] = field(default_factory=dict)
    validation_probabilities: np.ndarray | None = None

    @staticmethod
    def training_cost(target: Classes, *, quick: bool = False) -> float:
        """Relative to splitting the text into words."""
        counts = [1 if target.label_type.is_binary else len(names) for names in target.names]
        return 15 + sum(0.3 * min(count, MANY_CLASSES) + 0.02 * count if quick else 0.6 * count for count in counts)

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
        cross_fitted: bool = False,
        wordings: Sequence[Wording] = (),
    ) -> Self:
        """With the `choices` of an earlier fit, validation chooses nothing. `quick` saves time on many classes.

        With `cross_fitted`, the choices also rest on each training case, as predicted by models that did not see it.
        """
        reports, patients = layout.reports(train), patients_of(train)
        vocabularies, counts = {}, {}
        for name, family in FAMILIES.items():
            rows = [family(report) for report in reports]
            vocabularies[name] = Vocabulary.from_rows(rows, patients, fewest=2 if len(rows) > 20 else 1)
            counts[name] = vocabularies[name].counts(rows)
        frequency = np.concatenate([matrix.getnnz(axis=0) for matrix in counts.values()])
        model = cls(target, layout, vocabularies, np.log((len(train) + 1) / (frequency + 1)) + 1, {}, np.ones(0))
        truth, validation = target.encode(train), layout.reports(validator.cases)
        has_folds = cross_fitted and not choices and len(train) >= 3 * FOLDS
        folds = np.sort(np.arange(len(train) * has_folds) % FOLDS)
        chooser = Validator(target, [*validator.cases, *train]) if has_folds else validator
        validation_counts, best_probabilities = model._count(validation), []
        for view in STRENGTHS:
            features, strengths = model._view(view, counts), [choices[view]] if choices else STRENGTHS[view]
            fit = partial(fit_view, view, strengths, target, quick=quick)
            tried = fit(features, truth)
            held_out = cross_fit(folds, partial(model._held_out, fit, features, truth))
            by_case = [*model._by_case(model._view(view, validation_counts), tried), *held_out]
            probabilities = list(np.stack(by_case, axis=1))  # for each strength
            best = int(np.argmin([chooser.loss(target.blend([p], chooser.weigh([p]))) for p in probabilities]))
            model.views[view], model.choices[view] = tried[best], strengths[best]
            best_probabilities.append(probabilities[best])
        names = list(SHARES)
        if MENTIONS_SHARE in choices if choices else has_names(target, quick=quick):
            names.append(MENTIONS_SHARE)
            best_probabilities.append(model._fit_mentions(reports, patients, truth, validation, folds))
        if KEYWORDS_SHARE in choices if choices else wordings and (target.shares > 0).sum() <= MOST_KEYWORD_CLASSES:
            names.append(KEYWORDS_SHARE)
            best_probabilities.append(model._fit_keywords(reports, patients, truth, validation, folds, wordings))
        model.shares = (
            np.array([choices[name] for name in names]) if choices else model._weigh(chooser, best_probabilities)
        )
        model.choices.update(zip(names, model.shares.tolist(), strict=True))
        model.validation_probabilities = target.blend(best_probabilities, model.shares)[: len(validation)]
        return model

    def _weigh(self, chooser: Validator, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        """If the names of yes/no labels tell, it takes many yeses to show that the other views know better."""
        if self.keywords and self.target.label_type.is_binary:
            yeses = sum(map(min, self.target.counts))
            if yeses < FEW_YESES * len(self.keywords) or chooser.loss(probabilities[-1]) < TELLING_LOSS:
                usual = np.append(np.full(len(probabilities) - 1, 0.01), 0.97)
                return chooser.weigh(probabilities, usual, pull=max(ENOUGH_YESES / (yeses + 1), 1))
        return chooser.weigh(probabilities)

    def _by_case(self, features: sparse.csr_matrix, fits: Sequence[Linear]) -> np.ndarray:
        return np.stack([self._probabilities(features, linear) for linear in fits], axis=1)

    def _held_out(
        self,
        fit: Callable[..., list[Linear]],
        features: sparse.csr_matrix,
        truth: np.ndarray,
        kept: np.ndarray,
        own: np.ndarray,
    ) -> np.ndarray:
        return self._by_case(features[own], fit(features[kept], truth[kept]))

    def _fit_mentions(
        self,
        reports: Sequence[Report],
        patients: Sequence[int | None],
        truth: np.ndarray,
        validation: Sequence[Report],
        folds: np.ndarray,
    ) -> np.ndarray:
        """Gives the probabilities for the validation split, and then for each fold."""
        found = [find_mentions(self.target, report) for report in reports]
        self.mentions = MentionModel.fit(self.target, found, patients, truth)

        def held_out(kept: np.ndarray, own: np.ndarray) -> np.ndarray:
            fitted = MentionModel.fit(self.target, [found[i] for i in kept], [patients[i] for i in kept], truth[kept])
            return fitted.predict_proba([found[at] for at in own])

        on_validation = self.mentions.predict_proba([find_mentions(self.target, report) for report in validation])
        return np.array([*on_validation, *cross_fit(folds, held_out)])

    def _fit_keywords(
        self,
        reports: Sequence[Report],
        patients: Sequence[int | None],
        truth: np.ndarray,
        validation: Sequence[Report],
        folds: np.ndarray,
        wordings: Sequence[Wording],
    ) -> np.ndarray:
        """As `_fit_mentions`."""
        batch, keywords = _batch(reports), list(map(Keywords.of, wordings))

        def fit(rows: np.ndarray) -> list[KeywordModel]:
            own = [patients[at] for at in rows]
            return [
                KeywordModel.fit(batch, [names[at] for at in labels], words, classes=names, rows=rows, patients=own)
                for names, labels, words in zip(self.target.names, truth[rows].T, keywords, strict=True)
            ]

        self.keywords = fit(np.arange(len(reports)))
        held_out = cross_fit(folds, lambda kept, own: self._by_keywords(fit(kept), batch)[own])
        return np.array([*self._by_keywords(self.keywords, _batch(validation)), *held_out])

    def _by_keywords(self, models: Sequence[KeywordModel], batch: Batch) -> np.ndarray:
        probabilities = np.zeros((len(batch.sizes), *self.target.shares.shape))
        for slot, model in enumerate(models):
            probabilities[:, slot, : len(model.classes)] = model.probabilities(batch)
        return probabilities

    def predict_proba(self, cases: Sequence[Case]) -> np.ndarray:
        reports = self.layout.reports(cases)
        counts = self._count(reports)
        probabilities = [self._probabilities(self._view(view, counts), linear) for view, linear in self.views.items()]
        if self.mentions:
            probabilities.append(self.mentions.predict_proba([find_mentions(self.target, own) for own in reports]))
        if self.keywords:
            probabilities.append(self._by_keywords(self.keywords, _batch(reports)))
        return self.target.blend(probabilities, self.shares)

    def _count(self, reports: Sequence[Report]) -> Counts:
        return {name: own.counts(map(FAMILIES[name], reports)) for name, own in self.vocabularies.items()}

    def _view(self, view: str, counts: Counts) -> sparse.csr_matrix:
        if view == "cues":
            return sparse.hstack(list(counts.values()), "csr").sign()
        if view == "counts":
            return sparse.hstack(
                [counts[name] for name in ("phrases", "sizes", "anchored", "stated") if name in counts], "csr"
            )
        ends = np.cumsum([matrix.shape[1] for matrix in counts.values()])
        rarities = dict(zip(counts, np.split(self.rarity, ends[:-1]), strict=True))
        blocks = [
            weight * normalize(counts[name].log1p().multiply(rarities[name]).tocsr())
            for name, weight in {"words": 1, "subwords": 1, "anchored": 0.7, "stated": 1}.items()
            if name in counts
        ]
        return sparse.hstack(blocks, "csr")

    def _probabilities(self, features: sparse.csr_matrix, linear: Linear) -> np.ndarray:
        logits = np.full((features.shape[0], *self.target.shares.shape), -np.inf)
        logits[:, self.target.shares > 0] = (features @ linear[0].T).toarray() + linear[1]
        return softmax(logits, axis=-1)

    def save(self, folder: Path) -> None:
        names = {name: vocabulary.names for name, vocabulary in self.vocabularies.items()}
        biases = np.array([bias for _, bias in self.views.values()])
        save_fields(
            folder / "classes",
            names=names,
            rarity=self.rarity,
            shares=self.shares,
            biases=biases,
            keywords=len(self.keywords),
        )
        for view, (weights, _) in self.views.items():
            sparse.save_npz(folder / f"{view}.npz", weights)
        if self.mentions:
            self.mentions.save(folder)
        for slot, model in enumerate(self.keywords):
            save_fields(folder / f"keywords{slot}", **model.fields())

    @classmethod
    def load(cls, folder: Path, target: Classes, layout: Layout) -> Self:
        saved = load_fields(folder / "classes")
        vocabularies = {name: Vocabulary(names) for name, names in saved["names"].items()}
        views = {
            v: (sparse.load_npz(folder / f"{v}.npz").tocsc(), b)
            for v, b in zip(STRENGTHS, saved["biases"], strict=True)
        }
        slots = range(saved.get("keywords", 0))
        keywords = [KeywordModel.from_fields(load_fields(folder / f"keywords{slot}")) for slot in slots]
        mentions = MentionModel.load(folder, target) if len(saved["shares"]) > len(views) + bool(keywords) else None
        return cls(target, layout, vocabularies, saved["rarity"], views, saved["shares"], mentions, keywords)


def _batch(reports: Sequence[Report]) -> Batch:
    """The two texts of a pair are often a report's findings and its conclusion, so both are read."""
    return Batch.of_reports([[report, *report.other_texts] for report in reports], [])
