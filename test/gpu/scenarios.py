"""Tests that need a card in their own process.

`test_pretend_card.py` starts that process with the pretend card, and `make gpu-check` with a real one.
"""

import os
import warnings
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import answers, make_job, synthetic_job, train
from torch import nn

from dragon_baseline.learners.encoder.graphs import Graphs
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.learners.encoder.network import Network
from dragon_baseline.learners.encoder.optimizer import Optimizer
from dragon_baseline.learners.encoder.probe import fitting
from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.labels import LabelType

EASY = make_job(LabelType.CLASS, [(f"{kind} of {size} mm", kind) for size in range(12) for kind in ("cyst", "tumour")])
CARD = torch.overrides._get_current_function_mode()
PRECISIONS = pytest.mark.parametrize("precision", ["fp16", "bf16"])
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a card")
PRETEND_ONLY = pytest.mark.skipif(CARD is None, reason="needs the pretend card")


def fit(job=EASY, **settings):
    usual = {"model": [os.environ["MODEL"]], "probe": False, "epochs": 4, "up_to": "encoder-1"}
    if CARD is None:  # a real card is made to train as the pretend T4 does by default
        usual |= {"precision": "fp16", "cuda_graphs": False}
    learner, trained = train(job, EncoderLearner, **usual | settings)
    assert trained.plan["hardware"]["device"] == "cuda"
    assert all(parameter.is_cuda for parameter in trained.model.parameters())
    return learner, trained


@pytest.fixture(autouse=True)
def model_folder(request, monkeypatch):
    """The pretend card has no network, so it is given a model."""
    if "MODEL" not in os.environ:
        monkeypatch.setenv("MODEL", request.getfixturevalue("small_model"))


@pytest.fixture(autouse=True)
def hardly_any_probe_steps(little_work, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_STEPS", 2)


@contextmanager
def collect_waits(waits):
    if CARD:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(CARD, "log", waits.append)
            yield
        return
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
    finally:
        torch.cuda.set_sync_debug_mode("default")
    waits += [f"{own.filename}:{own.lineno}" for own in caught if "synchronizing" in str(own.message)]


@pytest.fixture
def waits_in_steps(monkeypatch):
    """The waits for the card during each training step."""
    steps, step = [], Optimizer.step

    def watched(self, *arguments):
        steps.append([])
        with collect_waits(steps[-1]):
            return step(self, *arguments)

    monkeypatch.setattr(Optimizer, "step", watched)
    return steps


def poison_steps(monkeypatch, steps, poison):
    numbers, step = iter(range(10_000)), Optimizer.step

    def poisoned(self, *arguments):
        with monkeypatch.context() as patch:
            if next(numbers) in steps:
                poison(self, patch)
            return step(self, *arguments)

    monkeypatch.setattr(Optimizer, "step", poisoned)


def test_the_card_raises_where_cuda_does_and_counts_waits():
    card, host = torch.ones(3, device="cuda"), torch.ones(3)
    with pytest.raises(RuntimeError, match="same device"):
        nn.Linear(3, 1)(card)
    with pytest.raises(RuntimeError, match="indexed tensor"):
        host[card.long()]
    with pytest.raises(TypeError, match="to numpy"):
        (2 * card).numpy()
    with collect_waits(waits := []):
        assert card.sum().item() == 3
    (wait,) = waits
    assert CARD is None or wait.startswith("sync item")


@PRECISIONS
@pytest.mark.parametrize("task", ["knees", "lesion_sizes", "numbered_ner"])
def test_each_kind_of_target_trains_without_waiting_for_the_card(task, precision, waits_in_steps, tmp_path):
    job = synthetic_job(task, cases=20, length=0.1)
    learner, trained = fit(job, probe=True, precision=precision, epochs=1, window=32)
    assert trained.plan["probe"]["hardware"]["device"] == "cuda"
    assert (trained.plan["recipe"]["precision"], trained.plan["outcome"]["repairs"]) == (precision, [])
    assert len(waits_in_steps) >= 3
    assert not any(waits_in_steps)
    setup = learner.setup
    trained.model.save(tmp_path)
    loaded = learner.load(tmp_path, setup.target, setup.layout, setup.settings)
    assert setup.target.is_finite(loaded.predict_proba(job.test))


@pytest.mark.parametrize("way", ["lora", "gradient_checkpointing", "plain_fine_tuning"])
def test_each_way_to_train_learns(way, waits_in_steps):
    learner, trained = fit(**{way: True}, epochs=6)
    assert (trained.plan["recipe"]["precision"], trained.plan["recipe"]["cuda_graphs"]) == ("fp16", False)
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)
    assert not any(waits_in_steps)
    assert bool(trained.model.network.hints.weight.any()) == (way != "plain_fine_tuning")


@PRETEND_ONLY
def test_a_card_with_less_memory_than_it_says_gets_smaller_passes(monkeypatch, logged_warnings):
    job = make_job(LabelType.CLASS, [(f"{kind} " * 100, kind) for kind in ("cyst", "mass") * 4])

    def fill_the_card(optimizer, _):
        state = 3 * sum(parameter.nbytes for parameter in optimizer.parameters)
        monkeypatch.setattr(CARD, "oom_gib", (CARD.used + state + 8e6) / 2**30)

    poison_steps(monkeypatch, {0}, fill_the_card)
    learner, trained = fit(job, window=32, batch_size=8, windows_per_pass=32, epochs=8)
    assert "Out of memory" in logged_warnings()[0]
    assert trained.plan["outcome"]["tokens_per_pass"] < trained.plan["recipe"]["tokens_per_pass"]
    assert answers(learner, trained, job.test) == labels_of(job.test)


@PRECISIONS
def test_one_nan_costs_one_step(precision, monkeypatch):
    encode = Network._encode
    poison_steps(monkeypatch, {9}, lambda _, patch: patch.setattr(Network, "_encode", lambda *a: encode(*a) * np.nan))
    learner, trained = fit(precision=precision)
    assert trained.plan["outcome"]["repairs"] == []
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)


def test_weights_that_turn_nan_once_keep_their_precision_and_rate(monkeypatch):
    poison_steps(monkeypatch, {13}, lambda optimizer, _: optimizer.parameters[0].data.fill_(np.nan))
    learner, trained = fit(epochs=6)
    (repair,) = trained.plan["outcome"]["repairs"]
    assert repair.endswith("with the same settings")
    assert trained.model.network.device.mixed
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)


def test_a_model_that_always_overflows_half_precision_ends_up_in_fp32(monkeypatch):
    encode = Network._encode
    monkeypatch.setattr(Network, "_encode", lambda self, *a: encode(self, *a) * (np.inf if self.device.mixed else 1))
    learner, trained = fit(epochs=12)
    assert trained.plan["outcome"]["repairs"][-1].endswith("with fp32")
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)


def test_graphs_give_the_gradients_of_plain_passes():
    """The batches differ in shape and text. Some take several passes, and one report is too long for a graph."""
    texts = [" ".join([word] * size) for size in (3, 20, 40, 150) for word in ("node", "mass")]
    job = make_job(LabelType.CLASS, [(text, text[:4]) for text in texts])
    model = fit(precision="fp32", epochs=1, batch_size=24, window=32)[1].model.train()
    examples = model.reader.prepare(job.train, model.windower, model.head).examples
    examples = [replace(example, details=np.array([index % 2])) for index, example in enumerate(examples)]

    def gradients(graphs):
        model.network.graphs = graphs
        for batch in ([0, 1], [2, 3, 4], [6, 1, 2], [3, 5, 2]):
            model.zero_grad(set_to_none=False)
            for loss in model.losses([examples[index] for index in batch]):
                loss.backward()
                loss.detach_()
            yield torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.grad is not None])

    graphs = Graphs(rows=3, length=32)
    for replayed, plain in zip(list(gradients(graphs)), gradients(None), strict=True):
        assert (replayed - plain).norm() < 1e-3 * plain.norm()
    assert graphs.replays == 6


@pytest.mark.parametrize("way", [{"precision": "bf16", "probe": True}, {"lora": True}])
def test_steps_that_are_replayed_only_wait_to_capture(way, waits_in_steps):
    outcome = fit(cuda_graphs=True, epochs=1, **way)[1].plan["outcome"]
    assert (outcome["replayed_passes"], outcome["repairs"]) == (len(waits_in_steps), [])
    assert len(waits_in_steps) >= 3
    assert not any(waits_in_steps[1:])


def test_graphs_are_captured_anew_after_a_repair_and_learn(monkeypatch):
    poison_steps(monkeypatch, {1}, lambda optimizer, _: optimizer.parameters[0].data.fill_(np.nan))
    learner, trained = fit(cuda_graphs=True, plain_fine_tuning=True)
    assert len(trained.plan["outcome"]["repairs"]) == 1
    assert trained.plan["outcome"]["replayed_passes"] == trained.plan["outcome"]["steps"]
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)


def test_a_capture_that_runs_out_of_memory_leaves_plain_passes(monkeypatch, logged_warnings):
    encode, calls = Network._encode, iter(range(10_000))

    def greedy(self, *arguments):
        states = encode(self, *arguments)
        if self.graphs and torch.is_grad_enabled() and next(calls) == 1:  # the first one warms up
            torch.empty(2**38, dtype=torch.uint8, device="cuda")
        return states

    monkeypatch.setattr(Network, "_encode", greedy)
    learner, trained = fit(cuda_graphs=True)
    assert logged_warnings() == ["Out of memory; going on with no CUDA graphs."]
    assert trained.plan["outcome"]["replayed_passes"] == 0
    assert answers(learner, trained, EASY.test) == labels_of(EASY.test)


@PRETEND_ONLY
def test_nothing_above_called_the_network():
    assert "network" not in Path(os.environ["PRETEND_GPU_LOG"]).read_text()
