"""From a row for each report to a row for each patient."""

from datetime import datetime

import pytest

from dragon_baseline.tables.per_patient import PatientLabel, PatientReport, Rule, per_patient

GRADES = ["mild", "moderate", "severe"]


def decide(label, values):
    """The value, date and report for one patient. The rows are not in the order of their dates."""
    days = [3, 1, 4, 2]
    reports = [
        PatientReport("P1", f"day {d}", datetime(2024, 5, d), {"x": v}) for d, v in zip(days, values, strict=True)
    ]
    columns, rows = per_patient("patient", [label], reports)
    (row,) = (dict(zip(columns, row, strict=True)) for row in rows)
    return row["x"], row["x_date"], row["x_report"]


@pytest.mark.parametrize(
    ("label", "values", "value", "day"),
    [
        (PatientLabel("x", Rule.ANY, ["no", "yes"]), ["yes", "no", "no", "yes"], "yes", 2),
        (PatientLabel("x", Rule.ANY, ["no", "yes"]), ["no", "no", "no", None], "no", 4),
        (PatientLabel("x", Rule.ANY, ["", "x"]), ["", "", None, ""], "", 3),
        (PatientLabel("x", Rule.LARGEST, GRADES), ["severe", "moderate", "mild", "not stated"], "severe", 3),
        (PatientLabel("x", Rule.LARGEST, is_number=True), [-9, None, -10, -100], -9, 3),
        (PatientLabel("x", Rule.LATEST), ["b", "a", "not stated", "c"], "b", 3),
        (PatientLabel("x", Rule.EARLIEST, is_number=True), [5, None, 6, 0], 0, 2),
    ],
)
def test_the_rule_picks_a_report(label, values, value, day):
    assert decide(label, values) == (value, f"2024-05-0{day}", f"day {day}")


def test_a_label_that_no_report_gives_has_no_source():
    assert decide(PatientLabel("x", Rule.LATEST), [None] * 4) == (None, None, None)


def test_patients_keep_their_order_and_a_clash_of_names_loses_no_column():
    reports = [PatientReport(patient, at, None, {"reports": at}) for at, patient in enumerate(["007", "7", " 007"])]
    columns, rows = per_patient("patient", [PatientLabel("reports", Rule.LARGEST, is_number=True)], reports)
    assert columns[:3] == ["patient", "reports", "reports_"]
    assert [row[:3] for row in rows] == [["007", 2, 2], ["7", 1, 1]]
