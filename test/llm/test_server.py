"""Real servers on loopback, and a faulty one."""

import json
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import dragon, make_job, run, synthetic_job, write_job
from language_models import (
    CHAT_MODEL,
    LLAMA_SERVER,
    faulty_server,
    free_port,
    open_model,
    real_server,
    shared_model,
    write_gguf,
)

from dragon_baseline.errors import InputError
from dragon_baseline.llm import server
from dragon_baseline.llm.prompts import Demonstration, Prompt
from dragon_baseline.settings import load_settings
from dragon_baseline.task.labels import LabelType

LABEL = {"type": "object", "properties": {"label": {"enum": ["yes", "no"]}}, "required": ["label"]}
PROMPTS = [Prompt("Label it.", (), f"report {number}") for number in range(3)]


def ask(url, **settings):
    return open_model(llm="any", llm_url=url, **settings).generate(PROMPTS, LABEL, most_tokens=10)


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    if LLAMA_SERVER is None:
        pytest.skip("needs llama-server, of llama.cpp, on the PATH")
    weights = write_gguf(shared_model(CHAT_MODEL), tmp_path_factory.mktemp("llama") / "chat.gguf")
    with real_server(LLAMA_SERVER, "--model", weights, "--ctx-size", 8192, "--threads", 1) as url:
        yield url


@pytest.mark.slow
def test_llama_cpp_gives_probabilities_and_keeps_to_a_schema(llama_url, logged_warnings):
    model = open_model(llm_url=llama_url.removesuffix("/v1"))
    assert (model.name, logged_warnings()) == ("chat.gguf", [])
    examples = (Demonstration("Takes aspirin.", "medication"), Demonstration("Smokes daily.", "habits"))
    prompts = [Prompt("Name the section.", examples, text) for text in ("Takes aspirin and insulin.", "Smokes cigars.")]
    weights = np.array(model.weigh(prompts, [["medication", "habits", "medical history"]] * 2))
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert weights[0, 0] > weights[1, 0]
    assert np.sort(weights)[:, -2].max() > 0.001  # a runner-up has its own probability
    assert all(reply.value["label"] in ("yes", "no") for reply in model.generate(PROMPTS, LABEL, most_tokens=30))


@pytest.mark.slow
def test_the_learner_runs_against_llama_cpp(llama_url, tmp_path):
    sizes = [(f"The cyst is {size} mm.", size) for size in (4, 7, 12, 23, 31, 18)]
    job = make_job(LabelType.NUMBER, sizes[:3], sizes[3:4], sizes[4:])
    predictions, record = run(job, tmp_path, learners=["prompt"], llm_url=llama_url, examples=2)
    assert [(c["name"], c["status"]) for c in record["candidates"]] == [("prompt", "finished")]
    assert not any("fallback" in warning for warning in record["warnings"])
    assert predictions == [31, 18]


@pytest.mark.slow
def test_the_learner_runs_against_a_server_that_enforces_no_schema(tmp_path):
    pairs = [("A cyst.", True), ("Normal.", False), ("Two cysts.", True), ("All normal.", False)]
    folder = write_job(make_job(LabelType.BINARY, pairs, pairs[:2]), tmp_path / "job")
    weights = shared_model(CHAT_MODEL)._location
    (tmp_path / "settings.toml").write_text("examples = 2")
    with real_server(Path(sys.executable).with_name("transformers"), "serve", weights, "--dtype", "float32") as url:
        flags = "--learners", "prompt", "--llm", weights, "--llm-url", url, "--settings", tmp_path / "settings.toml"
        result = dragon("run", folder, tmp_path, *flags)
    assert (result.returncode, result.stderr) == (0, "")
    assert "does not enforce a schema" in result.stdout
    assert "prompt: finished" in result.stdout


@pytest.mark.parametrize("reply", ['{"label": "ye', "It may well be so.", "", None, '{"label": "maybe"}'])
def test_a_broken_reply_is_asked_for_a_few_times_and_then_marked(reply):
    with faulty_server(lambda message: reply if "report 1" in message else '```json\n{"label": "no"}\n```') as (
        url,
        sent,
    ):
        replies = ask(url)
    assert [one.value for one in replies] == [{"label": "no"}, None, {"label": "no"}]
    assert replies[1].problem
    assert len(sent) == 2 + server.TRIES


@pytest.mark.slow
def test_a_fallback_is_counted_and_every_report_gets_a_row(tmp_path):
    job = synthetic_job("effusion", cases=30, length=0.3)
    with faulty_server(lambda message: "Hm." if job.test[1].parts[0][-60:] in message else "Yes.") as (url, _):
        predictions, record = run(job, tmp_path, learners=["prompt"], llm="any", llm_url=url, examples=1)
    assert len(predictions) == len(job.test)
    assert "prompt: 1 prompts got a fallback answer, because the model gave no usable reply." in record["warnings"]


@pytest.mark.parametrize("fault", [429, 500, "hangs", ('{"label": "yes"}', "length")])
def test_a_passing_fault_is_retried_and_a_lasting_one_costs_only_its_own_row(fault):
    seen = set()

    def answer(message):
        is_faulty = "report 2" in message or ("report 1" in message and message not in seen)
        seen.add(message)
        if is_faulty and fault == "hangs":
            time.sleep(1)
        return fault if is_faulty else '{"label": "no"}'

    with faulty_server(answer) as (url, _):
        replies = ask(url, llm_timeout=0.5 if fault == "hangs" else 60)
    assert [reply.value for reply in replies] == [{"label": "no"}, {"label": "no"}, None]
    assert "report" not in replies[2].problem


def test_requests_run_side_by_side_up_to_the_limit():
    running, most, together = [], [], threading.Barrier(2, timeout=20)

    def answer(message):
        running.append(message)
        together.wait()
        most.append(len(running))
        running.remove(message)
        return '{"label": "no"}'

    with faulty_server(answer) as (url, _):
        open_model(llm="any", llm_url=url, llm_concurrency=2).generate(PROMPTS * 2, LABEL, most_tokens=10)
    assert max(most) == 2


@pytest.mark.slow
def test_the_key_is_sent_but_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGON_LLM_KEY", "s3cret")
    with faulty_server(lambda _: "no") as (url, sent):
        _, record = run(synthetic_job("effusion", cases=15), tmp_path, learners=["prompt"], llm="any", llm_url=url)
    assert {request["key"] for request in sent} == {"Bearer s3cret"}
    assert "s3cret" not in json.dumps(record)
    with pytest.raises(InputError, match="DRAGON_LLM_KEY") as refusal:
        load_settings(llm_url="http://me:s3cret@localhost/v1")
    assert "s3cret" not in str(refusal.value)


def test_only_a_server_elsewhere_brings_a_warning(monkeypatch, logged_warnings):
    monkeypatch.setattr(server.ServerModel, "_find_abilities", lambda _: None)  # so that nothing is sent
    for host, warns in [("localhost", False), ("[::1]", False), ("127.0.0.1", False), ("llm.invalid", True)]:
        open_model(llm="any", llm_url=f"http://{host}:8080/v1")
        warnings = logged_warnings()
        assert any("LEAVE THIS MACHINE" in warning for warning in warnings) == warns


def test_a_server_that_is_not_there_is_refused_in_one_line(monkeypatch):
    monkeypatch.setattr(server, "RETRIES", 0)
    with pytest.raises(InputError, match="cannot be reached"):
        open_model(llm="any", llm_url=f"http://127.0.0.1:{free_port()}/v1")


@pytest.mark.parametrize(
    ("content", "was_cut", "value"),
    [
        ("Yes, there is a", True, "yes"),
        ("**No**", False, "no"),
        ("no change.", False, "no change"),
        ("no", True, None),
        ("No evidence either way", False, None),
    ],
)
def test_a_label_is_read_from_a_free_reply_only_where_it_is_clear(content, was_cut, value):
    assert server.parse_reply(content, {"enum": ["no", "no change", "yes"]}, was_cut=was_cut).value == value
