from datetime import date

import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import NO_OPTIONS, Column, LabelOptions
from dragon_baseline.fields.date import Date
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.inference import infer_kind
from dragon_baseline.text.dates import DateOrder, find_date_order, find_dates

TODAY = date(2021, 3, 24)


@pytest.mark.parametrize(
    ("written", "value"),
    {
        "3 maart 2021": "2021-03-03",
        "03-03-21": "2021-03-03",
        "04-03-21": "2021-03-04",
        "March 2021": "2021-03",
        "March 4th, 2021": "2021-03-04",
        "4. März 2021": "2021-03-04",
        "4 de marzo de 2021": "2021-03-04",
        "4-mrt-21": "2021-03-04",
        "4 mrt '21": "2021-03-04",
        "2021-03-04": "2021-03-04",
        "03/2021": "2021-03",
        "12/25/2020": "2020-12-25",
        "25-12-45": "1945-12-25",
        "2019": "2019",
        "3 mei": "2021-05-03",
        "3 December": "2020-12-03",
        "yesterday": "2021-03-23",
        "eergisteren": "2021-03-22",
        "three weeks ago": "2021-03-03",
        "2 maanden geleden": "2021-01",
        "vor drei Tagen": "2021-03-21",
        "last year": "2020",
    }.items(),
)
def test_a_date_is_as_precise_as_it_is_written(written, value):
    (found,) = find_dates(text := f"Seen ({written}), and well.", TODAY, DateOrder.DAY_FIRST)
    assert (found.value, text[found.start : found.end]) == (value, written)


@pytest.mark.parametrize(
    "text", ["2000 mg", "10/12/14 mm", "RR 130/80", "nodule 3 may be", "31-02-2021", "v1.2.2021.4"]
)
def test_other_numbers_are_no_dates(text):
    assert find_dates(text, TODAY) == []


def test_without_the_reports_date_nothing_is_worked_out():
    assert find_dates("Yesterday, and on 3 May") == []


def test_the_order_follows_from_the_other_dates_or_gets_a_message():
    assert find_date_order(["on 03/04/2021", "on 25/04/2021"]) is DateOrder.DAY_FIRST
    assert find_date_order(["on 03/04/2021", "on 04/25/2021"]) is DateOrder.MONTH_FIRST
    assert find_date_order(["on 03/04/2021"], DateOrder.MONTH_FIRST) is DateOrder.MONTH_FIRST
    assert find_date_order(["on 3 April 2021, 04/04/2021"]) is None
    for texts in (["03/04/2021"], ["03/04/2021", "25/04/2021", "04/25/2021"]):
        with pytest.raises(InputError, match="--date-order"):
            find_date_order(texts)


def test_a_column_of_dates_is_recognised_in_any_spelling():
    cells = dict(enumerate(["2021-03-04 00:00:00", "04/03/2021", "25/03/2021", "March 2021", "not stated", "n/a"]))
    column = Column.of("operation", cells, NO_OPTIONS)
    assert infer_kind(column.cells) is Kind.DATE
    values = Date.of("x").read_labels(column)
    assert list(values.values()) == ["2021-03-04", "2021-03-04", "2021-03-25", "2021-03", None, None]
    told = Column("x", {1: "04/03/2021"}, options=LabelOptions(date_order=DateOrder.MONTH_FIRST))
    assert Date.of("x").read_labels(told) == {1: "2021-04-03"}
    with pytest.raises(InputError, match="row 2 is not one date"):
        Date.of("x").read_labels(Column("x", {1: "2021-03-04", 2: "3 or 4 March"}))
