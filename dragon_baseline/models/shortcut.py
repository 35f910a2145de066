"""Let the sparse model answer what it is sure of, so that an encoder only reads the other reports."""

from collections.abc import Sequence

import numpy as np

LEAST_CONFIDENCE = 0.95
TOLERATED_SHARE = 0.002  # of the tested reports, whose answer may differ from the whole blend's
MARGIN = 2.0  # The sparse model must be this many times less in doubt than where it last differed.


def confidence_of(probabilities: np.ndarray) -> np.ndarray:
    """Of each report's least certain slot."""
    return probabilities.max(axis=-1).min(axis=-1)


def find_shortcut(sparse: Sequence[np.ndarray], blended: Sequence[np.ndarray]) -> float:
    """The confidence from which the sparse model answers alone, by each fold's probabilities. No label has a say."""
    confidences = np.concatenate(list(map(confidence_of, sparse)))
    differs = np.concatenate(
        [(one.argmax(-1) != other.argmax(-1)).any(-1) for one, other in zip(sparse, blended, strict=True)]
    )
    surest = np.sort(confidences[differs])[::-1][int(TOLERATED_SHARE * len(differs)) :]
    return max(LEAST_CONFIDENCE, 1 - (1 - float(surest[0])) / MARGIN if surest.size else 0.0)
