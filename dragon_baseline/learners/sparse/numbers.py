"""Pick the answer among a report's numbers, by the words around each and the value that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import normalize

from dragon_baseline.files import load_fields, save_fields
from dragon_baseline.learners.features import Vocabulary
from dragon_baseline.task.cases import Case, patients_of
from dragon_baseline.task.numbers import Numbers
from dragon_baseline.text.anchors import numerals_in
from dragon_baseline.text.context import Context
from dragon_baseline.text.layout import Layout
from dragon_baseline.text.measurements import find_measurements, owner_stems
from dragon_baseline.text.options import (
    FALLBACKS,
    TRAITS,
    Operation,
    Options,
    choose_operations,
    fallback_values,
    find_options,
)
from dragon_baseline.text.quantities import Quantities
from dragon_baseline.text.report import Report, shape
from dragon_baseline.text.sections import Role

PENALTY = 0.3
EMPHASIS = 4  # copies of a feature, which make it cheaper under the penalty than the words that it comes from
CONTEXT = 6  # words on either side


class Picker:
    """A softmax over each report's options for one slot. The options of all reports lie end to end in one array.

    A report's options are followed by its fallbacks. The parameters are a weight for each context feature and role,
    then for each trait, then for each fallback. A number has one role that all operations share, one as the first
    number of each operation, and one as the last.
    """

    def __init__(
        self,
        options: Sequence[Options],
        contexts: Sequence[sparse.csr_matrix],
        traits: Sequence[np.ndarray],
        fallbacks: np.ndarray,
        operations: int,
    ) -> None:
        self.contexts = sparse.vstack(contexts, "csr")
        self.roles = 1 if operations == 1 else 1 + 2 * operations
        sizes = np.array([len(own.values) + FALLBACKS for own in options])
        self.starts = np.cumsum(sizes) - sizes
        self.owner = np.repeat(np.arange(len(options)), sizes)
        self.values = np.concatenate([np.append(o.values, f) for o, f in zip(options, fallbacks, strict=True)])
        real = np.flatnonzero(np.arange(sizes.sum()) < (self.starts + sizes - FALLBACKS)[self.owner])
        self.dense = np.zeros((sizes.sum(), TRAITS + FALLBACKS))
        self.dense[real, :TRAITS] = np.concatenate(traits)
        self.dense[np.delete(np.arange(sizes.sum()), real), TRAITS:] = np.tile(3 * np.eye(FALLBACKS), (len(sizes), 1))
        offsets = np.cumsum([0, *(matrix.shape[0] for matrix in contexts)])[self.owner[real]]
        first = (offsets + np.concatenate([own.first for own in options])) * self.roles
        last = (offsets + np.concatenate([own.last for own in options])) * self.roles
        operation = np.concatenate([own.operation for own in options])
        cells = [first] if operations == 1 else [first, first + 1 + operation, last + 1 + operations + operation]
        entries = np.ones(len(cells) * len(real)), (np.tile(real, len(cells)), np.concatenate(cells))
        self.uses = sparse.csr_matrix(entries, shape=(sizes.sum(), self.contexts.shape[0] * self.roles))
        self.parameters = self.contexts.shape[1] * self.roles + TRAITS + FALLBACKS

    def probabilities(self, parameters: np.ndarray) -> np.ndarray:
        by_role, dense = np.split(parameters, [-TRAITS - FALLBACKS])
        scores = self.uses @ (self.contexts @ by_role.reshape(-1, self.roles)).ravel() + self.dense @ dense
        odds = np.exp(scores - np.maximum.reduceat(scores, self.starts)[self.owner])
        return odds / np.add.reduceat(odds, self.starts)[self.owner]

    def fit(self, target: Numbers, labels: np.ndarray) -> np.ndarray:
        """Maximise the expected closeness of the pick to each label."""
        closeness = target.closeness(self.values, labels[self.owner]) + 1e-6

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            chances = self.probabilities(parameters)
            expected = np.add.reduceat(chances * closeness, self.starts)
            slope = chances * (1 - closeness / expected[self.owner])
            by_role = self.contexts.T @ (self.uses.T @ slope).reshape(-1, self.roles)
            gradient = np.concatenate([by_role.ravel(), self.dense.T @ slope]) + PENALTY * parameters
            return PENALTY / 2 * parameters @ parameters - np.log(expected).sum(), gradient

        options = {"maxiter": 60, "maxcor": 6, "ftol": 1e-5}
        return minimize(objective, np.zeros(self.parameters), jac=True, method="L-BFGS-B", options=options).x


@dataclass
class NumberModel:
    target: Numbers
    layout: Layout
    operations: list[Operation]
    contexts: Vocabulary
    words: Vocabulary
    regression: np.ndarray  # [slots, words + 1]
    parameters: list[np.ndarray]  # per slot

    @staticmethod
    def training_cost(target: Numbers) -> float:
        """Relative to splitting the text into words."""
        return 11 + 0.5 * target.slots

    @classmethod
    def fit(cls, target: Numbers, layout: Layout, train: Sequence[Case]) -> Self:
        reports, truth = layout.reports(train), target.encode(train)
        operations = choose_operations(reports, truth)
        options = [find_options(report, operations) for report in reports]
        rows = [_describe_numbers(*pair) for pair in zip(reports, options, strict=True)]
        patients = [case.patient for case, own in zip(train, rows, strict=True) for _ in own]
        contexts = Vocabulary.from_rows([row for own in rows for row in own], patients, fewest=3, most=30_000)
        words = Vocabulary.from_rows([report.lower for report in reports], patients_of(train))
        model = cls(target, layout, operations, contexts, words, np.zeros((target.slots, len(words.names) + 1)), [])
        bags, matrices = model._bags(reports), [contexts.counts(own) for own in rows]
        traits = [own.traits(target) for own in options]
        for slot, labels in enumerate(truth.T):
            known = np.flatnonzero(~np.isnan(labels))
            estimates = np.zeros((len(known), target.slots))
            model.regression[slot], estimates[:, slot] = _fit_regression(target, slot, bags[known], labels[known])
            if not known.size:
                model.parameters.append(np.zeros(0))
                continue
            picker = Picker(
                [options[case] for case in known],
                [matrices[case] for case in known],
                [traits[case][:, slot] for case in known],
                fallback_values(target, estimates)[..., slot],
                len(operations),
            )
            model.parameters.append(picker.fit(target, labels[known]))
        return model

    def predict_proba(self, cases: Sequence[Case]) -> np.ndarray:
        reports = self.layout.reports(cases)
        options = [find_options(report, self.operations) for report in reports]
        matrices = [self.contexts.counts(_describe_numbers(*pair)) for pair in zip(reports, options, strict=True)]
        traits = [own.traits(self.target) for own in options]
        estimates = self.target.from_scale(self._bags(reports) @ self.regression[:, :-1].T + self.regression[:, -1])
        fallbacks = fallback_values(self.target, estimates)
        probabilities = self.target.prior(cases)
        for slot, parameters in enumerate(self.parameters):
            if parameters.size:
                own = [matrix[:, slot] for matrix in traits]
                picker = Picker(options, matrices, own, fallbacks[..., slot], len(self.operations))
                parts = (np.split(a, picker.starts[1:]) for a in (picker.values, picker.probabilities(parameters)))
                probabilities[:, slot] = list(map(self.target.distribution, *parts))
        return probabilities

    def _bags(self, reports: Sequence[Report]) -> sparse.csr_matrix:
        return normalize(self.words.counts(report.lower for report in reports).log1p())

    def save(self, folder: Path) -> None:
        save_fields(
            folder / "numbers",
            operations=self.operations,
            contexts=self.contexts.names,
            words=self.words.names,
            regression=self.regression,
            **{f"slot{slot}": parameters for slot, parameters in enumerate(self.parameters)},
        )

    @classmethod
    def load(cls, folder: Path, target: Numbers, layout: Layout) -> Self:
        saved = load_fields(folder / "numbers")
        contexts, words = Vocabulary(saved["contexts"]), Vocabulary(saved["words"])
        parameters = [saved[f"slot{slot}"] for slot in range(target.slots)]
        return cls(target, layout, saved["operations"], contexts, words, saved["regression"], parameters)


def _fit_regression(
    target: Numbers, slot: int, bags: sparse.csr_matrix, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and cross-validated estimates. From estimates of seen cases the picker would trust them too much."""
    if len(labels) < 6:
        median = np.median(target.quantiles[slot])
        return np.append(np.zeros(bags.shape[1]), target.to_scale(median)), np.full(len(labels), median)
    ridge, scaled = Ridge(alpha=0.3), target.to_scale(labels)
    estimates = cross_val_predict(ridge, bags, scaled, cv=KFold(3))
    ridge.fit(bags, scaled)
    return np.append(ridge.coef_, ridge.intercept_), target.from_scale(estimates)


def _describe_numbers(report: Report, options: Options) -> list[list[str]]:
    numbers = options.quantities
    words = [*report.masked, *[""] * CONTEXT]
    echoes = report.anchors.under(report.question)
    headings = report.anchors.numerals[:, 0] | report.anchors.numerals[:, 1]
    rows = []
    for at, value, unit, ranks in zip(numbers.positions, numbers.values, numbers.units, numbers.ranks(), strict=True):
        larger, earlier, later = ranks.clip(max=6).tolist()
        before, after = words[max(at - CONTEXT, 0) : at], words[at + 1 : at + 1 + CONTEXT]
        passage = report.passages[report.passage_of[at]]
        row = [
            "",
            f"is {report.lower[at]}",
            f"shape {shape(report.words[at])}",
            f"unit {unit}",
            f"size {round(np.log2(value + 0.01))} {unit}",
            f"larger {larger}",
            f"larger {larger} {unit}",
            f"earlier {earlier} {unit}",
            f"later {later} {unit}",
            f"place {5 * at // len(report.words)}",
            f"side {report.anchors.sides[at]}",
            f"own {echoes[at]}",
            f"around {words[at - 1]} {words[at + 1]}",
            f"after-two {words[at - 2]} {words[at - 1]}",
            f"before-two {words[at + 1]} {words[at + 2]}",
            *(f"{offset:+} {words[at + offset]}" for offset in (-3, -2, -1, 1, 2, 3)),
            *(f"< {word[:6]}" for word in before),
            *(f"> {word[:6]}" for word in after),
            *(f"in {word[:6]}" for word in words[passage.start : passage.stop] if len(word) > 2),
        ]
        if report.version > 1:
            row += [f"under {numeral}" for numeral in numerals_in(int(headings[at]))]
        rows.append(row)
    if report.has_reading:
        for row, more in zip(rows, _describe_measurements(report, numbers), strict=True):
            row += more
    return [list(dict.fromkeys(row)) for row in rows]


def _describe_measurements(report: Report, numbers: Quantities) -> Iterator[list[str]]:
    """For each number: when it was measured, of what, and where the report says so."""
    measurements = find_measurements(report, numbers)
    is_amended = any(one.unit and report.roles[one.words.start] == Role.ADDENDUM for one in measurements)
    for one in measurements:
        sentence, said = report.sentences[report.sentence_of[one.words.start]], report.contexts[one.words.start]
        row = [
            *(f"time {one.time} {copy}" for copy in range(EMPHASIS)),
            f"role {sentence.role} {is_amended}",
            f"heading {sentence.heading[:8].lower()}",
            *(f"said {flag.name}" for flag in Context(int(said))),
            *(f"of {word}" for word in owner_stems(report, one)),
        ]
        yield from ([*row, f"axis {at} of {len(one.numbers)}"] for at in range(len(one.numbers)))
