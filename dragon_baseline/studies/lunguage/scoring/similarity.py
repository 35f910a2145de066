"""How alike two texts are, for LUNGUAGESCORE."""

from collections.abc import Callable, Collection, Sequence
from pkgutil import resolve_name

import numpy as np

from dragon_baseline.errors import InputError
from dragon_baseline.settings import Settings

# Takes two lists of texts and whether they are names or attributes, and gives a matrix shaped [first, second].
Similarity = Callable[[Sequence[str], Sequence[str], bool], np.ndarray]


def jaccard(one: str, other: str) -> float:
    first, second = set(one.split()), set(other.split())
    return len(first & second) / max(len(first | second), 1)


def _pairwise(measure: Callable[[str, str], float]) -> Similarity:
    return lambda first, second, _: np.array([[measure(one, other) for other in second] for one in first], dtype=float)


WITHOUT_MODEL = {"jaccard": _pairwise(jaccard), "exact": _pairwise(str.__eq__)}
DEFAULT = "jaccard"


def open_similarity(names: Sequence[str], settings: Settings, texts: Collection[str]) -> Similarity:
    """`texts` are all that will be compared, so that an encoder can embed them in batches."""
    if len(names) == 1 and names[0].lower() in WITHOUT_MODEL:
        return WITHOUT_MODEL[names[0].lower()]
    if len(names) > 2 or any(name.lower() in WITHOUT_MODEL for name in names):
        raise InputError(f"--encoder takes one or two models, or else one of {', '.join(WITHOUT_MODEL)}")
    # It is named and not imported, so that torch is only loaded where it is needed.
    return resolve_name("dragon_baseline.studies.lunguage.scoring.encoders:cosine_similarity")(names, settings, texts)
