"""The paired test of each entry against the leader."""

from dataclasses import dataclass

import numpy as np

from dragon_baseline.metrics.intervals import LEVEL, Estimate

ROUNDING = 1e-12


@dataclass(frozen=True)
class Gap(Estimate):
    """An entry's score less the leader's."""

    p_value: float

    @property
    def is_clear(self) -> bool:
        return self.p_value < 1 - LEVEL


def gaps_to_first(values: np.ndarray, resampled: np.ndarray) -> list[Gap]:
    """Of each entry after the first. `resampled` is shaped [entries, resamples].

    The leader is picked after the fact, so a gap is held against the largest one that chance makes between any two
    entries, each in units of its own standard error. This is Westfall and Young's max-T method.
    """
    noise = resampled - resampled.mean(axis=1, keepdims=True)
    largest = np.zeros(resampled.shape[1])
    for index in range(len(values) - 1):
        differences = noise[index + 1 :] - noise[index]
        largest = np.maximum(largest, (np.abs(differences) / _spread(differences)[:, None]).max(axis=0))
    gaps = []
    for gap, spread in zip(values[1:] - values[0], _spread(noise[1:] - noise[0]), strict=True):
        as_large = np.sum(largest >= abs(gap) / spread) if abs(gap) > ROUNDING else len(largest)
        margin = np.quantile(largest, LEVEL) * spread
        gaps.append(Gap(*map(float, (gap, gap - margin, gap + margin, (as_large + 1) / (len(largest) + 1)))))
    return gaps


def _spread(differences: np.ndarray) -> np.ndarray:
    return np.maximum(differences.std(axis=1), ROUNDING)
