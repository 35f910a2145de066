"""Probes on a frozen encoder: what they learn, and how they keep to the clock."""

import itertools

import numpy as np
import pytest
import torch
from helpers import answers, make_job, synthetic_job, train
from transformers import AutoConfig, AutoModel, AutoTokenizer

from dragon_baseline import metrics
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.learners.encoder.pretrained import INFERENCE_MODEL, Pretrained, keep_layers
from dragon_baseline.learners.encoder.probe import fitting
from dragon_baseline.learners.encoder.probe.frozen import FrozenEncoder, measure_reading_speed
from dragon_baseline.learners.encoder.windows import Windower
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.runtime.device import Device
from dragon_baseline.runtime.hardware import Hardware
from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.text.report import Report

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("little_work")]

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


@pytest.fixture
def fit(small_model):
    return lambda job=MEANINGS, **settings: train(job, EncoderLearner, **{"model": [small_model], **settings})


def test_the_default_model_labels_words_that_training_never_showed(tmp_path):
    learner, trained = train(MEANINGS, EncoderLearner)
    assert (trained.plan["recipe"]["model"], trained.plan["recipe"]["layers"]) == (INFERENCE_MODEL, 8)
    assert [chance > 0.5 for chance in answers(learner, trained, MEANINGS.test)] == labels_of(MEANINGS.test)
    trained.model.save(tmp_path)
    loaded = learner.load(tmp_path, learner.setup.target, learner.setup.layout, learner.setup.settings)
    assert np.allclose(loaded.predict_proba(MEANINGS.validation), trained.validation_probabilities, atol=1e-4)


@pytest.mark.parametrize("task", ["knees", "lesion_sizes", "numbered_ner"])
def test_each_kind_of_target_is_learned_and_survives_saving(fit, task, tmp_path):
    job = synthetic_job(task, cases=200, length=0.1)
    learner, trained = fit(job)
    target, predictions = learner.setup.target, answers(learner, trained, job.test)
    blind = target.decide(target.prior(job.test), job.test)
    score, blind = (metrics.score(target.scoring, labels_of(job.test), own) for own in (predictions, blind))
    assert score > blind + 0.3 * (1 - blind)
    assert trained.validation_probabilities.shape == target.prior(job.validation).shape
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
    trimmed = pretrained.load_frozen().eval()
    keep_layers(trimmed, 1)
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
        if sum(len(window.tokens) for window in windows) > 100:
            raise MemoryError
        return real(self, windows)

    monkeypatch.setattr(FrozenEncoder, "_pass", with_little_memory)
    assert fit()[1].plan["outcome"]["train_cases"] == 20
    assert "Out of memory; going on with 64 tokens at a time." in logged_warnings()


def test_the_trial_of_the_speed_keeps_every_core_busy_as_reading_does(small_model, monkeypatch):
    passes, real = [], FrozenEncoder._pass
    monkeypatch.setattr(FrozenEncoder, "_pass", lambda self, windows: passes.append(windows) or real(self, windows))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    measure_reading_speed(Pretrained.find(small_model).load_frozen(), 16, Device(Hardware("cpu", "", 2, 1), "fp32"))
    assert len(passes) == 2 * 3  # in each of three rounds
