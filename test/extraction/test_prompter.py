"""What the prompter makes of replies. A scripted model gives those that no real one gives on demand."""

from pathlib import Path

import numpy as np
import pytest
from jsonschema import validate

from dragon_baseline.extraction import request
from dragon_baseline.llm.base import LanguageModel, Reply

SCHEMAS = {
    "mass": 'type = "yes/no"\ndescription = "a mass"',
    "drugs": 'type = "phrases"\ndescription = "drugs"',
    "size": 'type = "number"\ndescription = "the size"\nunit = "mm"',
    "side": 'type = "choice"\ndescription = "the side"\nchoices = ["left", "right"]',
}


class ScriptedModel(LanguageModel):
    """`script` gets a prompt, a seed and a form. It gives a label's weights or a reply, or None to fail."""

    name, context = "scripted", 4096

    def __init__(self):
        self.script, self.prompts = None, []

    def show(self, prompt):
        return prompt.plain()

    def count(self, text):
        return len(text.split())

    def copy_to(self, folder):
        raise NotImplementedError

    def weigh(self, prompts, options):
        self.prompts += prompts
        weights = [self.script(prompt, 0, None) for prompt in prompts]
        return [_shares(w, own) for w, own in zip(weights, options, strict=True)]

    def generate(self, prompts, schema, *, most_tokens, temperature=0.0, seed=0):
        self.prompts += prompts
        values = [self.script(prompt, seed, schema) for prompt in prompts]
        for value in filter(None, values):
            validate(value, schema)
        return [Reply(value) if value else Reply(problem="the server cannot be reached") for value in values]


def _shares(weights, options):
    return weights and np.array([weights.get(option, 0.0) for option in options])


@pytest.fixture
def model(monkeypatch):
    scripted = ScriptedModel()
    monkeypatch.setattr(request, "open_language_model", lambda *_: scripted)
    return scripted


def extract(desk, fields, texts, flags="", exit_code=0):
    desk.write("mine.toml", "".join(f"[fields.{name}]\n{SCHEMAS[name]}\n" for name in fields.split()))
    desk.write("in.csv", [{"id": f"r{number}", "text": text} for number, text in enumerate(texts)])
    desk.output = desk.run(f"extract in.csv out.jsonl --schema mine.toml --text text --llm any {flags}", exit_code)
    return desk.read("out.jsonl") if Path("out.jsonl").exists() else None


def sees_a_mass(prompt, *_):
    return {"yes": 0.9, "no": 0.1} if "big mass" in prompt.text else {"yes": 0.2, "no": 0.8}


def test_a_phrase_that_is_not_in_the_report_is_dropped_and_counted(desk, model):
    model.script = lambda *_: {"answer": ["metformine", "ASPIRIN 80 mg.", "aspirin 8"]}
    first, second, empty = extract(desk, "drugs", ["Geen medicatie", "Takes aspirin\n80 mg daily", " "])
    assert (first["drugs"], first["dropped_phrases"]) == ([], 3)
    assert (second["drugs"], second["dropped_phrases"], second["status"]) == (["aspirin\n80 mg"], 2, "ok")
    assert (empty["drugs"], empty["status"]) == (None, "empty")
    assert "dropped as not in the report: 5" in desk.output


@pytest.mark.parametrize(("value", "kept"), [(12, 12), (1.2, 1.2), (13, None)])
def test_a_number_must_be_in_the_report_in_some_unit(desk, model, value, kept):
    model.script = lambda *_: {"answer": {"value": value, "quote": ""}}
    (row,) = extract(desk, "size", ["Seen in 2019. The cyst is 1,2 cm."])
    assert (row["size"], row["dropped_phrases"]) == (kept, int(not kept))
    assert row["size_evidence"] == ("The cyst is 1,2 cm." if kept else None)


@pytest.mark.parametrize("position", [0, 150, 300])
def test_a_long_report_is_read_in_windows_and_gives_its_evidence(desk, model, position):
    model.script, model.context = sees_a_mass, 400
    sentences = [f"Slice {number} is clear." for number in range(300)]
    sentences.insert(position, "There is a big mass.")
    (row,) = extract(desk, "mass", [" ".join(sentences)])
    assert (row["mass"], row["mass_evidence"]) == ("yes", "There is a big mass.")
    assert all(model.measure(prompt) <= 400 for prompt in model.prompts)


def test_an_unread_window_is_not_taken_for_a_no(desk, model):
    model.script, model.context = lambda prompt, *_: None if "Last" in prompt.text else sees_a_mass(prompt), 400
    filler = "All is clear. " * 300
    unread, found = extract(desk, "mass", [f"{filler}Last.", f"A big mass. {filler}Last."], exit_code=1)
    assert [(row["mass"], row["status"]) for row in (unread, found)] == [(None, "failed"), ("yes", "incomplete")]


def test_a_list_gets_more_room_only_while_it_is_full_of_good_phrases(desk, model):
    drugs = [f"drug {number}" for number in range(20)]

    def script(prompt, seed, form):
        return {
            "answer": (drugs if "drug 1" in prompt.text else ["none"] * 99)[: form["properties"]["answer"]["maxItems"]]
        }

    model.script = script
    many, looping = extract(desk, "drugs", [", ".join(drugs), "Takes none."])
    assert (many["drugs"], many["status"], looping["drugs"]) == (drugs, "ok", ["none"])
    assert len(model.prompts) == 3 + 1


def test_repeats_give_the_mode_and_the_consistency(desk, model):
    runs = [("no", "left", ["a", "b"]), ("yes", "left", ["a"]), ("yes", "left", ["c", "a"])]

    def script(prompt, seed, form):
        mass, side, drugs = runs[seed]
        return {"mass": {"value": mass, "quote": "b c"}, "side": {"value": side, "quote": "elsewhere"}, "drugs": drugs}

    model.script = script
    (row,) = extract(desk, "mass side drugs", ["a b c"], "--strategy unified --repeats 3")
    assert (row["mass"], row["mass_consistency"], row["mass_evidence"]) == ("yes", 0.667, "b c")
    assert (row["side"], row["side_consistency"], row["side_evidence"]) == ("left", 1, None)
    assert (row["drugs"], row["drugs_consistency"]) == (["a"], 0.333)
    assert "all runs agree on 1 of 3 answers" in desk.output


def test_temperature_draws_labels_by_their_probability(desk, model):
    model.script = lambda *_: {"yes": 0.2, "no": 0.8}
    texts = [f"Report {number}" for number in range(200)]
    drawn, again, coldest = (
        [row["mass"] for row in extract(desk, "mass", texts, f"--temperature {heat}")] for heat in (1, 1, 0)
    )
    assert 25 <= drawn.count("yes") <= 55 and drawn == again and "yes" not in coldest


def test_levels_of_certainty_amount_to_yes_no_and_unknown(desk, model):
    model.script = lambda prompt, *_: {prompt.text: 1.0}
    rows = extract(desk, "mass", ["unlikely", "possible", "likely"], "--certainty")
    assert [(row["mass"], row["mass_certainty"]) for row in rows] == [
        ("no", "unlikely"),
        ("unknown", "possible"),
        ("yes", "likely"),
    ]


def test_a_guideline_reaches_the_prompts_of_its_own_fields(desk, model):
    model.script = lambda *_: {"no": 1.0, "not stated": 1.0}
    desk.write("rules.txt", "General rule.\n# side\nRule of sides.")
    extract(desk, "mass side", ["Nothing."], "--guideline rules.txt")
    assert [("General rule." in p.plain(), "Rule of sides." in p.plain()) for p in model.prompts] == [
        (True, False),
        (True, True),
    ]


def test_headings_keep_sections_from_fields(desk, model):
    model.script = lambda *_: {"answer": ["ataxia", "deafness"]}
    desk.write("in.jsonl", '{"text": {"Neurological findings:": "Has ataxia.", "Discussion": "Others had deafness."}}')
    flags = "--llm any --strategy heading-filtered --prompt few-shot"
    desk.run(f"extract in.jsonl out.jsonl --schema case-report --text text {flags}")
    (row,) = desk.read("out.jsonl")
    assert (row["row"], row["Neuro"], row["GI"], len(model.prompts)) == ("1", ["ataxia"], [], 2)
    assert '["brisk reflexes"]' in model.prompts[0].examples[0].reply


def test_an_interrupted_run_resumes_unless_its_options_changed(desk, model):
    def interrupted(prompt, *_):
        if prompt.text == "Report 17":
            raise KeyboardInterrupt
        return sees_a_mass(prompt)

    texts = [f"Report {number}" for number in range(20)]
    for flags, asked, note in (("", 4, "Going on after 16 of 20"), ("--temperature 0.1", 20, "starts anew")):
        model.script = interrupted
        assert extract(desk, "mass", texts, exit_code=130) is None
        model.script, model.prompts = sees_a_mass, []
        assert [row["id"] for row in extract(desk, "mass", texts, flags)] == [f"r{number}" for number in range(20)]
        assert len(model.prompts) == asked and note in desk.output
        Path("out.jsonl").unlink()
        assert sorted(path.name for path in Path().iterdir()) == [".out.jsonl.written", "in.csv", "mine.toml"]


def test_failed_reports_are_marked_and_tried_again(desk, model):
    texts = ["Clear", "A big mass", "Clear too"]
    model.script = lambda prompt, *_: None if "big" in prompt.text else sees_a_mass(prompt)
    assert [row["status"] for row in extract(desk, "mass", texts, exit_code=1)] == ["ok", "failed", "ok"]
    model.script, model.prompts = sees_a_mass, []
    assert [row["mass"] for row in extract(desk, "mass", texts)] == ["no", "yes", "no"]
    assert len(model.prompts) == 1


def test_a_run_stops_when_the_model_keeps_failing(desk, model):
    model.script = lambda *_: None
    assert extract(desk, "drugs", [f"Report {number}" for number in range(100)], exit_code=1) is None
    assert len(model.prompts) == 24 and "the server cannot be reached" in desk.output


def test_confidences_are_the_models_own_and_empty_where_it_gives_none(desk, model):
    model.script = lambda prompt, _, form: {"answer": ["mass"]} if form else sees_a_mass(prompt)
    (row,) = extract(desk, "mass drugs", ["A big mass"])
    assert (row["mass_confidence"], row["mass_source"], row["drugs_confidence"]) == (0.9, "llm", None)


def test_checked_rows_become_examples_in_the_prompt(desk, model):
    model.script = sees_a_mass
    desk.write("checked.csv", [{"text": "A lump.", "Mass": "Ja"}, {"text": "Not checked.", "Mass": ""}])
    extract(desk, "mass", ["Clear"], "--examples checked.csv")
    assert [(own.text[:7], own.reply) for own in model.prompts[0].examples] == [("A lump.", "yes")]


def test_a_patients_row_comes_from_the_report_that_decides(desk, model):
    model.script = lambda prompt, *_: (
        {prompt.text.split()[-1]: 1.0} if "side" in prompt.question else sees_a_mass(prompt)
    )
    reports = [
        ("a", "2024-02-01", "Clear right"),
        ("b", "2024-01-01", "Clear left"),
        ("a", "2024-01-01", "big mass left"),
    ]
    desk.write("mine.toml", "".join(f"[fields.{name}]\n{SCHEMAS[name]}\n" for name in ("mass", "side")))
    desk.write("in.csv", [dict(zip(("who", "day", "text"), report, strict=True)) for report in reports])
    desk.run("extract in.csv out.csv --schema mine.toml --text text --llm any --per who --date day")
    shown = ("who", "reports", "mass", "mass_date", "mass_evidence", "side", "side_report")
    assert [[row[column] for column in shown] for row in desk.read("out.csv")] == [
        ["a", "2", "yes", "2024-01-01", "big mass left", "right", "1"],
        ["b", "1", "no", "2024-01-01", "", "left", "2"],
    ]


def entity(phrase, status="positive", **details):
    own = [{"kind": kind, "phrase": words} for kind, words in details.items()]
    return {"phrase": phrase, "cat": "pf", "dx_status": status, "dx_certainty": "definitive", "details": own}


@pytest.mark.parametrize("can_group", [True, False])
def test_both_stages_of_lunguage_with_a_model(desk, model, can_group):
    def script(prompt, seed, form):
        if "answer" not in form["properties"]:
            episodes = dict(zip(form["properties"], (3, 3, 7), strict=True))
            return can_group and {
                n: {"group": "Collapse" if n == "2" else "fluid", "episode": e} for n, e in episodes.items()
            }
        if "resolved" in prompt.text:
            return {"answer": [entity("effusion", "negative", improved="resolved")]}
        assert "effusion (pf), collapse (pf)" in prompt.question
        return {
            "answer": [
                entity("collapse", evidence="right effusion"),
                entity("effusion", location="right", severity="huge"),
                entity("mass"),
            ]
        }

    model.script = script
    texts = ["No left effusion. Right effusion. It suggests collapse.", "The effusion resolved."]
    desk.write("in.csv", [{"p": "a", "d": f"2024-01-0{day + 1}", "text": text} for day, text in enumerate(texts)])
    desk.run("extract in.csv out.jsonl --schema lunguage --text text --patient p --date d --llm any", 1 - can_group)
    rows = desk.read("out.jsonl")
    columns = ("sent_idx", "normed_ent", "location", "severity", "evidence", "associate", "dropped_phrases")
    assert [tuple(row[column] for column in columns) for row in rows[:2]] == [
        (2, "pleural effusion", "right", "", "", "collapse, idx2", 2),
        (3, "atelectasis", "", "", "effusion, idx1", "", 2),
    ]
    group, status = ("fluid", "ok") if can_group else ("effusion right", "failed")
    places = [(row["entity_group"], row["temporal_group"], row["status"]) for row in rows]
    assert places == [(group, 1, status), ("collapse", 1, status), (group, 2, status)]
