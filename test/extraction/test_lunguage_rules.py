import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragon_baseline.studies.lunguage.lexicon import listed, own_lexicon, wordings
from dragon_baseline.studies.lunguage.rows import RELATIONS, study_sections
from dragon_baseline.studies.lunguage.rules import find_rows
from dragon_baseline.studies.lunguage.timeline import Sighting, group_by_rule
from dragon_baseline.text.sections import split_sections


def rows_of(text):
    return find_rows("find", text, own_lexicon())


def brief(text):
    """`-` marks a negative row and `?` a tentative one; the location follows `@`."""
    return [
        "-" * (row["dx_status"] == "negative")
        + "?" * (row["dx_certainty"] == "tentative")
        + row["normed_ent"]
        + (f" @{row['location']}" if row["location"] else "")
        for row in rows_of(text)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "No consolidation, large effusion, or pneumothorax.",
            ["-consolidation", "-pleural effusion", "-pneumothorax"],
        ),
        ("No pneumothorax, small left effusion.", ["-pneumothorax", "pleural effusion @left"]),
        ("No change in the right pneumothorax.", ["pneumothorax @right"]),
        ("Cardiomegaly is stable and the effusion has resolved.", ["cardiomegaly", "-pleural effusion"]),
        ("The effusion has not resolved.", ["pleural effusion"]),
        ("Edema is present but there is no effusion.", ["edema", "-pleural effusion"]),
        ("A pneumothorax is not seen.", ["-pneumothorax"]),
        ("Left basilar opacity, pneumonia cannot be excluded.", ["opacity @left basilar", "?pneumonia"]),
        ("No definite fracture.", ["-?fracture"]),
        ("No opacity to suggest pneumonia.", ["-opacity", "-pneumonia"]),
        ("Scarring or atelectasis at the left base.", ["?scarring @left base", "?atelectasis @left base"]),
        ("Lingular opacity, likely atelectasis.", ["opacity @lingular", "?atelectasis @lingular"]),
        ("Nodules in the left apex and the right base.", ["nodule @left apex", "nodule @right base"]),
        ("Left effusion and right pneumothorax.", ["pleural effusion @left", "pneumothorax @right"]),
        ("In the right upper lobe there is a mass.", ["mass @right upper lobe"]),
        ("The heart is mildly enlarged.", ["cardiomegaly"]),
        ("The heart is not enlarged.", ["-cardiomegaly"]),
        ("Heart size is normal.", ["-cardiomegaly"]),
        ("Stable heart, large effusion.", ["heart", "pleural effusion"]),
        (
            "Pericardial effusion. Subcutaneous emphysema. Free air.",
            ["pericardial effusion", "subcutaneous air", "pneumoperitoneum"],
        ),
        ("Interval removal of the chest tube with a small pneumothorax.", ["-chest tube", "pneumothorax"]),
        ("The tip of the endotracheal tube is in place.", ["endotracheal tube"]),
        ("Mild levoscoliosis.", ["scoliosis @left"]),
        ("NO PNEUMOTHORACES", ["-pneumothorax"]),
        # Keys and values
        ("Pneumothorax: No\nPleural effusion: Negative\nEdema: Yes", ["-pneumothorax", "-pleural effusion", "edema"]),
        ("Pneumothorax? No. Effusion:\nNone", ["-pneumothorax", "-pleural effusion"]),
        ("Pneumothorax: no, left effusion: possible", ["-pneumothorax", "?pleural effusion @left"]),
        ("Effusion: small left effusion", ["pleural effusion @left"]),
        ("Heart: enlarged. Lungs: clear. Right lung: no mass.", ["cardiomegaly", "-opacity", "-mass @right lung"]),
        # Contractions, and hedges that hold a negation
        ("Can't exclude pneumonia", ["?pneumonia"]),
        ("Pneumonia can\u2019t be ruled out. The heart isn\u2019t enlarged.", ["?pneumonia", "-cardiomegaly"]),
        ("No effusion, malignancy cannot be confidently excluded.", ["-pleural effusion", "?malignancy"]),
        # Structures
        ("The lungs are clear, without consolidation.", ["-opacity", "-consolidation"]),
        ("The right lung remains clear.", ["-opacity @right"]),
        ("The lungs are not clear. The lungs aren't clear.", ["opacity", "opacity"]),
        ("No pneumothorax, heart size normal.", ["-pneumothorax", "-cardiomegaly"]),
        ("Stable cardiomediastinal silhouette.", ["cardiomediastinal silhouette"]),
        ("Heart size normal, stable mediastinal contours.", ["-cardiomegaly", "mediastinum"]),
        ("The trachea is midline. The bones are intact.", ["-shift", "-bone abnormality"]),
        ("The nodule in the left lung is stable.", ["nodule @left lung"]),
        ("Stable left lung calcified granuloma.", ["granuloma @left lung"]),
        ("The lung markings are normal.", ["-interstitial markings"]),
        ("The aorta is calcified.", ["calcification @aorta"]),
        # General words
        ("No acute pulmonary disease.", ["-abnormality @pulmonary"]),
        ("No acute osseous findings.", ["-bone abnormality @osseous"]),
        ("The bony structures show no acute abnormality.", ["-bone abnormality"]),
        ("These findings suggest emphysematous lung changes.", ["?emphysema @lung"]),
        ("Chronic changes without edema.", ["abnormality", "-edema"]),
        # Devices and landmarks
        ("Monitor leads and shunt tubing are seen.", ["monitor lead", "shunt"]),
        ("A pacemaker/ICD with leads in the right atrium.", ["pacemaker @right atrium", "defibrillator @right atrium"]),
        ("The feeding tube passes below the left hemidiaphragm.", ["enteric tube @below the left hemidiaphragm"]),
        ("The ET tube ends 4 cm above the carina.", ["endotracheal tube @4 cm above the carina"]),
        ("An air-fluid level behind the heart.", ["air-fluid level @behind the heart"]),
        ("Removal of the drain and right chest tube.", ["-drain", "-chest tube @right"]),
    ],
)
def test_status_certainty_and_site(text, expected):
    assert brief(text) == expected


@pytest.mark.parametrize(
    ("text", "relation", "value"),
    [
        ("A 1.2 x 3 cm nodule.", "measurement", "1.2 x 3 cm"),
        ("Ill-defined opacity.", "morphology", "ill-defined"),
        ("Scattered granulomas.", "distribution", "scattered"),
        ("Mild to moderate edema.", "severity", "mild to moderate"),
        ("Effusions, left greater than right.", "comparison", "left greater than right"),
        ("Old rib fracture.", "onset", "old"),
        ("Edema has improved.", "improved", "improved"),
        ("Worsening edema.", "worsened", "worsening"),
        ("Small effusion, but unchanged.", "no change", "unchanged"),
        ("The catheter was withdrawn.", "placement", "withdrawn"),
        ("Status post lobectomy.", "past hx", "status post"),
        ("A nodule was seen on CT.", "other source", "ct"),
        ("The nodule is obscured.", "assessment limitations", "obscured"),
        ("Effusion with adjacent atelectasis.", "associate", "atelectasis, idx2"),
    ],
)
def test_relations(text, relation, value):
    assert rows_of(text)[0][relation] == value


WORDS = [*listed(wordings()["relations"]["location"])[:9], *wordings()["entities"]["pf"]][:30]
WORDS += [
    "no",
    "or",
    "and",
    ",",
    ".",
    "is",
    "heart",
    "enlarged",
    "may represent",
    "with",
    "(",
    "5 mm",
    "İ",
    "\n",
    "tip",
]


@given(st.lists(st.sampled_from(WORDS), max_size=25))
def test_any_text_gives_rows_that_quote_it_and_links_that_lead_somewhere(words):
    rows = rows_of(" ".join(words))
    assert [row["ent_idx"] for row in rows] == list(range(1, len(rows) + 1))
    for row in rows:
        assert row["ent"] in " ".join(row["sent"].lower().split())
        for link in filter(None, (row["evidence"], row["associate"])):
            name, index = link.split(", ")[:2]
            assert rows[int(index.removeprefix("idx")) - 1]["ent"] == name


def test_each_side_keeps_its_own_size():
    rows = rows_of("Large right effusion, small on the left.")
    assert [(row["location"], row["measurement"]) for row in rows] == [("right", "large"), ("left", "small")]


def test_text_without_full_stops_is_read_to_its_end():
    assert brief("the film was taken at the bedside, " * 500 + "left effusion") == ["pleural effusion @left"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Indication: Cough.\nComparison: Old effusion.\nFINDINGS:\nLungs: Clear. IMPRESSION: Normal.",
            {"hist": "Cough.", "find": "Lungs: Clear.", "impr": "Normal."},
        ),
        ("Technique: Two views. Left effusion.", {"find": "Left effusion."}),
    ],
)
def test_sections(text, expected):
    assert study_sections(split_sections(text)) == expected


def places(*days_and_texts):
    return group_by_rule([Sighting(day, row) for day, text in days_and_texts for row in rows_of(text)])


@pytest.mark.parametrize(
    ("studies", "episodes"),
    [
        ([(0, "Edema."), (5, "No edema."), (400, "No edema."), (410, "Edema.")], [1, 2, 2, 3]),
        (
            [(0, "Edema."), (20, "Edema."), (80, "Stable edema."), (140, "Edema."), (400, "Stable edema.")],
            [1, 1, 1, 2, 3],
        ),
        (
            [(0, "PICC in the SVC."), (300, "PICC in the right atrium."), (301, "PICC removed."), (302, "PICC.")],
            [1, 1, 1, 2],
        ),
        ([(0, "Cough."), (2, "Cough."), (4, "Persistent cough.")], [1, 2, 2]),
        ([(0, "Cardiomegaly."), (9, "The heart is normal.")], [1, 2]),
        (
            [(0, "Left base opacity."), (3, "Left lower lobe opacification."), (6, "The opacity has resolved.")],
            [1, 1, 2],
        ),
    ],
)
def test_episodes_of_one_group(studies, episodes):
    found = places(*studies)
    assert len({group for group, _ in found}) == 1
    assert [episode for _, episode in found] == episodes


def test_sides_lobes_and_doubtful_rows_stay_apart():
    found = places((0, "Left upper lobe nodule. Left lower lobe nodule. Right lower lobe nodule."), (1, "A nodule."))
    assert len({group for group, _ in found}) == 4


def test_bones_are_not_grouped_with_heart_and_lungs():
    texts = (
        "No acute bone abnormality.",
        "The bones are intact.",
        "No acute cardiopulmonary abnormality.",
        "No active disease.",
    )
    bone, intact, chest, disease = (group for group, _ in places(*enumerate(texts)))
    assert bone == intact != chest == disease


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        (["Left effusion is again seen.", "Stable left effusion."], "effusion left"),
        (["Left effusion.", "The left effusion has increased."], "effusion left increased"),
        (["New left effusion.", "Increased left effusion.", "No effusion."], "effusion left"),
        (["Left base opacity.", "The lungs are clear."], "opacity left base"),
    ],
)
def test_a_groups_name_fits_all_its_studies(texts, name):
    assert {group for group, _ in places(*enumerate(texts))} == {name}


def test_sentences_without_a_row_are_counted_and_listed(desk):
    desk.write("in.csv", [{"id": "a", "text": "FINDINGS: Edema. A gizmo is seen.\nIMPRESSION: See above."}])
    command = "extract in.csv out.csv --schema lunguage --text text"
    assert "Sentences that gave no row: 2 of 3. --unread FILE lists them." in desk.run(command)
    rows = desk.read("out.csv")
    desk.run(f"{command} --unread unread.csv")
    assert [list(row.values()) for row in desk.read("unread.csv")] == [
        ["a", "find", "2", "A gizmo is seen."],
        ["a", "impr", "1", "See above."],
    ]
    assert desk.read("out.csv") == rows
    assert "also the result" in desk.refusal(f"{command} --unread out.csv")


def test_two_studies_of_a_patient_from_table_to_timeline(desk):
    first = "Patchy right lower lobe opacity may represent pneumonia. No pneumothorax."
    second = "The right basal opacity has decreased. A new PICC ends in the lower SVC."
    studies = [("s2", "13 Jan 2024", second), ("s1", "2024-01-01", first)]
    desk.write("in.csv", [{"acc": s, "who": "p1", "day": d, "History": "Fever.", "Findings": t} for s, d, t in studies])
    desk.run(
        "extract in.csv out.jsonl --schema lunguage --text history --text findings --id acc --patient who --date day"
    )
    rows = desk.read("out.jsonl")
    columns = ("study_id", "section", "sent_idx", "ent_idx", "ent", "cat", "entity_group", "temporal_group")
    assert [tuple(row[column] for column in columns) for row in rows] == [
        ("s1", "hist", 1, 1, "fever", "patient info.", "fever", 1),
        ("s1", "find", 1, 1, "opacity", "pf", "opacity right lower lobe decreased", 1),
        ("s1", "find", 1, 2, "pneumonia", "cf", "pneumonia", 1),
        ("s1", "find", 2, 3, "pneumothorax", "pf", "pneumothorax", 1),
        ("s2", "hist", 1, 1, "fever", "patient info.", "fever", 2),
        ("s2", "find", 1, 1, "opacity", "pf", "opacity right lower lobe decreased", 1),
        ("s2", "find", 2, 2, "picc", "oth", "picc lower svc new", 1),
    ]
    assert [{name: row[name] for name in RELATIONS if row[name]} for row in rows if row["section"] == "find"] == [
        {"location": "right lower lobe", "morphology": "patchy", "associate": "pneumonia, idx2"},
        {"evidence": "opacity, idx1"},
        {},
        {"location": "right basal", "improved": "decreased"},
        {"location": "lower svc", "onset": "new"},
    ]
    assert (rows[2]["dx_certainty"], rows[3]["dx_status"]) == ("tentative", "negative")
    assert (rows[-1]["sequence"], rows[-1]["time_from_first"]) == (2, "12 days")
    assert rows[-1]["section_report"].startswith("(1) The right basal opacity has decreased. (2) A new")


def test_a_users_vocabulary_takes_the_place_of_ours(desk):
    desk.write("terms.csv", "category;target_term;normed_term\nLF;white-out;Opacified lung\npast_hx;long-standing;\n")
    desk.write("in.csv", [{"text": "Long-standing left white out. Effusion."}, {"text": "Effusion."}, {"text": "."}])
    desk.run("extract in.csv out.csv --schema lunguage --text text --vocabulary terms.csv")
    columns = ("study_id", "normed_ent", "location", "past hx", "status")
    assert [tuple(row[column] for column in columns) for row in desk.read("out.csv")] == [
        ("1", "opacified lung", "left", "long-standing", "ok"),
        ("2", "", "", "", "ok"),
        ("3", "", "", "", "empty"),
    ]
    desk.write("terms.csv", "category,target_term\npf,mass\ncolour,red\n")
    refusal = desk.refusal("extract in.csv out.csv --schema lunguage --text text --vocabulary terms.csv")
    assert refusal.startswith("terms.csv: row 3: the category 'colour'")


def test_the_rules_read_the_example_as_it_was_meant(desk):
    desk.run("example lunguage . --reports 60")
    desk.run("extract reports.csv out.xlsx --schema lunguage --text text --patient patient --date date")
    scores = desk.scores("truth.csv out.xlsx --schema lunguage")["results"][0]["lunguagescore"]
    assert (scores["single"]["score"], scores["sequential"]["score"]) == pytest.approx((1, 1))


@pytest.mark.slow
def test_real_reports_against_their_mesh_codes(tmp_path):
    root = Path(__file__).parents[2]
    if not (source := root.parent / "shared/data/chest-xray/openi_reports.csv").exists():
        pytest.skip("needs the Open-i reports in ../shared")
    script = runpy.run_path(str(root / "benchmarks/chest_xray/benchmark.py"))
    figures = script["score_lexicon"](script["half"](source, "development"), tmp_path)
    assert figures["five"] >= 0.95 and figures["fourteen"] >= 0.88 and figures["side"] >= 0.9
