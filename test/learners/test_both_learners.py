"""What every learner must do, and the odd jobs that break tools like this one."""

import math
import random

import numpy as np
import pytest
from helpers import TASKS, answers, make_job, synthetic_job, train

from dragon_baseline import metrics
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.learners.sparse.learner import SparseLearner
from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.task.predictions import verify_predictions, write_predictions


@pytest.fixture(params=["sparse", "encoder"])
def fit(request, small_model):
    """The encoder is fine-tuned from its probe."""
    if request.param == "sparse":
        return lambda job, **settings: train(job, SparseLearner, **settings)
    request.getfixturevalue("little_work")
    usual = {"model": [small_model], "epochs": 1, "up_to": "encoder-1"}
    return lambda job, **settings: train(job, EncoderLearner, **usual | settings)


def valid_answers(fitted, job, tmp_path):
    predictions = answers(*fitted, job.test)
    write_predictions(tmp_path / "predictions.json", job, predictions)
    verify_predictions(tmp_path / "predictions.json", job)
    return predictions


@pytest.mark.parametrize("task", [task for task in TASKS if task != "entailment"])
@pytest.mark.slow
def test_every_label_type_is_learned_and_survives_saving(fit, task, tmp_path):
    job = synthetic_job(task, cases=260, length=0.1)
    learner, trained = fitted = fit(job, epochs=2)
    target, predictions = learner.setup.target, valid_answers(fitted, job, tmp_path)
    score, blind = (
        metrics.score(target.scoring, labels_of(job.test), own)
        for own in (predictions, target.decide(target.prior(job.test), job.test))
    )
    assert score > blind + 0.4 * (1 - blind)
    trained.model.save(tmp_path)
    loaded = learner.load(tmp_path, target, learner.setup.layout, learner.setup.settings)
    assert target.decide(loaded.predict_proba(job.test), job.test) == predictions


@pytest.mark.slow
def test_an_answer_is_tied_to_the_numeral_in_the_other_part(fit):
    draw = random.Random(0)
    samples = []
    for _ in range(160):
        asked, found = draw.randrange(3), [draw.choice(["polyp", "cancer"]) for _ in range(3)]
        text = " ".join(f"{numeral}: {finding}." for numeral, finding in zip(("I", "II", "III"), found, strict=True))
        samples.append(([("I", "II", "III")[asked], text], found[asked]))
    job = make_job(L.CLASS, samples[:120], samples[120:140], samples[140:])
    assert answers(*fit(job, epochs=5), job.test) == labels_of(job.test)


ODD_JOBS = {
    "one class": (
        L.CLASS,
        [("cyste", "a")] * 4,
        [("tumor", "b")],
        ["Every training case has the class 'a'", "'b' occurs only"],
    ),
    "a lone class": (
        L.CLASS,
        [("cyste", "a")] * 4 + [("tumor", "b")],
        None,
        ["Only one training case has the class 'b'"],
    ),
    "no positive": (
        L.MULTI_BINARY,
        [("cyste", [True, False]), ("niets", [False, False])] * 3,
        None,
        ["'False' in slot 2"],
    ),
    "always null": (L.MULTI_NUMBER, [("4 mm", [4.0, None]), ("12 mm", [12.0, None])] * 4, None, ["null in slot 2"]),
    "only null": (L.NUMBER, [("4 mm", None)] * 2, None, ["Every training label is null"]),
    "no numbers": (L.NUMBER, [("klein", 4.0), ("groot", 30.0)] * 4, None, []),
    "one case": (L.BINARY, [("cyste", True)], [], ["validation split is empty"]),
    "no text": (L.MULTI_CLASS, [("", ["0", "p"]), (" \t", ["1", "p"]), ("", ["2", "p"])] * 8, [], ["set aside"]),
    "an unseen tag": (L.TAGS, [(["op", "3"], ["O", "B-DAG"])] * 3, [(["Ede"], ["B-PLAATS"])], ["'PLAATS' occurs only"]),
    "no entity": (L.TAGS, [(["op"], ["O"]), ([], [])], None, ["No training case has an entity"]),
    "no entity, multi": (L.MULTI_TAGS, [([], [])], None, ["No training case has an entity"]),
    "all entity": (L.MULTI_TAGS, [(["apex"], [["B-1-plek", "B-drug"]])] * 3, None, []),
}


@pytest.mark.parametrize("name", ODD_JOBS)
@pytest.mark.slow
def test_an_odd_job_finishes_and_warns(fit, name, tmp_path, logged_warnings):
    label_type, samples, validation, warnings = ODD_JOBS[name]
    texts = ["", " \t", "\ud800 </s> [SEP] \x00 ² ٣ 9" + "9" * 400, "tumor"]
    inputs = [[], texts, ["tumor"]] if label_type.is_tags else texts
    job = make_job(label_type, samples, validation, [(text, None) for text in inputs])
    fitted = fit(job)
    predictions = valid_answers(fitted, job, tmp_path)
    for warning in warnings:
        assert warning in " ".join(logged_warnings())
    if name == "one class":
        assert set(predictions) == {"a"}
        assert fitted[0].validator.score(fitted[1].validation_probabilities) == 0


@pytest.mark.parametrize("count", [1, 7, 12])
@pytest.mark.parametrize("label_type", [L.MULTI_BINARY, L.MULTI_CLASS, L.MULTI_NUMBER])
@pytest.mark.slow
def test_slots_keep_their_count_and_order(fit, label_type, count, tmp_path):
    label = [
        slot % 3 == 1 if label_type.is_binary else 10.0 * slot if label_type.is_number else f"c{slot}"
        for slot in range(count)
    ]
    job = make_job(label_type, [("cyste", label)] * 6)
    predicted = valid_answers(fit(job), job, tmp_path)[0]
    assert (np.round(predicted).tolist() if label_type.is_binary else predicted) == (
        pytest.approx(label, abs=0.5) if label_type.is_number else label
    )


def filler_job(label_type, lengths):
    """A conclusion before or after filler. The last four reports are the test split."""
    draw = random.Random(0)
    filler = ["the", "heart", "and", "aorta", "look", "normal", "with", "clear", "lungs"]
    samples = []
    for index, words in enumerate(lengths):
        size, thing = draw.randint(5, 60), ["tumor", "cyste"][index % 2]
        text = [draw.choice(filler) if at % 12 < 11 else "." for at in range(words)]
        at = [0, words][index // 2 % 2]
        text[at:at] = ["Conclusie", ":", thing, str(size), "mm", "."]
        tags = ["O"] * (at + 3) + ["B-SIZE", "I-SIZE"] + ["O"] * (words - at + 1)
        label = thing if label_type is L.CLASS else float(size)
        samples.append((text, tags) if label_type is L.TAGS else (" ".join(text), label))
    return make_job(label_type, samples[:-8], samples[-8:-4], samples[-4:])


@pytest.mark.parametrize("label_type", [L.CLASS, L.NUMBER, L.TAGS])
@pytest.mark.slow
def test_a_finding_is_learned_among_3000_filler_words(fit, label_type, logged_warnings):
    job = filler_job(label_type, [3000] * 48)
    learner, trained = fit(filler_job(label_type, [12] * 10))
    plans = None
    if isinstance(learner, EncoderLearner):  # with the focus that a short time limit would bring
        recipe = {**trained.plan["recipe"], "focus_words": 24, "max_epochs": 4, "train_cases": 40}
        probe = {**trained.plan["probe"], "outcome": None}
        probe["recipe"]["focus_words"] = 24
        plans = {"encoder-1": {**trained.plan, "recipe": recipe, "probe": probe, "outcome": None}}
    learner, trained = fit(job, recorded=plans)
    assert not plans or "it read 1% of the words" in logged_warnings()[-1]
    assert answers(learner, trained, job.test) == labels_of(job.test)


@pytest.mark.parametrize("label_type", [L.CLASS, L.NUMBER, L.TAGS])
@pytest.mark.slow
def test_without_a_focus_the_encoder_reads_to_the_end(small_model, label_type):
    job = filler_job(label_type, [12, 24, 48, 96, 36] * 16 + [3000] * 4)
    learner, trained = train(
        job, EncoderLearner, model=[small_model], probe=False, epochs=4, window=32, focus=False, seed=0
    )
    assert trained.plan["outcome"]["share_of_words_read"] == 1
    assert answers(learner, trained, job.test) == labels_of(job.test)


@pytest.mark.slow
def test_validation_teaches_nothing(fit):
    """A word and a class that only validation has leave no trace in the model."""
    samples = [(f"cyste {i}", "a") for i in range(10)] + [(f"tumor {i}", "b") for i in range(10)]
    jobs = [make_job(L.CLASS, samples, samples + [("zeldzaam", label)] * 20, [("zeldzaam", None)]) for label in "abc"]
    fitted = [fit(job, checkpoint="last") for job in jobs]
    assert [learner.setup.target.names for learner, _ in fitted] == [[["a", "b"]]] * 3
    if isinstance(fitted[0][0], SparseLearner):  # validation may choose its strengths and blend weights
        assert not any("zeld" in name for own in fitted[0][1].model.vocabularies.values() for name in own.names)
        assert (fitted[0][1].model.views["topic"][0] != fitted[1][1].model.views["topic"][0]).nnz == 0
    else:
        first, second = (trained.model.predict_proba(jobs[0].test)[0, 0, 0] for _, trained in fitted[:2])
        assert math.isclose(first, second, abs_tol=1e-6)
