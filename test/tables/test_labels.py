"""From cells to labels and splits."""

import json
from collections import Counter

import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.fields.columns import DecimalMark, LabelOptions
from dragon_baseline.fields.field import Kind
from dragon_baseline.labelled.records import Columns, read_labelled, read_sheet
from dragon_baseline.labelled.splits import split
from dragon_baseline.labelled.texts import TextMode
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.table import Row, Table
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.spans import find_spans


def table_of(**columns):
    rows = [Row(number, list(cells)) for number, cells in enumerate(zip(*columns.values(), strict=True), start=2)]
    return Table("table.csv", list(columns), lambda: rows)


def read(*columns, **told):
    """Each column's cells are repeated until there are enough rows."""
    labels = {f"label{number}": cells * 20 for number, cells in enumerate(columns)}
    table = table_of(text=[f"Report {row}" for row in range(len(columns[0]) * 20)], **labels)
    return read_labelled(table, Columns(["text"], list(labels), **told))


def spelled(labelled, count):
    labels = labelled.labels
    rows = [zip(labels.slots, labels.label_type.to_slots(r.case.label), strict=True) for r in labelled.records[:count]]
    return [labels.label_type.from_slots([None if v is None else slot.spell(v) for slot, v in row]) for row in rows]


@pytest.mark.parametrize(
    ("cells", "kind", "answers"),
    [
        (["Yes", "yes ", "YES", "Yes", "no"], Kind.YES_NO, ["Yes", "Yes", "Yes", "Yes", "no"]),
        (["ja", "ja", "Nee", "1"], Kind.YES_NO, ["ja", "ja", "Nee", "ja"]),
        (["+", "-"], Kind.YES_NO, None),
        (["yes", "yes", "y", "no", "unsure"], Kind.CLASSES, ["yes", "yes", "yes", "no", "unsure"]),
        (["1", "1", "1.0", "2", "3"], Kind.ORDERED, ["1", "1", "1", "2", "3"]),
        (["2", "2", "2,00", "other", "3"], Kind.CLASSES, ["2", "2", "2", "other", "3"]),
        (["3+4", "3+4", "3 + 4", "4+3", "3+3"], Kind.CLASSES, ["3+4", "3+4", "3+4", "4+3", "3+3"]),
        (["café", "café", "cafe\u0301", "b", "c"], Kind.CLASSES, ["café", "café", "café", "b", "c"]),
        (["8140/3", "8500/3", "8070/3"], Kind.CLASSES, None),
        (["8140/3", "8500/2", "8070", "8010", "8041", "8046"], Kind.CLASSES, None),
        (["M8140/3", "1p19q", "3/12"], Kind.CLASSES, None),
        (["cyst", "cyst", "Cyst.", "\uff43yst", "b", "c"], Kind.CLASSES, ["cyst", "cyst", "cyst", "cyst", "b", "c"]),
        (["12", "15", "9", "14 mm"], Kind.NUMBER, [12, 15, 9, 14]),
        (["-1", "0", "1"], Kind.ORDERED, None),
        (["12 mm", "1,2 cm", "8mm"], Kind.NUMBER, [12, 12, 8]),
        (["1.250", "1.350.000", "245 500"], Kind.NUMBER, [1250, 1_350_000, 245_500]),
        (["1.250", "0.5", "1,234.5"], Kind.NUMBER, [1.25, 0.5, 1234.5]),
        (["4.5 x10^9/L", "12 x10^9/L"], Kind.NUMBER, [4.5, 12]),
        (["normal", "normal", "abnormal"], Kind.YES_NO, None),
        (["lung", "Liver", "bone"], Kind.CLASSES, None),
        (["yes", "no", "unknown"], Kind.CLASSES, None),
        (["Carcinoma, ductal", "Benign", "Cyst"], Kind.CLASSES, None),
        (["007", "012", "100"], Kind.CLASSES, None),
        (["Severe", "None", "Mild"], Kind.ORDERED, None),
        (["0", "2", "1", "10"], Kind.ORDERED, None),
        (["3", "4a", "4b", "5"], Kind.ORDERED, None),
        (["4,5", "12", "1,234"], Kind.NUMBER, [4.5, 12, 1.234]),
        (["4.5 mm", "12mm", "\u22123"], Kind.NUMBER, [4.5, 12, -3]),
        (["1.234,5", "1.000.000"], Kind.NUMBER, [1234.5, 1_000_000]),
        ([str(size) for size in range(3, 90, 5)], Kind.NUMBER, list(range(3, 90, 5))),
        (["cyst; mass", "Mass", "none"], Kind.LIST, [["yes", "yes"], ["no", "yes"], ["no", "no"]]),
        (["cyst, mass", "mass", "cyst"], Kind.LIST, [["yes", "yes"], ["no", "yes"], ["yes", "no"]]),
        (["['cyst', 'mass']", '["mass"]', "[]"], Kind.LIST, [["yes", "yes"], ["no", "yes"], ["no", "no"]]),
    ],
)
def test_the_kind_is_inferred_and_answers_keep_their_spelling(cells, kind, answers):
    labelled = read(cells)
    assert labelled.labels.kind is kind
    assert spelled(labelled, len(cells)) == (answers or cells)


def test_only_an_empty_cell_is_unlabelled_and_it_is_reported(logged_warnings):
    labelled = read(["None", "Mild", "NA", " "])
    assert sorted(labelled.labels.slots[0].spellings.values()) == ["Mild", "NA", "None"]
    assert logged_warnings()[0].startswith("20 rows lack a label and are left out: 5, 9,")


@pytest.mark.parametrize(
    ("cells", "told"),
    [
        (["None", "Mild", "moderate", "Severe"], {}),
        (["Grade II", "Grade IV", "Grade V"], {}),
        (["T2", "T9", "T10"], {}),
        (["rare", "often", "always"], {"order": ["Rare", "often", "always"]}),
    ],
)
def test_ordered_classes_sort_in_their_order(cells, told):
    labels = [record.case.label for record in read(cells, **told).records[: len(cells)]]
    assert labels == sorted(labels)


@pytest.mark.parametrize(
    ("cells", "cause", "kind", "answers"),
    [
        (["8140", "8500", "9100"], "measurements or codes", Kind.NUMBER, [8140, 8500, 9100]),
        (["x", ""], "one class only", Kind.YES_NO, ["x", ""]),
        (["a; b", "a", "b", ""], "if an empty cell means", Kind.LIST, [["yes", "yes"], ["yes", "no"]]),
        (["Cyst, left", "Cyst, right", "Mass"], "commas may part items", Kind.CLASSES, ["Cyst, left"]),
        (["12; 4,5", "12"], "lists of numbers", Kind.NUMBER, [[12, 4.5], [12, None]]),
    ],
)
def test_what_is_ambiguous_gets_a_message_and_a_way_out(cells, cause, kind, answers):
    with pytest.raises(InputError, match=f"table.csv: column 'label0': .*{cause}.*--type"):
        read(cells)
    assert spelled(read(cells, kind=kind), len(answers)) == answers


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,234", "12"], "thousands or decimals"),
        (["980", "1.250"], "in row 3, '.' may mark thousands or decimals; pass --decimal"),
        (["4,5", "1.250"], "thousands or decimals"),
        (["12", "8", "15", "12x8"], "row 5 is not one number"),
        (["12 mm", "12 \xd7 8 x 5 mm"], "row 3 is not one number"),
        (["4.5", "6", "7", "8", "10-12"], "row 6 is not one number"),
        (["1,2", "1,5", "2", "9 mm"], "row 5 is in mm, but row 2"),
        (["12", "15", "8", "1,2 cm"], "row 5 is in cm, but row 2 and most others have no unit.*--unit"),
        (["4 mm", "4 mm", "2 ml"], "row 4 is in ml and others are in mm"),
        (["4.5", "6", "7", "8", "<5"], "row 6 is not one number"),
    ],
)
def test_numbers_that_cannot_be_read_are_named(cells, cause):
    with pytest.raises(InputError, match=cause):
        read(cells)


def test_flags_and_the_columns_name_settle_numbers():
    assert spelled(read(["980", "1.250"], options=LabelOptions(decimal=DecimalMark.COMMA)), 2) == [980, 1250]
    assert spelled(read(["980", "1.250"], options=LabelOptions(decimal=DecimalMark.POINT)), 2) == [980, 1.25]
    assert spelled(read(["12", "1,2 cm"], options=LabelOptions(unit="mm")), 2) == [12, 12]
    table = table_of(text=["Report"] * 20, size_mm=["15", "1,2 cm"] * 10)
    assert spelled(read_labelled(table, Columns(["text"], ["size_mm"])), 2) == [15, 12]


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("-1", "0"),
        ("Checked", "Unchecked"),
        ("1", "-1"),
        ("1 - Yes", "0 - No"),
        ("tumour", "no tumour"),
        ("pos", "normal"),
    ],
)
def test_yes_is_yes_whether_it_is_rare_or_common(yes, no):
    for cells in ([yes, no, no], [yes, yes, no]):
        assert read(cells).labels.slots[0].spellings == {"False": no, "True": yes}


@pytest.mark.parametrize(
    ("odd", "marks", "said"),
    [
        ("?", [], "say '?', which counts as no label"),
        ("#N/A", [], "say '#N/A'"),
        ("Unsure", ["unsure"], "say 'Unsure'"),
        ("-99.0", ["-99"], "say '-99.0'"),
        ("04-Mar", [], "hold a date"),
        ("3/4/2026", [], "hold a date"),
    ],
)
def test_a_cell_that_is_no_label_is_left_out_and_reported(logged_warnings, odd, marks, said):
    for kind in (None, Kind.YES_NO):
        labelled = read(["yes", "no", "y", odd], kind=kind, options=LabelOptions(marks))
        assert [record.case.label for record in labelled.records] == [True, False, True] * 20
    assert said in logged_warnings()[0] and ": 5, 9, 13" in logged_warnings()[0]


def test_a_date_as_a_day_number_and_a_doubtful_mark_are_reported(logged_warnings):
    assert set(read(["1", "2", "3", "46085"]).labels.slots[0].spellings) == {"1", "2", "3"}
    read(["0", "1", "x"])
    assert "hold a date" in logged_warnings()[0] and "--missing=x" in logged_warnings()[-1]


def test_each_column_of_a_sheet_is_its_own_kind():
    cells = {
        "nodes": "0|2|not stated|5||?",
        "invasion": "yes|no|not stated||no|y",
        "grade": "1|2|3|1|2|",
        "same": "a|||||",
    }
    table = table_of(text=["Report"] * 6, **{name: own.split("|") for name, own in cells.items()})
    sheet = read_sheet(table, Columns(["text"], list(cells)), {"Invasion": Kind.YES_NO})
    assert [column.labels.kind for column in sheet.columns] == [Kind.NUMBER, Kind.CLASSES, Kind.ORDERED]
    assert sheet.columns[0].values == {2: 0, 3: 2, 4: None, 5: 5}
    assert set(sheet.columns[1].values) == {2, 3, 4, 6, 7} and len(sheet.columns[1].labels.slots[0].spellings) == 3
    assert list(sheet.skipped) == ["same"]


@pytest.mark.parametrize(
    ("words", "mode", "said"),
    [(3, None, "a pair"), (60, None, "one text"), (3, TextMode.ONE, "one text"), (60, TextMode.PAIR, "a pair")],
)
def test_how_two_text_columns_are_read_is_shown_and_can_be_told(caplog, words, mode, said):
    table = table_of(report=["word " * 60] * 20, other=["word " * words] * 20, label=["yes", "no"] * 10)
    with caplog.at_level("INFO"):
        labelled = read_labelled(table, Columns(["report", "other"], ["label"], text_as=mode))
    assert f"'report' and 'other' are read as {said}" in caplog.text
    assert len(labelled.records[0].case.parts) == (2 if said == "a pair" else 1)


def test_several_columns_become_slots_of_one_kind():
    assert spelled(read(["4.5", "n/a", "7"], ["1", "2", ""]), 3) == [[4.5, 1], [None, 2], [7, None]]
    assert read(["yes", "no", "no"], ["a", "b", "c"]).labels.label_type is LabelType.MULTI_CLASS
    with pytest.raises(InputError, match="'label0' is number, 'label1' is classes"):
        read(["4.5", "6", "7"], ["a", "b", "c"])


TEXT = "\U0001f600 Cyste\r\nvan 12mm."
STUDIO = {"start": 14, "end": 18, "text": "12mm", "labels": ["size"]}  # counted as a browser does


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": [[13, 17, "size"]]},
        {"text": TEXT, "label": [{"id": 1, "start_offset": 13, "end_offset": 17, "label": "size"}]},
        {"text": TEXT, "label": [STUDIO]},
        {"data": {"text": TEXT}, "label": [{"result": [{"value": STUDIO}, {"type": "relation"}]}]},
        "brat",
    ],
)
def test_spans_of_each_tool_give_the_same_tags(tmp_path, record):
    for number in range(20):
        (tmp_path / f"{number}.txt").write_bytes(TEXT.encode())
        (tmp_path / f"{number}.ann").write_text("T1\tsize 13 17\t12mm\n#1\tAnnotatorNotes T1\tsure\n")
    (tmp_path / "spans.jsonl").write_text(f"{json.dumps(record)}\n" * 20)
    source, label = (tmp_path, "entities") if record == "brat" else (tmp_path / "spans.jsonl", "label")
    case = read_labelled(open_table(source), Columns(["text"], [label])).records[0].case
    assert list(zip(case.parts, case.label, strict=True))[2:] == [
        ("van", "O"),
        ("12", "B-size"),
        ("mm", "I-size"),
        (".", "O"),
    ]


def entities(source, label):
    cases = [record.case for record in read_labelled(open_table(source), Columns(["text"], [label])).records]
    return [[" ".join(case.parts[start:stop]) for _, start, stop in find_spans(case.label)] for case in cases]


@pytest.mark.parametrize(
    ("text", "counted"),
    [
        ("Findings:\r\n\r\nA small cyst lies here.", "Findings:\n\nA small cyst lies here."),
        ("Findings:\r\n\r\nA small cyst lies here.", "Findings:\r\n\r\nA small cyst lies here."),
        ("Findings:\n\nA small cyst lies here.", "Findings:\r\n\r\nA small cyst lies here."),
        ("\U0001f600\U0001f600 Findings:\r\nA small cyst lies here.", "1234 Findings:\nA small cyst lies here."),
    ],
)
def test_offsets_are_read_as_their_tool_counted(tmp_path, text, counted):
    record = {"text": text, "label": [[counted.index("small"), counted.index(" lies"), "lesion"]]}
    (tmp_path / "spans.jsonl").write_text(f"{json.dumps(record)}\n" * 20)
    assert entities(tmp_path / "spans.jsonl", "label") == [["small cyst"]] * 20


def test_offsets_that_cut_words_get_a_warning(logged_warnings):
    read(['[[2, 5, "a"]]'])
    assert "begin or end within a word" in logged_warnings()[0]


@pytest.mark.parametrize(
    ("text", "annotation", "found"),
    [
        ("A small\ncyst", "2 7;8 12\tsmall cyst", ["small cyst"]),
        ("A small\r\n  round\r\ncyst", "2 7;11 16;18 22\tsmall round cyst", ["small round cyst"]),
        ("A\r\nsmall\r\ncyst", "2 7;8 12\tsmall cyst", ["small cyst"]),
        ("A small round cyst", "2 7;14 18\tsmall cyst", ["small", "cyst"]),
    ],
)
def test_a_brat_entity_over_a_line_end_is_one(tmp_path, text, annotation, found):
    for number in range(20):
        (tmp_path / f"{number}.txt").write_bytes(text.encode())
        (tmp_path / f"{number}.ann").write_text(f"T1\tlesion {annotation}\n")
    assert entities(tmp_path, "entities")[0] == found


def test_label_studio_tasks_that_nobody_did_are_unlabelled(tmp_path):
    span = {"value": {"start": 0, "end": 4, "labels": ["lesion"]}}
    yes, no = ({"from_name": "urgent", "value": {"choices": [word]}} for word in ("yes", "no"))
    tasks = [
        {"annotations": [{"result": [span, yes]}]},
        {"annotations": [{"result": [no]}]},
        {"annotations": []},
        {"annotations": [], "drafts": [{"result": [span]}], "predictions": [{"result": [span]}]},
        {"annotations": [{"result": [], "was_cancelled": True}]},
    ]
    (tmp_path / "tasks.json").write_text(json.dumps([{"data": {"text": "Cyst"}} | task for task in tasks * 10]))
    assert entities(tmp_path / "tasks.json", "annotations") == [["Cyst"], []] * 10
    urgent = read_labelled(open_table(tmp_path / "tasks.json"), Columns(["text"], ["urgent"]))
    assert spelled(urgent, 50) == ["yes", "no"] * 10
    assert len(read([json.dumps(task["annotations"]) for task in tasks]).records) == 40


def test_overlapping_spans_are_kept_and_shifted_ones_are_refused():
    assert read(['[[0, 6, "a"], [0, 8, "b"]]']).records[0].case.label == [["B-b", "B-a"], ["I-b"]]
    with pytest.raises(InputError, match="row 2: an entity's offsets do not fit"):
        read(['[{"start": 1, "end": 7, "text": "Report", "label": "a"}]'])


@pytest.fixture
def patients():
    table = table_of(
        id=[f"{row:03}" for row in range(300)],
        text=[f"Report {row % 280}" if row < 290 else f" REPORT  {row - 200}" for row in range(300)],
        label=["rare" if row % 10 == 0 else "usual" for row in range(300)],
        patient=[f"p{row // 2}" for row in range(300)],
    )
    return read_labelled(table, Columns(["text"], ["label"], "id", "patient"))


def test_splits_are_seeded_and_stratified_and_keep_patients_and_repeats_together(patients):
    folds, test = split(patients, seed=1)
    assert (folds, test) == split(patients, seed=1) != split(patients, seed=2)
    parts = [*folds, test]
    assert sum(map(len, parts)) == 300
    for key in (lambda record: record.group, lambda record: record.cells[0].split()[1]):
        assert max(Counter(value for part in parts for value in set(map(key, part))).values()) == 1
    assert all(0.07 < sum(record.case.label for record in part) / len(part) < 0.13 for part in parts)
