"""What can be asked of a language model, whatever runs it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dragon_baseline.llm.prompts import Prompt

Schema = dict[str, Any]  # a JSON schema


@dataclass(frozen=True)
class Reply:
    value: Any = None  # valid under the schema, unless there is a problem
    problem: str | None = None  # why there is no value; never quotes a report or a reply
    cut: bool = False  # it reached its length limit and was closed there, so it may lack items


class LanguageModel(ABC):
    """A prompt must fit the context, which `windows.fit` sees to. Pass many at once: they are batched."""

    name: str
    context: int  # tokens, of prompt and reply together
    revision: str | None = None  # the commit that a model from the Hub is of
    caches_prefixes = True  # whether a start that prompts have in common is read only once

    @abstractmethod
    def show(self, prompt: Prompt) -> str:
        """The prompt exactly as the model or its server gets it."""

    @abstractmethod
    def count(self, text: str) -> int:
        """The number of tokens in a text. For a server it is an estimate, on the high side."""

    def measure(self, prompt: Prompt) -> int:
        return self.count(self.show(prompt))

    def placement(self) -> dict[str, str]:
        """The device and the precision of a model that runs in this process."""
        return {}

    @abstractmethod
    def copy_to(self, folder: Path) -> dict[str, Any]:
        """Make the folder a copy of a model that is on this machine. Gives the settings to open it with again."""

    @abstractmethod
    def weigh(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]]) -> list[np.ndarray | None]:
        """For each prompt, the probability of each of its own options as the whole reply. They sum to 1.

        None stands for a request that failed.
        """

    @abstractmethod
    def generate(
        self, prompts: Sequence[Prompt], schema: Schema, *, most_tokens: int, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        """A reply to each prompt, as JSON under the schema. Write the examples' replies with `prompts.as_reply`."""
