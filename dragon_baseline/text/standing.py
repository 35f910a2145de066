"""How far a report stands by each of its words, once contexts and addenda are taken into account."""

from enum import IntEnum

import numpy as np

from dragon_baseline.text import context
from dragon_baseline.text.cues import word_list
from dragon_baseline.text.report import Report
from dragon_baseline.text.sections import Role

STEM = 8  # letters; `pneumonia` is no `pneumothorax`


class Standing(IntEnum):
    """Of a term of several words, the highest counts."""

    AFFIRMED = 0
    DOUBTED = 1
    HISTORY = 2
    DENIED = 3
    ASIDE = 4  # it is asked about, imagined, someone else's, long past, or taken back


def _standing(said: int) -> Standing:
    if said & context.ASIDE & ~context.HISTORICAL:
        return Standing.ASIDE
    ranked = {
        context.NEGATED: Standing.DENIED,
        context.HISTORICAL: Standing.HISTORY,
        context.UNCERTAIN: Standing.DOUBTED,
    }
    return next((standing for flag, standing in ranked.items() if said & flag), Standing.AFFIRMED)


OF_CONTEXT = np.array([_standing(said) for said in range(2 ** len(context.Context))])


def standings(report: Report) -> np.ndarray:
    """For each word. Where an addendum affirms or denies a word, the rest of the report cannot say the opposite."""
    own, is_added = OF_CONTEXT[report.contexts], report.roles == Role.ADDENDUM
    if not is_added.any():
        return own
    is_denied, is_said = own == Standing.DENIED, (own <= Standing.DOUBTED) | (own == Standing.DENIED)
    stems = [
        word[:STEM].removesuffix("s") if len(word) > 3 and word not in word_list("function") else ""
        for word in report.lower
    ]
    verdicts: dict[str, set[bool]] = {}
    for at in np.flatnonzero(is_added & is_said).tolist():
        verdicts.setdefault(stems[at], set()).add(bool(is_denied[at]))
    verdicts.pop("", None)
    for at in np.flatnonzero(~is_added & is_said).tolist():
        if verdicts.get(stems[at]) == {not is_denied[at]}:
            own[at] = Standing.ASIDE
    return own
