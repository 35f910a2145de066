"""A new type of field is one file, and then works with a model, with `extract` and in a study."""

import runpy
from pathlib import Path

import pandas as pd
import pytest
from language_models import faulty_server
from sources import table_of

import dragon_baseline
from dragon_baseline.fields.field import TYPES
from dragon_baseline.fields.schema import load_schema
from dragon_baseline.labelling.creating import create_study
from dragon_baseline.labelling.finishing import FinishOptions, finish
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.study import Study
from dragon_baseline.settings import Settings

SHARES = [5 + 7 * number % 90 for number in range(40)]
FRAME = pd.DataFrame({"text": [f"Day {n}. The stenosis is {own} percent." for n, own in enumerate(SHARES, start=200)]})


@pytest.fixture
def schema(tmp_path):
    runpy.run_path(Path(__file__).with_name("percentage.py"))
    (tmp_path / "schema.toml").write_text('[fields.stenosis]\ntype = "percentage"\ndescription = "the stenosis"')
    yield tmp_path / "schema.toml"
    del TYPES["percentage"]


def test_a_model_learns_it_and_is_scored_by_its_rule(schema, tmp_path):
    labelled = FRAME.assign(stenosis=[f"{own}%" for own in SHARES])
    dragon_baseline.fit(labelled, tmp_path / "model", text="text", schema=schema, learners="sparse")
    truth = pd.DataFrame({"text": ["Day 300. The stenosis is 48 percent."], "stenosis": "half"})
    result = dragon_baseline.predict(tmp_path / "model", truth)
    assert list(result.stenosis) == ["48%"]
    assert dragon_baseline.validate(tmp_path / "model", truth).overall.labels[0].right.value == 1
    assert dragon_baseline.evaluate(truth, result, schema=schema).results[0].labels[0].right.value == 1


def test_extract_fills_it(schema):
    with faulty_server(lambda _: '{"answer": {"value": 5, "quote": "The stenosis is 5 percent."}}') as (url, _):
        result = dragon_baseline.extract(FRAME[:1], schema, llm="any", llm_url=url)
    assert (result.stenosis[0], result.stenosis_source[0]) == ("5%", "llm")


def test_a_study_takes_it_over_and_finishes_it(schema, tmp_path):
    rows = [[text, f"{own}%" * (at < 35)] for at, (text, own) in enumerate(zip(FRAME.text, SHARES, strict=True))]
    create_study(tmp_path / "study", table_of(["text", "stenosis"], rows), ["text"], seed=0)
    Loop(study := Study(tmp_path / "study")).set_fields(load_schema(str(schema)), "reader")
    finished = finish(study, FinishOptions(Settings(learners=["sparse"])))
    sheet = pd.read_excel(study.folder / finished.sheet, engine="calamine")
    assert list(sheet.stenosis) == [f"{own}%" for own in SHARES]
    assert list(sheet.stenosis_source) == ["person"] * 35 + ["model"] * 5
