"""Make a prompt fit a model's context: examples are dropped first, and a long report is read in windows."""

from dataclasses import replace
from typing import NamedTuple

from dragon_baseline.errors import InputError
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.text.splitting import split_text

SMALLEST_WINDOW = 24  # tokens
WINDOW_SHARE = 0.6  # of the room, when a report needs windows and examples need some too


class PromptWindow(NamedTuple):
    start: int  # where its text begins in the whole text, in characters
    prompt: Prompt


def fit(model: LanguageModel, prompt: Prompt, *, reply_tokens: int, longest: int | None = None) -> list[PromptWindow]:
    """Prompts that together hold the whole text, each with the instruction, the question and room to reply.

    `longest` limits the tokens of text in a window.
    """
    allowed, bare = model.context - reply_tokens, replace(prompt, examples=())

    def fits(text: str, size: int | None) -> bool:
        return (size is None or model.count(text) <= size) and model.measure(replace(bare, text=text)) <= allowed

    def with_examples(text: str) -> Prompt:
        whole = replace(prompt, text=text)
        while whole.examples and model.measure(whole) > allowed:
            whole = replace(whole, examples=whole.examples[1:])
        return whole

    if fits(prompt.text, longest):
        return [PromptWindow(0, with_examples(prompt.text))]
    room = allowed - model.measure(replace(bare, text=""))
    if room < SMALLEST_WINDOW:
        raise InputError(
            f"The instruction and the reply take {model.context - room} of the {model.context} tokens that "
            f"{model.name} can hold. Shorten the guideline, or raise the setting llm_context."
        )
    size = min(int(room * (WINDOW_SHARE if prompt.examples else 1)), longest or room)
    pieces = split_text(prompt.text, lambda text: fits(text, size), guess=4 * size)
    return [PromptWindow(start, with_examples(piece)) for start, piece in pieces]
