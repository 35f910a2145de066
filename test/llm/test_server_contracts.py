"""vLLM, OpenAI, Azure and gpt-oss on Ollama, as mocks that enforce what their documentation says."""

import json
import math
import re
from dataclasses import dataclass, field

import numpy as np
import pytest
from language_models import mock_server, open_model

from dragon_baseline.llm.base import Reply
from dragon_baseline.llm.prompts import Demonstration, Prompt

THOUGHT_TOKENS = {"low": 150, "medium": 3000}
CHANCES = {"yes": 0.7, "no": 0.2, "Maybe": 0.1}
PROMPT = Prompt("Is there a cyst?", (Demonstration("Normal.", "no"),), "A cyst.")
DRUGS = {"type": "array", "items": {"type": "string", "maxLength": 20}, "maxItems": 2}


class Refused(Exception):
    pass


def require(condition, message="invalid_request_error"):
    if not condition:
        raise Refused(message)


@dataclass
class MockModel:
    """It says yes to any question, and lists three drugs unless the schema allows fewer."""

    efforts: tuple = ()  # the values of reasoning_effort that it takes
    thinks: bool = False
    sent: list = field(default_factory=list)

    def __call__(self, path, request, _):
        try:
            if request is None:
                return 200, self.describe(path)
            self.sent.append(request)
            return 200, self.answer(path, request)
        except Refused as reason:
            return 400, {"error": {"message": str(reason)}}

    def describe(self, path):
        return {"data": [{"id": "model"}]}

    def write(self, schema, limit, effort, top_logprobs):
        """The content, the reason for its end, its tokens, and the number of tokens of thought."""
        thought = THOUGHT_TOKENS.get(effort, 0) if self.thinks else 0
        text = json.dumps(self.value(schema), separators=(",", ":")) if schema else "Hello."
        pieces = re.findall(r"\w+|\W+", text)
        kept = pieces[: max(limit - thought, 0)]
        others = [{"token": token, "logprob": math.log(chance)} for token, chance in CHANCES.items()]
        tokens = [
            {**others[0], "top_logprobs": others}
            if piece == "yes"
            else {"token": piece, "logprob": 0, "top_logprobs": []}
            for piece in kept
        ]
        return "".join(kept), "stop" if kept == pieces else "length", tokens if top_logprobs else None, thought

    def value(self, schema):
        if "properties" in schema:
            return {name: self.value(own) for name, own in schema["properties"].items()}
        return schema["enum"][-1] if "enum" in schema else ["iron", "zinc", "senna"][: schema.get("maxItems")]

    def completion(self, request, limit, effort, shows_thought=True):
        schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
        text, reason, tokens, thought = self.write(schema, limit, effort, request.get("top_logprobs"))
        message = {"content": text or None, "reasoning": "Hm." if thought and shows_thought else None}
        usage = {"completion_tokens_details": None if shows_thought else {"reasoning_tokens": thought}}
        choice = {"message": message, "finish_reason": reason, "logprobs": tokens and {"content": tokens}}
        return {"choices": [choice], "usage": usage}


@dataclass
class Vllm(MockModel):
    has_switch: bool = False

    def describe(self, path):
        # ModelCard, in vllm/entrypoints/openai, adds this field to OpenAI's.
        return {"data": [{"id": "model", "owned_by": "vllm", "max_model_len": 3000}]}

    def answer(self, path, request):
        # For gpt-oss, vLLM answers "Harmony does not support reasoning_effort='none'".
        effort = request.get("reasoning_effort", "medium")
        require(effort in self.efforts)
        # https://docs.vllm.ai/en/stable/features/reasoning_outputs/: Qwen3 thinks unless enable_thinking is false.
        if self.has_switch:
            effort = "medium" if request.get("chat_template_kwargs", {}).get("enable_thinking", True) else "none"
        return self.completion(request, request["max_tokens"], effort)


@dataclass
class Azure(MockModel):
    def answer(self, path, request):
        # https://developers.openai.com/api/reference/resources/chat, as the openai package's types have it.
        known = {"model", "messages", "max_tokens", "max_completion_tokens", "temperature", "seed", "response_format"}
        require(request.keys() <= known | {"logprobs", "top_logprobs", "reasoning_effort"})
        require("reasoning_effort" not in request or request["reasoning_effort"] in self.efforts)
        effort = request.get("reasoning_effort", "medium")
        # https://learn.microsoft.com/azure/foundry/openai/how-to/reasoning lists what reasoning models refuse.
        if self.thinks:
            require("max_tokens" not in request)
            require(effort == "none" or not request.keys() & {"temperature", "logprobs", "top_logprobs"})
        # https://github.com/confident-ai/deepeval/issues/843 has Azure's own error message for this limit.
        require(request.get("top_logprobs", 0) <= 5)
        # https://learn.microsoft.com/azure/foundry/openai/how-to/structured-outputs has the rules for a schema.
        if form := request.get("response_format", {}).get("json_schema"):
            require(form["schema"].get("type") == "object" and form.get("strict"))
            self.check_strict(form["schema"])
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        return self.completion(request, limit, effort, shows_thought=False)

    def check_strict(self, schema):
        require("type" in schema and not schema.keys() & {"maxLength", "minItems", "maxItems", "pattern"})
        if schema["type"] == "object":
            require(schema["required"] == list(schema["properties"]) and schema["additionalProperties"] is False)
        for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
            self.check_strict(part)


@dataclass
class OllamaWithGptOss(MockModel):
    def describe(self, path):
        if path == "/api/ps":
            return {"models": [{"name": "model:latest", "context_length": 8192}]}
        return super().describe(path)

    def answer(self, path, request):
        if path != "/api/chat":
            return {**self.completion(request, request["max_tokens"], "medium"), "system_fingerprint": "fp_ollama"}
        # https://docs.ollama.com/capabilities/thinking: gpt-oss takes a level, and its thinking cannot be turned off.
        effort, limit = request.get("think") or "medium", request["options"]["num_predict"]
        text, reason, tokens, _ = self.write(request.get("format"), limit, effort, request.get("top_logprobs"))
        return {"message": {"content": text, "thinking": "Hm."}, "done_reason": reason, "logprobs": tokens}


LEVELS = ("low", "medium", "high")


@pytest.mark.parametrize(
    ("server", "context", "warnings"),
    [
        pytest.param(Vllm(LEVELS, thinks=True, has_switch=True), 3000, [], id="vllm-qwen3"),
        pytest.param(Vllm(LEVELS, thinks=True), 3000, ["cannot stop thinking"], id="vllm-gpt-oss"),
        pytest.param(OllamaWithGptOss(thinks=True), 8192, ["cannot stop thinking"], id="ollama-gpt-oss"),
        pytest.param(Azure(), 4096, [], id="azure-gpt-4o"),
        pytest.param(Azure(("none", *LEVELS), thinks=True), 4096, [], id="azure-gpt-5.1"),
        pytest.param(Azure(LEVELS, thinks=True), 4096, ["cannot stop thinking", "no probabilities"], id="azure-o3"),
    ],
)
def test_each_server_answers_at_the_first_request(server, context, warnings, logged_warnings):
    with mock_server(server) as url:
        model = open_model(llm_url=url)
        assert {request["messages"][-1]["content"] for request in server.sent} == {"Say hello."}
        server.sent.clear()
        (shares,) = model.weigh([PROMPT], [["no", "yes"]])
        (drugs,) = model.generate([Prompt("List the drugs.", (), "Takes three.")], DRUGS, most_tokens=20)
    np.testing.assert_allclose(shares, [0, 1] if "no probabilities" in warnings else [2 / 9, 7 / 9], atol=2e-3)
    assert drugs == Reply(["iron", "zinc"], cut=isinstance(server, Azure))
    assert (model.context, len(server.sent)) == (context, 2)
    assert all(part in warning for part, warning in zip(warnings, logged_warnings(), strict=True))
    example = server.sent[0]["messages"][1]["content"]
    assert json.loads(example) == ({"answer": "no"} if isinstance(server, Azure) else "no")


@pytest.mark.parametrize(("wanted", "context"), [(1000, 1000), (9000, 3000)])
def test_the_context_that_is_set_holds_if_the_server_has_it(wanted, context, logged_warnings):
    with mock_server(Vllm(LEVELS)) as url:
        assert open_model(llm_url=url, llm_context=wanted).context == context
    assert len(logged_warnings()) == (wanted > context)
