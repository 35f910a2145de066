"""The values that a learner can point at to answer a regression task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dragon_baseline.task.numbers import Numbers
from dragon_baseline.text.anchors import STYLES, Anchors
from dragon_baseline.text.derivations import DERIVATIONS
from dragon_baseline.text.quantities import Quantities, find_quantities
from dragon_baseline.text.report import Report

# A derivation's name, and a factor that changes its unit.
Operation = tuple[str, float]

UNIT_CHANGES = (1.0, 10.0, 0.1, 100.0, 0.01, 1000.0, 0.001)
MOST_OPERATIONS = 10
SAMPLE_CASES = 1000
TRAITS, FALLBACKS = 7, 3


@dataclass(frozen=True)
class Options:
    """One report's options. `first` and `last` index its quantities, and `operation` the task's operations."""

    quantities: Quantities
    anchors: Anchors  # of the quantities
    values: np.ndarray
    first: np.ndarray
    last: np.ndarray
    operation: np.ndarray

    def traits(self, target: Numbers) -> np.ndarray:
        """Shaped [options, slots, TRAITS]: features of each value itself, such as how usual a label it is."""
        scaled = target.to_scale(self.values)
        labels = target.to_scale(np.array(target.quantiles))
        width = 0.05 + 0.3 * labels.std(axis=1)
        distance = (scaled[:, None, None] - labels) / width[:, None]
        usualness = np.log(np.exp(-0.5 * distance**2).mean(axis=-1) + 1e-3) / 2
        size = scaled[:, None].clip(labels.min(axis=1) - 0.5, labels.max(axis=1) + 0.5) - labels.mean(axis=1)
        _, index, repeats = np.unique(self.values, return_inverse=True, return_counts=True)
        shared = np.log(repeats[index])[:, None], (self.values % 1 == 0)[:, None]
        # Only version 1 ties a slot to the numeral of the same number. The picker now learns any such tie.
        under_slot = np.zeros((len(STYLES), len(self.values), target.slots))
        if self.anchors.version == 1:
            under_slot = 3 * self.anchors.agreement(range(1, target.slots + 1))[self.first, :, ::2].transpose(2, 0, 1)
        traits = np.broadcast_arrays(usualness, 2 * size, *shared, *under_slot)
        return np.stack(traits, axis=-1).astype(np.float32)


def find_options(report: Report, operations: Sequence[Operation]) -> Options:
    numbers = find_quantities(report)
    rows = [
        (value * factor, first, last, index)
        for index, (name, factor) in enumerate(operations)
        for value, first, last in DERIVATIONS[name](report, numbers)
    ]
    values, *indices = np.array(rows, dtype=float).reshape(-1, 4).T
    anchors = report.anchors.at(numbers.positions)
    return Options(numbers, anchors, values.round(9), *(column.astype(np.int64) for column in indices))


def fallback_values(target: Numbers, estimates: np.ndarray) -> np.ndarray:
    """Shaped [cases, FALLBACKS, slots]: the commonest label, the median, and a model's plain regression."""
    return np.stack(np.broadcast_arrays(target.commonest, np.median(target.quantiles, axis=1), estimates), axis=1)


def choose_operations(reports: Sequence[Report], truth: np.ndarray) -> list[Operation]:
    """Keep the operations that give the training labels more often than chance does.

    Chance is measured with decoys: values a little above and below each label.
    """
    reports, truth = reports[:SAMPLE_CASES], truth[:SAMPLE_CASES]
    cases, slots = np.nonzero(~np.isnan(truth))
    labels = truth[cases, slots]
    last_digit = np.select([labels.round(digits) == labels for digits in range(3)], [1, 0.1, 0.01], 0.001)
    tolerance = np.clip(last_digit / 2, 0.02 * np.abs(labels), 0.15 * np.abs(labels)) + 1e-9  # labels are rounded
    aside = last_digit * np.ceil(0.15 * np.abs(labels) / last_digit)
    numbers = [find_quantities(report) for report in reports]
    hits = {}
    for name, derive in DERIVATIONS.items():
        if name == "total":  # only for saved models that have it
            continue
        values = [np.array([value for value, _, _ in derive(*pair)]) for pair in zip(reports, numbers, strict=True)]
        flat = np.concatenate([np.zeros(0), *(values[case] for case in cases)])
        owner = np.repeat(np.arange(len(cases)), [len(values[case]) for case in cases])
        for factor in UNIT_CHANGES:
            real, above, below = (
                np.bincount(owner, np.abs(flat * factor - wanted[owner]) <= tolerance[owner], len(labels)) > 0
                for wanted in (labels, labels + aside, labels - aside)
            )
            hits[name, factor] = real, np.mean([above, below], axis=0)

    chosen = [("written", 1.0)]
    unexplained = ~hits.pop(chosen[0])[0]
    while len(chosen) < MOST_OPERATIONS:
        # A total is often also written somewhere by chance, so it is rated on all labels.
        surprise = {
            operation: max(
                _surprise(real[unexplained], chance[unexplained]),
                _surprise(real, chance) if operation == ("total", 1.0) else 0,
            )
            for operation, (real, chance) in hits.items()
        }
        best = max(surprise, key=surprise.__getitem__)
        if surprise[best] < 2.5:
            break
        chosen.append(best)
        unexplained &= ~hits.pop(best)[0]
    return chosen


def _surprise(real: np.ndarray, chance: np.ndarray) -> float:
    """By about how many standard errors the real hits exceed the chance ones."""
    return (real.sum() - chance.sum()) / np.sqrt(1.5 * chance.sum() * (1 - chance.sum() / (len(chance) + 1)) + 1)
