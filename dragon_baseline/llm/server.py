"""A model on an OpenAI-compatible server, such as llama.cpp, vLLM or Ollama."""

import contextlib
import ipaddress
import json
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import openai
from jsonschema import Draft202012Validator

from dragon_baseline.errors import InputError
from dragon_baseline.llm.base import LanguageModel, Reply, Schema
from dragon_baseline.llm.prompts import Demonstration, Prompt, as_reply
from dragon_baseline.log import logger
from dragon_baseline.settings import Settings

KEY_VARIABLE = "DRAGON_LLM_KEY"  # not OPENAI_API_KEY, which is not meant for just any server
DEFAULT_CONTEXT = 4096  # the API does not tell it, and servers often start with this
BYTES_PER_TOKEN = 2.5  # low enough for Dutch, and for numbers
RETRIES = 3  # of a request that times out or gets a 408, 409, 429 or 5xx; the client waits longer each time
TRIES = 3  # for a reply that keeps to its schema
ALTERNATIVES = 20  # for each token; the most that the API allows
DOUBT = 1e-3  # spread over all options, since only the likeliest tokens are told
ADVICE = {
    **dict.fromkeys((401, 403), f". Put its key in the variable {KEY_VARIABLE}."),
    **dict.fromkeys((400, 404), ". Check the model's name, and the URL, which usually ends in /v1."),
}


class ServerModel(LanguageModel):
    def __init__(self, settings: Settings) -> None:
        assert settings.llm_url
        self.url = settings.llm_url
        self.context = settings.llm_context or DEFAULT_CONTEXT
        self._pool = ThreadPoolExecutor(settings.llm_concurrency)
        host = urlsplit(self.url).hostname or ""
        if not _is_this_machine(host):
            unencrypted = ", unencrypted" * self.url.startswith("http:")
            logger.warning(f"REPORTS LEAVE THIS MACHINE: they are sent to {host}{unencrypted}.")
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=os.environ.get(KEY_VARIABLE, "").strip() or "none",
            timeout=settings.llm_timeout,
            max_retries=RETRIES,
            # Neither a redirect nor a proxy may take reports where the warning did not say.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not _is_this_machine(host)),
        )
        self.keeps_schema = self.gives_probabilities = False
        try:
            self.name = settings.llm or self._only_model()
            self._find_abilities()
        except openai.OpenAIError as error:
            advice = ADVICE.get(getattr(error, "status_code", 0), "")
            raise InputError(f"{self.url}: {_describe(error)}{advice}") from None

    def show(self, prompt: Prompt) -> str:
        return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in prompt.messages())

    def count(self, text: str) -> int:
        return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)

    def measure(self, prompt: Prompt) -> int:
        return super().measure(prompt) + 48  # for what the server's template adds

    def copy_to(self, folder: Path) -> dict[str, Any]:
        return {"llm": self.name, "llm_context": self.context}

    def weigh(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]]) -> list[np.ndarray | None]:
        return list(self._pool.map(self._weigh_one, prompts, options))

    def generate(
        self, prompts: Sequence[Prompt], schema: Schema, *, most_tokens: int, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        return list(
            self._pool.map(lambda prompt: self._ask(prompt, schema, most_tokens, temperature, seed)[0], prompts)
        )

    def _only_model(self) -> str:
        names = [model.id for model in getattr(self._client.models.list(), "data", None) or []]
        if len(names) != 1:
            raise InputError(f"{self.url} offers {len(names)} models. Name one with --llm: {', '.join(names[:10])}")
        return names[0]

    def _find_abilities(self) -> None:
        """Some servers refuse what they cannot do and others ignore it, so each is tried, without any report."""
        greeting = Prompt("", (), "Say hello.")
        if not self._request(greeting, max_tokens=1):
            raise InputError(f"{self.url}: it does not answer as a chat API does. The URL usually ends in /v1.")
        with contextlib.suppress(openai.APIStatusError):
            choice = self._request(greeting, max_tokens=16, response_format=_format({"enum": ["kzq"]}))
            self.keeps_schema = _content(choice).strip() == '"kzq"'
        with contextlib.suppress(openai.APIStatusError):
            choice = self._request(greeting, max_tokens=1, logprobs=True, top_logprobs=ALTERNATIVES)
            self.gives_probabilities = bool(_steps(choice))
        if not self.keeps_schema:
            logger.warning("The server does not enforce a schema, so replies are checked and asked for again.")
        if not self.gives_probabilities:
            logger.warning("The server gives no probabilities, so each answer counts as certain, which lowers AUC.")

    def _weigh_one(self, prompt: Prompt, options: Sequence[str]) -> np.ndarray | None:
        if self.keeps_schema:  # The reply will be a JSON string, so the examples should show that.
            prompt = replace(prompt, examples=tuple(Demonstration(e.text, as_reply(e.reply)) for e in prompt.examples))
        longest = max(self.count(option) for option in options) + 8
        reply, choice = self._ask(prompt, {"enum": list(options)}, longest, 0.0, 0, self.gives_probabilities)
        if reply.problem:
            return None
        shares = share_out(_steps(choice), options, reply.value)
        return (1 - DOUBT) * shares + DOUBT / len(options)

    def _ask(
        self, prompt: Prompt, schema: Schema, most_tokens: int, temperature: float, seed: int, logprobs: bool = False
    ) -> tuple[Reply, Any]:
        extra: dict[str, Any] = {"logprobs": True, "top_logprobs": ALTERNATIVES} if logprobs else {}
        if self.keeps_schema:
            extra["response_format"] = _format(schema)
        elif "enum" not in schema:
            prompt = replace(prompt, question=f"{prompt.question}\nReply with JSON under the schema {as_reply(schema)}")
        for attempt in range(TRIES):
            try:
                choice = self._request(
                    prompt, max_tokens=most_tokens, temperature=temperature, seed=seed + 1000 * attempt, **extra
                )
            except (openai.OpenAIError, ValueError) as error:  # the latter from a body that is not JSON
                return Reply(problem=_describe(error)), None
            was_cut = getattr(choice, "finish_reason", None) == "length"
            reply = parse_reply(_content(choice), schema, was_cut=was_cut)
            if not reply.problem:
                break
            most_tokens *= 1 + was_cut
            temperature = temperature if was_cut else max(temperature, 0.5)  # or the same reply would come again
        return reply, choice

    def _request(self, prompt: Prompt, **options: Any) -> Any:
        messages: Any = prompt.messages()
        completion = self._client.chat.completions.create(model=self.name, messages=messages, **options)
        return next(iter(getattr(completion, "choices", None) or []), None)


def parse_reply(content: str, schema: Schema, *, was_cut: bool) -> Reply:
    """The first JSON value that keeps to the schema. It may stand in a code fence or after a few words."""
    content = content.rpartition("</think>")[2].strip()
    # `Yes, because ...` is an answer, and `No evidence is needed` is not.
    for option in sorted(schema.get("enum", []), key=lambda option: -len(str(option))):
        end = r"[\"'`*]*(?:[.,;:!](?!\d)|\n" + ("" if was_cut else "|$") + ")"
        if re.match(rf"[\"'`*]*{re.escape(str(option))}{end}", content, re.IGNORECASE):
            return Reply(option)
    if was_cut:  # a number that was cut short would still parse, as another
        return Reply(problem="the reply was cut at the length limit")
    # Only the first bracket is tried, or an item of a broken list could pass for the whole.
    if start := re.search(r'[\[{"]|-?\d|\b(?:null|true|false)\b', content):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.JSONDecoder(parse_constant=int).raw_decode(content, start.start())[0]
            if Draft202012Validator(schema).is_valid(value):
                return Reply(value)
    return Reply(problem="the reply did not keep to the schema" if content else "the reply was empty")


def share_out(steps: Sequence[Any], options: Sequence[str], chosen: str) -> np.ndarray:
    """Follow the reply token by token. What a token that was passed over had goes to the options that it starts."""
    shares, mass, written = np.zeros(len(options)), 1.0, ""
    spellings = [f"{option.casefold()}\0" for option in options]

    def started_by(text: str) -> list[int]:
        ended = re.sub(r'["\n].*', "\0", text.casefold().lstrip(' "\n'), flags=re.DOTALL)
        return [index for index, spelling in enumerate(spellings) if spelling.startswith(ended)]

    for step in steps:
        others = {other.token: other.logprob for other in step.top_logprobs or [] if other.token != step.token}
        still_open = started_by(written + step.token)
        # Another spelling of the same choice counts for it.
        alternatives = {token: ones for token in others if (ones := started_by(written + token)) and token.strip(' "')}
        total = math.exp(step.logprob) + sum(math.exp(others[token]) for token in alternatives)
        if total > 0 and len(still_open) < len(started_by(written)):
            for token, ones in alternatives.items():
                shares[ones] += mass * math.exp(others[token]) / total / len(ones)
            mass *= math.exp(step.logprob) / total
        written += step.token
    shares[options.index(chosen)] += mass
    return shares


def _format(schema: Schema) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


def _content(choice: Any) -> str:
    return getattr(getattr(choice, "message", None), "content", None) or ""


def _steps(choice: Any) -> list[Any]:
    return getattr(getattr(choice, "logprobs", None), "content", None) or []


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _describe(error: Exception) -> str:
    """Never the server's own message, which may quote a report or the key."""
    if isinstance(error, openai.APIStatusError):
        return f"the server answered with status {error.status_code}"
    if isinstance(error, openai.APITimeoutError):
        return "the server did not answer in time"
    return "the server cannot be reached" if isinstance(error, openai.APIConnectionError) else "the answer was broken"
