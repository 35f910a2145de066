"""From a row for each report to a row for each patient."""

from itertools import permutations

import pytest
from sources import Known, result_of, table_of

from dragon_baseline.answers.answer import Answer
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.errors import InputError
from dragon_baseline.fields.choice import Choice, Ordered, Unordered
from dragon_baseline.fields.number import Number
from dragon_baseline.fields.yes_no import YesNo

COLUMNS = ["id", "patient", "date", "text"]
YES_NO, NUMBER = YesNo.of("x"), Number.of("x")
UNANSWERED = object()


def decide(field, rule, values):
    """The value, date and report for one patient. The rows are not in the order of their dates."""
    table = table_of(COLUMNS, [[f"day {day}", "P1", f"2024-05-0{day}", at] for at, day in enumerate([3, 1, 4, 2])])
    source = Known(field, [None if value is UNANSWERED else Answer(value) for value in values])
    (row,) = result_of(source, table, ResultOptions(per="patient", date="date", rules=[f"x={rule}"]))
    return row["x"], row["x_date"], row["x_report"]


@pytest.mark.parametrize(
    ("field", "rule", "values", "value", "day"),
    [
        (YES_NO, "any", [True, False, False, True], "yes", 2),
        (YES_NO, "any", [False, False, False, UNANSWERED], "no", 4),
        (YesNo.of("x", choices=["", "x"]), "any", [False, False, UNANSWERED, False], "", 3),
        (
            Ordered.of("x", choices=["mild", "moderate", "severe"]),
            "largest",
            ["severe", "moderate", "mild", None],
            "severe",
            3,
        ),
        (NUMBER, "largest", [-9, None, -10, -100], -9, 3),
        (Choice.of("x", choices=["a", "b", "c"]), "latest", ["b", "a", None, "c"], "b", 3),
        (NUMBER, "earliest", [5, None, 6, 0], 0, 2),
    ],
)
def test_the_rule_picks_a_report(field, rule, values, value, day):
    assert decide(field, rule, values) == (value, f"2024-05-0{day}", f"day {day}")


def test_a_field_that_no_report_answers_has_no_source():
    assert decide(NUMBER, "latest", [UNANSWERED] * 4) == (None, None, None)


def test_patients_keep_their_order_and_a_clash_of_names_loses_no_column():
    table = table_of(["patient", "text"], [["007", 0], ["7", 1], [" 007", 2]])
    rows = result_of(Known(NUMBER, list(map(Answer, range(3))), "reports"), table, ResultOptions(per="patient"))
    assert [list(row.items())[:3] for row in rows] == [
        [("patient", "007"), ("reports", 2), ("reports_", 2)],
        [("patient", "7"), ("reports", 1), ("reports_", 1)],
    ]


@pytest.mark.parametrize(
    ("rule", "is_calibrated", "confidence"),
    [("any", True, 0.9), ("any", False, 0.96), ("largest", True, 0.96), ("latest", True, 0.96)],
)
def test_no_order_of_the_rows_changes_a_patients_row(rule, is_calibrated, confidence):
    source = Known(YES_NO, [Answer(False, 0.8), Answer(True, 11 / 15), Answer(True, 0.96)], is_calibrated=is_calibrated)
    options = ResultOptions(per="patient", date="date", rules=[f"x={rule}"])
    for order in permutations([f"r{at}", "p", "2024-05-01", at] for at in range(3)):
        (row,) = result_of(source, table_of(COLUMNS, order), options)
        assert (row["x"], row["x_confidence"], row["x_report"]) == ("yes", confidence, "r2")


def test_classes_without_an_order_have_no_largest():
    with pytest.raises(InputError, match="has no order"):
        decide(Unordered.of("x", choices=["a", "b"]), "largest", ["a"] * 4)
