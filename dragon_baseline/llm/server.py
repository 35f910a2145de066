"""A model on a chat server, such as llama.cpp, Ollama, vLLM or Azure OpenAI."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dragon_baseline.llm.base import LanguageModel, Reply, Schema
from dragon_baseline.llm.chat_api import FAULTS, THINKING_TOKENS, ChatCompletion, connect, describe_fault, is_too_long
from dragon_baseline.llm.prompts import Demonstration, Prompt, as_reply
from dragon_baseline.llm.replies import WRAPPER, TokenChoice, needs_wrapper, parse_reply, salvage_list, share_out
from dragon_baseline.log import logger
from dragon_baseline.settings import Settings

BYTES_PER_TOKEN = 2.5  # This is low enough for Dutch prose.
TEMPLATE_TOKENS, WRAPPER_TOKENS = 48, 8  # what the server's chat template adds, and a strict schema's wrapper
TRIES = 3  # for a reply that keeps to its schema
DOUBT = 1e-3  # It is spread over all options, since a server only tells the likeliest tokens.


class ServerModel(LanguageModel):
    def __init__(self, settings: Settings) -> None:
        self.api = connect(settings)
        assert self.api.context
        self.name, self.context = self.api.model, self.api.context
        self._pool = ThreadPoolExecutor(settings.llm_concurrency)

    def show(self, prompt: Prompt) -> str:
        return "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in prompt.messages())

    def count(self, text: str) -> int:
        return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)

    def measure(self, prompt: Prompt) -> int:
        return super().measure(prompt) + TEMPLATE_TOKENS + self.api.thinking_tokens

    def copy_to(self, folder: Path) -> dict[str, Any]:
        return {"llm": self.name, "llm_context": self.context}

    def weigh(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]]) -> list[np.ndarray | None]:
        return list(self._pool.map(self._weigh_one, prompts, options))

    def generate(
        self, prompts: Sequence[Prompt], schema: Schema, *, most_tokens: int, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        return list(self._pool.map(lambda one: self._ask(one, schema, most_tokens, temperature, seed)[0], prompts))

    def _weigh_one(self, prompt: Prompt, options: Sequence[str]) -> np.ndarray | None:
        if self.api.keeps_schema:  # The reply will be a JSON string, so the examples should show that.
            prompt = replace(prompt, examples=tuple(Demonstration(e.text, as_reply(e.reply)) for e in prompt.examples))
        longest = max(self.count(option) for option in options) + 8
        reply, tokens = self._ask(prompt, {"enum": list(options)}, longest, 0.0, 0, logprobs=True)
        if reply.problem:
            logger.warning(f"{self.name} left a prompt unanswered: {reply.problem}.")
            return None
        return (1 - DOUBT) * share_out(tokens, options, reply.value) + DOUBT / len(options)

    def _ask(
        self, prompt: Prompt, schema: Schema, most_tokens: int, temperature: float, seed: int, logprobs: bool = False
    ) -> tuple[Reply, list[TokenChoice]]:
        if self.api.is_strict and needs_wrapper(schema):
            wrapped = (Demonstration(text, f'{{"{WRAPPER}": {reply}}}') for text, reply in prompt.examples)
            prompt, most_tokens = replace(prompt, examples=tuple(wrapped)), most_tokens + WRAPPER_TOKENS
        elif not self.api.keeps_schema and "enum" not in schema:
            prompt = replace(prompt, question=f"{prompt.question}\nReply with JSON under the schema {as_reply(schema)}")
        salvaged = None
        for attempt in range(TRIES):
            try:
                options = {"logprobs": logprobs, "temperature": temperature, "seed": seed + 1000 * attempt}
                completion = self._complete(prompt, most_tokens, schema, options)
            except FAULTS as error:
                return salvaged or Reply(problem=describe_fault(error)), []
            reply = parse_reply(completion.text, schema, was_cut=completion.was_cut)
            if not reply.problem:
                return reply, completion.tokens
            if completion.was_cut:
                salvaged = salvage_list(completion.text, schema) or salvaged
                most_tokens += min(THINKING_TOKENS, self.context // 3) if completion.has_thought else most_tokens
            else:
                temperature = max(temperature, 0.5)  # Otherwise the same reply would come again.
        return salvaged or reply, []

    def _complete(self, prompt: Prompt, most_tokens: int, schema: Schema, options: dict[str, Any]) -> ChatCompletion:
        """Tokens are only estimated, so the server may find a prompt too long. It then loses examples."""
        try:
            return self.api.ask(prompt, most_tokens, schema, **options)
        except FAULTS as error:
            if not (is_too_long(error) and prompt.examples):
                raise
        logger.warning("Some prompts were longer than the server's context, and were sent again with fewer examples.")
        fewer = prompt.examples[math.ceil(len(prompt.examples) / 2) :]
        return self._complete(replace(prompt, examples=fewer), most_tokens, schema, options)
