"""The dates of a report as options for a field."""

from collections.abc import Iterator, Sequence

from dragon_baseline.extraction.ranking.document import Document, Span, Token, lies_in
from dragon_baseline.extraction.ranking.ranker import Option
from dragon_baseline.extraction.ranking.wording import around, naming, topic_words
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.text.context import Context, context_at
from dragon_baseline.text.sites import event_of

UNNAMED, NAMED = -2.0, 7.0  # in log odds
MOST_DATES = 200  # of one report


def date_options(document: Document, query: Query, within: Sequence[Span] | None = None) -> Iterator[Option]:
    """The evidence of each is the stretch of its sentence that is about it."""
    dates = [one for one in document.dates if within is None or lies_in(one.start, within)][:MOST_DATES]
    in_time, starts = sorted({one.value for one in dates}), sorted({one.start for one in dates})
    for one in dates:
        at, stretch = (one.start, one.end), _stretch(document, one.start)
        said, sentence = document.context(one.start), document.sentence_at(one.start)
        named = naming(document, topic_words(query), at, stretch) if topic_words(query) else 0.5
        is_aside = Context.OTHER_PERSON in said and Context.OTHER_PERSON not in query.asks_for
        is_aside |= any(event_of(own.word) and _is_denied(document, stretch, own) for own in document.tokens(stretch))
        stems = document.stems((stretch[0], one.start), (one.end, stretch[1]))
        features = [
            f"order {one.order}" * one.is_ambiguous,
            f"earlier {min(in_time.index(one.value), 2)}",
            f"later {min(in_time[::-1].index(one.value), 2)}",
            f"place {min(starts.index(one.start), 3)}",
            f"ahead {document.today and one.value > document.today.isoformat()}",
            f"heading {sentence.heading[:8].lower()}",
            *(f"said {flag.name}" for flag in said),
            *(f"with {stem}" for stem in stems),
            *(f"ends {one.word[-5:]}" for one in document.tokens(stretch) if len(one.word) > 7),
            *around(document, at, stretch),
        ]
        yield Option(one.value, UNNAMED + NAMED * named - 5 * is_aside - (len(one.value) == 4), features, stretch)


def _is_denied(document: Document, stretch: Span, event: Token) -> bool:
    """By what stands before it. `Removed` denies a finding, but not the operation."""
    return context_at(document[stretch[0], event.end], event.start - stretch[0], event.end - stretch[0]).negated


def _stretch(document: Document, position: int) -> Span:
    """The date's clause, with the clauses around it that have no date of their own."""
    clauses = document.clauses(document.sentence_at(position))
    dated = [at for at, clause in enumerate(clauses) if any(lies_in(one.start, [clause]) for one in document.dates)]
    own = next((at for at, clause in enumerate(clauses) if position < clause[1]), len(clauses) - 1)
    last = min((at for at in dated if at > own), default=len(clauses)) - 1
    first = own if any(at < own for at in dated) else 0
    return min(clauses[first][0], position), max(clauses[last][1], position + 1)
