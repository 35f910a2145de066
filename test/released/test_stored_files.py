"""What an earlier release stored opens whole and gives the same answers. Only public names are used here."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from dragon_baseline import DragonBaseline, load

RELEASED = Path(__file__).parent / "8902946"
SHARED = Path(__file__).parents[3] / "shared" / "released"
PREDICTIONS = "nlp-predictions-dataset.json"
JOB = "Task901-fold0"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared/released")


@pytest.fixture
def dragon(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dragon", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_module("dragon_baseline", run_name="__main__")
        assert not stop.value.code

    return run


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Work in a copy of the fixtures, as their paths are relative and some commands change them."""
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copy"))


def read(path):
    text = Path(path).read_text(encoding="utf-8")
    return list(map(json.loads, text.splitlines())) if Path(path).suffix != ".json" else json.loads(text)


def assert_kept(old, new, place="", tolerance=3e-4):
    """The new value holds all of the old one. An object may have gained keys, and another CPU may round otherwise."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place}/{key}"
            assert_kept(value, new[key], f"{place}/{key}", tolerance)
    elif isinstance(old, list):
        assert len(old) == len(new), place
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{place}/{index}", tolerance)
    else:
        assert new == (pytest.approx(old, rel=1e-3, abs=tolerance) if isinstance(old, float) else old), place


def with_todays_names(rows):
    """The details of a model's only label now carry its name too."""
    label = list(rows[0])[1]
    details = (
        ()
        if label == "type"
        else ("confidence", "probability", "evidence", "evidence_start", "evidence_end", "evidence_column")
    )
    return [{f"{label}_{name}" if name in details else name: cell for name, cell in row.items()} for row in rows]


def without_intervals(figures):
    if isinstance(figures, dict):
        return {key: without_intervals(own) for key, own in figures.items() if key not in ("low", "high")}
    return list(map(without_intervals, figures)) if isinstance(figures, list) else figures


def saved_models():
    for answers in [*sorted(RELEASED.glob("models/*.jsonl")), *sorted(SHARED.glob("**/models/*.jsonl"))]:
        marks = [] if answers.stem.endswith("sparse") else [pytest.mark.slow]
        yield pytest.param(answers, id=f"{answers.parents[1].name}-{answers.stem}", marks=marks)


@pytest.mark.parametrize("answers", list(saved_models()))
def test_a_saved_model_gives_the_same_answers(dragon, answers, tmp_path):
    folder, released = answers.with_suffix(""), read(answers)
    evidence = "--evidence" if any("evidence" in column for column in released[0]) else "--no-evidence"
    dragon("predict", folder, answers.parents[1] / "new.csv", tmp_path / "now.jsonl", evidence)
    assert_kept(with_todays_names(released), read(tmp_path / "now.jsonl"))
    assert load(folder).score.value == read(folder / "model.json")["score"]["value"]


@pytest.mark.slow
def test_a_checkpoint_of_the_upstream_class_gives_the_same_answers(copy):
    algorithm = DragonBaseline(Path("numbered"), Path("output"), Path("numbered"))
    algorithm.load()
    predicted = algorithm.predict(df=algorithm.df_test)
    assert predicted.to_dict("records") == read(f"numbered/output/{PREDICTIONS}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "run"),
    [
        ("numbered", "numbered/output"),
        (f"suite/input/{JOB}", f"results/sparse/{JOB}"),
        (f"suite/input/{JOB}", f"results/encoder/{JOB}"),
        pytest.param(SHARED / "job", SHARED / "run", marks=needs_shared, id="shared"),
        pytest.param(SHARED / "ac2e780/job", SHARED / "ac2e780/run", marks=needs_shared, id="shared-ac2e780"),
    ],
)
def test_a_recorded_plan_is_followed(dragon, copy, job, run):
    dragon("run", job, "again", "--plan", f"{run}/run.json")
    old, new = read(f"{run}/run.json"), read("again/run.json")
    assert old["selected"]["weights"].keys() == new["selected"]["weights"].keys()
    assert new["selected"]["validation_score"] >= old["selected"]["validation_score"] - 0.02
    if "ac2e780" in str(run):  # whose sparse learner reads as today's does
        assert_kept(read(f"{run}/{PREDICTIONS}"), read(f"again/{PREDICTIONS}"))
    assert old.keys() <= new.keys()
    assert old["candidates"][0].keys() <= new["candidates"][0].keys()


@pytest.mark.parametrize("folder", [RELEASED, pytest.param(SHARED, marks=needs_shared)], ids=["own", "shared"])
def test_a_settings_file_is_accepted(dragon, folder, tmp_path):
    model, table = RELEASED / "models/yes-no-sparse", RELEASED / "new.csv"
    dragon("predict", model, table, tmp_path / "now.jsonl", "--settings", folder / "settings.toml")
    assert_kept(with_todays_names(read(f"{model}.jsonl")), read(tmp_path / "now.jsonl"))


def test_predict_goes_on_from_a_partial_result(dragon, copy):
    released, partial = read("predicted.jsonl"), Path("predicted.jsonl.partial")
    header, first, second, *_ = read(partial)
    first[0][0] = released[0]["fluid"] = {"ja": "nee", "nee": "ja"}[first[0][0]]  # shows that the row is not redone
    released[0]["probability"] = 1 - released[0]["probability"]
    partial.write_text("".join(f"{json.dumps(line)}\n" for line in (header, first, second)))
    Path("predicted.jsonl").unlink()  # an interrupted run has no result yet
    dragon("predict", "models/yes-no-sparse", "new.csv", "predicted.jsonl")
    assert_kept(with_todays_names(released), read("predicted.jsonl"))


@pytest.mark.slow
def test_extract_goes_on_from_a_partial_result(dragon, copy):
    released, partial = pd.read_csv("extracted.csv"), Path("extracted.csv.partial")
    lines = read(partial)
    lines[1][1][0][0]["dropped_phrases"] = released.loc[0, "dropped_phrases"] = 999  # shows that it is not redone
    partial.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    options = "--schema schema.toml --text text --llm models/yes-no-prompt/prompt/llm"
    Path("extracted.csv").unlink()
    dragon("extract", "new.csv", "extracted.csv", *options.split())
    pd.testing.assert_frame_equal(pd.read_csv("extracted.csv")[released.columns], released)


def test_evaluate_reads_the_schema_and_writes_the_same_figures(dragon, copy):
    tables = ["truth.csv", "first-rater.csv", "second-rater.csv"]
    dragon("evaluate", *tables, "--schema", "schema.toml", "--json", "now.json", "--empty-as", "not stated")
    old, new = read("evaluated.json"), read("now.json")
    assert_kept(without_intervals(old) | {"warnings": new["warnings"]}, new)
    old, new = (own["results"][0]["findings"]["micro"] for own in (old, new))
    assert_kept(old["f1"], new["stroke_ct"]["f1_of_bounds"])


def test_compare_reads_the_job_records_and_writes_the_same_figures(dragon, copy):
    dragon("compare", "suite", "results/sparse", "results/encoder", "--resamples", 200, "--json", "now.json")
    assert_kept(read("compared.json"), read("now.json"), tolerance=0.005)  # the bootstrap may draw otherwise
    assert read(f"results/sparse/{JOB}/job.json")["algorithm"]["digest"] in Path("now.json").read_text()
