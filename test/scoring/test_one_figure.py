"""The card, `validate`, `evaluate` and the labelling page count the same answers in the same way."""

import json
import re
from types import SimpleNamespace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sheets import command, study
from sources import table_of

import dragon_baseline
from dragon_baseline.answers.applying import write_result
from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.evaluating.evaluation import evaluate_fields
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import load_schema
from dragon_baseline.labelled.records import Columns, Record, read_sheet
from dragon_baseline.labelling.scores import Sample, Scorer
from dragon_baseline.models.confidence import Calibration, Prediction
from dragon_baseline.models.description import Description, Part
from dragon_baseline.models.findings import to_findings
from dragon_baseline.models.predicting import prepare_predicting
from dragon_baseline.models.tested import Tested
from dragon_baseline.models.validating import validate_table
from dragon_baseline.scoring.figures import measure
from dragon_baseline.tables.reading import open_table
from dragon_baseline.task.cases import Case
from dragon_baseline.task.spans import Span

TEXT = "alpha beta gamma delta"
PLACES = [[*word.span(), "x"] for word in re.finditer(r"\w+", TEXT)]
FIELDS = {
    'type = "yes/no"': st.booleans(),
    'type = "choice"\nchoices = ["left", "right", "both"]': st.sampled_from(["left", "right", "both", None]),
    'type = "ordered"\nchoices = ["small", "fair", "big"]': st.sampled_from(["small", "fair", "big"]),
    'type = "number"': st.sampled_from([0, 2.5, 20, 21, None]),
    'type = "number"\ntolerance = "5%"': st.sampled_from([0, 2.5, 20, 21, None]),
    'type = "phrases"': st.lists(st.sampled_from(PLACES), unique_by=tuple).map(sorted),
}
EVERY_VALUE = [[True, False], ["left", "right", "both", None], ["small", "fair", "big"], [1], [1], [PLACES]]


def cell(field, value):
    return "not stated" if value is None else json.dumps(value) if isinstance(value, list) else field.spell(value)


@st.composite
def answered_reports(draw):
    keys = draw(st.sampled_from(list(FIELDS)))
    confidences, patients = st.integers(50, 100).map(lambda own: own / 100), st.sampled_from(["", "p1", "p2", "p3"])
    return keys, draw(st.lists(st.tuples(FIELDS[keys], FIELDS[keys], confidences, patients), min_size=2, max_size=12))


def as_predictions(labels, value, confidence):
    if labels.kind is Kind.ENTITIES:
        return [Prediction(Span("x", PLACES.index(own), PLACES.index(own) + 1), confidence) for own in value]
    return [Prediction(labels.to_labels(0, {0: value})[0], confidence)]


@settings(max_examples=40, phases=[Phase.generate])  # shrinking would take minutes
@given(answered_reports())
def test_the_four_places_agree(tmp_path_factory, drawn):
    keys, rows = drawn
    (schema := tmp_path_factory.mktemp("schema") / "s.toml").write_text(f'[fields.x]\ndescription = "x"\n{keys}')
    field = load_schema(str(schema)).fields["x"]
    # The labels that a model would have, which has seen every class.
    seen = [*EVERY_VALUE[list(FIELDS).index(keys)], *(true for true, *_ in rows)]
    training = table_of(["text", "x"], [[TEXT, cell(field, value)] for value in seen])
    sheet = read_sheet(training, Columns(["text"], ["x"]), {"x": field})
    ((labels, values),) = sheet.columns
    truth = list(values.values())[-len(rows) :]
    predictions = [as_predictions(labels, value, confidence) for _, value, confidence, _ in rows]

    records = [Record(Case(str(at), [], truth[at]), "", row[3], [TEXT]) for at, row in enumerate(rows)]
    known = np.ones((len(rows), 1), dtype=bool)
    card = measure(Tested(labels, None, records, predictions, known, np.arange(len(rows))).compared(0))

    part = Part(folder="part-1", labels=labels, calibrations=[Calibration()], score=card.score)
    description = Description(name="x", texts=sheet.texts, id_column=None, columns=["x"], parts=[part])

    def findings(reports, evidence):
        return [to_findings(labels, [TEXT], predictions[int(text.split()[-1])], 0) for (text,) in reports]

    model = SimpleNamespace(description=description, profile=None, findings=findings)
    columns = ["text", "x", "patient"]
    table = table_of(columns, [[f"{TEXT} {at}", cell(field, row[0]), row[3]] for at, row in enumerate(rows)][::-1])
    (validated,) = validate_table(model, table, Columns([], [], group="patient")).overall.labels

    write_result(
        result := schema.with_name("result.csv"), prepare_predicting(model, table, ResultOptions(keep_columns=True))
    )
    asked = Columns([], [], group="patient")
    evaluation = evaluate_fields("s", load_schema(str(schema)), [open_table(result)] * 2, asked)
    (evaluated,) = evaluation.results[0].labels

    # The page weighs its sample, but it starts from the same counts.
    labelled, answers, _, patients = zip(*rows, strict=True)
    ones = np.ones(len(rows))
    page = Scorer(Sample(field, field.nothing, labelled, ones, patients, np.arange(len(rows)), ones))
    found, missed, false = page.matches(answers).sum(axis=0)
    if total := 2 * found + missed + false:
        assert card.findings.f1.value == pytest.approx(2 * found / total)
    else:
        assert card.findings.f1 is None

    assert card.model_dump() == validated.model_dump()
    # A result has one confidence for all of a report's entities.
    rated = {
        "calibration_error": 1,
        "bins": 1,
        "sure_answers": 1,
        "right_when_sure": 1,
        "score": {"share_right", "mean_confidence"},
    }
    left_out = {name: own == 1 or own for name, own in rated.items()} if field.kind is Kind.ENTITIES else {}
    assert card.model_dump(exclude=left_out) == evaluated.model_dump(exclude=left_out)


@pytest.mark.parametrize(("tolerance", "right"), [(None, 0.5), ("5%", 1), (1, 1), ("0,5", 0.5)])
def test_a_number_is_right_if_it_is_equal_or_within_the_tolerance(tolerance, right):
    truth, result = pd.DataFrame({"size": [20, 7, *[None] * 8]}), pd.DataFrame({"size": [21, 7, *[None] * 8]})
    evaluation = dragon_baseline.evaluate(truth, result.assign(size_confidence=0.9), tolerance=tolerance)
    (figures,) = evaluation.results[0].labels
    assert (figures.right.value, figures.findings.f1.value, figures.score.reports) == (right, right, 2)


def test_a_real_model_has_the_same_figures_in_validate_and_evaluate(study_model):
    frame = study(90)[60:].assign(site=["north", "south"] * 15)
    frame.loc[[60, 61, 70], ["cyst", "side", "size"]] = "Ja", "both", "9 mm"
    validated = dragon_baseline.validate(study_model, frame, by="site")
    (evaluated,) = dragon_baseline.evaluate(frame, study_model.predict(frame)[::-1], by="site").results
    assert [own.right.value < 1 for own in evaluated.labels] == [True, True, True, False, False, False]
    for one, other in zip(
        [validated.overall, *validated.subgroups], [evaluated.overall, *evaluated.subgroups], strict=True
    ):
        assert [(own.score.interval, own.right, own.findings.f1, own.patient_count) for own in one.labels[:4]] == [
            (own.score.interval, own.right, own.findings.f1, own.patient_count) for own in other.labels[:4]
        ]
    assert evaluated.labels[0].patient_count == 15


@pytest.mark.parametrize("page", ["validate", "evaluate"])
def test_a_page_has_the_plots_and_the_table_for_a_paper(study_model, tmp_path, monkeypatch, browser_page, page):
    monkeypatch.chdir(tmp_path)
    study(90)[60:].assign(site=["north", "<b>south"] * 15).to_csv("new.csv", index=False)
    assert command("predict", study_model.folder, "new.csv", "result.csv", "--no-evidence") == 0
    files = (study_model.folder, "new.csv") if page == "validate" else ("new.csv", "result.csv")
    assert command(page, *files, "--by", "site", "--html", "page.html") == 0
    browser_page.goto((tmp_path / "page.html").as_uri())
    rows = [
        row.locator("td").all_inner_texts()[:4] for row in browser_page.locator("table").first.locator("tbody tr").all()
    ]
    assert rows[:3] == [
        ["cyst", "All", "30", "15"],
        ["cyst", "site: <b>south", "15", "15"],
        ["cyst", "site: north", "15", "15"],
    ]
    links = browser_page.get_by_role("link", name="Save as SVG").all()
    drawings = [ElementTree.fromstring(unquote(link.get_attribute("href").partition(",")[2]).strip()) for link in links]
    assert [own.get("aria-label") for own in drawings[:3]] == ["ROC curve", "Precision and recall", "Calibration"]
    with browser_page.expect_download() as download:
        links[0].click()
    assert download.value.suggested_filename == "cyst ROC curve.svg"
