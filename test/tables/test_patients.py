"""A patient, and the copies of a report, are on one side of every split."""

import random
from collections import Counter

import pandas as pd
import pytest

import dragon_baseline
from dragon_baseline.errors import InputError
from dragon_baseline.labelled.patients import choose_group
from dragon_baseline.labelled.records import Columns, read_labelled
from dragon_baseline.labelled.splits import find_groups
from dragon_baseline.tables.reading import open_table
from dragon_baseline.tables.table import Row, Table
from dragon_baseline.tables.writing import write_rows

WORDS = [f"{start}{end}" for start in ("ba", "ko", "mi", "tu", "se") for end in range(200)]
TWICE = [str(row // 2) for row in range(40)]


def table_of(**columns):
    rows = [Row(number, list(cells)) for number, cells in enumerate(zip(*columns.values(), strict=True), start=2)]
    return Table("table", list(columns), lambda: rows)


def groups_of(texts, patients=None):
    labels = ["yes", "no"] * (len(texts) // 2)
    table = table_of(text=texts, label=labels, patient=patients or [""] * len(texts))
    labelled = read_labelled(table, Columns(["text"], ["label"], group="patient"))
    return find_groups(labelled.records, labelled.texts).tolist()


def test_random_labels_score_as_chance_though_no_group_is_named(tmp_path, caplog):
    """A patient's two reports have the same words, which would give the label away."""
    chance, rows = random.Random(0), []
    for patient in range(100):
        history, label = WORDS[patient::250], chance.choice(["yes", "no"])
        rows += [(f"P{patient}", " ".join(words), label) for words in (history, history[::-1])]
    frame = pd.DataFrame(rows, columns=["patient_id", "text", "label"])
    caplog.set_level("INFO", "dragon_baseline")
    assert (
        dragon_baseline.fit(frame, tmp_path / "model", text="text", label="label", learners="sparse").score.value < 0.7
    )
    assert "the same 'patient_id' count as one patient's" in caplog.text


@pytest.mark.parametrize(
    "name", ["Patient ID", "PAT_MRN_ID", "Patiëntnummer", "Patienten-Nr.", "N° de patient", "id_paciente", "MRN", "BSN"]
)
def test_the_patient_is_found_in_each_language(name):
    table = table_of(**{"patient_age": ["50", "60"] * 20, "id": list(map(str, range(40))), name: TWICE})
    assert choose_group(table, None) == name
    assert (choose_group(table, "id"), choose_group(table, "None"), choose_group(table, None, [name])) == (
        "id",
        None,
        None,
    )


def test_only_columns_that_group_the_rows_differently_need_a_choice():
    unique, kinds = list(map(str, range(40))), ["inpatient", "outpatient"] * 20
    assert (
        choose_group(table_of(patient=kinds, record_id=unique, mrn=TWICE, bsn=[f"0{n}" for n in TWICE]), None) == "mrn"
    )
    with pytest.raises(InputError, match=r"unclear which of 'mrn', 'subject'.*--group"):
        choose_group(table_of(mrn=TWICE, subject=[str(row // 4) for row in range(40)]), None)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: f"{text} Addendum: discussed with the ward.",
        lambda text: f"CORRECTED REPORT\n{text.replace(text.split()[9], 'left')}",
    ],
    ids=["addendum", "correction"],
)
def test_a_near_copy_stays_with_its_report(change):
    chance = random.Random(0)
    texts = ["The lungs are clear. " + " ".join(chance.sample(WORDS, 30)) for _ in range(100)]
    assert groups_of([*texts, *map(change, texts)]) == [*range(100)] * 2


def test_templated_reports_are_not_chained_into_one_group():
    chance = random.Random(0)
    sentences = [" ".join(chance.sample(WORDS, 5)) + "." for _ in range(14)]
    texts = list({" ".join(sorted(chance.sample(sentences, chance.randint(3, 8)))): None for _ in range(900)})[:600]
    sizes = Counter(groups_of(texts))
    assert len(sizes) > 300 and max(sizes.values()) <= 8
    assert len(set(groups_of(texts, [str(row // 10) for row in range(600)]))) == 60


@pytest.mark.parametrize(
    ("box", "other", "status", "unchecked", "checked", "incomplete", "complete"),
    [
        ("finding___1", "finding___2", "form_complete", "0", "1", "0", "2"),
        ("Finding (choice=A)", "Finding (choice=B)", "Complete?", "Unchecked", "Checked", "Incomplete", "Complete"),
    ],
)
def test_a_redcap_form_that_nobody_filled_in_has_no_label(
    tmp_path, logged_warnings, box, other, status, unchecked, checked, incomplete, complete
):
    answers = [
        (checked, unchecked, "", complete),
        (unchecked, unchecked, "", complete),
        (unchecked, checked, "", incomplete),
        (unchecked, unchecked, "normal", incomplete),
        (unchecked, unchecked, "", incomplete),
    ]
    rows = [[f"Report {row} is about the lungs.", "2026-01-05", *answers[row % 5]] for row in range(30)]
    write_rows(tmp_path / "export.csv", ["text", "date", box, other, "remark", status], rows)
    records = read_labelled(open_table(tmp_path / "export.csv", ["text", box]), Columns(["text"], [box])).records
    assert [record.case.label for record in records] == [True, False, False, False] * 6
    assert logged_warnings()[0].startswith(f"6 rows of {status!r} are incomplete forms")
