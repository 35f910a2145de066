"""Fill in a schema by asking the readers in turn, cheapest first, until they are sure."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from dragon_baseline.answers.answer import Answer
from dragon_baseline.extraction.answers import FieldAnswer
from dragon_baseline.extraction.guideline import Guideline
from dragon_baseline.extraction.method import Method
from dragon_baseline.extraction.ranking.cells import asks_for_site
from dragon_baseline.extraction.ranking.document import Document
from dragon_baseline.extraction.ranking.readers import Reader as RankingReader
from dragon_baseline.extraction.ranking.readers import is_ranked
from dragon_baseline.extraction.ranking.wording import topic_words
from dragon_baseline.extraction.reading.asking import ReadingModels, read_by_inference, read_by_question
from dragon_baseline.extraction.reading.lists import find_instances, find_phrases, find_words
from dragon_baseline.extraction.reading.literal import read_literally
from dragon_baseline.extraction.reading.passages import Passage, split_passages
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.extraction.reading.retrieval import Opinion, Retrieved, Value, retrieve
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.fields.field import Kind
from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import LEVELS, NO, YES
from dragon_baseline.text.sites import event_of

RULES, INFERENCE, QUESTION, EXAMPLES, SIMILARITY = "rules", "inference", "question", "examples", "similarity"
Reader = Callable[[Sequence[Retrieved]], list[Opinion]]
Plan = tuple[str, ...]  # readers, in the order in which they are asked

USUAL_PLANS: dict[Kind, Plan] = {
    Kind.YES_NO: (RULES, INFERENCE, QUESTION),
    Kind.CLASSES: (RULES, QUESTION, INFERENCE),
    Kind.NUMBER: (RULES, QUESTION),
}
SURE = 0.85
# The small models are wrong more often than their probabilities say.
MODEL_TRUST = 0.88
# The question model is poor at counts, so it only decides where the rules hardly have a view.
COUNT_WEIGHT = 0.2
UNCHECKED = 0.6  # the confidence of words or a date that a model has picked
# A date's meaning counts if no date leads by the first, in log odds. It adds the second for each unit of similarity.
CLEAR_LEAD, MEANING_WEIGHT, UNRELATED = 2.0, 14.0, 0.2
LEVEL_BOUNDS = (0.1, 0.4, 0.6, 0.9)  # of the probability of yes, between the five levels of certainty


class Cascade:
    batch_size, largest_batch = 16, 256

    def __init__(self, models: ReadingModels, schema: Schema, guideline: Guideline, method: Method) -> None:
        self.models, self.schema, self.method = models, schema, method
        queries = [Query(name, field, guideline.by_field.get(name, "")) for name, field in schema.fields.items()]
        self.queries = [query for query in queries if query.field.kind in USUAL_PLANS]
        self._phrases = [query for query in queries if query.field.kind is Kind.ENTITIES]
        self._ranked = [RankingReader(name=name, field=own) for name, own in schema.fields.items() if is_ranked(own)]
        self.readers: dict[str, Reader] = {
            RULES: read_literally,
            INFERENCE: partial(read_by_inference, models),
            QUESTION: partial(read_by_question, models),
        }
        # Checked rows can give a field another plan.
        self.plans = {query: self.offered(query, USUAL_PLANS[query.field.kind]) for query in self.queries}

    def offered(self, query: Query, plan: Plan) -> Plan:
        """The question reader is slow and adds little, unless the field is itself a question."""
        return tuple(name for name in plan if name != QUESTION or query.is_question or self.models.answers_questions)

    @property
    def asks_questions(self) -> bool:
        columns = (Query(*column) for own in self._ranked for column in own.field.columns.items())
        return any(QUESTION in plan for plan in self.plans.values()) or any(map(_is_open_ended, columns))

    @property
    def needs_models(self) -> bool:
        """The rules alone read the usual rows and dates."""
        return bool(self.queries or self._phrases) or not all(map(_is_known, self._ranked)) or self.asks_questions

    def answer(self, reports: Sequence[ClinicalReport]) -> list[dict[str, FieldAnswer | None]]:
        passages = [split_passages(report) if self.queries or self._phrases else [] for report in reports]
        answered = iter(self._read(self.retrieve((query, own) for own in passages for query in self.queries)))
        answers: list[dict[str, FieldAnswer | None]] = []
        for report, own in zip(reports, passages, strict=True):
            found = {query.name: self._with_level(query, next(answered)) for query in self.queries}
            for query, phrases in find_phrases(self.models, self.schema, self._phrases, own).items():
                quotes, least = [phrase.quote for phrase, _ in phrases], min((own for _, own in phrases), default=0.5)
                found[query.name] = FieldAnswer(list(dict.fromkeys(quotes)), weight=least, reader=SIMILARITY)
            document = Document(
                report.parts if self._ranked else [], report.date and report.date.date(), report.date_order
            )
            for reader in self._ranked:
                found[reader.name] = (self._date if reader.field.kind is Kind.DATE else self._rows)(reader, document)
            answers.append({name: found[name] for name in self.schema.fields})
        return answers

    def retrieve(self, fields: Iterable[tuple[Query, Sequence[Passage]]]) -> list[Retrieved]:
        fields = list(fields)
        texts = {passage.text for _, passages in fields for passage in passages}
        texts |= {text for query, _ in fields for text in (*query.texts, *query.choices_in_words)}
        vectors = dict(zip(texts, self.models.embed(list(texts)), strict=True))
        return [retrieve(query, passages, vectors) for query, passages in fields]

    def _read(self, fields: Sequence[Retrieved]) -> list[FieldAnswer]:
        """In each round, every reader gets all the fields that wait for it at once."""
        plans = [self.plans[query] for query, _ in fields]
        heard: list[dict[str, Opinion]] = [{} for _ in fields]
        while any(waiting := [next_reader(f.query, p, h) for f, p, h in zip(fields, plans, heard, strict=True)]):
            for name, reader in self.readers.items():
                indices = [index for index, wanted in enumerate(waiting) if wanted == name]
                for index, opinion in zip(indices, reader([fields[at] for at in indices]), strict=True):
                    heard[index][name] = opinion
        return [pool(query, own) for (query, _), own in zip(fields, heard, strict=True)]

    def _with_level(self, query: Query, answer: FieldAnswer) -> FieldAnswer:
        if not (self.method.certainty and query.field.kind is Kind.YES_NO):
            return answer
        weight = answer.weight or 0.5
        of_yes = weight if answer.value == YES else min(1 - weight, 0.5)
        return replace(answer, value=list(LEVELS)[sum(of_yes >= bound for bound in LEVEL_BOUNDS)])

    def _date(self, reader: RankingReader, document: Document) -> FieldAnswer:
        """Where no date stands beside the field's own words, the meaning of the words beside each decides."""
        silence, *dates = reader.date_options(document)
        topic = topic_words(reader.names.query)
        if (
            is_asked := bool(dates)
            and not _is_known(reader)
            and max(one.prior for one in dates) < silence.prior + CLEAR_LEAD
        ):
            beside = [re.sub(r"[\d/-]+", " ", document[one.span]) for one in dates if one.span]
            likeness = self.models.embed(beside) @ self.models.embed([" ".join(topic) or reader.names.query.subject])[0]
            bonuses = MEANING_WEIGHT * (likeness - UNRELATED).clip(min=0)
            dates = [one._replace(prior=one.prior + bonus) for one, bonus in zip(dates, bonuses, strict=True)]
        answer = reader.choose(document, reader.ranker, [silence, *dates])
        if is_asked:
            return FieldAnswer(answer.value, answer.evidence, min(answer.confidence or 0, UNCHECKED), reader=SIMILARITY)
        return FieldAnswer(answer.value, answer.evidence, answer.confidence, reader=RULES)

    def _rows(self, reader: RankingReader, document: Document) -> FieldAnswer:
        """Only things that no list of names can cover, such as `each device`, take a model to find."""
        things, source = reader.find_things(document), RULES
        if not things and not _is_known(reader):
            things = reader.find_things(document, find_instances(self.models, reader.names, document))
            source = INFERENCE
        answer = reader.answer_rows(document, things, self._cell)
        return FieldAnswer(answer.value, weight=answer.confidence, reader=source, items=answer.items)

    def _cell(self, column: Query, phrase: str) -> Answer | None:
        """The models only get the cells that a report may fill in other words."""
        if not _is_open_ended(column):
            return None
        words = find_words(self.models, column, Passage.alone(phrase))
        return Answer(words, UNCHECKED, words[0]) if words else None


def _is_open_ended(column: Query) -> bool:
    return column.field.kind is Kind.ENTITIES and not asks_for_site(column)


def _is_known(reader: RankingReader) -> bool:
    """Whether the rules know the words for what it asks."""
    names = reader.names
    return any(map(event_of, topic_words(names.query))) if reader.field.kind is Kind.DATE else names.are_known


def next_reader(query: Query, plan: Plan, heard: dict[str, Opinion]) -> str | None:
    # One model may call a field not stated only because it does not know the report's language.
    shares = _shares(query, heard).items()
    is_sure = any(share >= SURE and (value is not None or len(heard) == 1) for value, share in shares)
    return None if is_sure else next((name for name in plan if name not in heard), None)


def pool(query: Query, heard: dict[str, Opinion]) -> FieldAnswer:
    """The answer with the most support, with the quote of the reader that supports it most."""
    shares = _shares(query, heard)
    if not any(shares.values()):
        return FieldAnswer(NO if query.field.kind is Kind.YES_NO else None, weight=0.5, reader=RULES)
    value, share = max(shares.items(), key=lambda item: item[1])
    backers = sorted((name for name in heard if value in heard[name]), key=lambda name: -heard[name][value].probability)
    quote = next((heard[name][value].quote for name in backers if heard[name][value].quote), "")
    if any(opinion for name, opinion in heard.items() if name != RULES):
        share *= MODEL_TRUST
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return FieldAnswer(whole, quote, share, reader=backers[0])


def _shares(query: Query, heard: dict[str, Opinion]) -> dict[Value, float]:
    totals: dict[Value, float] = defaultdict(float)
    for name, opinion in heard.items():
        weight = COUNT_WEIGHT if query.is_count and name == QUESTION else 1.0
        for value, support in opinion.items():
            totals[value] += weight * support.probability
    return {value: total / max(sum(totals.values()), 1) for value, total in totals.items()}
