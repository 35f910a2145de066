"""From cells to labels and splits."""

import json
from collections import Counter

import pytest

from dragon_baseline.errors import InputError
from dragon_baseline.tables.importing import import_task
from dragon_baseline.tables.labelled import Columns, read_labelled
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.splits import split
from dragon_baseline.tables.table import Row, Table
from dragon_baseline.task.files import read_job
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.suite import Suite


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
        (["4 mm", "4 mm", "2 ml"], "row 4 is in ml and others are in mm"),
        (["4.5", "6", "7", "8", "<5"], "row 6 is not one number"),
    ],
)
def test_numbers_that_cannot_be_read_are_named(cells, cause):
    with pytest.raises(InputError, match=cause):
        read(cells)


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


def test_an_imported_suite_is_blinded_and_never_overwritten(patients, tmp_path):
    suite = Suite(tmp_path)
    jobs = [read_job(suite.job_folder(name)) for name in import_task(patients, suite, "rarity", seed=0)]
    truth = json.loads(suite.truth_file("rarity").read_text())
    assert all([case.uid for case in job.test] == [case["uid"] for case in truth] for job in jobs)
    assert sum(len(job.validation) for job in jobs) + len(truth) == 300
    assert "target" not in (suite.job_folder(suite.jobs()[0]) / "nlp-test-dataset.json").read_text()
    with pytest.raises(InputError, match="has a task 'rarity' already"):
        import_task(patients, suite, "rarity", seed=0)
    import_task(patients, suite, "again", seed=0)
    assert json.loads(suite.scoring_file.read_text()) == {"rarity": {"metric": "auc"}, "again": {"metric": "auc"}}
