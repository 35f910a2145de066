"""The official scorer is the reference, through its files, as its loader has quirks of its own."""

import json
import tempfile
from pathlib import Path

import pytest
from dragon_eval import DragonEval
from hypothesis import assume, given
from hypothesis import strategies as st

from dragon_baseline.benchmark.scoring.scores import official_metrics, score_jobs
from dragon_baseline.files import write_json
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.task.suite import JobName, Suite

pytestmark = pytest.mark.filterwarnings("ignore")

scores = st.sampled_from([0, 0.25, 0.5, 0.5001, 1.0, -2.0, 3.5])
numbers = st.integers(-500, 5000).map(lambda tenths: tenths / 10)
numerals = st.sampled_from(["0", "1", "2", "10", "02"])
names = st.sampled_from(["contradiction", "entailment", "neutral", "Zebra"])
tags = st.sampled_from(["O", "O", "B-<A>", "I-<A>", "B-b c", "I-b c", "I-1-x"])
tag_lists = st.lists(
    st.sampled_from(["B-1-x", "I-1-x", "B-11-x", "I-11-x", "B-2-y z", "I-2-y z", "B-x"]), unique=True, max_size=3
)


def slots(truth, prediction, count=3):
    return st.tuples(*(st.lists(side, min_size=count, max_size=count) for side in (truth, prediction)))


def words(truth, prediction):
    return st.integers(1, 6).flatmap(lambda count: slots(truth, prediction, count))


CASES = [
    ("Task001_adhesion_clf", L.BINARY, st.tuples(st.booleans(), scores)),
    ("Task016_recist_lesion_size_presence_clf", L.MULTI_BINARY, slots(st.booleans(), scores)),
    ("Task015_colon_pathology_clf", L.MULTI_BINARY, slots(st.booleans(), scores)),
    ("Task009_pdac_diagnosis_clf", L.CLASS, st.tuples(names, names)),
    ("Task013_pathology_tissue_origin_clf", L.CLASS, st.tuples(numerals, numerals)),
    ("Task018_osteoarthritis_clf", L.MULTI_CLASS, slots(numerals | names, numerals | names)),
    ("Task010_prostate_radiology_clf", L.CLASS, st.tuples(numerals, numerals)),
    ("Task014_textual_entailment_clf", L.CLASS, st.tuples(names, names)),
    ("Task021_psad_reg", L.NUMBER, st.tuples(numbers, numbers | st.none())),
    ("Task024_recist_lesion_size_reg", L.MULTI_NUMBER, slots(numbers | st.none(), numbers | st.none())),
    ("Task025_anonymisation_ner", L.TAGS, words(tags, tags)),
    ("Task028_skin_pathology_ner", L.MULTI_TAGS, words(tag_lists.map(lambda own: own or ["O"]), tag_lists)),
]


@pytest.mark.parametrize(("task", "label_type", "case"), CASES, ids=[row[0] for row in CASES])
@given(data=st.data())
@pytest.mark.slow
def test_scores_equal_the_official_ones(task, label_type, case, data):
    pairs = data.draw(st.lists(case, min_size=1, max_size=8))
    if label_type is L.MULTI_TAGS:  # the scorer raises when the truth has no entity
        assume(any(word != ["O"] for truth, _ in pairs for word in truth))
    with tempfile.TemporaryDirectory() as scratch:
        suite, job = Suite(Path(scratch)), JobName(task, 0)
        write_json(
            suite.truth_file(task), [{"uid": f"u{i}", label_type.label_name: t} for i, (t, _) in enumerate(pairs)]
        )
        predictions = [{"uid": f"u{i}", label_type.value: p} for i, (_, p) in enumerate(pairs)]
        write_json(suite.folder / str(job) / "nlp-predictions-dataset.json", predictions[::-1])
        file = suite.folder / "metrics.json"
        DragonEval(
            folds=[0], ground_truth_path=suite.truth_file(task).parent, predictions_path=suite.folder, output_file=file
        ).evaluate()
        theirs = json.loads(file.read_text())
        (result,) = score_jobs(suite, suite.folder, [job])
    ours = official_metrics([result])
    assert result.problem is None
    assert ours["case"][task] == pytest.approx(theirs["case"][task], abs=1e-9, nan_ok=True)
    assert ours["aggregates"]["overall"] == pytest.approx(theirs["aggregates"]["overall"], abs=1e-9, nan_ok=True)
    assert (ours.keys(), ours["version"]) == (theirs.keys(), theirs["version"])
