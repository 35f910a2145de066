"""Facts about each word that a tokenizer hides, given to the encoder as extra embeddings."""

import numpy as np

from dragon_baseline.text.quantities import find_quantities
from dragon_baseline.text.report import Report, stem

# Each column has its own values, of which 0 says nothing.
MAGNITUDE, RANK, ECHO, OWN_SECTION, SIDE = range(5)
COLUMNS, VALUES = 5, 16
BODY_ECHOES, QUESTION_ECHOED, QUESTION_ALONE = 1, 2, 3


def embedding_rows(hints: np.ndarray) -> np.ndarray:
    """All columns share one table of embeddings, whose row 0 says nothing."""
    return np.where(hints > 0, hints + VALUES * np.arange(COLUMNS), 0)


def body_hints(report: Report) -> np.ndarray:
    hints = np.zeros((len(report.words), COLUMNS), dtype=np.uint8)
    numbers = find_quantities(report)
    hints[numbers.positions, MAGNITUDE] = (np.log2(numbers.values + 0.01) + 5).clip(1, VALUES - 1)
    hints[numbers.positions, RANK] = 1 + numbers.ranks()[:, 0].clip(max=3)
    hints[:, SIDE] = report.anchors.sides
    if report.question:
        hints[:, ECHO] = BODY_ECHOES * report.echoes
        hints[:, OWN_SECTION] = report.anchors.under(report.question)
    return hints


def question_hints(report: Report) -> np.ndarray:
    hints = np.zeros((len(report.question), COLUMNS), dtype=np.uint8)
    if report.question:
        stems = set(map(stem, report.words)) - {""}
        hints[:, ECHO] = [QUESTION_ECHOED if stem(word) in stems else QUESTION_ALONE for word in report.question]
    return hints
