"""Arithmetic for the published formulas. A figure that is undefined is None."""

import math
from collections.abc import Iterable


def harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return share(math.fsum(defined), len(defined))
