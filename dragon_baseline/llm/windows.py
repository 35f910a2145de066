"""Make a prompt fit a model's context: examples go first, and a long report is read in windows."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from dragon_baseline.errors import InputError
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.llm.prompts import Prompt

SMALLEST_WINDOW = 24  # tokens
WINDOW_SHARE = 0.6  # of the room, when a report needs windows and examples need some too
# Where a window may end, best first: at a paragraph, a sentence or line, a word.
BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n\s*", r"[.!?;]\s+|\n\s*", r"\s+")]


@dataclass(frozen=True)
class Window:
    start: int  # where its text begins in the whole text, in characters
    prompt: Prompt


def fit(
    model: LanguageModel, prompt: Prompt, *, reply_tokens: int, longest: int | None = None, lead: str = ""
) -> list[Window]:
    """Prompts that together hold the whole text, each with the instruction, the question and room to reply.

    `longest` limits the tokens of text in a window, and `lead` is put before the text of each.
    """
    allowed = model.context - reply_tokens

    def with_examples(text: str) -> Prompt | None:
        whole = replace(prompt, text=lead + text)
        spare = allowed - model.measure(replace(whole, examples=()))
        if spare < 0:
            return None
        while model.measure(whole) > allowed:
            whole = replace(whole, examples=whole.examples[1:])
        return whole

    if (longest is None or model.count(prompt.text) <= longest) and (whole := with_examples(prompt.text)):
        return [Window(0, whole)]
    room = allowed - model.measure(replace(prompt, examples=(), text=lead))
    if room < SMALLEST_WINDOW:
        raise InputError(
            f"The instruction and the reply take {model.context - room} of the {model.context} tokens that "
            f"{model.name} can hold. Shorten the guideline, or raise the setting llm_context."
        )
    size = min(int(room * (WINDOW_SHARE if prompt.examples else 1)), longest or room)

    def fits(text: str) -> bool:
        return model.count(text) <= size and model.measure(replace(prompt, examples=(), text=lead + text)) <= allowed

    pieces = split_text(prompt.text, fits, guess=4 * size)
    return [Window(start, fitted) for start, piece in pieces if (fitted := with_examples(piece))]


def split_text(text: str, fits: Callable[[str], bool], *, guess: int) -> Iterator[tuple[int, str]]:
    """Yield (start, piece) for pieces that fit and that together are the text. `guess` is a piece's length."""
    start = 0
    while start < len(text):
        length = guess
        while not fits(piece := _until_break(text, start, length)) and length > 1:
            length = int(0.85 * min(length, len(piece))) or 1
        yield start, piece
        start += len(piece)


def _until_break(text: str, start: int, length: int) -> str:
    piece = text[start : start + length]
    if start + length < len(text):
        for pattern in BREAKS:
            if ends := [found.end() for found in pattern.finditer(piece, length // 2)]:
                return piece[: ends[-1]]
    return piece
