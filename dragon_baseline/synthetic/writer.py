"""Write sentences from templates.

In a template `(a|b)` is a random choice, `{name}` a value, and `[words=TYPE]` an entity of one or more types.
A choice or template that starts with `~` is kept for the test split, so that training never shows that wording.
"""

import random
import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from dragon_baseline.task.labels import Label, LabelType, Scoring

Item = TypeVar("Item")
Sample = tuple[str | list[str], Label]  # an input and its label

CHOICE = re.compile(r"\(([^()|]*\|[^()]*)\)")
ENTITY = re.compile(r"\[([^\]=]*)=([^\]]*)\]")
WORD = re.compile(r"\d+|[^\W\d_]+|\S")  # DRAGON splits at punctuation, and between digits and letters


class Language(StrEnum):
    ENGLISH = "en"
    DUTCH = "nl"


@dataclass(frozen=True)
class SyntheticTask:
    name: str
    number: int
    label_type: LabelType
    make: Callable[["Writer"], Sample]
    language: Language
    scoring: Scoring | None = None  # None for a task in DRAGON's table


@cache
def _phrases(language: Language) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{language}.toml").read_text(encoding="utf-8"))


class Writer(random.Random):
    def __init__(self, seed: str, language: Language, length: float) -> None:
        super().__init__(seed)
        self.phrases = _phrases(language)
        self.length = length
        self.is_testing = False

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def weighted(self, weights: dict[Item, float]) -> Item:
        return self.choices(list(weights), list(weights.values()))[0]

    def pick(self, items: Iterable[Item], *weights: float) -> Item:
        return self.choices(list(items), weights)[0]

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        return self.sample(items, len(items))

    def say(self, template: str | Sequence[str], **values: object) -> str:
        """Fill in a template, or a random one of several."""
        text = template if isinstance(template, str) else self._wording(template)
        while CHOICE.search(text):
            text = CHOICE.sub(lambda match: self._wording(match[1].split("|")), text)
        return text.format(**values)

    def _wording(self, choices: Sequence[str]) -> str:
        return self.choice([one.removeprefix("~") for one in choices if self.is_testing or not one.startswith("~")])

    def phrase(self, key: str, **values: object) -> str:
        return self.say(self.phrases[key], **values)

    def number(self, value: float, decimals: int = 1) -> str:
        return f"{round(value, decimals):g}".replace(".", self.phrases["decimal_mark"])

    def size(self, millimetres: float) -> str:
        return f"{self.number(millimetres / 10)} cm" if self.chance(0.3) else f"{millimetres:g} mm"

    def filler(self, sentences: float, key: str = "filler") -> list[str]:
        """Sentences that bear on no label; some hold numbers."""
        count = round(sentences * self.length * self.uniform(0.3, 1.7))
        return [self.phrase(key, small=self.randint(2, 12), large=self.randint(20, 140)) for _ in range(count)]

    def scatter(self, sentences: Sequence[str], filler: Sequence[str]) -> str:
        """The sentences in their own order, at random places among the filler."""
        own, other = iter(sentences), iter(filler)
        text = (next(source) for source in self.shuffled([own] * len(sentences) + [other] * len(filler)))
        return " ".join(sentence[:1].upper() + sentence[1:] for sentence in text)


def tag_words(text: str, *, multi: bool) -> tuple[list[str], Label]:
    """Split marked-up text into words and their tags."""
    words: list[str] = []
    tags: list[list[str]] = []
    pieces = ENTITY.split(text)
    for plain, entity, types in zip(pieces[::3], [*pieces[1::3], ""], [*pieces[2::3], ""], strict=True):
        outside, inside = WORD.findall(plain), WORD.findall(entity)
        words += outside + inside
        tags += [["O"] for _ in outside]
        tags += [[f"{'I' if index else 'B'}-{name}" for name in types.split(";")] for index in range(len(inside))]
    return words, tags if multi else [word_tags[0] for word_tags in tags]
