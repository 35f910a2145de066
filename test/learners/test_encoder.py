import gc
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import answers, make_job, synthetic_job, train
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

from dragon_baseline.errors import InputError
from dragon_baseline.learners.encoder import recipe, speed
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.optimizer import Optimizer
from dragon_baseline.learners.encoder.pretrained import SMALL_MODEL
from dragon_baseline.learners.encoder.windows import Windower, split_evenly
from dragon_baseline.learners.focus import Focus
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.runtime import device
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.labels import LabelType as L
from dragon_baseline.text.report import Report

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("little_work")]

TOKENIZERS = {
    "wordpiece": "sentence-transformers/all-MiniLM-L6-v2",
    "byte-level": "FacebookAI/roberta-base",
    "sentencepiece": SMALL_MODEL,
}
EASY = make_job(L.CLASS, [(f"{thing} of {size} mm", thing) for size in range(24) for thing in ("cyst", "tumour")])


@pytest.fixture(scope="module", params=TOKENIZERS)
def tokenizer(request):
    return AutoTokenizer.from_pretrained(TOKENIZERS[request.param])


@pytest.fixture
def fit(small_model):
    """Fine-tuning by itself. `test_ladder.py` and `test_both_learners.py` start it from a probe."""
    usual = {"model": [small_model], "probe": False, "epochs": 3}
    return lambda job=EASY, **settings: train(job, EncoderLearner, **usual | settings)


def read(tokenizer, report, size=32):
    (reading,) = Windower(tokenizer, size=size, overlap=4).read([report], [np.arange(len(report.words))])
    return reading, np.concatenate([window.tokens[window.own, 0] for window in reading.windows])


@given(st.integers(0, 500), st.integers(8, 64), st.integers(0, 4))
def test_windows_own_every_token_once(tokens, room, overlap):
    parts = split_evenly(tokens, room=room, overlap=overlap)
    assert [token for _, own in parts for token in own] == list(range(tokens))
    assert all(len(seen) <= room and set(own) <= set(seen) for seen, own in parts)


def test_an_invisible_word_shifts_nothing(tokenizer):
    reading, ids = read(tokenizer, Report.from_words(["cyste", "\u200b", "12", "mm"] * 30))
    pieces = [
        tokenizer.decode(ids[start:stop]).strip()
        for start, stop in zip(reading.word_states, [*reading.word_states[1:], -1], strict=True)
    ]
    assert pieces == ["cyste", "_", "12", "mm"] * 30


def test_every_kind_of_tokenizer_shows_the_encoder_a_line_break(tokenizer):
    _, one_line = read(tokenizer, Report.from_text("left: cyst right: none"))
    reading, two_lines = read(tokenizer, Report.from_text("left: cyst\r\nright: none"))
    assert len(two_lines) > len(one_line)
    assert tokenizer.unk_token_id not in two_lines
    assert tokenizer.decode(two_lines[reading.word_states[3]]).strip() == "right"


def test_each_window_repeats_the_question_in_the_tokenizers_own_frame(tokenizer):
    report = Report.from_text("a small polyp . " * 40)
    report.question = ["which", "block"]
    reading, _ = read(tokenizer, report)
    expected = tokenizer(" which block", " a small")["input_ids"]
    assert len(reading.windows) > 5
    assert reading.windows[0].tokens[: len(expected) - 1, 0].tolist() == expected[:-1]
    assert all(len(w.tokens) <= 32 and w.tokens[:4, 0].tolist() == expected[:4] for w in reading.windows)


def test_a_question_that_is_cut_is_counted_and_reported(fit, logged_warnings):
    job = make_job(L.BINARY, [(["word " * 20, f"text {i} " * 20], i % 2 == 0) for i in range(4)])
    _learner, trained = fit(job, window=16, epochs=1)
    assert trained.plan["outcome"]["cut_tokens"] == 8 * (20 - 8)
    assert "96 tokens were cut" in logged_warnings()[-1]


@pytest.mark.parametrize(
    "kind", ["roberta", "distilbert", "modernbert", "deberta-v2", "electra", "albert", "mpnet", "longformer"]
)
def test_other_architectures_train_and_ignore_padding(kind, small_model, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(small_model)
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    extra = {"attention_window": 8} if kind == "longformer" else {}
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), pad_token_id=0, **sizes, **extra)
    AutoModel.from_config(config).save_pretrained(tmp_path)
    job = make_job(L.BINARY, [("cyst " * (1 + i), i % 2 == 0) for i in range(8)])
    _, trained = train(job, EncoderLearner, model=[str(tmp_path)], probe=False, epochs=1, layers=2)
    alone = np.concatenate([trained.model.predict_proba([case]) for case in job.test])
    assert trained.model.predict_proba(job.test) == pytest.approx(alone, abs=1e-5)


def test_a_longformer_has_its_own_window_and_global_tokens_and_is_timed_on_them(small_model, tmp_path, monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained(small_model)
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = AutoConfig.for_model(
        "longformer", vocab_size=len(tokenizer), attention_window=64, max_position_embeddings=4098, **sizes
    )
    model = AutoModel.from_config(config)
    model.save_pretrained(tmp_path)
    calls, forward = [], type(model).forward
    monkeypatch.setattr(type(model), "forward", lambda self, **inputs: calls.append(inputs) or forward(self, **inputs))
    job = make_job(L.BINARY, [(["which cyst", f"a cyst of {i} mm " * 140], i % 2 == 0) for i in range(4)])
    _, trained = train(job, EncoderLearner, model=[str(tmp_path)], probe=False, epochs=1)
    assert trained.plan["recipe"]["window"] > 700
    assert all(call["inputs_embeds"].shape[1] > 700 for call in calls)
    assert calls[-1]["global_attention_mask"][0].nonzero().flatten().tolist() == [0, 1, 2, 3]


def test_a_saved_head_with_a_renamed_weight_is_refused(fit, tmp_path):
    learner, trained = fit(epochs=0.2)
    trained.model.save(tmp_path)
    weights = load_file(tmp_path / "head.safetensors")
    save_file({name.replace("counter", "tally"): weight.clone() for name, weight in weights.items()}, tmp_path / "new")
    (tmp_path / "new").replace(tmp_path / "head.safetensors")
    with pytest.raises(InputError, match=r"do not fit.*head\.counter"):
        learner.load(tmp_path, learner.setup.target, learner.setup.layout, learner.setup.settings)


def test_in_the_image_a_model_that_cannot_be_loaded_leaves_the_next_its_turn(fit, small_model, logged_warnings):
    models = [str(Path(small_model, "missing")), small_model]
    assert fit(model=models, epochs=0.2, drop_bad_models=True, strict=False)[1].plan["recipe"]["model"] == small_model
    assert "An encoder is left out" in logged_warnings()[0]
    with pytest.raises(InputError, match="missing"):
        fit(model=models, drop_bad_models=True, strict=True)


@pytest.mark.parametrize("settings", [{"lora": True}, {"gradient_checkpointing": True}], ids=str)
def test_other_ways_to_train_learn_and_can_be_saved(fit, settings, small_model, tmp_path):
    learner, trained = fit(**settings)
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)
    trained.model.save(tmp_path)
    before, after = (AutoModel.from_pretrained(folder).encoder.layer for folder in (small_model, tmp_path / "backbone"))
    changed = [
        not torch.equal(b.output.dense.weight, a.output.dense.weight) for b, a in zip(before, after, strict=True)
    ]
    assert changed == [True, True]


@pytest.mark.parametrize(
    ("task", "telling"),
    [
        ("adhesion", {"adhesievorming", "verkleving"}),
        ("pdac_size_reg", {"hypodense"}),
        ("anonymisation", {"dr", "collega"}),
    ],
)
def test_the_focus_keeps_the_passage_that_holds_the_answer(task, telling):
    job = synthetic_job(task, cases=500, length=1.5, like_dragon=True)
    setup, _ = prepare(job, Settings(), None)
    operations = [("written", 1.0), ("written", 10.0)]
    focus = Focus.fit(setup.target, job.train, setup.layout.reports(job.train), operations, words=40)
    positive = [case for case in job.test if case.label]
    reports = [report for report in setup.layout.reports(positive) if telling & set(report.lower)]
    chosen = [{report.lower[index] for index in focus.choose(report)} for report in reports]
    assert np.mean([bool(words & telling) for words in chosen]) >= 0.9
    assert sum(len(focus.choose(r)) for r in reports) < 0.3 * sum(len(r.words) for r in reports)


def test_the_best_checkpoint_is_kept(fit):
    """Validation labels are the opposite of the training labels, so training only makes things worse."""
    samples = [
        (f"{thing} of {size} mm", size % 2 == 0 or thing == "cyst")
        for size in range(20)
        for thing in ("cyst", "tumour")
    ]
    job = make_job(L.BINARY, samples, [(text, not label) for text, label in samples])
    learner, trained = fit(job, epochs=6)
    assert trained.plan["outcome"]["kept_step"] < trained.plan["outcome"]["steps"]
    assert trained.model.predict_proba(job.validation) == pytest.approx(trained.validation_probabilities)
    assert learner.validator.loss(trained.validation_probabilities) < learner.validator.loss(
        fit(job, epochs=6, checkpoint="last")[1].validation_probabilities
    )


def test_training_stops_when_learning_has_ended(fit, monkeypatch, logged_warnings):
    monkeypatch.setattr(recipe, "USUAL_EPOCHS", 20)
    _learner, trained = fit(epochs=None)
    assert trained.plan["outcome"]["stopped_early"]
    assert trained.plan["outcome"]["epochs"] < trained.plan["recipe"]["max_epochs"] - 5
    assert logged_warnings() == []


def test_a_limit_that_allows_under_three_epochs_is_warned_of(fit, logged_warnings):
    _, trained = fit(epochs=1)
    plan = {**trained.plan, "recipe": {**trained.plan["recipe"], "max_epochs": 10}}
    _learner, _ = fit(recorded={"encoder-1": plan})
    assert "allowed 1.0 epochs, fewer than 3" in logged_warnings()[0]


def test_a_model_without_weights_or_tokenizer_is_refused(fit, small_model, tmp_path):
    AutoConfig.from_pretrained(small_model).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        fit(model=[str(tmp_path)])
    AutoTokenizer.from_pretrained(small_model).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="weights"):
        fit(model=[str(tmp_path)])


@pytest.mark.parametrize(("at_step", "remedy"), [(2, "starting again"), (30, "going on from step")])
def test_weights_that_turn_nan_are_repaired(fit, monkeypatch, at_step, remedy, logged_warnings):
    steps, step = iter(range(10_000)), Optimizer.step

    def poisoned(self, *arguments):
        if next(steps) == at_step:
            self.parameters[0].data.fill_(float("nan"))
        return step(self, *arguments)

    monkeypatch.setattr(Optimizer, "step", poisoned)
    learner, trained = fit(epochs=4)
    assert "NaN" in trained.plan["outcome"]["repairs"][0]
    assert remedy in logged_warnings()[0]
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)


def test_a_collapsed_model_starts_again(fit, monkeypatch, logged_warnings):
    step = Optimizer.step

    def collapsing(self, *arguments):
        loss = step(self, *arguments)
        if not logged_warnings():
            self.model.network.backbone.encoder.layer[-1].output.LayerNorm.weight.data.zero_()
        return loss

    monkeypatch.setattr(Optimizer, "step", collapsing)
    # The reports differ in length, so the head's counting gives each its own answer even after the collapse.
    job = make_job(L.BINARY, [(f"{a} " + "b " * n, a == "yes") for a in ("yes", "no") for n in range(20)])
    learner, trained = fit(job, epochs=5)
    assert not trained.model.network.hints.weight.any()
    assert "every token the same state; starting again" in trained.plan["outcome"]["repairs"][0]
    assert learner.validator.score(trained.validation_probabilities) == 1


def test_running_out_of_memory_changes_the_passes_and_not_the_result(fit, monkeypatch, logged_warnings):
    job = make_job(
        L.CLASS, [(f"{thing} " * (size + 30), thing) for size in range(0, 80, 10) for thing in ("cyst", "mass")]
    )
    _, roomy = fit(job, window=32, epochs=1, checkpoint="last")
    encode = Network._encode

    def cramped(self, tokens, real):
        if tokens.shape[0] * tokens.shape[1] > 64:
            raise torch.OutOfMemoryError
        return encode(self, tokens, real)

    monkeypatch.setattr(Network, "_encode", cramped)
    _learner, trained = fit(job, recorded={"encoder-1": roomy.plan}, checkpoint="last")
    assert "Out of memory" in logged_warnings()[0]
    assert trained.plan["outcome"]["tokens_per_pass"] <= 64
    assert trained.validation_probabilities == pytest.approx(roomy.validation_probabilities, abs=1e-3)


def test_the_speed_trial_survives_running_out_of_memory(fit, monkeypatch):
    encode = Network._encode

    def cramped(self, tokens, real):
        if tokens.shape[0] * tokens.shape[1] > 128:
            raise torch.OutOfMemoryError
        return encode(self, tokens, real)

    monkeypatch.setitem(speed.TRIAL_TOKENS, "cpu", 384)
    monkeypatch.setattr(Network, "_encode", cramped)
    assert fit(epochs=1, window=64)[1].plan["speed"] > 0


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a PyTorch that cannot use a GPU")
def test_a_gpu_that_cannot_be_used_gives_a_loud_warning_and_a_cpu_plan(fit, monkeypatch, logged_warnings):
    monkeypatch.setattr(device, "has_nvidia_card", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    _learner, trained = fit(epochs=1, strict=False)
    assert "THE GPU CANNOT BE USED" in logged_warnings()[0]
    assert trained.plan["hardware"]["device"] == "cpu"
    with pytest.raises(InputError, match="device is set to cuda"):
        fit(device="cuda")
    with pytest.raises(InputError, match="THE GPU CANNOT BE USED"):
        fit(strict=True)


def test_five_runs_in_one_process_leave_no_tensor_behind(fit):
    alive = []
    for _ in range(5):
        alive += map(weakref.ref, fit(epochs=0.2)[1].model.parameters())
    gc.collect()
    assert not any(reference() is not None for reference in alive)


@pytest.mark.parametrize(
    ("gain", "asked", "used"),
    [(2, None, "bf16"), (0.4, None, "fp32"), (2, "fp32", "fp32"), (0.4, "bf16", "bf16"), (2, "fp16", "fp32")],
)
def test_a_cpu_trains_in_bf16_if_it_is_faster_or_asked_for(fit, monkeypatch, gain, asked, used):
    monkeypatch.setattr(device, "_cpu_bf16_gain", lambda: gain)
    job = make_job(L.CLASS, [("cyst", "cyst"), ("tumour", "tumour")] * 2)
    trained = fit(job, epochs=1, layers=1, device="cpu", precision=asked)[1]
    seen = []
    layer = trained.model.network.backbone.encoder.layer[0].intermediate
    layer.register_forward_hook(lambda module, inputs, output: seen.append(output.dtype))
    trained.model.predict_proba(job.train)
    assert trained.plan["recipe"]["precision"] == used
    assert set(seen) == {torch.bfloat16 if used == "bf16" else torch.float32}
