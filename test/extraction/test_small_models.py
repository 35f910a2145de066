"""`dragon extract` with no --llm, with smaller real models of the same three kinds as the default ones."""

from pathlib import Path

import pytest
from language_models import T5_MODEL

from dragon_baseline.errors import InputError
from dragon_baseline.settings import Settings

pytestmark = pytest.mark.slow

MODELS = {
    "retrieval_model": "sentence-transformers/all-MiniLM-L6-v2",
    "inference_model": "cross-encoder/nli-deberta-v3-xsmall",
    "reading_model": T5_MODEL,
}
SCHEMA = """
[fields.fracture]
type = "yes/no"
description = "a bone fracture"
[fields.bone]
type = "choice"
description = "the injured limb"
choices = ["arm", "leg"]
[fields.gap]
type = "number"
description = "the displacement"
unit = "mm"
[fields.drugs]
type = "phrases"
description = "medication"
"""
EXTRACT = "extract in.csv out.jsonl --schema mine.toml --text text"


@pytest.fixture(scope="module")
def models():
    from dragon_baseline.extraction.reading.networks import SmallModels

    return SmallModels(Settings(**MODELS))


@pytest.fixture(autouse=True)
def load_once(models, monkeypatch):
    monkeypatch.setattr("dragon_baseline.extraction.reading.networks.SmallModels", lambda _: models)


def test_each_kind_of_field_with_its_reader_and_evidence(desk):
    texts = [
        "Bone fracture of the left leg. Displacement: 0.4 cm. She takes aspirin tablets, and lives alone.",
        "The bone is broken in two. It is displaced by 7 mm.",
        "Bone fracture: No",
        " ",
    ]
    desk.write("mine.toml", SCHEMA)
    desk.write("in.csv", [{"id": f"r{number}", "text": text} for number, text in enumerate(texts)])
    assert MODELS["reading_model"] in desk.run(EXTRACT)
    plain, reworded, denied, empty = desk.read("out.jsonl")
    assert (plain["fracture"], plain["fracture_source"]) == ("yes", "rules")
    assert (plain["bone"], plain["bone_source"], plain["bone_evidence"]) == ("leg", "rules", texts[0][:30])
    assert (plain["gap"], plain["gap_evidence"]) == (4, "Displacement: 0.4 cm.")
    assert plain["drugs"] == ["She takes aspirin tablets"]
    assert (reworded["fracture"], reworded["fracture_evidence"]) == ("yes", "The bone is broken in two.")
    assert (reworded["gap"], reworded["gap_source"]) == (7, "question")
    assert reworded["fracture_source"] == "inference" and reworded["fracture_confidence"] < plain["fracture_confidence"]
    assert (denied["fracture"], denied["gap"], denied["drugs"]) == ("no", None, [])
    assert (empty["fracture"], empty["status"]) == (None, "empty")

    desk.run(f"{EXTRACT} --certainty")
    rows = desk.read("out.jsonl")
    assert [rows[at]["fracture_certainty"] for at in (0, 2)] == ["certainly present", "certainly absent"]

    desk.run(f"{EXTRACT} --keep-columns --review --html page.html")
    rows = desk.read("out.jsonl")
    assert [(row["text"], row["fracture_predicted"]) for row in rows] == list(
        zip(texts, ["yes", "yes", "no", None], strict=True)
    )
    assert [("fracture" in (row["review"] or "")) for row in rows[:3]] == [
        row["fracture_confidence"] < 0.8 for row in rows[:3]
    ]
    assert "<mark>The bone is broken in two.</mark>" in Path("page.html").read_text()


def test_a_row_has_its_columns_read_from_its_own_sentence(desk):
    size = 'columns.size = { type = "number", description = "the diameter", unit = "mm" }'
    organ = 'columns.organ = { type = "phrases", description = "In which organ is the cyst?" }'
    desk.write("mine.toml", f'[fields.cysts]\ntype = "rows"\ndescription = "each cyst"\n{size}\n{organ}')
    desk.write("in.csv", [{"text": "A cyst in the liver, diameter 2 cm. Thanks. A cyst in the kidney, diameter 9 mm."}])
    desk.run(EXTRACT)
    (row,) = desk.read("out.jsonl")
    assert [(own["size"], own["organ"]) for own in row["cysts"]] == [(20, ["liver"]), (9, ["kidney"])]


def test_checked_rows_teach_codes_that_no_report_spells_out(desk):
    field = 'type = "choice"\ndescription = "the depth of the wound"\nchoices = ["D1", "D2"]'
    desk.write("mine.toml", f"[fields.depth]\n{field}")
    depths = {"D1": "only scratches the skin", "D2": "goes down to the bone"}
    sites = ("hand", "foot", "knee", "elbow")
    checked = [{"text": f"The {s} wound {words}.", "depth": code} for code, words in depths.items() for s in sites]
    desk.write("checked.csv", [*checked, checked[0], {"text": "Not checked yet.", "depth": ""}])
    desk.write("in.csv", [{"text": f"The wound {words}."} for words in depths.values()])
    desk.run(EXTRACT)
    assert [row["depth"] for row in desk.read("out.jsonl")] == ["not stated"] * 2
    output = desk.run(f"{EXTRACT} --examples checked.csv")
    assert [(row["depth"], row["depth_source"]) for row in desk.read("out.jsonl")] == [(d, "examples") for d in depths]
    assert "depth: right in 8 of 8 checked rows, so in 63% to 100%" in output

    # With labels that nothing in the text explains, a row that served as its own example would still be right.
    desk.write("checked.csv", [row | {"depth": f"D{1 + (at + at // 4) % 2}"} for at, row in enumerate(checked)])
    assert int(desk.run(f"{EXTRACT} --examples checked.csv").partition("right in ")[2].split()[0]) <= 4


def test_the_question_model_is_only_for_the_fields_that_need_it(desk, models, monkeypatch):
    monkeypatch.setattr(models, "answers_questions", False)
    desk.write("in.csv", [{"text": "The bone is broken in two. It is displaced by 7 mm."}])
    desk.write("mine.toml", SCHEMA)
    assert T5_MODEL not in desk.run(EXTRACT)
    assert desk.read("out.jsonl")[0]["fracture_source"] == "inference"
    desk.write("mine.toml", SCHEMA.replace("a bone fracture", "Is a bone broken in pieces?"))
    asked, weigh = [], models.weigh
    monkeypatch.setattr(models, "weigh", lambda prompts, options: asked.extend(prompts) or weigh(prompts, options))
    assert T5_MODEL in desk.run(EXTRACT)
    assert asked and all("in pieces?" in str(prompt) for prompt in asked)


def test_a_download_is_announced_and_a_wrong_name_refused(models, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    small = dict.fromkeys(MODELS, MODELS["retrieval_model"])
    with caplog.at_level("INFO", "dragon_baseline"):
        (fetched := type(models)(Settings(**small))).fetch(for_questions=True)
    assert caplog.messages == [f"Downloading 0.1 GB, once: {MODELS['retrieval_model']} (0.1 GB)."]
    with pytest.raises(InputError, match="has no label 'entailment'"):
        fetched.entail([("A cyst.", "There is a cyst.")])
    with pytest.raises(InputError, match="is not on this machine and cannot be fetched"):
        type(models)(Settings(**small | {"reading_model": str(tmp_path / "missing")})).fetch(for_questions=True)
