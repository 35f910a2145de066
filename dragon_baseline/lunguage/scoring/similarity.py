"""How alike two texts are, for LUNGUAGESCORE."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Protocol

import numpy as np

from dragon_baseline.errors import InputError
from dragon_baseline.settings import Settings


class Similarity(Protocol):
    """Both measures give a matrix, shaped [first, second]."""

    def prepare(self, texts: Collection[str]) -> None:
        """Called with all texts before any is compared."""

    def of_names(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray: ...

    def of_attributes(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray: ...


@dataclass(frozen=True)
class WithoutModel:
    measure: Callable[[str, str], float]

    def prepare(self, texts: Collection[str]) -> None:
        pass

    def of_names(self, first: Sequence[str], second: Sequence[str]) -> np.ndarray:
        return np.array([[self.measure(one, other) for other in second] for one in first], dtype=float)

    of_attributes = of_names


def jaccard(one: str, other: str) -> float:
    first, second = set(one.split()), set(other.split())
    return len(first & second) / max(len(first | second), 1)


WITHOUT_MODEL = {"jaccard": WithoutModel(jaccard), "exact": WithoutModel(str.__eq__)}
DEFAULT = "jaccard"


def open_similarity(names: Sequence[str], settings: Settings) -> Similarity:
    if len(names) == 1 and names[0].lower() in WITHOUT_MODEL:
        return WITHOUT_MODEL[names[0].lower()]
    if len(names) > 2 or any(name.lower() in WITHOUT_MODEL for name in names):
        raise InputError(f"--encoder takes one or two models, or else one of {', '.join(WITHOUT_MODEL)}")
    # Named and not imported, so that torch is only loaded where it is needed.
    return resolve_name("dragon_baseline.lunguage.scoring.encoders:Encoders")(names, settings)
