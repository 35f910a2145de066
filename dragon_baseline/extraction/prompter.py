"""Fill in a schema's fields for a batch of reports, with a language model."""

import json
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from dragon_baseline.extraction import forms
from dragon_baseline.extraction.answers import FieldAnswer, ReplyChecker, join_windows, vote
from dragon_baseline.extraction.evidence import Search, find_evidence
from dragon_baseline.extraction.guideline import Guideline
from dragon_baseline.extraction.method import Method, Strategy
from dragon_baseline.extraction.questions import Question, make_questions, weigh
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.extraction.sections import fields_for, join_sections
from dragon_baseline.fields.schema import Schema
from dragon_baseline.llm.base import LanguageModel, Reply
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.llm.windows import fit
from dragon_baseline.log import logger
from dragon_baseline.text.sections import Section

# A weak model fills any list with repeats. So lists start short, and get more room while they are full of good items.
LIST_LENGTHS = (4, 16, 64)
REPLY_SHARE = 1 / 3  # of the context, at most
LONGEST_FOR_LISTS = 1500  # tokens of text in a window, so that the longest list can hold what it says

Answers = dict[str, FieldAnswer | None]  # by field; None where the model failed


@dataclass
class _Query:
    """One question on one window of one report."""

    number: int
    report: ClinicalReport
    question: Question
    prompt: Prompt
    runs: list[Answers] = field(default_factory=list)


class FieldPrompter:
    batch_size = largest_batch = 8

    def __init__(self, model: LanguageModel, schema: Schema, guideline: Guideline, method: Method):
        self.model, self.schema, self.method = model, schema, method
        self.questions = make_questions(schema, guideline, method)

    def answer(self, reports: Sequence[ClinicalReport], hints: Sequence[str] = ()) -> list[Answers]:
        asks = [
            _Query(number, report, question, prompt)
            for number, report in enumerate(reports)
            for question in self.questions
            for prompt in self._prompts(question, report.sections, hints[number] if hints else "")
        ]
        self._weigh([ask for ask in asks if ask.question.labels])
        for run in range(self.method.repeats):
            self._write([ask for ask in asks if not ask.question.labels], run)
        by_report = {number: list(own) for number, own in groupby(asks, key=lambda ask: ask.number)}
        answers = [self._decide(by_report.get(number, [])) for number in range(len(reports))]
        self._add_evidence(reports, asks, answers)
        return answers

    def _prompts(self, question: Question, sections: Sequence[Section], hint: str) -> list[Prompt]:
        if self.method.strategy is Strategy.HEADING_FILTERED:
            sections = [own for own in sections if question.names[0] in fields_for(own.heading, self.schema)]
        if not (text := join_sections(sections)):
            return []
        prompt = question.prompt(text, hint)
        has_lists = any(own.kind in forms.LISTS for own in question.fields.values())
        room = self._room(question, LIST_LENGTHS[-1])
        windows = fit(self.model, prompt, reply_tokens=room, longest=LONGEST_FOR_LISTS if has_lists else None)
        if any(len(window.prompt.examples) < len(prompt.examples) for window in windows):
            logger.warning(f"Some examples were left out, as {self.model.name} has no room for them.")
        return [window.prompt for window in windows]

    def _room(self, question: Question, most_items: int) -> int:
        return min(question.reply_tokens(most_items), int(REPLY_SHARE * self.model.context))

    def _weigh(self, asks: Sequence[_Query]) -> None:
        """The probabilities are the same in every run, so the model is asked only once."""
        weights = weigh(self.model, [ask.question for ask in asks], [ask.prompt for ask in asks])
        for ask, shares in zip(asks, weights, strict=True):
            name = ask.question.names[0]
            if shares is None:
                logger.warning("The model gave no answer to some questions.")
                ask.runs = [{name: None}] * self.method.repeats
                continue
            chosen = [int(shares.argmax())] * self.method.repeats
            if self.method.temperature:
                chance = random.Random(f"{self.method.seed} {name} {ask.prompt.text!a}")
                odds = (shares / shares.max()) ** (1 / self.method.temperature)
                chosen = chance.choices(range(len(shares)), list(odds), k=self.method.repeats)
            ask.runs = [{name: FieldAnswer(ask.question.labels[at], weight=float(shares[at]))} for at in chosen]

    def _write(self, asks: Sequence[_Query], run: int) -> None:
        for ask in asks:
            ask.runs.append(dict.fromkeys(ask.question.names))
        for most_items in LIST_LENGTHS:
            by_form: dict[str, list[_Query]] = {}
            for ask in asks:
                by_form.setdefault(json.dumps(ask.question.form(most_items)), []).append(ask)
            asks = []
            for own in by_form.values():
                replies = self.model.generate(
                    [ask.prompt for ask in own],
                    own[0].question.form(most_items),
                    most_tokens=self._room(own[0].question, most_items),
                    temperature=self.method.temperature,
                    seed=self.method.seed + run,
                )
                asks += [ask for ask, reply in zip(own, replies, strict=True) if self._take(ask, reply, most_items)]

    def _take(self, ask: _Query, reply: Reply, most_items: int) -> bool:
        """Keep a reply, and tell whether it deserves more room. If that fails, the shorter reply stands."""
        if reply.problem:
            logger.warning(f"Some questions have no answer: {reply.problem}.")
            return False
        checker, wants_more = ReplyChecker(ask.prompt.text, ask.report), False
        for name, own in ask.question.fields.items():
            written = reply.value[ask.question.key(name)]
            answer = checker.check(own, written)
            is_full = own.kind in forms.LISTS and (len(written) == most_items or reply.cut)
            is_short = is_full and 2 * len(answer.value) > len(written)
            ask.runs[-1][name] = replace(answer, is_whole=not (is_short or (reply.cut and len(ask.question.names) > 1)))
            wants_more |= is_short
        return wants_more

    def _decide(self, asks: Sequence[_Query]) -> Answers:
        answers = {}
        for name, own in self.schema.fields.items():
            windows = [ask.runs for ask in asks if name in ask.question.names]
            runs = [[window[run][name] for window in windows] for run in range(self.method.repeats)]
            answers[name] = vote(own, [join_windows(own, self.method, run) for run in runs])
        return answers

    def _add_evidence(self, reports: Sequence[ClinicalReport], asks: Sequence[_Query], answers: list[Answers]) -> None:
        """A weighed answer comes without a quote, so the model is asked which sentence bears it out."""
        searches: dict[tuple[int, str], Search] = {}
        for ask in asks:
            name = ask.question.names[0]
            answer = answers[ask.number][name]
            if not ask.question.labels or not answer or answer.value == ask.question.labels[0]:
                continue
            if FieldAnswer(answer.value, weight=answer.weight) in [run[name] for run in ask.runs]:  # from this window
                searches[ask.number, name] = Search(ask.question, ask.prompt.text, answer.value)
        for (number, name), sentence in zip(searches, find_evidence(self.model, list(searches.values())), strict=True):
            if answer := answers[number][name]:
                answers[number][name] = replace(answer, evidence=reports[number].verbatim(sentence))
