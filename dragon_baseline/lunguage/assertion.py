"""Whether a sentence denies or hedges a term. Both use negspacy's NegEx, each with triggers of its own."""

from collections.abc import Sequence
from functools import cache

from dragon_baseline.errors import needs_extra
from dragon_baseline.lunguage.lexicon import CUE, Match, listed, split_words, wordings
from dragon_baseline.lunguage.sentence import Sentence

with needs_extra("extraction"):
    import spacy
    from negspacy.negation import Negex
    from negspacy.termsets import termset
    from spacy.tokenizer import Tokenizer
    from spacy.tokens import Doc, Span

TRIGGER_LISTS = ("pseudo_negations", "preceding_negations", "following_negations", "termination")
TERMS = "terms"
# Terms that are triggers as well. Any other term is hidden, so that `no change` or `free air` denies nothing.
DENYING_TERMS = {"resolved", "resolution", "cleared", "removed", "removal", "borderline"}


def denied_and_hedged(sentence: Sentence, terms: Sequence[Match]) -> list[tuple[bool, bool]]:
    negation, hedging = _detectors()
    words = [word.replace(" ", "") for word in sentence.words]
    for match in sentence.matches:
        if match.kind != CUE and " ".join(words[match.first : match.last]) not in DENYING_TERMS:
            words[match.first : match.last] = ["_"] * (match.last - match.first)
    starts = [start == position for position, start in enumerate(sentence.clauses)]
    doc = Doc(negation.nlp.vocab, words=words, sent_starts=list(starts))
    spans = [Span(doc, term.first, term.last) for term in terms]
    doc.spans[TERMS] = spans
    hedging(negation(doc))
    return [(span._.denied, span._.hedged) for span in spans]


@cache
def _detectors() -> tuple[Negex, Negex]:
    language = spacy.blank("en")
    language.tokenizer = Tokenizer(language.vocab)  # at spaces only: triggers come split as our sentences are
    clinical, own = termset("en_clinical").get_patterns(), wordings()
    unwanted = listed(own["negation"]["unwanted"])
    negation = {
        name: [trigger for trigger in clinical[name] if trigger not in unwanted] + listed(own["negation"][name])
        for name in TRIGGER_LISTS
    }
    hedging = {name: listed(own["hedging"][name]) for name in TRIGGER_LISTS}

    def detector(name: str, triggers: dict[str, list[str]]) -> Negex:
        split = {kind: [" ".join(split_words(trigger)) for trigger in own] for kind, own in triggers.items()}
        return Negex(language, name, split, extension_name=name, span_keys=[TERMS])

    return detector("denied", negation), detector("hedged", hedging)
