"""A server that fails in ways that no real one does on demand."""

import json
import threading
import time

import pytest
from helpers import run, synthetic_job
from language_models import (
    faulty_server,
    free_port,
    mock_server,
    open_model,
)

from dragon_baseline.errors import InputError
from dragon_baseline.llm import chat_api, server
from dragon_baseline.llm.base import Reply
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.llm.replies import parse_reply
from dragon_baseline.settings import load_settings

LABEL = {"type": "object", "properties": {"label": {"enum": ["yes", "no"]}}, "required": ["label"]}
PROMPTS = [Prompt("Label it.", (), f"report {number}") for number in range(3)]


def ask(url, **settings):
    return open_model(llm="any", llm_url=url, **settings).generate(PROMPTS, LABEL, most_tokens=10)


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
@pytest.mark.slow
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


def test_only_a_server_elsewhere_brings_a_warning(logged_warnings):
    for host, warns in [("localhost", False), ("[::1]", False), ("127.0.0.1", False), ("llm.invalid", True)]:
        chat_api._open_client(f"http://{host}:8080/v1", timeout=1)  # This sends nothing.
        warnings = logged_warnings()
        assert any("LEAVE THIS MACHINE" in warning for warning in warnings) == warns


def test_a_server_that_is_not_there_is_refused_in_one_line(monkeypatch):
    monkeypatch.setattr(chat_api, "RETRIES", 0)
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
    assert parse_reply(content, {"enum": ["no", "no change", "yes"]}, was_cut=was_cut).value == value


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "text", "text": '{"label": '}, {"type": "text", "text": '"no"}'}],
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": '{"label": "yes"}?'}]},
            {"type": "text", "text": '{"label": "no"}'},
        ],
        '<think>Is it {"label": "yes"}?</think>{"label": "no"}',
    ],
)
def test_the_answer_is_read_from_a_list_of_parts_and_never_from_a_thought(content):
    with faulty_server(lambda _: content) as (url, _):
        assert ask(url) == [Reply({"label": "no"})] * 3


@pytest.mark.parametrize("content", [7, {"text": "no"}, [None], [{"type": "text"}], '<think>Is it {"label": "yes"}'])
@pytest.mark.slow
def test_content_of_another_shape_is_marked(content):
    with faulty_server(lambda _: content) as (url, _):
        assert all(reply.problem for reply in ask(url))


@pytest.mark.parametrize("answer", ["<html>", {}, {"choices": []}, None])
def test_what_is_no_chat_server_is_refused_in_one_line(answer):
    with mock_server(lambda *_: (200, answer)) as url, pytest.raises(InputError, match="not answer as a chat API"):
        ask(url)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"drugs": ["iron", "zinc", "senna"]}', Reply({"drugs": ["iron", "zinc"]}, cut=True)),
        ('{"drugs": ["iron"], "note": "none"}', Reply({"drugs": ["iron"]})),
        ('{"drugs": ["iron tablets"]}', Reply({"drugs": ["iron t"]})),
        (('{"drugs": ["iron", "zinc", "zinc", "zinc", "zi', "length"), Reply({"drugs": ["iron", "zinc"]}, cut=True)),
        (('{"drugs": ["ir', "length"), Reply(problem="the reply was cut at the length limit")),
    ],
)
def test_a_reply_that_goes_beyond_the_schema_keeps_what_fits(content, expected):
    drugs = {"type": "array", "items": {"type": "string", "maxLength": 6}, "maxItems": 2}
    schema = {"type": "object", "properties": {"drugs": drugs}, "required": ["drugs"], "additionalProperties": False}
    with faulty_server(lambda _: content) as (url, _):
        assert open_model(llm="any", llm_url=url).generate(PROMPTS[:1], schema, most_tokens=9) == [expected]


def test_a_number_too_many_in_a_list_of_slots_is_not_guessed_at():
    assert parse_reply("[4, 7, 9]", {"type": "array", "minItems": 2, "maxItems": 2}, was_cut=False).problem
