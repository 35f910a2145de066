"""Turn prompts and replies into the tokens of a model in this process."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

from dragon_baseline.llm.prompts import TEMPLATE_MARKS, Prompt

FIXED_DATE = date(2025, 1, 1)
TODAY = re.compile(r"""strftime_now\(["']([^"']*)["']\)""")


class Template:
    def __init__(self, tokenizer: Any, *, encoder_decoder: bool) -> None:
        self.tokenizer = tokenizer
        self.is_chat = bool(tokenizer.chat_template) and not encoder_decoder
        # A decoder that was not tuned to chat goes on from `Answer:`, and ends its answer with the line.
        self.continues_text = not self.is_chat and not encoder_decoder
        own = [re.escape(mark) for mark in tokenizer.get_added_vocab() if len(mark.strip()) > 2 and mark[0] in "<["]
        self._marks = re.compile("|".join([TEMPLATE_MARKS.pattern, *own]))
        self.end: int = self._find_end()
        self._reply_opening = self._find_reply_opening() if self.is_chat else ""

    def show(self, prompt: Prompt) -> str:
        if not self.is_chat:
            return prompt.plain(self._marks)
        return self._render(prompt.messages(self._marks), add_generation_prompt=True) + self._reply_opening

    def encode(self, prompt: Prompt) -> list[int]:
        # A chat template writes its own special tokens.
        return self.tokenizer.encode(self.show(prompt), add_special_tokens=not self.is_chat)

    def encode_text(self, text: str) -> list[int]:
        whole = text.encode(errors="replace").decode()
        return self.tokenizer.encode(whole, add_special_tokens=False, split_special_tokens=True)

    def encode_reply(self, reply: str) -> list[int]:
        """With the token that ends it, without which `1` would always be likelier than `10`."""
        return [*self.encode_text(" " * self.continues_text + reply), self.end]

    def _render(self, messages: Sequence[dict[str, str]], **options: bool) -> str:
        # A fixed date keeps the templates that print today's from changing a saved model's answers.
        template = TODAY.sub(lambda call: repr(FIXED_DATE.strftime(call[1])), self.tokenizer.get_chat_template())
        fixed = {"chat_template": template, "date_string": "1 January 2025", "enable_thinking": False}
        return self.tokenizer.apply_chat_template(messages, tokenize=False, **fixed, **options)

    def _find_reply_opening(self) -> str:
        """What a thinking model writes between the end of the prompt and its answer, if it does not think."""
        question = {"role": "user", "content": "?"}
        prompt = self._render([question], add_generation_prompt=True)
        if prompt.rstrip().endswith("<think>"):  # as in DeepSeek-R1, whose template has no switch
            return "\n</think>\n\n"
        # gpt-oss names a channel first. The template shows which one holds an answer.
        before = self._render([question, {"role": "assistant", "content": "REPLY"}, question]).partition("REPLY")[0]
        opening = before.removeprefix(prompt) if before.startswith(prompt) else ""
        return opening if opening.strip() else ""

    def _find_end(self) -> int:
        after = "\n" if self.continues_text else ""
        if self.is_chat:
            talk = self._render([{"role": "user", "content": "?"}, {"role": "assistant", "content": "REPLY"}])
            after = talk.rpartition("REPLY")[2].strip()
        return next(iter(self.tokenizer.encode(after, add_special_tokens=False)), self.tokenizer.eos_token_id)
