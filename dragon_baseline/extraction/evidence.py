"""Find the sentence that best bears out an answer, by putting the question to each part of the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dragon_baseline.extraction.questions import Question, weigh
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.text.splitting import sentence_spans

MOST_PARTS = 12  # in a round; in a longer report, the best part is divided again

Spans = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Search:
    question: Question
    text: str
    label: str


def find_evidence(model: LanguageModel, searches: Sequence[Search]) -> list[str]:
    left: list[Spans] = [sentence_spans(search.text) for search in searches]
    while parts := [(index, part) for index, spans in enumerate(left) if len(spans) > 1 for part in _divide(spans)]:
        asked = [searches[index] for index, _ in parts]
        prompts = [own.question.bare_prompt(_cut(own.text, part)) for own, (_, part) in zip(asked, parts, strict=True)]
        weights = weigh(model, [search.question for search in asked], prompts)
        best = dict.fromkeys((index for index, _ in parts), 0.0)
        for index in best:
            left[index] = []
        for (index, part), search, shares in zip(parts, asked, weights, strict=True):
            share = 0.0 if shares is None else shares[search.question.labels.index(search.label)]
            if share > best[index]:
                best[index], left[index] = share, part
    return [_cut(search.text, spans) for search, spans in zip(searches, left, strict=True)]


def _divide(spans: Spans) -> list[Spans]:
    size = math.ceil(len(spans) / MOST_PARTS)
    return [spans[start : start + size] for start in range(0, len(spans), size)]


def _cut(text: str, spans: Spans) -> str:
    return text[spans[0][0] : spans[-1][1]] if spans else ""
