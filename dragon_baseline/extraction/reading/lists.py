"""Find a report's phrases and things by their meaning. A clause goes to the field of phrases that it is most like."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dragon_baseline.extraction.ranking.document import Document, Span
from dragon_baseline.extraction.ranking.names import Names
from dragon_baseline.extraction.reading.asking import ReadingModels
from dragon_baseline.extraction.reading.passages import Passage
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.extraction.sections import fields_for, has_word
from dragon_baseline.fields.schema import Schema
from dragon_baseline.llm.grounding import Finder
from dragon_baseline.llm.prompts import Prompt
from dragon_baseline.text.context import Context, context_at
from dragon_baseline.text.sites import words_for
from dragon_baseline.text.terms import content_words, is_named_by

CLAUSE_END = re.compile(r"[,;]\s+(?![^()]*\))(?:(?:and|en|und|et|y) )?|\.\s+(?=[A-Z][a-z])")
TOPIC_END = re.compile(r", (?:and |including )?| and ")
HEADING_BONUS, INFERENCE_WEIGHT = 0.3, 0.3
WEAKEST_SCORE = 0.45
RELATED, CLEARLY = 0.3, 0.8  # the similarity and the entailment that an instance needs
ALIKE, BORNE_OUT = 0.5, 0.2  # A clause needs this similarity, this entailment, or the field's words.
MOST_CANDIDATES = 2  # fields for a clause, between which the inference model chooses


def find_phrases(
    models: ReadingModels, schema: Schema, queries: Sequence[Query], passages: Sequence[Passage]
) -> dict[Query, list[tuple[Passage, float]]]:
    """For each field its clauses, each with a score from 0 to 1."""
    found: dict[Query, list[tuple[Passage, float]]] = {query: [] for query in queries}
    clauses = [clause for passage in passages for clause in _clauses(passage)] if queries else []
    for query, clause, score in _assign(models, schema, queries, clauses) if clauses else []:
        found[query].append((clause, min(score, 0.85)))
    return found


def find_instances(models: ReadingModels, names: Names, document: Document) -> list[Span]:
    """The clauses that name an instance of the field's things, as `a pacemaker` does for `each device`."""
    clauses = [span for own in document.sentences for span in document.clauses(own) if content_words(document[span])]
    clauses = [span for span in clauses if not document.context(span[1] - 1).negated]
    if not clauses:
        return []
    kind = " ".join(word for word in names.query.subject.split() if word.lower() not in words_for("each"))
    likeness = models.embed([document[span] for span in clauses]) @ models.embed([kind])[0]
    likely = [span for span, own in zip(clauses, likeness, strict=True) if own >= RELATED]
    entailed = models.entail([(document[span], f"This is about {kind}.") for span in likely])
    return [
        (document.tokens(span)[0].start, span[1]) for span, own in zip(likely, entailed, strict=True) if own >= CLEARLY
    ]


def _assign(
    models: ReadingModels, schema: Schema, queries: Sequence[Query], clauses: Sequence[Passage]
) -> Iterator[tuple[Query, Passage, float]]:
    topics = {query: _topics(query) for query in queries}
    vectors = models.embed([clause.text for clause in clauses])
    similarities = {query: vectors @ models.embed(own).T for query, own in topics.items()}
    candidates = []
    for index, clause in enumerate(clauses):
        allowed = fields_for(clause.heading, schema)
        scores = {
            query: own[index].max() + HEADING_BONUS * has_word(clause.heading, query.field.headings)
            for query, own in similarities.items()
            if query.name in allowed and _is_own(query, clause)
        }
        for query in sorted(scores, key=lambda query: -scores[query])[:MOST_CANDIDATES]:
            if scores[query] + INFERENCE_WEIGHT >= WEAKEST_SCORE:
                candidates.append((index, query, scores[query], topics[query][similarities[query][index].argmax()]))
    entailed = models.entail([(clauses[index].text, f"This is about {topic}.") for index, *_, topic in candidates])
    best: dict[int, tuple[float, Query]] = {}
    for (index, query, score, _), probability in zip(candidates, np.ravel(entailed), strict=True):
        total = float(score + INFERENCE_WEIGHT * probability)
        is_about = probability >= BORNE_OUT or score >= ALIKE or _names(query, clauses[index])
        if is_about and total >= (best[index][0] if index in best else WEAKEST_SCORE):
            best[index] = total, query
    return ((query, clauses[index], score) for index, (score, query) in best.items())


def _is_own(query: Query, clause: Passage) -> bool:
    """It is not about a relative, unless the field is."""
    of_relative = any(context & Context.OTHER_PERSON for _, context in clause.changes)
    return not of_relative or Context.OTHER_PERSON in query.asks_for or "famil" in query.field.description.lower()


def _names(query: Query, clause: Passage) -> bool:
    is_named = any(is_named_by(wanted, word.folded) for wanted in query.name_term for word in clause.words)
    return is_named or has_word(clause.heading, query.field.headings)


def _topics(query: Query) -> list[str]:
    """A description often lists several things, and a clause is only like one of them."""
    return list(dict.fromkeys([query.subject, *filter(content_words, TOPIC_END.split(query.subject))]))


def _clauses(passage: Passage) -> Iterator[Passage]:
    """A list that one `no` denies stays whole. The heading and the closing full stop are no part of a phrase."""
    text = re.sub(rf"^\W*{re.escape(passage.heading)}\s*:\s*", "", passage.quote).rstrip(".")
    start = 0
    for end in CLAUSE_END.finditer(text):
        if not context_at(text, end.end(), end.end() + 1).negated:
            yield from _clause(text[start : end.start()], passage)
            start = end.end()
    yield from _clause(text[start:], passage)


def _clause(text: str, passage: Passage) -> list[Passage]:
    return [Passage.alone(text, passage.heading)] if content_words(text) else []


def find_words(models: ReadingModels, column: Query, phrase: Passage) -> list[str]:
    """The words of a row's phrase that answer a column's question. What the phrase lacks is not kept."""
    question = f'{column.question} If the question is unanswerable, say "unanswerable".'
    (reply,) = models.write([Prompt("", (), phrase.text, question)])
    match = Finder(phrase.quote).find(reply) if content_words(reply) else None
    return [phrase.quote[match.start : match.end]] if match else []
