"""A prompt, and its two spellings: chat messages and plain text."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

# The marks by which the common chat templates end a turn or start another.
TEMPLATE_MARKS = re.compile(
    r"<[|\uff5c]|</?(?:s|bos|eos|think|\w+_of_\w+)>|\[/?(?:INST|SYSTEM_PROMPT|TOOL_\w+)\]|<</?SYS>>"
)


class Demonstration(NamedTuple):
    text: str
    reply: str


@dataclass(frozen=True)
class Prompt:
    """What prompts have in common at their start is computed once, so what varies most comes last."""

    instruction: str
    examples: tuple[Demonstration, ...]  # When room is short, the first ones are dropped first.
    text: str
    question: str = ""  # follows the text

    def messages(self, marks: re.Pattern[str] = TEMPLATE_MARKS) -> list[dict[str, str]]:
        """The instruction opens the first turn, since some templates refuse a system message."""
        turns = [part for example in self.examples for part in example]
        turns.append(_paragraphs(self.text, self.question))
        turns[0] = _paragraphs(self.instruction, turns[0])
        return [
            {"role": "assistant" if index % 2 else "user", "content": _as_text(turn, marks)}
            for index, turn in enumerate(turns)
        ]

    def plain(self, marks: re.Pattern[str] = TEMPLATE_MARKS) -> str:
        """For a model without a chat template."""
        turns = [message["content"] for message in self.messages(marks)]
        return "".join(f" {turn}\n\n" if index % 2 else f"{turn}\n\nAnswer:" for index, turn in enumerate(turns))


def as_reply(value: object) -> str:
    """JSON as a model is made to write it."""
    return json.dumps(value, ensure_ascii=False)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _as_text(text: str, marks: re.Pattern[str]) -> str:
    """A space inside a template's mark keeps a report from ending its own turn."""
    whole = text.encode(errors="replace").decode()  # tokenizers refuse half of a surrogate pair
    return marks.sub(lambda mark: f"{mark[0][0]} {mark[0][1:]}", whole)
