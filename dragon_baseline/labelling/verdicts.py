"""Say in plain words how good a field's model is, and what to do next."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from dragon_baseline.fields.field import Field, Kind, Value
from dragon_baseline.labelling.scores import FieldScore

FEWEST_FOUND = 5  # test reports with something to find, before a score says anything
SURE_WIDTH = 0.2  # of the interval
FEWEST_TO_JUDGE = 30  # labels


class Verdict(NamedTuple):
    has_score: bool
    how_good: str
    next_step: str
    caveat: str = ""


def judge(
    field: Field, labels: Sequence[Value], usual: Value, score: FieldScore, *, is_rising: bool, tests_left: int
) -> Verdict:
    """`is_rising` says that the last labels have clearly raised the score."""
    if (
        len(labels) >= FEWEST_TO_JUDGE
        and all(own == labels[0] for own in labels)
        and labels[0] not in (False, None, [])
    ):
        same = f"All {len(labels)} labels are {field.spell(labels[0])}, so there is nothing to tell apart."
        return Verdict(False, same, "Search for reports with another answer, or remove the field.")
    estimate = score.estimate
    if estimate is None or score.found < FEWEST_FOUND:
        have = f"{score.found} of the {score.reports} test reports so far had something to find"
        wanted = 10 * math.ceil(max(score.reports, FEWEST_FOUND) * (FEWEST_FOUND / (score.found + 0.5) - 1) / 10)
        next_step = f"Go on labelling. A first score takes about {min(wanted, tests_left)} more test reports."
        return Verdict(False, f"Too early to tell: {have}.", next_step if tests_left else _NO_TESTS)
    how_good = f"It finds {_in_ten(score.sensitivity or 0)}{_of_what(field, usual)}"
    if score.ppv is not None:
        things = "yeses" if field.kind is Kind.YES_NO else "answers"
        how_good += f", and {_in_ten(1 - score.ppv)} of its {things} {'is' if score.ppv >= 0.85 else 'are'} wrong"
    more = 10 * math.ceil(score.reports * (((estimate.high - estimate.low) / SURE_WIDTH) ** 2 - 1) / 10)
    if estimate.low <= score.constant and (estimate.value < score.constant + SURE_WIDTH or more <= 0):
        next_step = "That is no better than giving every report the same answer. Check that the reports say it."
    elif is_rising:
        next_step = "The last labels clearly helped, so go on labelling."
    elif more > 0:
        next_step = f"Label about {min(more, tests_left)} more test reports to be sure." if tests_left else _NO_TESTS
    else:
        next_step = "The last labels made no clear difference. Finish if this is good enough."
    return Verdict(True, f"{how_good}.", next_step, _caveat(score))


_NO_TESTS = "No test report is left, so this cannot get surer."


def _in_ten(share: float) -> str:
    tenths = round(10 * share)
    return "fewer than 1 in 10" if tenths == 0 else "more than 9 in 10" if tenths == 10 else f"about {tenths} in 10"


def _of_what(field: Field, usual: Value) -> str:
    return f" of the answers other than {usual}" if field.kind is Kind.CLASSES and usual else ""


def _caveat(score: FieldScore) -> str:
    """A sample cannot find a few misses among many noes."""
    if not score.sure_noes:
        return ""
    return (
        f"Missed findings can hide among its confident noes. You have read {score.sure_noes} of those, "
        f"which only shows that fewer than {math.ceil(100 * score.hidden)}% of them are wrong."
    )
