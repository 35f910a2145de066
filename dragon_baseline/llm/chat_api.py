"""Send one prompt to a chat server, in the dialect that it speaks.

Servers differ in what they accept, and ignore as often as they refuse. So `connect` tries each option with a greeting,
before any report is sent.
"""

import ipaddress
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

import openai
from pydantic import BaseModel

from dragon_baseline.errors import InputError
from dragon_baseline.llm.base import Schema
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.llm.replies import TokenChoice, as_strict
from dragon_baseline.log import logger
from dragon_baseline.settings import Settings

KEY_VARIABLE = "DRAGON_LLM_KEY"  # It is not OPENAI_API_KEY, which is not meant for just any server.
RETRIES = 3  # of a request that times out or gets a 408, 409, 429 or 5xx; the client waits longer each time
DEFAULT_CONTEXT = 4096  # for a server that does not tell its own
GREETING = Prompt("", (), "Say hello.")
THINKING_TOKENS = 2048  # the room for a model that cannot stop thinking, or a third of its context if that is less
ADVICE = {
    **dict.fromkeys((401, 403), f". Put its key in the variable {KEY_VARIABLE}."),
    **dict.fromkeys((400, 404), ". Check the model's name, and the URL, which usually ends in /v1."),
}
# What can go wrong with a request. All but the first come from an answer that does not have the API's shape.
FAULTS = (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError)


class ChatCompletion(BaseModel):
    text: str
    was_cut: bool  # at the length limit
    has_thought: bool
    tokens: list[TokenChoice]
    fingerprint: str | None = None


@dataclass
class ChatApi:
    """OpenAI's API, which llama.cpp, vLLM and Azure also speak."""

    client: openai.OpenAI
    model: str
    context: int | None = None
    limit_name: str = "max_tokens"
    thinking_options: dict[str, Any] = field(default_factory=dict)  # which turn thinking off or down
    thinking_tokens: int = 0  # added to every length limit
    sampling_options: tuple[str, ...] = ()
    keeps_schema: bool = False
    is_strict: bool = False  # whether it only enforces a schema in OpenAI's strict form
    top_logprobs: int = 0

    def ask(
        self, prompt: Prompt, most_tokens: int, schema: Schema | None = None, *, logprobs: bool = False, **sampling: Any
    ) -> ChatCompletion:
        body: dict[str, Any] = {"model": self.model, "messages": prompt.messages()}
        if logprobs and self.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        sampling = {name: value for name, value in sampling.items() if name in self.sampling_options}
        return self._post(body, most_tokens + self.thinking_tokens, schema if self.keeps_schema else None, sampling)

    def _post(
        self, body: dict[str, Any], limit: int, schema: Schema | None, sampling: dict[str, Any]
    ) -> ChatCompletion:
        body |= {self.limit_name: limit, **sampling, **self.thinking_options}
        if schema:
            form = {"schema": as_strict(schema), "strict": True} if self.is_strict else {"schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", **form}}
        answer: Any = self.client.post("chat/completions", body=body, cast_to=object)
        choice = answer["choices"][0]
        message = choice["message"]
        parts = message.get("content") or ""
        if isinstance(parts, str):
            parts = [{"type": "text", "text": parts}]
        text = "".join(part["text"] for part in parts if part.get("type", "text") in ("text", "output_text"))
        signs_of_thought = (
            message.get("reasoning") or message.get("reasoning_content"),
            ((answer.get("usage") or {}).get("completion_tokens_details") or {}).get("reasoning_tokens"),
            any(part.get("type") in ("thinking", "reasoning") for part in parts),
            re.search(r"<think>\s*[^\s<]", text),
        )
        return ChatCompletion(
            text=text,
            was_cut=choice.get("finish_reason") == "length",
            has_thought=any(signs_of_thought),
            tokens=(choice.get("logprobs") or {}).get("content") or [],
            fingerprint=answer.get("system_fingerprint"),
        )


class OllamaApi(ChatApi):
    """Ollama's own API. Its copy of OpenAI's cannot set the context, and cuts a longer prompt in silence."""

    def _post(
        self, body: dict[str, Any], limit: int, schema: Schema | None, sampling: dict[str, Any]
    ) -> ChatCompletion:
        options = {"num_predict": limit, **sampling} | ({"num_ctx": self.context} if self.context else {})
        body |= {"options": options, "stream": False, "truncate": False, "shift": False}
        if schema:
            body["format"] = schema
        if effort := self.thinking_options.get("reasoning_effort"):
            body["think"] = False if effort == "none" else effort
        answer: Any = self.client.post(_beside_v1(self.client, "api/chat"), body=body, cast_to=object)
        return ChatCompletion(
            text=answer["message"]["content"],
            was_cut=answer.get("done_reason") == "length",
            has_thought=bool(answer["message"].get("thinking")),
            tokens=answer.get("logprobs") or [],
        )


def connect(settings: Settings) -> ChatApi:
    url = str(settings.llm_url)
    client = _open_client(url, settings.llm_timeout)
    try:
        api, greeting = _find_length_limit(ChatApi(client, settings.llm or _only_model(client, url)))
        if greeting.fingerprint == "fp_ollama":
            if _greet(native := OllamaApi(client, api.model, settings.llm_context)):
                api = native
            else:
                logger.warning("Ollama's /api/chat cannot be reached, so a prompt that it cuts will not be noticed.")
        api = _find_context(api, settings.llm_context)
        for find in (_stop_thinking, _find_sampling, _find_schema_form, _find_logprobs):
            api = find(api)
    except openai.OpenAIError as error:
        advice = ADVICE.get(getattr(error, "status_code", 0), "")
        raise InputError(f"{url}: {describe_fault(error)}{advice}") from None
    except InputError:
        raise
    except FAULTS:
        raise InputError(f"{url}: it does not answer as a chat API does. The URL usually ends in /v1.") from None
    return api


def describe_fault(error: Exception) -> str:
    """Never the server's own message, which may quote a report or the key."""
    if is_too_long(error):
        return "the prompt was longer than the server's context"
    if isinstance(error, openai.APIStatusError):
        return f"the server answered with status {error.status_code}"
    if isinstance(error, openai.APITimeoutError):
        return "the server did not answer in time"
    return "the server cannot be reached" if isinstance(error, openai.APIConnectionError) else "the answer was broken"


def is_too_long(error: Exception) -> bool:
    return isinstance(error, openai.BadRequestError) and bool(re.search("context.(length|size)", error.response.text))


def _open_client(url: str, timeout: float) -> openai.OpenAI:
    host = urlsplit(url).hostname or ""
    try:
        is_local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_local = host == "localhost"
    if not is_local:
        unencrypted = ", unencrypted" * url.startswith("http:")
        logger.warning(f"REPORTS LEAVE THIS MACHINE: they are sent to {host}{unencrypted}.")
    return openai.OpenAI(
        base_url=url,
        api_key=os.environ.get(KEY_VARIABLE, "").strip() or "none",
        timeout=timeout,
        max_retries=RETRIES,
        # Neither a redirect nor a proxy may take reports where the warning did not say.
        http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
    )


def _beside_v1(client: openai.OpenAI, path: str) -> str:
    return f"{str(client.base_url).removesuffix('v1/')}{path}"


def _get(client: openai.OpenAI, path: str) -> Any:
    return client.get(path, cast_to=object)


def _only_model(client: openai.OpenAI, url: str) -> str:
    names = [model["id"] for model in _get(client, "models")["data"] or []]
    if len(names) != 1:
        raise InputError(f"{url} offers {len(names)} models. Name one with --llm: {', '.join(names[:10])}")
    return names[0]


def _greet(api: ChatApi, schema: Schema | None = None, **options: Any) -> ChatCompletion | None:
    """None if the server refuses the request. A busy server has not refused it, so that stays an error."""
    try:
        # OpenAI's newer models refuse a limit that is too small to finish in.
        return api.ask(GREETING, 24 if schema or api.limit_name != "max_tokens" else 1, schema, **options)
    except openai.APIStatusError as error:
        if error.status_code in (408, 429, 502, 503, 504):
            raise
        return None


def _find_length_limit(api: ChatApi) -> tuple[ChatApi, ChatCompletion]:
    """OpenAI's newer models refuse `max_tokens`, and other servers ignore the new name."""
    with suppress(openai.BadRequestError):
        return api, api.ask(GREETING, 1)
    api = replace(api, limit_name="max_completion_tokens")
    return api, api.ask(GREETING, THINKING_TOKENS)


def _find_context(api: ChatApi, wanted: int | None) -> ChatApi:
    offered = None
    with suppress(*FAULTS, StopIteration):
        if isinstance(api, OllamaApi):
            running = _get(api.client, _beside_v1(api.client, "api/ps"))["models"]
            names = (api.model.lower(), f"{api.model.lower()}:latest")
            offered = int(next(model["context_length"] for model in running if model["name"].lower() in names))
        else:
            models = _get(api.client, "models")["data"]
            model = next(model for model in models if model["id"] == api.model or len(models) == 1)
            if model.get("owned_by") == "llamacpp":
                offered = int(_get(api.client, _beside_v1(api.client, "props"))["default_generation_settings"]["n_ctx"])
            else:
                offered = int(model["max_model_len"])  # as vLLM gives it
    if offered and wanted and wanted > offered:
        logger.warning(f"The setting llm_context is {wanted:,}, but the server only holds {offered:,} tokens.")
    return replace(api, context=min(filter(None, (offered, wanted)), default=DEFAULT_CONTEXT))


def _stop_thinking(api: ChatApi) -> ChatApi:
    """A thinking model would spend a short reply on thought. One that cannot stop gets the room for it."""
    # vLLM and llama.cpp pass the first on to the chat template. OpenAI and Ollama take the second.
    switches = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
    room = min(THINKING_TOKENS, (api.context or DEFAULT_CONTEXT) // 3)
    hides_thought = api.limit_name == "max_completion_tokens"  # Such a model may not think about a greeting.
    api = replace(api, thinking_tokens=room * hides_thought)
    for name, value in switches.items():
        if _greet(changed := replace(api, thinking_options={**api.thinking_options, name: value})):
            api = changed
    greeting = api.ask(GREETING, 24 if hides_thought else 8)
    if not greeting.has_thought and (not hides_thought or "reasoning_effort" in api.thinking_options):
        return replace(api, thinking_tokens=0)
    logger.warning(f"{api.model} cannot stop thinking, so each reply is slower and gets {room:,} more tokens.")
    api = replace(api, thinking_tokens=room)
    low = replace(api, thinking_options={**api.thinking_options, "reasoning_effort": "low"})
    return low if _greet(low) else api


def _find_sampling(api: ChatApi) -> ChatApi:
    """OpenAI's reasoning models refuse a temperature."""
    both = replace(api, sampling_options=("temperature", "seed"))
    accepted = tuple(name for name in both.sampling_options if _greet(both, None, **{name: 0}))
    return replace(api, sampling_options=accepted)


def _find_schema_form(api: ChatApi) -> ChatApi:
    """Only a server that enforces the schema answers a greeting with a word that does not exist."""
    for is_strict in (False, True):
        changed = replace(api, keeps_schema=True, is_strict=is_strict)
        if (greeting := _greet(changed, {"enum": ["kzq"]})) and '"kzq"' in greeting.text:
            return changed
    logger.warning("The server does not enforce a schema, so replies are checked and asked for again.")
    return api


def _find_logprobs(api: ChatApi) -> ChatApi:
    """The API allows 20 alternatives for each token, and Azure 5."""
    for count in (20, 5):
        if (greeting := _greet(changed := replace(api, top_logprobs=count), logprobs=True)) and greeting.tokens:
            return changed
    logger.warning("The server gives no probabilities, so each answer counts as certain, which lowers AUC.")
    return api
