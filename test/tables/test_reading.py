"""Tables as people save them, and results as spreadsheets read them."""

import csv
import datetime
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragon_baseline.errors import InputError
from dragon_baseline.tables.reading import ReadOptions, open_table
from dragon_baseline.tables.writing import check_destination, write_rows

COLUMNS = ["id", "text", "label"]
ROWS = [
    ["007", "Patiënt, cyste ±3 mm, 37°C", "None"],
    ["7", 'Nodus 4,5 mm; "stabiel"', "Mild"],
    ["1.10", "Conclusie:\nGeen tumor", "NA"],
    ["9007199254740993", "=1+1", ""],
]


def read(path, wanted=COLUMNS, **options):
    table = open_table(path, wanted, ReadOptions(**options))
    places = [table.find(name) for name in wanted]
    return [[row.cells[at] for at in places] for row in table.rows()]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("top", [[], [["Text"], [], ["Exported 2026, by the registry", "", ""]]])
def test_a_csv_file_reads_the_same_however_it_was_saved(tmp_path, encoding, separator, top):
    rows = [*top, [" ID", "Text ", "LABEL"], *ROWS[:2], [], ["", "", ""], *ROWS[2:], []]
    (tmp_path / "table.CSV").write_bytes(as_csv(rows, delimiter=separator).encode(encoding))
    assert read(tmp_path / "table.CSV") == ROWS


@pytest.mark.parametrize(
    ("content", "wanted", "rows"),
    [
        ('id;text;size\na;"Nodus 4,5 mm; stabiel";4,5', ["text", "size"], [["Nodus 4,5 mm; stabiel", "4,5"]]),
        ("sep=;\nid;text\na;b, c", ["id", "text"], [["a", "b, c"]]),
        ("text\nCyst, left\nNormal", ["text"], [["Cyst, left"], ["Normal"]]),
        ('id, text\na, "Cyst, left"', ["text"], [["Cyst, left"]]),
        ('id\ttext\na\t"Normal" chest\nb\t5" nail', ["text"], [['"Normal" chest'], ['5" nail']]),
        ("id,text,,\ra,b,,\rc\r", ["id", "text"], [["a", "b"], ["c", ""]]),
    ],
)
def test_files_that_are_typed_or_exported_by_other_tools(tmp_path, content, wanted, rows):
    (tmp_path / "table.csv").write_bytes(content.encode())
    assert read(tmp_path / "table.csv", wanted) == rows


@given(st.text("aeéëöüß±°µ€ \n", min_size=1).map("a{}".format), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_accents_are_never_garbled(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "accents.csv"
    path.write_bytes(as_csv([["id", "text"], ["1", f"{text} "]]).encode(encoding))
    if encoding != "cp1252" or "\ufffd" in path.read_bytes().decode(errors="replace"):  # else it is UTF-8 as well
        assert read(path, ["text"]) == [[f"{text} "]]


def test_an_accent_far_down_the_file_decides_and_other_encodings_can_be_named(tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes(("id,text\n" + f"1,{'normal ' * 300}\n" * 600 + "2,Patiënt\n").encode("cp1252"))
    assert read(path, ["text"])[-1] == ["Patiënt"]
    path.write_bytes("id,text\n1,Guz płuca".encode("cp1250"))
    assert read(path, ["text"], encoding="cp1250") == [["Guz płuca"]]


def test_a_workbook_reads_like_the_clean_file(tmp_path):
    rows = [["Registry 2026"], [], COLUMNS, *ROWS[:2], [], *ROWS[2:]]
    rows = [[None, *(cell.replace("\n", "_x000D_\n") for cell in row)] for row in rows]
    assert read(save_workbook(tmp_path / "table.xlsx", Notes=[["Read me"]], Empty=[], Data=rows)) == ROWS
    typed = [["a", "b", "c", "d"], [7, 4.5, True, datetime.date(2026, 3, 1)]]
    assert read(save_workbook(tmp_path / "typed.xlsx", Data=typed), typed[0]) == [["7", "4.5", "True", "2026-03-01"]]


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    path = save_workbook(tmp_path / "table.xlsx", Old=[COLUMNS, ROWS[0]], New=[COLUMNS, ROWS[1]])
    with pytest.raises(InputError, match=r"'Old', 'New'.*--sheet"):
        read(path)
    assert read(path, sheet="new") == ROWS[1:2]


def test_json_parquet_and_data_sets_read_the_same(tmp_path):
    import datasets

    records = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
    lines = "\n\n".join(map(json.dumps, records)).replace('"1.10"', "1.10").replace(': ""', ": null")
    (tmp_path / "table.jsonl").write_text(lines)
    (tmp_path / "table.json").write_text(json.dumps([{"data": record} for record in records], indent=1))
    data = datasets.Dataset.from_list([{**record, "label": record["label"] or None} for record in records])
    data.class_encode_column("label").to_parquet(tmp_path / "table.parquet")
    data.class_encode_column("label").save_to_disk(tmp_path / "set")
    for name in ("table.jsonl", "table.json", "table.parquet", "set"):
        assert read(tmp_path / name) == ROWS


def test_a_folder_gives_a_row_for_each_file(tmp_path):
    (tmp_path / "normal").mkdir()
    (tmp_path / "normal/007.TXT").write_bytes("Patiënt\r\nis well".encode("cp1252"))
    (tmp_path / "normal/._007.txt").write_bytes(b"\0\5")
    assert read(tmp_path, ["id", "text", "folder"]) == [["normal/007", "Patiënt\r\nis well", "normal"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "Title\nnr;report;label\n1;a;b", "no column is named 'id'; there are 'nr', 'report', 'label'"),
        ("t.csv", "id,text,label\n1,Cyst, left,yes", "row 2 has 4 cells, but the header has 3"),
        ("t.csv", 'id,text,label\n1,a,b\n2,"Cyst,yes\n3,a,b', "row 3: a quote is not closed"),
        ("t.csv", "id,text,text,label\n1,a,b,c", "2 columns are named 'text'"),
        ("t.csv", ",report\n0,Cyst\n1,Cyst\n2,Mass\n3,Mass", "there are 'report'"),
        ("t.csv", "\n", "is empty"),
        ("t.jsonl", '{"id": 1}\n{"id": Cyst}', "line 2: broken JSON"),
        ("t.jsonl", '{"id": ' + "[" * 100 + "]" * 100 + "}", "nested deeper"),
        ("t.xlsx", "id,text", "not a workbook"),
        ("t.parquet", "id,text", "cannot be read"),
        ("t.docx", "", r"a table is a \.csv"),
    ],
)
def test_a_broken_table_gets_its_place_and_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}") as refusal:
        read(tmp_path / name)
    assert "Cyst" not in str(refusal.value)


def test_results_stay_text(tmp_path):
    rows = [["007", "=1+1", -4.5], ["-12", "@SUM(A1)", None], ["1.10", "++", 2], ["x", "-1+A1", 0]]
    for name in ("result.xlsx", "result.csv", "result.jsonl"):
        write_rows(tmp_path / name, COLUMNS, rows)
    sheet = openpyxl.load_workbook(tmp_path / "result.xlsx").active
    assert [[cell.value for cell in row] for row in sheet][1:] == rows
    assert all(cell.data_type != "f" for row in sheet for cell in row)
    assert [row[1] for row in read(tmp_path / "result.csv")] == ["'=1+1", "'@SUM(A1)", "++", "'-1+A1"]
    assert [list(json.loads(line).values()) for line in (tmp_path / "result.jsonl").open()] == rows


def test_the_input_is_never_a_destination(tmp_path):
    (tmp_path / "table.csv").touch()
    (tmp_path / "link.csv").symlink_to("table.csv")
    with pytest.raises(InputError, match="never overwritten"):
        check_destination(tmp_path / "link.csv", [tmp_path / "table.csv"], overwrite=True)
