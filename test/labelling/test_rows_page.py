"""Rows and dates on the page, in a real browser."""

import random
import re

from playwright.sync_api import expect
from reader import look, press_for_next, shown

from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.writing import write_rows


def invent(count):
    """Texts, each with its rows and the date of its operation."""
    chance, reports = random.Random(0), {}
    for number in range(count):
        sides = chance.sample(["left", "right"], chance.randint(1, 2))
        rows = [(str(chance.randint(3, 30)), side, f"20{chance.randint(15, 20)}-03") for side in sides]
        things = [
            f"A {size} mm nodule in the {side} lung, known since March {since[:4]}." for size, side, since in rows
        ]
        day = chance.randint(13, 28)
        reports[f"Scan {number}. {' '.join(things)} Signed <b>. Operation on {day}-05-2012."] = (
            rows,
            f"2012-05-{day}",
        )
    return reports


def type_rows(page, rows):
    for size, side, since in rows:
        page.keyboard.type(f"p{size} mm nodule in the {side}\n")
        for cell in (size, side[0], since):
            page.keyboard.type(cell)
            page.keyboard.press("Tab")
        page.keyboard.press("Escape")


def test_from_an_excel_file_to_a_long_table_with_dates(serve, tabs, tmp_path):
    truth = invent(45)
    write_rows(tmp_path / "reports.xlsx", ["id", "report"], [[f"{at:03}", text] for at, text in enumerate(truth)])
    page = tabs(serve(tmp_path / "reports.xlsx", tmp_path / "study", "--text=report", "--set=seed=0")[1])
    page.get_by_label("Name").fill("nodules")
    page.get_by_label("Type").select_option("rows")
    for name, kind in {"size": "number", "side": "choice", "since": "date"}.items():
        page.get_by_role("button", name="Add a column").click()
        page.keyboard.type(name)
        page.locator(".column-form").last.get_by_label("Type").select_option(kind)
    page.get_by_label("Unit").fill("mm")
    page.get_by_label("Choices").fill("left\nright")
    page.get_by_role("button", name="Add a field").click()
    page.locator(".field-form").last.get_by_label("Name").fill("operation")
    page.locator(".field-form").last.get_by_label("Type").select_option("date")
    page.get_by_role("button", name="Start labelling").click()

    # The first report has suggestions, though nothing is labelled. A row is added and removed, and a cell mended.
    first, keys, group = shown(page), page.keyboard, page.get_by_role("group", name="nodules")
    expect(page.locator(".suggested .thing")).to_have_count(count := len(truth[first][0]))
    keys.type("p<b>\n")
    expect(page.locator(".thing").last).to_contain_text("<b>")
    keys.press("Shift+Delete")
    expect(page.locator(".thing")).to_have_count(count)
    keys.type("1big\n")
    expect(group).to_contain_text("size of row 1: Type one number")
    keys.type("19,9 cm")
    truth[first][0][0] = ("99", *truth[first][0][0][1:])
    keys.press("ArrowDown")
    keys.type(f"{truth[first][1][-2:]}/5/12")
    expect(page.get_by_role("group", name="operation")).to_contain_text(f"= {truth[first][1]}")
    press_for_next(page, "Enter")

    for _ in range(27):
        rows, operation = truth[shown(page)]
        if page.get_by_text("Test report").count():
            type_rows(page, rows)
            keys.press("ArrowDown")
            keys.type(operation)
        else:
            keys.press(" ")
        press_for_next(page, "Enter")

    look(page)
    page.get_by_role("link", name="Finish").click()
    page.get_by_role("button", name="Finish").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the long table").click()
    assert "No model" not in page.locator("table").inner_text()
    download.value.save_as(tmp_path / "long.xlsx")
    lines, sheet = (
        [dict(zip(table.columns, row.cells, strict=True)) for row in table.rows()]
        for table in map(open_table, [tmp_path / "long.xlsx", tmp_path / "study/labels.xlsx"])
    )
    wanted = [(f"{at:03}", *row) for at, (rows, _) in enumerate(truth.values()) for row in rows]
    assert [(line["id"], line["size"], line["side"], line["since"]) for line in lines] == wanted
    assert {line["source"] for line in lines} == {"person", "model"}
    assert all(re.search("known since", line["since_evidence"]) for line in lines if line["source"] == "model")
    assert [row["operation"] for row in sheet] == [operation for _, operation in truth.values()]
