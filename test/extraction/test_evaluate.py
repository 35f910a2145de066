import json
from pathlib import Path

import pandas as pd
import pytest

FINDINGS = (
    '[fields.mass]\ntype = "yes/no"\ndescription = "a mass"\n[fields.cyst]\ntype = "yes/no"\ndescription = "a cyst"\n'
)
VALUES = """
[fields.side]
type = "choice"
description = "the side"
choices = ["left", "right"]
[fields.size]
type = "number"
description = "the size"
unit = "mm"
[fields.lesions]
type = "rows"
description = "each lesion"
columns.size = { type = "number", description = "its size" }
columns.site = { type = "phrases", description = "its site" }
"""


@pytest.fixture
def desk(desk):
    desk.write("findings.toml", FINDINGS)
    desk.write("truth.csv", "id;Mass;cyst\n007;Ja;unknown\n7;nein;YES\n=1;1;\nd;0;no\n")
    desk.write("first.csv", "id,mass,cyst\nd,yes,yes\n007,yes,yes\n7,yes,no\n'=1,,no\n")
    desk.write("second.csv", "id,mass,cyst\nd,no,yes\n007,no,no\n7,no,yes\n'=1,yes,no\n")
    return desk


def test_unknown_is_left_out_and_a_missing_answer_is_no(desk):
    found = desk.scores("truth.csv first.csv --schema findings.toml")["results"][0]["findings"]
    assert [found["micro"][count] for count in ("tp", "fp", "fn", "tn")] == [1, 3, 2, 0]
    assert [found["fields"]["mass"][count] for count in ("tp", "fp", "fn")] == [1, 2, 1]
    assert (found["unknown_in_truth"], found["empty_in_truth"], found["empty_in_result"]) == (1, 1, 1)


def test_two_results_are_compared_point_by_point(desk):
    scores = desk.scores("truth.csv first.csv second.csv --schema findings.toml")
    compared = scores["results"][1]["against_first"]
    assert (compared["points"], compared["only_first_right"], compared["only_second_right"]) == (6, 1, 4)
    assert compared["mcnemar_p"] == pytest.approx(0.375)
    assert {"id": "7", "field": "cyst", "truth": "yes", "first": "no", "second": "yes"} in compared["changes"]
    assert "Exact McNemar test: p = 0.375" in desk.run("evaluate truth.csv first.csv second.csv --schema findings.toml")


def test_raters_get_kappa_and_their_disagreements(desk):
    labels, table = ["yes", "no", "unknown"], [[18, 2, 1], [3, 68, 2], [1, 1, 4]]
    pairs = [(labels[i], labels[j]) for i, row in enumerate(table) for j, count in enumerate(row) for _ in range(count)]
    for rater in (0, 1):
        desk.write(f"{rater}.csv", [{"nr": number, "Verschluss": pair[rater]} for number, pair in enumerate(pairs)])
    output = desk.run("evaluate 0.csv 1.csv --schema stroke-ct --raters")
    assert "0.768" in output and "Disagreements: 10" in output and "has no column for intracerebral" in output


def test_levels_of_certainty(desk):
    desk.write("truth.csv", "id,mass\na,Definitely present\nb,unlikely\nc,possible\nd,likely\n")
    desk.write(
        "first.csv",
        "id,mass,mass_certainty\na,yes,certainly present\nb,yes,likely\nc,no,unlikely\nd,unknown,possible\n",
    )
    found = desk.scores("truth.csv first.csv --schema findings.toml")["results"][0]["findings"]
    assert (found["micro"]["tp"], found["micro"]["fp"], found["unknown_in_result"]) == (1, 1, 1)
    assert found["same_level"]["value"] == 0.25


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("id,mass\n7,no\n", "first.csv: no column is named 'cyst'"),
        ("id,mass,cyst\n7,no,Secret text\n", "first.csv: column 'cyst': row 2 is not yes, no, unknown or a level"),
        ("id,mass,cyst\n7,no,no\n7,no,no\n", "first.csv: row 3: column 'id' repeats the id of row 2"),
        ("id,mass,cyst\nx,no,no\n", "truth.csv: no id is in it and in every result"),
        ("row,mass,cyst\n1,no,no\n", "first.csv has 1 rows and truth.csv 4"),
    ],
)
def test_a_wrong_file_gets_one_line(desk, result, message):
    desk.write("first.csv", result)
    assert desk.refusal("evaluate truth.csv first.csv --schema findings.toml").startswith(message)


def test_reports_that_a_result_lacks_are_named_in_a_warning(desk):
    desk.write("first.csv", "id,mass,cyst\n7,no,yes\n")
    scores = desk.scores("truth.csv first.csv --schema findings.toml")
    assert (scores["reports"], scores["warnings"][0]) == (
        1,
        "Not scored: 3 reports that first.csv lacks, and 0 that only it has.",
    )


def test_lists_of_phrases_however_they_were_saved(desk):
    cells = [["Crohn's disease", "no fever"], [], ["ataxia"]]
    frame = pd.DataFrame({"pmcid": [1, 2, 3], "GI": cells, "Neuro": [None, ["tremor"], []]})
    frame.to_parquet("published.parquet")
    frame.to_csv("lists.csv", index=False)
    pd.read_parquet("published.parquet").to_csv("arrays.csv", index=False)
    frame.to_json("records.jsonl", orient="records", lines=True)
    desk.write("typed.csv", "pmcid,GI,Neuro\n1,Crohn's disease; no fever,\n2,,tremor\n3,ataxia,\n")
    scores = desk.scores("published.parquet lists.csv arrays.csv records.jsonl typed.csv --schema case-report")
    for result in scores["results"]:
        assert (result["all_phrases"]["published"]["exact_match"], result["all_phrases"]["filled_cells"]) == (1, 3)
        assert result["all_phrases"]["always_empty"]["exact_match"] == pytest.approx(0.5)


def test_choices_numbers_and_rows(desk):
    desk.write("values.toml", VALUES)
    rows = [{"phrase": "Cyst", "size": 4, "site": "liver"}, {"phrase": "mass"}]
    answer = [{"phrase": "cyst", "site": ["liver"], "size": 4.0}]
    desk.write(
        "truth.csv", [{"id": 1, "side": "Left", "size": "4,5 mm", "lesions": json.dumps(rows)}, {"id": 2, "size": "7"}]
    )
    desk.write(
        "first.csv",
        [{"id": 1, "side": "left", "size": 4.5, "lesions": json.dumps(answer)}, {"id": 2, "side": "right", "size": 9}],
    )
    assert "say which with --empty-as" in desk.scores("truth.csv first.csv --schema values.toml")["warnings"][0]
    scores = desk.scores("truth.csv first.csv --schema values.toml --empty-as 'not stated'")
    side, size, lesions = scores["results"][0]["values"].values()
    assert (side["precision"]["value"], side["recall"]["value"]) == (0.5, 1)
    assert (size["same_cell"]["value"], size["mean_absolute_error"]) == (0.5, 1)
    assert (lesions["precision"]["value"], lesions["recall"]["value"]) == (1, 0.5)


def test_examples_hold_their_truth_and_overwrite_nothing(desk):
    desk.run("example case-report cases --reports 30")
    for report, truth in zip(desk.read("cases/reports.csv"), desk.read("cases/truth.csv"), strict=True):
        assert all(phrase in report["text"] for name in truth.keys() - {"id"} for phrase in json.loads(truth[name]))
    desk.run("example stroke-ct ct --language de --reports 60")
    found = desk.scores("ct/truth.csv ct/second-rater.csv --schema ct/schema.toml")["results"][0]["findings"]
    assert 0.5 < found["agreement"]["kappa"] < 0.9 and all(own["tp"] for own in found["fields"].values())
    assert "never overwritten" in desk.refusal("example stroke-ct ct")


def test_an_undefined_figure_says_so_and_why(desk):
    desk.write("truth.csv", "id,mass,cyst\na,no,yes\nb,no,no\n")
    desk.write("first.csv", "id,mass,cyst\na,no,no\nb,not stated,no\n")
    output = desk.run("evaluate truth.csv first.csv --schema findings.toml")
    assert [line.split().count("undefined") for line in output.splitlines() if line[:4] in ("mass", "cyst")][2:] == [
        3,
        1,
    ]
    assert "undefined where it has nothing to count" in output


def test_labels_as_databases_export_them(desk):
    desk.write("truth.csv", "id,mass,cyst\na,-1,Checked\nb,0,Unchecked\nc,99,Unchecked\n")
    desk.write("first.csv", "id,mass,cyst\na,yes,yes\nb,no,no\nc,yes,no\n")
    found = desk.scores("truth.csv first.csv --schema findings.toml --missing 99")["results"][0]["findings"]
    assert [found["micro"][count] for count in ("tp", "fp", "fn", "tn")] == [2, 0, 0, 3]


def test_rows_without_ids_are_matched_by_their_order(desk):
    """`predict` numbers them as a spreadsheet does, and the user may sort the result."""
    desk.write("truth.csv", [{"text": f"Report {n}", "mass": "no" if n else "yes"} for n in range(10)])
    desk.write("first.csv", "row,mass,confidence\n" + "".join(f"{n},{n == 2},0.9\n" for n in range(11, 1, -1)))
    found = desk.scores("truth.csv first.csv")["results"][0]["findings"]["micro"]
    assert (found["tp"], found["tn"]) == (1, 9)


KEPT = """text,mass,grade,size,signs,mass_predicted,mass_confidence,grade_predicted,grade_confidence,\
size_predicted,size_confidence,signs_predicted,a_predicted,a_confidence,b_predicted,b_confidence,note
Secret,yes,Low,4 mm,a|b,no,0.6,low,0.9,5,0.5,a; b,yes,0.9,yes,0.9,
Secret,no,,not stated,none,no,0.9,high,0.9,,0.5,b,no,0.9,yes,0.9,
"""


def test_a_result_that_kept_its_labels_is_scored_on_its_answers(desk):
    desk.write("kept.csv", KEPT)
    scores = desk.scores("kept.csv")
    found, values = scores["results"][0]["findings"], scores["results"][0]["values"]
    assert (found["micro"]["fn"], found["micro"]["tn"]) == (1, 1)
    assert (values["grade"]["same_cell"]["value"], values["size"]["mean_absolute_error"]) == (1, 1)
    assert values["signs"]["precision"]["value"] == pytest.approx(2 / 3)
    (warning,) = scores["warnings"]
    assert warning.startswith("Not scored for grade: 1 reports that have no label in kept.csv.")
    assert "Secret" not in json.dumps(scores)
    assert desk.scores("kept.csv kept.csv --schema findings.toml")["results"][0]["findings"] == found


def test_what_cannot_be_matched_is_refused(desk):
    desk.write("kept.csv", KEPT)
    desk.write("other.csv", "text,mass\nOne,yes\nTwo,no\n")
    assert "Name the column of ids with --id" in desk.refusal("evaluate other.csv kept.csv")
    assert "name a RESULT" in desk.refusal("evaluate other.csv")
    desk.write("entities.csv", "id,type,confidence,evidence,note\n7,size,0.9,3 mm,\n")
    assert "For a model of entities alone, predict with --keep-columns" in desk.refusal(
        "evaluate truth.csv entities.csv"
    )
    assert "pass --schema" in desk.refusal("evaluate truth.csv first.csv")


@pytest.mark.parametrize(("kind", "label"), [("classes", "side"), ("number", "total"), ("list", "findings")])
def test_what_predict_really_writes(desk, kind, label):
    """The truth is the model's own recorded answers, with the first one changed."""
    released = Path(__file__).parents[1] / "released/8902946"
    reports, answers = desk.read(str(released / "new.csv")), desk.read(str(released / f"models/{kind}-sparse.jsonl"))
    labels = [own[label] for own in answers]
    labels[0] = 999
    desk.write("sheet.csv", [{"text": report["text"], label: own} for report, own in zip(reports, labels, strict=True)])
    for flag, files in (("", "sheet.csv result.csv"), ("--keep-columns", "result.csv")):
        desk.run(f"predict {released}/models/{kind}-sparse sheet.csv result.csv {flag}")
        values = desk.scores(files)["results"][0]["values"]
        assert list(values) == [label]
        assert values[label]["same_cell"]["value"] == pytest.approx(1 - 1 / len(labels))


def test_a_field_of_phrases_that_the_truth_never_fills_still_has_its_published_figures(desk):
    desk.write("truth.csv", "id,GI,Neuro\n1,ileus,[]\n2,[],[]\n")
    desk.write("first.csv", "id,GI,Neuro\n1,ileus,tremor\n2,,\n")
    phrases = desk.scores("truth.csv first.csv --schema case-report")["results"][0]["phrases"]
    assert phrases["Neuro"]["published"]["hallucination_percent"] == 50
