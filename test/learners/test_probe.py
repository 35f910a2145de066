"""Probes on a frozen encoder: what they learn, how they keep to the clock, and when a job gets one."""

import itertools
import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch
from helpers import answers, make_job, run, synthetic_job, train
from huggingface_hub import hf_hub_url
from transformers import AutoConfig, AutoModel, AutoTokenizer

from dragon_baseline import metrics
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.learners.encoder.pretrained import INFERENCE_MODEL, SMALL_MODEL, Pretrained
from dragon_baseline.learners.encoder.probe import fitting, planner
from dragon_baseline.learners.encoder.probe.frozen import FrozenEncoder
from dragon_baseline.learners.encoder.probe.network import Probe
from dragon_baseline.learners.encoder.probe.recipe import plan_probe
from dragon_baseline.learners.encoder.recipe import ModelShape, Workload
from dragon_baseline.learners.encoder.windows import Windower
from dragon_baseline.learners.plan import Plan
from dragon_baseline.metrics.validation import Rating
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.runtime import locations
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.text.report import Report

pytestmark = pytest.mark.slow

# The labels are not words of the text, so only a model that knows the words can label the test cases.
ANIMALS, FRUITS = (
    ["dog", "cat", "horse", "cow", "goat", "sheep", "rabbit", "wolf"],
    ["apple", "pear", "plum", "cherry", "lemon", "peach", "grape", "mango"],
)
SAMPLES = [
    (f"{start} {word}.", word in ANIMALS)
    for word in itertools.chain(*zip(ANIMALS, FRUITS, strict=True))
    for start in ("A", "We saw a")
]
MEANINGS = make_job(L.BINARY, SAMPLES[:20], SAMPLES[20:24], SAMPLES[24:])
CPU = Hardware("cpu", "A CPU", 2, 2**33)


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(fitting, "FEWEST_STEPS", 30)
    monkeypatch.setattr(fitting, "TAG_STEPS", 30)
    monkeypatch.setattr(fitting, "MOST_STEPS", 140)


@pytest.fixture
def fit(small_model):
    return lambda job=MEANINGS, **settings: train(job, EncoderLearner, **{"model": [small_model], **settings})


def learner_for(job, **settings):
    return EncoderLearner(prepare(job, Settings(**settings), None)[0])


def test_the_default_model_labels_words_that_training_never_showed(tmp_path):
    learner, trained = train(MEANINGS, EncoderLearner)
    assert (trained.plan["recipe"]["model"], trained.plan["recipe"]["layers"]) == (INFERENCE_MODEL, 8)
    assert [chance > 0.5 for chance in answers(learner, trained, MEANINGS.test)] == labels_of(MEANINGS.test)
    trained.model.save(tmp_path)
    loaded = learner.load(tmp_path, learner.setup.target, learner.setup.layout, learner.setup.settings)
    assert np.allclose(loaded.predict_proba(MEANINGS.validation), trained.validation_probabilities, atol=1e-4)


@pytest.mark.parametrize("task", ["findings_en", "knees", "numbered_ner"])
def test_classes_and_tags_are_learned_and_survive_saving(fit, task, tmp_path):
    job = synthetic_job(task, cases=200, length=0.1)
    learner, trained = fit(job)
    target, predictions = learner.setup.target, answers(learner, trained, job.test)
    blind = target.decide(target.prior(job.test), job.test)
    score, blind = (metrics.score(target.scoring, labels_of(job.test), own) for own in (predictions, blind))
    assert score > blind + 0.3 * (1 - blind)
    assert trained.plan["outcome"]["has_crf"] == (trained.model.crf is not None) == target.label_type.is_tags
    trained.model.save(tmp_path)
    loaded = learner.load(tmp_path, target, learner.setup.layout, learner.setup.settings)
    assert target.decide(loaded.predict_proba(job.test), job.test) == predictions


@pytest.mark.parametrize(
    ("label_type", "label"), [(L.TAGS, ["O"]), (L.TAGS, ["B-x"]), (L.CLASS, "only")], ids=["no entity", "no O", "class"]
)
@pytest.mark.parametrize("cases", [1, 5])
def test_an_odd_job_gets_answers(fit, label_type, label, cases):
    empty = ([], []) if label_type.is_tags else ([""], label)
    job = make_job(label_type, [(["cyst"], label)] * cases, test=[(["cyst"], label), empty])
    assert answers(*fit(job), job.test) == labels_of(job.test)


@pytest.mark.parametrize("kind", ["deberta-v2", "distilbert", "modernbert", "longformer"])
def test_an_answer_does_not_depend_on_the_other_reports(kind, small_model, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(small_model)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    own = {"longformer": {"attention_window": 8}, "deberta-v2": {"relative_attention": True, "pos_att_type": ["c2p"]}}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, **sizes, **own.get(kind, {}))
    AutoModel.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    job = make_job(L.TAGS, [(["a"] * n + ["cyst"], ["O"] * n + ["B-x"]) for n in (1, 9, 4)])
    _, trained = train(job, EncoderLearner, model=[str(tmp_path)], precision="fp32")
    together, alone = (trained.model.predict_proba(cases).toarray() for cases in (job.test, job.test[:1]))
    assert together[1, 0] > 0.5
    assert np.allclose(together[:2], alone, atol=0.01)


@pytest.mark.parametrize("length", [5, 140, 400])
def test_deberta_gives_the_same_states_without_its_far_positions(length):
    pretrained = Pretrained.find(INFERENCE_MODEL)
    trimmed = pretrained.load_frozen(1).eval()
    attention = trimmed.encoder.layer[0].attention.self
    trimmed.encoder.float()
    states, mask = torch.randn(1, length, 768, generator=torch.manual_seed(0)), torch.ones(1, length)
    ours = trimmed.encoder(states, mask).last_hidden_state
    del attention.forward
    assert torch.allclose(ours, trimmed.encoder(states, mask).last_hidden_state, atol=1e-4)


def test_the_question_can_follow_the_report_in_each_window(small_model):
    tokenizer, report = AutoTokenizer.from_pretrained(small_model), Report.from_text("one two three four five six")
    report.question = ["why"]
    (reading,) = Windower(tokenizer, size=7, overlap=0, question_last=True).read([report], [np.arange(6)])
    texts = [tokenizer.decode(window.tokens[:, 0]) for window in reading.windows]
    assert texts == ["[CLS] one two three [SEP] why [SEP]", "[CLS] four five six [SEP] why [SEP]"]
    assert reading.windows[0].tokens[:, 1].tolist() == [0, 0, 0, 0, 0, 1, 1]
    owned = np.concatenate([window.tokens[window.own, 0] for window in reading.windows])
    assert tokenizer.decode(owned[reading.word_states]) == report.text


def test_a_machine_that_slows_down_costs_steps_and_the_run_still_repeats(fit, monkeypatch):
    with monkeypatch.context() as patch:
        real = fitting._train
        patch.setattr(fitting, "_train", lambda *given: real(*given[:-1], Clock.starting_now(0)))
        _, hurried = fit()
    assert hurried.plan["outcome"]["steps_taken"] == [fitting.TRIAL_STEPS] * 4
    _, repeated = fit(recorded={"probe": hurried.plan})
    assert np.array_equal(repeated.validation_probabilities, hurried.validation_probabilities)


def test_training_cases_give_way_to_the_test_split(fit, monkeypatch, logged_warnings):
    monkeypatch.setattr(fitting, "CHUNK_CHARACTERS", 60)
    monkeypatch.setattr(fitting, "LEAST_SHARE", 1)
    count = fit(threads=1)[1].plan["outcome"]["train_cases"]
    assert f"probe has room for {count} of 20 training cases." in logged_warnings()


def test_running_out_of_memory_makes_the_passes_smaller(fit, monkeypatch, logged_warnings):
    real = FrozenEncoder._pass

    def with_little_memory(self, windows):
        if sum(len(window.tokens) for window in windows) > 300:
            raise MemoryError
        return real(self, windows)

    monkeypatch.setattr(FrozenEncoder, "_pass", with_little_memory)
    assert fit()[1].plan["outcome"]["train_cases"] == 20
    assert "Out of memory; going on with 256 tokens at a time." in logged_warnings()


def test_a_run_with_a_probe_repeats_from_its_record(small_model, tmp_path):
    job = make_job(L.BINARY, SAMPLES, [*SAMPLES, ("A dog.", False)])  # a perfect probe would end the run
    settings = {"model": [small_model], "learners": ["encoder"], "probe": True, "epochs": 1, "max_encoders": 1}
    predictions, record = run(job, tmp_path / "first", **settings)
    assert [(c["name"], c["status"]) for c in record["candidates"]] == [
        ("probe", "finished"),
        ("encoder-1", "finished"),
    ]
    assert run(job, tmp_path / "again", recorded=Plan.model_validate(record["plan"]))[0] == predictions


def test_a_probe_that_fails_is_followed_by_fine_tuning(small_model, monkeypatch):
    monkeypatch.setattr(Probe, "fit", lambda *_, **__: 1 / 0)
    attempts = learner_for(MEANINGS, model=[small_model]).attempts(Clock.starting_now(600))
    with pytest.raises(ZeroDivisionError):
        next(attempts).train()
    assert next(attempts).name == "encoder-1"


def test_a_process_that_is_started_again_does_not_repeat_the_probe(small_model, tmp_path):
    setup = replace(prepare(MEANINGS, Settings(model=[small_model]), None)[0], checkpoint_folder=tmp_path)
    names = [next(EncoderLearner(setup).attempts(Clock.starting_now(600))).name for _ in range(2)]
    assert names == ["probe", "encoder-1"]


@pytest.mark.parametrize("wanted", [{"probe"}, {"encoder-2"}, {"probe", "encoder-1"}])
def test_a_blend_that_was_chosen_beforehand_gets_its_candidates_and_no_others(small_model, monkeypatch, wanted):
    monkeypatch.setattr(Rating, "is_perfect", True)  # as when training reports stand in for validation
    settings = Settings(model=[small_model], probe=True, epochs=1)
    learner = EncoderLearner(replace(prepare(MEANINGS, settings, None)[0], wanted=frozenset(wanted)))
    assert {attempt.name for attempt in learner.attempts(Clock.starting_now(600)) if attempt.train()} == wanted


def test_without_its_usual_model_the_probe_asks_once_says_so_and_uses_the_small_one(monkeypatch, logged_warnings):
    asked = []

    class BrokenHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), BrokenHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setattr(planner, "INFERENCE_MODEL", "not/cached")
        monkeypatch.setattr(
            locations, "hf_hub_url", partial(hf_hub_url, endpoint=f"http://127.0.0.1:{hub.server_port}")
        )
        learner = learner_for(MEANINGS)
        hub.shutdown()
    assert asked == ["/not/cached/resolve/main/config.json"]
    assert learner.plan(Clock.starting_now(15))["probe"]["recipe"]["model"] == SMALL_MODEL
    assert any("does without its usual model" in warning for warning in logged_warnings())


@pytest.mark.parametrize(
    ("label_type", "device", "settings", "is_wanted"),
    [
        (L.BINARY, "cpu", {}, True),
        (L.BINARY, "cpu", {"epochs": 3}, False),
        (L.BINARY, "cpu", {"probe": False}, False),
        (L.BINARY, "cuda", {}, False),
        (L.BINARY, "cuda", {"probe": True, "epochs": 3}, True),
        (L.NUMBER, "cpu", {"probe": True}, False),
    ],
)
def test_which_jobs_get_a_probe(label_type, device, settings, is_wanted):
    job = make_job(label_type, [("cyst", 1.0 if label_type.is_number else True)])
    assert planner.wants_probe(prepare(job, Settings(**settings), None)[0], replace(CPU, device=device)) == is_wanted


def test_with_less_time_it_reads_less_and_then_gives_way():
    shape, workload = ModelShape("base", 12, 768, 512, 280e6, 190e6), Workload(np.full(9, 600), 1.5, 0, 200, 50, 100)

    def focus(seconds, *, is_tags=False, is_last_choice=False):
        choices = {"is_tags": is_tags, "is_last_choice": is_last_choice, "speed": 14_000, "seconds": seconds, "seed": 0}
        recipe = plan_probe(shape, workload, CPU, Settings(), **choices)
        assert not recipe or recipe.expected_seconds["reading"] < seconds
        return recipe.focus_words if recipe else "no probe"

    assert (focus(900), focus(30), focus(160, is_tags=True)) == (None, "no probe", "no probe")
    assert 96 <= focus(100) < focus(160) == focus(160, is_tags=True, is_last_choice=True) < 600


def test_the_stronger_model_would_rather_skip_some_short_training_cases_than_give_way():
    shape, workload = ModelShape("base", 12, 768, 512, 280e6, 190e6), Workload(np.full(9, 60), 1.5, 0, 800, 50, 100)

    def has_probe(seconds, *, is_last_choice):
        choices = {"is_tags": False, "is_last_choice": is_last_choice, "speed": 8_000, "seconds": seconds, "seed": 0}
        return plan_probe(shape, workload, CPU, Settings(), **choices) is not None

    assert [has_probe(seconds, is_last_choice=False) for seconds in (150, 85, 40)] == [True, True, False]
    assert [has_probe(seconds, is_last_choice=True) for seconds in (150, 85, 40)] == [True, False, False]
