"""The encoder learner's candidates: a probe, then fine-tuning that starts from it, and what follows a failure."""

import threading
from dataclasses import replace
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from helpers import make_job, synthetic_job
from huggingface_hub import hf_hub_url

from dragon_baseline.learners.encoder import learner as learner_module
from dragon_baseline.learners.encoder import training
from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.learners.encoder.pretrained import SMALL_MODEL
from dragon_baseline.learners.encoder.probe.model import predict_with
from dragon_baseline.learners.encoder.probe.training import ProbeTraining
from dragon_baseline.metrics.validation import Rating
from dragon_baseline.models.recipes import count_seen, same_recipes
from dragon_baseline.pipeline.candidate import Candidate
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.runtime import locations
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import Settings
from dragon_baseline.task.labels import LabelType

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("little_work")]

SAMPLES = [(f"{thing} of {size} mm", thing) for size in range(6) for thing in ("cyst", "tumour")]
JOB = make_job(LabelType.CLASS, SAMPLES, [*SAMPLES, ("cyst of 1 mm", "tumour")])  # so that no candidate is perfect


@pytest.fixture
def attempts(small_model):
    def start(job=JOB, *, checkpoint_folder=None, **settings):
        setup = prepare(job, Settings(**{"model": [small_model], **settings}), None)[0]
        setup = replace(setup, checkpoint_folder=checkpoint_folder)
        return EncoderLearner(setup).attempts(Clock.starting_now(600))

    return start


@pytest.mark.parametrize("task", ["knees", "lesion_sizes", "numbered_ner"])
def test_fine_tuning_starts_with_the_answers_of_a_probe(attempts, monkeypatch, task):
    monkeypatch.setattr(training, "rate_factor", lambda *_: 0)
    job = synthetic_job(task, cases=30, length=0.1)
    ladder = attempts(job, epochs=0.1, precision="fp32")
    probe = next(ladder).train().model
    tuned = next(ladder).train()
    first = probe.probes[tuned.model.recipe.seed % len(probe.probes)]
    target, expected = probe.reader.target, predict_with(first, probe.encode(job.validation))
    truth = target.encode(job.validation)
    assert tuned.model.recipe.effort == probe.recipe.effort
    assert target.loss(tuned.validation_probabilities, truth) == pytest.approx(target.loss(expected, truth), rel=0.02)


def test_fine_tuning_changes_the_encoder_and_leaves_the_probe_alone(attempts):
    ladder = attempts(epochs=1, precision="fp32")
    probe = next(ladder).train()
    tuned = next(ladder).train().model
    frozen, changed = (
        own.backbone.encoder.layer[0].output.dense for own in (probe.model.encoder.network, tuned.network)
    )
    assert not torch.equal(frozen.weight, changed.weight)
    assert probe.model.predict_proba(JOB.validation) == pytest.approx(probe.validation_probabilities)


def test_spare_time_goes_to_the_next_model_and_then_to_more_seeds(attempts, small_model):
    other = "sentence-transformers/all-MiniLM-L6-v2"
    plans = {a.name: a.train().plan for a in attempts(model=[small_model, other], epochs=1, layers=1, max_encoders=3)}
    assert [(name, plan["recipe"]["model"], plan["recipe"]["seed"]) for name, plan in plans.items()] == [
        ("probe", small_model, 7),
        ("encoder-1", small_model, 7),
        ("probe-2", other, 7),
        ("encoder-2", other, 8),
        ("encoder-3", small_model, 9),
    ]
    assert [len(plan["revision"] or "") for plan in plans.values()] == [0, 0, 40, 40, 0]
    assert plans["encoder-3"]["probe"] == plans["probe"]


@pytest.mark.parametrize(("settings", "names"), [({}, ["probe"]), ({"epochs": 1}, ["probe", "encoder-1"])])
def test_a_perfect_probe_ends_the_job_unless_fine_tuning_is_asked_for(attempts, monkeypatch, settings, names):
    monkeypatch.setattr(Rating, "is_perfect", True)
    assert [attempt.name for attempt in attempts(**settings) if attempt.train()] == names


def test_a_probe_that_fails_is_followed_by_fine_tuning_with_a_new_head(attempts, monkeypatch):
    monkeypatch.setattr(ProbeTraining, "run", Mock(side_effect=ZeroDivisionError))
    ladder = attempts(epochs=1)
    with pytest.raises(ZeroDivisionError):
        next(ladder).train()
    assert not next(ladder).train().plan["recipe"]["from_probe"]


def test_an_encoder_that_fails_is_followed_by_plain_fine_tuning(attempts, monkeypatch):
    ladder = attempts(epochs=1)
    next(ladder).train()
    with monkeypatch.context() as patch, pytest.raises(training.Diverged):
        patch.setattr(training.Training, "run", Mock(side_effect=training.Diverged))
        next(ladder).train()
    recipe = next(ladder).train().plan["recipe"]
    assert (recipe["hints"], recipe["from_probe"]) == (False, False)


def test_a_process_that_is_started_again_does_not_repeat_the_probe(attempts, tmp_path):
    assert [next(attempts(checkpoint_folder=tmp_path)).name for _ in range(2)] == ["probe", "encoder-1"]


@pytest.mark.parametrize("names", [{"probe"}, {"encoder-1"}])
def test_a_later_fold_trains_the_chosen_candidates_by_the_first_folds_recipes(small_model, names):
    setup, plan = prepare(JOB, Settings(model=[small_model], epochs=1, max_encoders=1, layers=2), None)
    first = [
        Candidate(attempt.name, "encoder", plan=attempt.train().plan)
        for attempt in EncoderLearner(setup).attempts(Clock.starting_now(600))
    ]
    larger = replace(JOB, train=JOB.train * 2)
    again = same_recipes(SimpleNamespace(setup=setup, plan=plan, candidates=first), names, larger)
    # These settings would make another plan, as another reading of the clock could.
    setup = prepare(larger, Settings(layers=1), again)[0]
    (attempt,) = EncoderLearner(setup, again.learners["encoder"]).attempts(Clock.starting_now(600))
    later = Candidate(attempt.name, "encoder", plan=attempt.train().plan)
    assert ({later.name}, later.plan["recipe"]["layers"], count_seen(later, 24)) == (names, 2, 24)


def test_the_card_counts_the_cases_that_a_candidate_had_time_for():
    probe = Candidate("probe", "encoder", plan={"outcome": {"train_cases": 70}})
    encoder = Candidate("encoder-1", "encoder", plan={"recipe": {"train_cases": 90}, "outcome": {"epochs": 0.4}})
    assert (count_seen(probe, 100), count_seen(encoder, 100)) == (70, 40)


def test_without_its_usual_model_the_kit_asks_once_says_so_and_uses_the_small_one(monkeypatch, logged_warnings):
    asked = []

    class BrokenHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), BrokenHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setattr(learner_module, "INFERENCE_MODEL", "not/cached")
        monkeypatch.setattr(
            locations, "hf_hub_url", partial(hf_hub_url, endpoint=f"http://127.0.0.1:{hub.server_port}")
        )
        learner = EncoderLearner(prepare(JOB, Settings(), None)[0])
        hub.shutdown()
    assert asked == ["/not/cached/resolve/main/config.json"]
    assert learner.plan(Clock.starting_now(15))["probe"]["recipe"]["model"] == SMALL_MODEL
    assert any("An encoder is left out" in warning for warning in logged_warnings())
