"""Tables as hospital systems export them: with stray quotes, extra rows, merged cells, or a row for each line."""

import datetime
import zipfile
from pathlib import Path

import openpyxl
import pytest

from dragon_baseline.answers.progress import Progress
from dragon_baseline.errors import InputError
from dragon_baseline.labelled.records import Columns, read_labelled
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.writing import write_rows

LIBREOFFICE = Path(__file__).parent / "libreoffice"
COLUMNS = ["id", "text", "label"]
ROWS = [
    [f"R{row}", f"The left lung shows finding number {row} today.", "no" if row % 3 else "yes"] for row in range(30)
]


def read(path, wanted=COLUMNS, **options):
    table = open_table(path, wanted, ReadOptions(**options), text=["text"])
    places = [table.find(name) for name in wanted]
    return [[row.cells[at] for at in places] for row in table.rows()]


def save(path, rows, separator=","):
    """Without any quoting, as a database does."""
    if path.suffix == ".xlsx":
        write_rows(path, rows[0], rows[1:])
    else:
        path.write_text("".join(separator.join(row) + "\n" for row in rows))
    return path


def with_texts(texts, rows=ROWS):
    return [[name, texts.get(at, text), label] for at, (name, text, label) in enumerate(rows)]


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize(
    "texts",
    [
        {3: '"Normal chest', 9: 'A clip lies at 2"'},
        {3: '"Normal chest', 9: 'It is 2" from the margin'},
        {3: '"Normal chest'},
        {29: '"Normal chest'},
        {0: '"', 1: '"', 5: 'He said "no"', 6: '"Normal" chest'},
    ],
)
def test_a_stray_quote_swallows_no_row(tmp_path, separator, texts):
    assert read(save(tmp_path / "t.tsv", [COLUMNS, *with_texts(texts)], separator)) == with_texts(texts)


def test_stray_quotes_without_ids_or_around_a_page_line(tmp_path, logged_warnings):
    rows = with_texts({3: '"Normal chest', 9: 'At 2"'})
    assert read(save(tmp_path / "t.tsv", [COLUMNS, *rows[:6], ["Page 1"], *rows[6:]], "\t")) == rows
    pairs = [[label, text] for _, text, label in [COLUMNS, *rows]]
    assert read(save(tmp_path / "t.tsv", pairs, "\t"), pairs[0]) == pairs[1:]
    assert len(read(save(tmp_path / "t.tsv", [pairs[0], ["yes", '"Cyst'], ["no", 'At 2"']], "\t"), pairs[0])) == 1
    assert logged_warnings()[-1].endswith("Check their quotes: 2.")


def test_a_stray_quote_far_down_gets_its_row(tmp_path):
    rows = with_texts({700: '"Normal', 705: 'At 2"'}, ROWS * 30)
    with pytest.raises(InputError, match="row 702: a quote is not closed"):
        read(save(tmp_path / "t.tsv", [COLUMNS, *rows], "\t"))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([COLUMNS, *with_texts({4: "Cyst, left"})], "row 6 has 4 cells"),
        ([COLUMNS, *ROWS, ["R30", "Cyst, left", ""]], "row 32 has more cells"),
        ([COLUMNS, *ROWS, ["R30", "Cyst of 4,5 mm", ""]], "row 32 has more cells"),
        ([[*row, "", ""] for row in [COLUMNS, *with_texts({4: "Cyst, left"})]], "row 6 has more cells"),
        ([COLUMNS, *with_texts({4: "Cyst.\nNo mass seen"})], "row 7 seems to go on with the text of row 6"),
        ([COLUMNS, *with_texts({4: '"Cyst', 9: 'At 2"'})], "row 6: a quote is not closed"),
    ],
)
def test_a_report_that_commas_or_line_breaks_cut_up_gets_its_row(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(save(tmp_path / "t.csv", rows))
    assert "Cyst" not in str(refusal.value)


def test_a_quoted_report_with_as_many_commas_as_a_row_stays_one(tmp_path):
    rows = with_texts({4: '"Cyst, left\nMass, 2 cm, right\nNodule, 3 mm"'})
    assert read(save(tmp_path / "t.csv", [COLUMNS, *rows]))[4][1] == "Cyst, left\nMass, 2 cm, right\nNodule, 3 mm"


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        [["Jan Jansen", "1950-03-02", "Cyst in the liver.", "yes"], ["Eva Smit", "1961-11-30", "Normal.", "no"]] * 2,
        [["Jansen", "Cyst"], ["Smit", "Mass"]],
        [["Jansen", "Cyst", "label"], ["Smit", "Mass", "label"], ["Bos", "Mass", "other"]],
        [["Cyst in Jansen"]],
    ],
)
def test_without_a_header_no_cell_is_shown(tmp_path, name, rows):
    with pytest.raises(InputError, match="the header seems to be missing") as refusal:
        read(save(tmp_path / name, rows))
    assert not any(secret in str(refusal.value) for secret in ("Jansen", "1950", "Cyst"))


def test_an_underscore_in_a_name_is_a_space(tmp_path):
    path = save(tmp_path / "t.csv", [["Record Id", "text", "label"], *ROWS])
    assert read(path, ["record_id", "text", "label"]) == ROWS


def test_a_header_with_other_names_is_shown(tmp_path):
    with pytest.raises(InputError, match="there are 'nr', 'verslag', 'uitkomst'"):
        read(save(tmp_path / "t.csv", [["nr", "verslag", "uitkomst"], *ROWS]))


SECOND = ["Record ID", "Report text", "Finding present?"]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize(
    ("rows", "skipped"),
    [
        ([COLUMNS, SECOND, *ROWS], "2"),
        ([COLUMNS, ["", "free text", "(yes/no)"], *ROWS], "2"),
        ([COLUMNS, ["----", "-------", "-----"], *ROWS, ["(30 rows affected)"]], "2, 33"),
        ([COLUMNS, *ROWS[:10], ["ID", "Text", "Label"], *ROWS[10:]], "12"),
        (
            [["Export"], COLUMNS, SECOND, *ROWS[:9], ["Page 1 of 2"], ["Export"], COLUMNS, SECOND, *ROWS[9:]],
            "3, 13, 14",
        ),
        ([COLUMNS, *ROWS, ["Total", "30 reports", "10"]], "32"),
        ([COLUMNS, *ROWS[:9], ["", "Subtotal:", "3"], *ROWS[9:], ["Totaal (n=30)", "", "33%"]], "11, 33"),
    ],
)
def test_rows_that_are_no_reports_are_skipped_and_reported(tmp_path, logged_warnings, name, rows, skipped):
    assert read(save(tmp_path / name, rows)) == ROWS
    assert f"(--all-rows keeps them): {skipped}" in logged_warnings()[0]
    assert len(read(tmp_path / name, all_rows=True)) > len(ROWS)


@pytest.mark.parametrize(
    "first",
    [["R99", "Normal", "unsure"], ["extra", "Normal", "no"], ["R99", "Total", "5"], ["", "Total hip prosthesis.", "2"]],
)
def test_an_unusual_report_is_still_a_report(tmp_path, logged_warnings, first):
    assert read(save(tmp_path / "t.csv", [COLUMNS, first, *ROWS])) == [first, *ROWS]
    assert not logged_warnings()


@pytest.mark.parametrize("first", [["a", "yes", "yes"], ["a", "cyst", "left"]])
def test_a_first_row_with_the_only_finding_is_no_header(tmp_path, first):
    rows = [first, *[["b", "no", "no"]] * 9]
    assert read(save(tmp_path / "t.csv", [COLUMNS, *rows])) == rows


def save_sheet(path, rows, merged=(), formats=()):
    """The table begins in cell B3, under a merged title."""
    book = openpyxl.Workbook()
    for row in [[], ["Registry"], *rows]:
        book.active.append([None, *row])
    for cells in ["B2:D2", *merged]:
        book.active.merge_cells(cells)
    for cell, code in dict(formats).items():
        book.active[cell].number_format = code
    book.save(path)
    return path


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    rows = [COLUMNS, ["p1", "a", "yes"], [None, "b", "no"], [None, "c"], [None, "d", "yes"], ["p2", "e"]]
    path = save_sheet(tmp_path / "t.xlsx", rows, merged=["B4:B6", "D5:D6"])
    assert read(path) == [["p1", "a", "yes"], ["p1", "b", "no"], ["p1", "c", "no"], ["", "d", "yes"], ["p2", "e", ""]]


def test_ids_are_read_as_their_format_shows_them(tmp_path, logged_warnings):
    shown = {"000000": "000123", '"P"0000': "P0123", r"00\-0000": "00-0123", "00": "123", "General": "123"}
    rows = [COLUMNS, *([123, "a", 5] for _ in shown), [1234567890123456789, "b", 5]]
    path = save_sheet(tmp_path / "t.xlsx", rows, formats={f"B{4 + at}": code for at, code in enumerate(shown)})
    assert read(path)[:-1] == [[name, "a", "5"] for name in shown.values()]
    assert "which Excel has rounded" in logged_warnings()[0]


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "xls"])
def test_each_kind_of_workbook_is_read_the_same_or_says_what_is_lost(logged_warnings, suffix):
    first = "123" if suffix == "xls" else "000123"
    assert read(LIBREOFFICE / f"table.{suffix}") == [[first, "a", "yes"], [first, "b", "no"], ["0.5", "c", "no"]]
    assert ["leading zeros" in warning for warning in logged_warnings()] == [True] * (suffix == "xls")


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "xls"])
def test_a_hidden_sheet_is_only_read_when_it_is_named(logged_warnings, suffix):
    path, wanted = LIBREOFFICE / f"table.{suffix}", ["text", "secret"]
    with pytest.raises(InputError, match="no column is named 'secret'"):
        read(path, wanted)
    assert logged_warnings()[0].endswith("hidden sheets are only read if --sheet names them: 'Old'.")
    assert read(path, wanted, sheet="old") == [["hidden", "x"]]


@pytest.mark.parametrize("cell", ["CL1000000", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_is_named(tmp_path, cell):
    book = openpyxl.load_workbook(save(tmp_path / "t.xlsx", [COLUMNS, *ROWS]))
    book.active[cell].number_format = "0.0"
    book.save(tmp_path / "formatted.xlsx")
    assert read(tmp_path / "formatted.xlsx") == ROWS
    book.active[cell] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=f"t.xlsx: the sheet .* as far as {cell},"):
        read(tmp_path / "t.xlsx")


@pytest.mark.parametrize(("rows", "text"), [(1_000_000, "a"), (1, '<text:s text:c="2000000000"/>')])
def test_an_ods_file_that_repeats_a_cell_without_end_is_refused(tmp_path, rows, text):
    cell = f'<table:table-cell office:value-type="string" table:number-columns-repeated="90"><text:p>{text}</text:p>'
    row = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-cell></table:table-row>'
    with zipfile.ZipFile(LIBREOFFICE / "table.ods") as real, zipfile.ZipFile(tmp_path / "t.ods", "w") as changed:
        for name in real.namelist():
            changed.writestr(name, real.read(name).replace(b"</table:table>", f"{row}</table:table>".encode()))
    with pytest.raises(InputError, match=r"as far as CL\d+, nearly all of it empty or repeated"):
        read(tmp_path / "t.ods")


def test_grades_that_excel_made_dates_are_named_and_stored_numbers_are_sure(tmp_path, logged_warnings):
    rows = [[*row[:2], ["1", "2", "4-5"][at % 3], 1.125 + at] for at, row in enumerate(ROWS)]
    rows[4][2] = datetime.date(2026, 3, 4)
    table = open_table(save_sheet(tmp_path / "t.xlsx", [[*COLUMNS, "size"], *rows]), COLUMNS)
    assert set(read_labelled(table, Columns(["text"], ["label"])).labels.slots[0].spellings) == {"1", "2", "4-5"}
    assert "hold a date" in logged_warnings()[0] and logged_warnings()[0].endswith(": 8.")
    assert read_labelled(table, Columns(["text"], ["size"])).records[0].case.label == 1.125


@pytest.mark.parametrize("text", ["a" * 40_000, "\U0001f600" * 20_000, "a" + "\U0001f600" * 20_000], ids=len)
def test_a_cell_too_long_for_excel_is_cut_and_marked(tmp_path, logged_warnings, text):
    write_rows(tmp_path / "result.xlsx", ["text"], [["b" * 32_767], [text]])
    whole, cut = (row[0] for row in read(tmp_path / "result.xlsx", ["text"]))
    assert whole == "b" * 32_767
    assert text.startswith(cut.removesuffix(" [cut to fit in Excel]")) and cut.endswith("Excel]")
    assert 32_766 <= len(cut.encode("utf-16-le")) / 2 <= 32_767
    assert logged_warnings()[0].endswith("keep whole: 3.")


def test_finished_rows_serve_any_format_of_the_same_run(tmp_path):
    with pytest.raises(OSError), Progress(tmp_path / "result.xlsx", "key") as progress:
        progress.add(enumerate([1, 2]))
        with Progress(tmp_path / "result.tsv", "key") as beside:
            assert beside.done == 0
        raise OSError
    with Progress(tmp_path / "result.jsonl", "other") as progress:
        assert progress.done == 0
    with Progress(tmp_path / "result.csv", "key") as progress:
        assert list(progress.records()) == [1, 2]
    assert list(tmp_path.iterdir()) == []


LINES = ["id", "line", "text", "label"]
JOINED = [["a", "Cyst.\n\nCyst.", "yes"], ["b", "Normal.", "no"]]


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        (["a,1,Cyst.,yes", "a,2,,yes", "a,3,Cyst.,Yes", "b,1,Normal.,no"], None),
        (["a,1,Cyst.,", ",2,,", ",3,Cyst.,yes", "b,1,Normal.,no"], None),
        (["a,10,Cyst.,yes", "b,1,Normal.,no", "a,2,Cyst.,yes", "a,9,,yes"], "line"),
        ([r"a,1,{\rtf1 Cyst.\par,yes", r"a,2,\par Cyst.},yes", "b,1,Normal.,no"], "line"),
    ],
)
def test_a_row_for_each_line_is_joined(tmp_path, rows, order):
    path = save(tmp_path / "t.csv", [LINES, *([row] for row in rows)])
    assert read(path, join_lines="id", line_number=order) == JOINED


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["a,1,x,yes", "a,2,y,no"], "at row 2 differ in column 'label'"),
        (["a,1,x,no", "a,1,y,no"], "row 3: column 'line'"),
    ],
)
def test_lines_of_two_reports_are_not_joined(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path / "t.csv", [LINES, *([row] for row in rows)]), join_lines="id", line_number="line")
