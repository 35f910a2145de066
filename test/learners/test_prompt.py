"""The prompt learner."""

import json
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from helpers import TASKS, answers, dragon, make_job, run, synthetic_job, train, write_job
from language_models import T5_MODEL, faulty_server, write_tiny_model

from dragon_baseline.errors import InputError
from dragon_baseline.learners.base import Skipped
from dragon_baseline.learners.plan import read_plan
from dragon_baseline.learners.prompt.examples import pick
from dragon_baseline.learners.prompt.forms.tags import TagForm
from dragon_baseline.learners.prompt.learner import PromptLearner
from dragon_baseline.learners.prompt.tuning import affordable_steps
from dragon_baseline.metrics.validation import Validator
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.labels import LabelType
from dragon_baseline.task.predictions import verify_predictions, write_predictions
from dragon_baseline.task.sampling import Size
from dragon_baseline.task.table import task_table

pytestmark = pytest.mark.slow

SECTIONS = [
    *((f"Takes {drug} daily.", "medication") for drug in ("aspirin", "insulin", "iron", "zinc", "lithium", "senna")),
    *((f"Her {relative} had cancer.", "family_history") for relative in ("mother", "father", "aunt", "uncle")),
    ("Allergic to nuts.", "allergy"),
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A model with random weights, for what must hold whatever a model says."""
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


def make_learner(job, **settings):
    return PromptLearner(prepare(job, Settings(threads=1, **settings), None)[0])


@pytest.mark.parametrize("task", TASKS)
def test_a_model_that_talks_nonsense_still_gives_valid_predictions(task, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(TagForm, "longest_reply", lambda *_: 24)  # to be quick
    job = synthetic_job(task, cases=12, length=0)
    blank = replace(job.test[0], uid="blank", parts=[] if job.task.label_type.is_tags else [""])
    job = replace(job, test=[*job.test, blank])
    learner, trained = train(job, PromptLearner, llm=tiny, examples=1, threads=1)
    write_predictions(tmp_path / "predictions.json", job, answers(learner, trained, job.test))
    verify_predictions(tmp_path / "predictions.json", job)


@pytest.mark.parametrize("task", ["knees", "findings_ner"])
def test_no_validation_or_test_case_is_ever_an_example(task, tmp_path):
    def marked(cases, mark):
        is_tags = job.task.label_type.is_tags
        return [replace(c, parts=[mark, *c.parts[1:]] if is_tags else [f"{mark} {c.parts[0]}"]) for c in cases]

    job = synthetic_job(task, cases=30, length=0)
    # Each is a copy of a training case with one more word, so none could be more alike.
    job = replace(job, validation=marked(job.train[:6], "VALIDATION"), test=marked(job.train[:6], "TEST"))
    with faulty_server(lambda message: "[]" if task == "findings_ner" else reply_for(message)) as (url, sent):
        learner = make_learner(job, llm="any", llm_url=url)

        def reply_for(message):
            form = learner.model.form
            return next((o[0] for slot, o in zip(form.slots, form.options, strict=True) if slot in message[-30:]), "no")

        next(learner.attempts(Clock.starting_now(600))).train().model.predict_proba(job.test)
    asked = json.dumps([request["messages"][-1] for request in sent])
    examples = json.dumps([request["messages"][:-1] for request in sent])
    assert all(mark in asked and mark not in examples for mark in ("VALIDATION", "TEST"))
    assert len(examples) > len(asked)


def test_examples_are_alike_and_cover_the_classes_and_never_are_the_case_itself(tiny):
    job = make_job(LabelType.CLASS, SECTIONS)
    model, case = make_learner(job, llm=tiny).model, job.train[0]
    picked = pick(model.pool.nearest(case, model.layout.reports([case])[0]), 6)
    assert sorted(example.case.label for example in picked[:2]) == ["allergy", "family_history"]
    assert [example.case.label for example in picked[2:]] == ["medication"] * 4
    assert case not in [example.case for example in picked]


def test_a_bias_towards_one_label_is_taken_off(tiny):
    job = make_job(LabelType.CLASS, SECTIONS)
    learner = make_learner(job, llm=tiny)
    form, target = learner.model.form, learner.setup.target
    biased = list(2.0 * np.eye(3)[target.encode(job.validation)] + [9, 0, 0])
    probabilities = form.probabilities(
        biased, job.validation, form.calibrate(biased, Validator(target, job.validation))
    )
    assert target.decide(probabilities, job.validation) == [label for _, label in SECTIONS]


def test_entities_are_tied_to_words_and_invented_ones_are_dropped_and_counted():
    words = ["Patiënt", ":", "5", "mm", "links", ",", "5", "mm", "rechts"]
    pairs = [(["Gebruikt", "metformine"], ["O", "B-drug"]), (["Cyste", "5", "mm"], ["O", "B-size", "I-size"])]
    job = make_job(LabelType.TAGS, pairs, test=[(["Geen", "medicatie"], None), (words, None)])
    entities = {"Geen medicatie": [("metformine", "drug")], "rechts": [("5 mm rechts", "size"), ("5 mm", "size")]}

    def answer(message):
        found = next((listed for cue, listed in entities.items() if cue in message), [])
        return json.dumps([{"text": text, "type": kind} for text, kind in found]) if "JSON" in message else "no"

    with faulty_server(answer) as (url, _):
        learner, trained = train(job, PromptLearner, llm="any", llm_url=url, examples=2)
        tags = answers(learner, trained, job.test)
    assert tags == [["O", "O"], ["O", "O", "B-size", "I-size", "O", "O", "B-size", "I-size", "I-size"]]
    assert trained.remarks() == ["1 entities were dropped, as the report does not hold them."]


def test_the_guideline_is_dropped_if_validation_is_better_without(tmp_path):
    (tmp_path / "guideline.txt").write_text("Misleading.")
    job = make_job(LabelType.CLASS, SECTIONS)
    truth = {text: label.replace("_", " ") for text, label in SECTIONS}

    def answer(message):
        misled = "Misleading" in json.dumps(sent[-1])
        return "allergy" if misled else next((label for text, label in truth.items() if text in message), "no")

    with faulty_server(answer) as (url, sent):
        settings = {"llm": "any", "llm_url": url, "llm_concurrency": 1, "guideline": tmp_path / "guideline.txt"}
        _, trained = train(job, PromptLearner, **settings)
    assert any("Misleading" in json.dumps(request) for request in sent)
    assert trained.plan["style"]["guideline"] is False


def test_prompting_gives_up_when_it_is_clearly_behind_or_too_slow(tiny):
    job = make_job(LabelType.CLASS, SECTIONS, [(f"Case {n}.", SECTIONS[n % 11][1]) for n in range(200)])
    learner = make_learner(job, llm=tiny, examples=0)
    learner.earlier = [np.eye(3)[learner.setup.target.encode(job.validation)]]
    with pytest.raises(Skipped, match="clearly behind on 48 validation cases"):
        next(learner.attempts(Clock.starting_now(600))).train()
    learner.setup = replace(learner.setup, test_size=Size(10**8, 10**10))
    with pytest.raises(Skipped, match="too little time"):
        next(learner.attempts(Clock.starting_now(600))).train()


@pytest.mark.parametrize(("is_slow", "tuning", "yields"), [(1, 1, 1), (1, 0, 0), (0, 1, 0)])
def test_weak_prompting_yields_to_fine_tuning_if_only_one_has_time(is_slow, tuning, yields, tiny, monkeypatch):
    clock = Clock.starting_now(10_000)
    monkeypatch.setattr(PromptLearner, "_seconds_to_finish", lambda *_: clock.left if is_slow else 0)
    job = make_job(LabelType.CLASS, [(text, "AB"[n % 2]) for n, (text, _) in enumerate(SECTIONS)])
    attempts = make_learner(job, llm=tiny, examples=0, llm_tuning=tuning).attempts(clock)
    with pytest.raises(Skipped, match="goes to fine-tuning") if yields else nullcontext():
        next(attempts).train()
    assert [attempt.name for attempt in attempts] == ["prompt-tuned"] * tuning


def test_with_no_other_candidate_and_no_time_the_test_split_is_asked_about_case_by_case(tiny):
    job = make_job(LabelType.CLASS, SECTIONS)
    learner = make_learner(job, llm=tiny, examples=0)
    hurried, calm = (next(learner.attempts(Clock.starting_now(seconds))).train() for seconds in (0, 10_000))
    assert hurried.chunk_characters <= max(len(text) for text, _ in SECTIONS) < calm.chunk_characters


@pytest.mark.parametrize("name", ["stump", T5_MODEL])
def test_fine_tuning_learns_labels_that_mean_nothing_and_survives_saving(name, stump, tmp_path):
    codes = {"medication": "A", "family_history": "B"}
    job = make_job(LabelType.CLASS, [(text, codes[label]) for text, label in SECTIONS[2:10]])
    learner = make_learner(job, llm=stump if name == "stump" else name, examples=0)
    prompted, tuned = (attempt.train() for attempt in learner.attempts(Clock.starting_now(600)))
    assert learner.validator.loss(tuned.validation_probabilities) < 0.9 * learner.validator.loss(
        prompted.validation_probabilities
    )
    tuned.model.save(tmp_path)
    job = learner.setup
    loaded = learner.load(tmp_path, job.target, job.layout, Settings())
    np.testing.assert_allclose(
        loaded.predict_proba(job.validation), tuned.model.predict_proba(job.validation), atol=1e-5
    )


def test_prompting_joins_when_it_has_a_model_and_a_run_can_be_repeated_and_looked_at(tiny, tmp_path):
    assert Settings(llm=tiny).taking_part == ["sparse", "encoder", "prompt"]
    assert Settings(llm=tiny, learners=["sparse"]).taking_part == ["sparse"]
    job = make_job(LabelType.BINARY, [(text, label == "medication") for text, label in SECTIONS])
    first, record = run(job, tmp_path, llm=tiny, learners=["prompt"], examples=2, llm_tuning=False)
    assert [candidate["status"] for candidate in record["candidates"]] == ["finished"]
    assert run(job, tmp_path / "again", recorded=read_plan(tmp_path / "run.json"))[0] == first

    shown = dragon(
        "prompt", write_job(job, tmp_path / "job"), "--case", "test1", "--plan", tmp_path / "run.json"
    ).stdout
    assert shown.endswith(f"{job.test[1].parts[0][-15:]}<|im_end|>\n<|im_start|>assistant\n\n")
    assert shown.count("<|im_start|>user") == 3


def test_each_real_task_has_a_description_that_opens_its_prompt(tiny):
    described = [name for name, facts in task_table().items() if facts.get("description")]
    assert described == list(task_table())[:28]
    job = synthetic_job("osteoarthritis", cases=12, like_dragon=True)
    model = make_learner(job, llm=tiny, examples=1).model
    (asked,) = model.write(job.test[:1])
    assert asked.prompt.instruction.startswith(task_table()[job.task.name]["description"])
    assert asked.prompt.examples[0].reply.startswith("left hip: ")


@pytest.mark.parametrize("settings", [{"learners": ["prompt"]}, {"guideline": "rules.txt"}])
def test_prompting_without_a_model_is_refused(settings):
    with pytest.raises(InputError, match="--llm"):
        make_learner(make_job(LabelType.CLASS, SECTIONS), **settings)


@pytest.mark.parametrize(
    ("readings", "is_alone", "steps"), [(0.1, True, 0), (0.6, True, 50), (0.6, False, 0), (99, False, 600)]
)
def test_fine_tuning_needs_more_steps_to_be_worth_it_beside_other_candidates(readings, is_alone, steps):
    assert affordable_steps(800, readings, is_alone=is_alone) == steps
