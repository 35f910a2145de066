"""The readers that ask a model: whether a passage bears out a statement, or what the answer to a question is."""

import textwrap
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from dragon_baseline.extraction.reading.literal import ALL_NORMAL, MOST_HITS, has_last_word, open_hits
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.extraction.reading.retrieval import Hit, Opinion, Retrieved, Support, Value
from dragon_baseline.fields.columns import NOT_STATED
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.yes_no import NO, YES
from dragon_baseline.llm.prompts import Prompt

LONGEST_CONTEXT, LONGEST_RULE = 420, 300  # characters
# The inference model takes `a stable heart size` to bear out cardiomegaly. It does see that this is no news.
NO_FINDING, WORTH_CHECKING = ("This is normal.", "Nothing has changed."), 0.3
MOST_STATEMENTS = 8  # choices that the inference model tries one by one


class ReadingModels(Protocol):
    """What `networks.SmallModels` offers. The readers know only this, so that importing them does not load torch."""

    answers_questions: bool  # for every field, as the user has named a model for that

    def embed(self, texts: Sequence[str]) -> np.ndarray: ...
    def entail(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray: ...
    def weigh(self, prompts: Sequence[Prompt], options: Sequence[Sequence[str]]) -> list[np.ndarray | None]: ...
    def write(self, prompts: Sequence[Prompt]) -> list[str]: ...


class Option(NamedTuple):
    value: Value
    quote: str = ""
    is_far: bool = False  # It is a yes for a passage that lacks the finding's main word.

    def support(self, probability: float) -> Support:
        """Both models lean to yes for a passage on a related subject, so a far yes has to be a clear one."""
        return Support(float(probability) ** (2 if self.is_far else 1), self.quote)


def read_by_inference(models: ReadingModels, fields: Sequence[Retrieved]) -> list[Opinion]:
    claims = [_claims(query, hits) for query, hits in fields]
    asked = [(query, *claim) for (query, _), own in zip(fields, claims, strict=True) for claim in own]
    entailed = models.entail([(text, statement) for *_, text, statement in asked])
    doubted = [
        at
        for at, (query, option, *_) in enumerate(asked)
        if option.is_far and entailed[at] > WORTH_CHECKING and not ALL_NORMAL.search(query.subject)
    ]
    for statement in NO_FINDING if doubted else ():
        entailed[doubted] *= 1 - models.entail([(asked[at][2], statement) for at in doubted])
    probabilities, opinions = iter(entailed), []
    for (query, _), own in zip(fields, claims, strict=True):
        opinion: Opinion = {}
        for (option, *_), probability in zip(own, islice(probabilities, len(own)), strict=True):
            support = option.support(probability)
            opinion[option.value] = max(opinion.get(option.value, support), support)
        total = sum(support.probability for support in opinion.values())
        if opinion and query.field.kind is Kind.YES_NO:
            opinion[NO] = Support(1 - total)
        opinions.append(
            {value: own._replace(probability=own.probability / max(total, 1)) for value, own in opinion.items()}
        )
    return opinions


def _claims(query: Query, hits: Sequence[Hit]) -> list[tuple[Option, str, str]]:
    """Each is an answer, a passage, and the statement that the passage must bear out."""
    if query.is_question:
        return []
    if query.field.kind is Kind.YES_NO:
        statement = f"There is {query.subject}."
        return [(_yes(query, hit), hit.passage.text, statement) for hit in open_hits(query, hits)]
    choices = query.field.choices if len(query.field.choices) <= MOST_STATEMENTS and not query.has_only_codes else []
    return [
        (
            Option(choice, hit.passage.quote),
            hit.passage.text,
            f"{query.subject} is {query.meanings.get(choice, choice)}.",
        )
        for hit in hits[:2]
        for choice in choices
    ]


def read_by_question(models: ReadingModels, fields: Sequence[Retrieved]) -> list[Opinion]:
    askers = {Kind.YES_NO: _ask_finding, Kind.CLASSES: _ask_choice, Kind.NUMBER: _ask_number}
    questions = [askers[query.field.kind](query, hits) for query, hits in fields]
    asked = [question for own in questions for question in own]
    weights = iter(models.weigh([prompt for prompt, _ in asked], [list(options) for _, options in asked]))
    opinions = []
    for (query, _), own in zip(fields, questions, strict=True):
        each = []
        for (_, options), shares in zip(own, islice(weights, len(own)), strict=True):
            opinion: Opinion = {}
            for option, share in zip(options.values(), [] if shares is None else shares, strict=False):
                earlier = opinion.get(option.value, Support(0.0, option.quote))
                opinion[option.value] = earlier._replace(
                    probability=earlier.probability + option.support(share).probability
                )
            if opinion and query.field.kind is Kind.YES_NO:
                opinion[NO] = Support(1 - opinion[YES].probability)
            each.append(opinion)
        # Only a finding is asked of several passages, and one that affirms it is enough.
        opinions.append(max(each, key=lambda opinion: opinion.get(YES, Support(0.0)).probability, default={}))
    return opinions


Asked = tuple[Prompt, dict[str, Option]]  # with the replies to weigh


def _ask_finding(query: Query, hits: Sequence[Hit]) -> list[Asked]:
    question = query.subject if query.is_question else f"Does the report say that the patient has {query.subject}?"
    return [
        (
            Prompt("", (), hit.passage.text, f"{question} Answer yes, no or not mentioned.{_rule(query)}"),
            {YES: _yes(query, hit), NO: Option(NO), "not mentioned": Option(NO)},
        )
        for hit in open_hits(query, hits)[:2]
    ]


def _ask_choice(query: Query, hits: Sequence[Hit]) -> list[Asked]:
    if not (shown := _best(hits)) or (query.has_only_codes and not any(hit.choices for hit in shown)):
        return []
    options = {}
    for choice in query.field.choices:
        hit = next((hit for hit in shown if any(own.choice == choice for own in hit.choices)), shown[0])
        options[query.meanings.get(choice, choice)] = Option(choice, hit.passage.quote)
    options[NOT_STATED] = Option(None)
    listed = "".join(f"\n- {option}" for option in options)
    return [(Prompt("", (), _context(shown), f"{query.question}{_rule(query)}\nOPTIONS:{listed}"), options)]


def _ask_number(query: Query, hits: Sequence[Hit]) -> list[Asked]:
    if not (shown := _best([hit for hit in hits if hit.amounts or query.is_count])):
        return []
    options = {own.written: Option(own.value, hit.passage.quote) for hit in shown[::-1] for own in hit.amounts}
    if query.is_count:
        options = dict.fromkeys(["0", "none"], Option(0.0, shown[0].passage.quote)) | options
        return [(Prompt("", (), _context(shown), query.question + _rule(query)), options)]
    options["unanswerable"] = Option(None)
    question = f'{query.question} If the question is unanswerable, say "unanswerable".{_rule(query)}'
    return [(Prompt("", (), _context(shown), question), options)]


def _yes(query: Query, hit: Hit) -> Option:
    return Option(
        YES, hit.passage.quote, not (query.is_question or query.is_negative or has_last_word(query, hit.passage))
    )


def _rule(query: Query) -> str:
    """A long rule would drown the passages, and this model only gets the start of one."""
    return f"\n(Rule: {textwrap.shorten(query.rule, LONGEST_RULE)})" if query.rule else ""


def _best(hits: Sequence[Hit]) -> list[Hit]:
    shown: list[Hit] = []
    for hit in list({hit.passage.text: hit for hit in hits[::-1]}.values())[::-1][:MOST_HITS]:
        if not shown or len(_context([*shown, hit])) <= LONGEST_CONTEXT:
            shown.append(hit)
    return shown


def _context(hits: Sequence[Hit]) -> str:
    return " ".join(hit.passage.text for hit in sorted(hits, key=lambda hit: hit.position))
