"""Facts about each word that a tokenizer hides, given to the encoder as extra embeddings."""

import numpy as np
import torch
from torch.nn.functional import pad

from dragon_baseline.text.context import ASKED, HISTORICAL, HYPOTHETICAL, NEGATED, OTHER_PERSON, PAST, UNCERTAIN
from dragon_baseline.text.measurements import find_measurements
from dragon_baseline.text.quantities import find_quantities
from dragon_baseline.text.report import Report, stem

# Each column has its own values, of which 0 says nothing.
MAGNITUDE, RANK, ECHO, OWN_SECTION, SIDE, CONTEXT, ROLE, TIME = range(8)
COLUMNS, VALUES = 8, 16
# The contexts that each bit of that hint stands for.
CONTEXT_BITS = (NEGATED, UNCERTAIN, HISTORICAL | PAST, HYPOTHETICAL | OTHER_PERSON | ASKED)
BODY_ECHOES, QUESTION_ECHOED, QUESTION_ALONE = 1, 2, 3


def embedding_rows(hints: np.ndarray) -> np.ndarray:
    """All columns share one table of embeddings, whose row 0 says nothing."""
    return np.where(hints > 0, hints + VALUES * np.arange(COLUMNS), 0)


def with_all_columns(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """A model may have been saved with fewer columns. The later ones get embeddings that say nothing."""
    return {
        name: pad(own, (0, 0, 0, COLUMNS * VALUES - len(own))) if name.endswith("hints.weight") else own
        for name, own in weights.items()
    }


def body_hints(report: Report) -> np.ndarray:
    hints = np.zeros((len(report.words), COLUMNS), dtype=np.uint8)
    numbers = find_quantities(report)
    hints[numbers.positions, MAGNITUDE] = (np.log2(numbers.values + 0.01) + 5).clip(1, VALUES - 1)
    hints[numbers.positions, RANK] = 1 + numbers.ranks()[:, 0].clip(max=3)
    hints[:, SIDE] = report.anchors.sides
    if report.has_reading:
        hints[:, CONTEXT], hints[:, ROLE] = _context_hints(report), report.roles
        for one in find_measurements(report, numbers):
            hints[one.words.start : one.words.stop, TIME] = 1 + one.time if one.unit or one.time else 0
    if report.question:
        hints[:, ECHO] = BODY_ECHOES * report.echoes
        hints[:, OWN_SECTION] = report.anchors.under(report.question)
    return hints


def question_hints(report: Report) -> np.ndarray:
    hints = np.zeros((len(report.question), COLUMNS), dtype=np.uint8)
    if report.question:
        stems = set(map(stem, report.words)) - {""}
        hints[:, ECHO] = [QUESTION_ECHOED if stem(word) in stems else QUESTION_ALONE for word in report.question]
    if report.other_texts and report.has_reading:
        hints[:, CONTEXT] = _context_hints(report.other_texts[0])
    return hints


def _context_hints(report: Report) -> np.ndarray:
    return (report.contexts[:, None] & CONTEXT_BITS > 0) @ (1 << np.arange(len(CONTEXT_BITS)))
