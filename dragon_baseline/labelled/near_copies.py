"""Find reports that are another one with an addendum or a correction, and not merely of the same template."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy import sparse

CONTAINED = 0.8  # of a report's word pairs, where a rare pair counts for more
SHORTEST_SHARE = 0.4  # of its copy's length
FEWEST_PAIRS = 4
MOST_COPIES = 3  # a text that more reports hold is a template
# Copies are looked for among the reports that share a few of the rarest pairs.
TELLING_PAIRS, MOST_HOLDERS = 8, 50
BLOCK = 2_000  # reports that are compared with the others at a time


def find_near_copies(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Positions of a text and its copy. The texts must be distinct."""
    if len(texts) < 2:
        return []
    pairs = _word_pairs(texts)
    holders, sizes = np.bincount(pairs.indices, minlength=pairs.shape[1]), np.diff(pairs.indptr)
    weights = np.log((len(texts) + 1) / holders)
    wholes = pairs @ weights
    # Most reports say too much that no other says, which rules them out at once.
    hopeful = np.flatnonzero((pairs @ (weights * (holders > 1)) >= CONTAINED * wholes) & (sizes >= FEWEST_PAIRS))
    by_pair = pairs.T.tocsr()
    found: list[tuple[int, int]] = []
    for start in range(0, len(hopeful), BLOCK):
        block = hopeful[start : start + BLOCK]
        telling = _telling_pairs(pairs[block], holders)
        shared = (telling @ by_pair).tocoo()
        first, second = block[shared.row], shared.col
        is_likely = (2 * shared.data > np.diff(telling.indptr)[shared.row]) & (first != second)
        first, second = first[is_likely], second[is_likely]
        is_held = (pairs[first] * pairs[second]) @ weights >= CONTAINED * wholes[first]
        first, second = first[is_held], second[is_held]
        is_copy = (np.bincount(first)[first] <= MOST_COPIES) & (sizes[first] >= SHORTEST_SHARE * sizes[second])
        found += zip(first[is_copy].tolist(), second[is_copy].tolist(), strict=True)
    return found


def _word_pairs(texts: Sequence[str]) -> sparse.csr_array:
    """Which text has which pair of neighbouring words."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    codes = []
    for text in texts:
        words = np.fromiter(map(numbers.__getitem__, re.findall(r"\w+", text)), dtype=np.int64)
        codes.append(np.unique(words[:-1] << 32 | words[1:]))
    distinct, columns = np.unique(np.concatenate(codes), return_inverse=True)
    starts = np.cumsum([0, *map(len, codes)])
    return sparse.csr_array((np.ones(len(columns), dtype=np.int8), columns, starts), (len(texts), len(distinct)))


def _telling_pairs(pairs: sparse.csr_array, holders: np.ndarray) -> sparse.csr_array:
    kept = []
    for own in np.split(pairs.indices, pairs.indptr[1:-1]):
        shared = own[(holders[own] > 1) & (holders[own] <= MOST_HOLDERS)]
        kept.append(shared[np.argsort(holders[shared], kind="stable")[:TELLING_PAIRS]])
    columns, starts = np.concatenate(kept), np.cumsum([0, *map(len, kept)])
    return sparse.csr_array((np.ones(len(columns), dtype=np.int8), columns, starts), pairs.shape)
