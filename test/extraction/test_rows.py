"""What the rules make of rows, and how rows are paired and linked. No model takes part."""

import pytest

from dragon_baseline.answers.linking import link_things
from dragon_baseline.extraction.ranking.document import Document
from dragon_baseline.extraction.ranking.readers import Reader
from dragon_baseline.fields.rows import Rows

SIZE = {"type": "number", "description": "the diameter", "unit": "mm"}
SIDE = {"type": "choice", "description": "the side", "choices": ["left", "right"]}
NODULES = Rows(type="rows", description="each lung nodule", columns={"size": SIZE, "side": SIDE})


def read(text, field=NODULES):
    answer = Reader(name="things", field=field).answer(Document([("", text)]))
    assert all(own.evidence in text for row in answer.items for own in (row, *row.items))
    return [tuple(row[name] for name in field.columns) for row in answer.value]


@pytest.mark.parametrize(
    ("text", "rows"),
    {
        "A 6 mm nodule in the right upper lobe and a 4 mm one in the lingula.": [(6, "right"), (4, "left")],
        "No nodules. The aorta measures 36 mm.": [],
        "Her mother had a 2 cm nodule. The 5 mm nodule in the RUL has resolved.": [],
        "Indication: nodule?\nFindings: A 9 mm nodule in the left thyroid lobe.": [],
        "A nodule in the LLL. It measures 1.2 cm, previously 9 mm. The right lung is clear.": [(12, "left")],
        "Findings: A 6 mm nodule in the RUL.\nImpression: Right upper lobe nodule, 0.6 cm.": [(6, "right")],
        "Findings: A 6 mm nodule in the RUL.\nAddendum: The nodule in the RUL measures 16 mm.": [(16, "right")],
        "A 6 mm nodule in the RUL and a 12 mm lymph node in the left hilum.": [(6, "right")],
        "Nodules in the RUL and the LLL measure 6 and 4 mm, respectively.": [(6, "right"), (4, "left")],
        "Two nodules in the left lung, one of 6 mm and one of 4 mm.": [(6, "left"), (4, "left")],
        "Nodules:\n- RUL 6 mm\n- LLL 4 mm\nThe spleen measures 12 cm.": [(6, "right"), (4, "left")],
        "Nodule 1\nSite: lingula\nSize: 7 x 6 mm\n\nNodule 2\nSize: 5 mm": [(7, "left"), (5, None)],
        "Niet-verkalkte longnodus van 0,8 cm in de rechterbovenkwab, 2 cm van de pleura.": [(8, "right")],
    }.items(),
)
def test_a_row_is_a_thing_that_the_patient_has(text, rows):
    assert read(text) == rows


def test_cores_have_their_own_score_and_site():
    columns = {
        "gleason": {"type": "number", "description": "the Gleason score"},
        "site": {"type": "phrases", "description": "its site"},
        "invasion": {"type": "yes/no", "description": "perineural invasion"},
    }
    text = "Core 1, left base: Gleason 3+4=7, with perineural invasion.\n"
    text += "Core 2, right apex: Gleason 6, no perineural invasion."
    cores = Rows(type="rows", description="each biopsy core", columns=columns)
    assert read(text, cores) == [(7, ["left base"], True), (6, ["right apex"], False)]


def test_the_word_before_a_dose_is_a_drug():
    columns = {
        "name": {"type": "phrases", "description": "its name"},
        "dose": {"type": "number", "description": "the dose", "unit": "mg"},
        "start": {"type": "date", "description": "the date"},
    }
    drugs = Rows(type="rows", description="each drug", columns=columns)
    text = "Takes metoprolol 50 mg since March 2020 and paracetamol 1 g."
    assert read(text, drugs) == [(["metoprolol"], 50, "2020-03"), (["paracetamol"], 1000, None)]


def test_a_report_of_endless_things_is_cut_off():
    answer = Reader(name="x", field=NODULES).answer(Document([("", "Another 4 mm nodule in the lingula. " * 1000)]))
    assert (len(answer.value), answer.confidence) == (500, 0)


def row(phrase, size, side):
    return {"phrase": phrase, "size": size, "side": side}


def test_rows_are_paired_by_the_best_match_and_right_only_as_a_whole():
    truth = [row("nodule", 6, "right"), row("nodule", 4, "left"), row("granuloma", 9, None)]
    given = [row("a 4 mm nodule", 4, "right"), row("a 6 mm nodule", 6, "right"), row("cyst", 20, None)]
    assert NODULES.pair(truth, given) == [(0, 1), (1, 0)]
    assert NODULES.match(truth, given) == (1, 2, 2)


def test_things_are_linked_by_number_site_and_earlier_size():
    reports = [
        [row("nodule in the RUL", 4, "right"), row("nodule in the RUL", 9, "right"), row("nodule", 5, "left")],
        [row("nodule in the RUL of 10 mm, previously 4 mm", 10, "right"), row("a new nodule", 5, "left")],
        [row("nodule in the RUL", 9.5, "right"), row("nodule in the RUL", 10, "right")],
    ]
    first, second, third = link_things(NODULES, reports)
    assert [one.thing for one in first] == [1, 2, 3]
    assert second == [(1, "same"), (4, "new")]
    assert third[0].how == "uncertain"
    numbered = [[row("Nodule 1", 5, "left"), row("Nodule 2", 9, "left")], [row("Nodule 2", 5, "left")]]
    assert link_things(NODULES, numbered)[1] == [(2, "same")]
