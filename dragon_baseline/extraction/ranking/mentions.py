"""Go through a report clause by clause, and give each clause to the mention of a thing that it is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from dragon_baseline.extraction.ranking.document import AND, Document, Span, Token, lies_in
from dragon_baseline.extraction.ranking.names import Names, is_adjective, known_name
from dragon_baseline.extraction.reading.literal import DISTANCE
from dragon_baseline.text.amounts import Amount
from dragon_baseline.text.measurements import Time, is_telling
from dragon_baseline.text.reading import Sentence
from dragon_baseline.text.sites import Site, find_number, is_site_word, number_after, site_of, words_for
from dragon_baseline.text.terms import fold, is_same_word
from dragon_baseline.text.units import conversion

PLURAL = re.compile(r"(?<![uis])s$|ies$|(?:i|ae|ta|en)$")
VERB_OR_ADJECTIVE = re.compile(r"(?:ed|ing|ly|ous|al|ar|ic|ive|ble|ende?|lijke?|ige?|aire?|ele|eerde?)$|^ge\w+[dtn]e?$")
BOUND = re.compile(r"(?i)(?:[<>≤≥]|than|dan|under|over|onder|boven|vanaf) ?$")  # as in `nodules over 6 mm`
KEY = re.compile(r"[^:.\n]{1,40}:\s*\S")
LONGEST_TITLE = 4  # words
OPENS_ITEM = re.compile(rf"(?i)(?:{AND}|an?|een|eine?)\s")


@dataclass(eq=False)
class Mention:
    head: Span  # the word that names it, or stands for that
    name: str
    own: list[Span]  # the clauses that are about it
    shared: list[Span] = field(default_factory=list)  # what is said of it together with others
    lead: "Mention | None" = None  # the mention whose name it leaves out, as `a 4 mm one` does
    size: float | None = None
    site: Site = field(default_factory=Site)
    number: str = ""  # as in `nodule 2`
    is_plural: bool = False
    announces: bool = False  # it only opens a list, as `two nodules` may


class MentionFinder:
    def __init__(self, document: Document, names: Names, tagged: Sequence[Span] = ()) -> None:
        """`tagged` are further names of things, which a model has found."""
        self._document, self._names, self._tagged = document, names, dict(tagged)
        self.mentions: list[Mention] = []
        self._open: Mention | None = None  # that the next clause may go on about
        self._lead: Mention | None = None  # that the next clause may add a thing to
        for before, sentence in zip([None, *document.sentences], document.sentences, strict=False):
            self._read(sentence, before)

    def _read(self, sentence: Sentence, before: Sentence | None) -> None:
        document, clauses = self._document, self._document.clauses(sentence)
        heads = [self._find_head(clause, document.tokens(clause)) for clause in clauses]
        gap = document[before.end, sentence.start] if before else ""
        if self._is_in_form(sentence, gap) and self._open and not any(heads):
            return self._extend(self._open, *clauses)
        if before and (before.role, before.heading) != (sentence.role, sentence.heading):
            self._open = self._lead = None
        if before and (before.entry != sentence.entry or gap.count("\n") > 1):
            self._open = None
        waiting, is_taken = list[Span](), False
        for at, (clause, head) in enumerate(zip(clauses, heads, strict=True)):
            tokens = document.tokens(clause)
            opens = not is_taken and any(heads[at:]) and not self._sizes(clause)  # as in `Left lung, nodule, 4 mm`
            if head:
                self._take_named(clause, tokens, head, waiting, is_first=not is_taken)
            elif opens or not self._take_unnamed(clause, tokens, waiting, is_first=not is_taken):
                is_apart = self._sizes(clause) or self._is_denied(clause) or any(known_name(one.word) for one in tokens)
                is_apart = is_apart and not (opens and find_number(document[clause]))  # `Lesion 2: left lung, ...`
                waiting, self._open = [] if is_apart else [*waiting, clause], None if is_taken else self._open
                continue
            waiting, is_taken = [], True
        if not is_taken and not (before and sentence.entry and before.entry == sentence.entry):
            self._open, self._lead = None, self._lead if sentence.entry else None
        return None

    def _is_in_form(self, sentence: Sentence, gap: str) -> bool:
        """A line such as `Size: 6 mm`, under one that only names a thing."""
        if not self._open or self._open.is_plural or self._open.lead or gap.count("\n") > 1:
            return False
        title, role = self._document[self._open.own[0]], self._document.sentence_at(self._open.head[0]).role
        return bool(KEY.match(sentence.text)) and sentence.role is role and len(title.split()) <= LONGEST_TITLE

    def _find_head(self, clause: Span, tokens: Sequence[Token]) -> Token | None:
        named = [one for one in tokens if self._names.name_of(one.word) or one.start in self._tagged]
        if named:  # of `nodular opacity`, the noun
            head = next((one for one in named if not is_adjective(one.word)), named[0])
            return head._replace(end=self._tagged.get(head.start, head.end))
        # Nobody can list all drugs, but the word before a dose is one.
        if conversion(self._names.unit, "mm") is None and not self._names.are_known and (doses := self._sizes(clause)):
            return next((one for one in tokens[::-1] if one.end <= doses[0].start and self._is_noun(one.word)), None)
        return None

    def _take_named(
        self, clause: Span, tokens: Sequence[Token], head: Token, waiting: list[Span], *, is_first: bool
    ) -> None:
        before = {one.word for one in tokens if one.start < head.start}
        if self._open and not is_first and not self._is_denied((head.start, head.end)):
            says_more = (
                self._sizes(clause) or site_of(self._document[clause]) or OPENS_ITEM.match(self._document[clause])
            )
            is_described = self._open.number and self._open.size is None and not find_number(self._document[clause])
            if (
                is_described
                or before & words_for("interprets")
                or not (says_more or head.word != self._word(self._open.head))
            ):
                return self._extend(self._open, clause)
        number = number_after(self._document.text, head.end) or find_number(self._document[[*waiting, clause][0]])
        is_plural = not number and bool(PLURAL.search(head.word)) and not before & {"one", "largest", "grootste"}
        name = self._names.name_of(head.word) or head.word
        mention = Mention((head.start, head.end), name, [], number=number, is_plural=is_plural)
        first = None if is_first else self._lead
        self._lead = mention
        self._begin(mention, [*waiting, clause])
        if first and not mention.site and self._opens_with_site(first):
            mention.site = site_of(
                self._document[first.own[0][0], first.head[0]]
            )  # `In the left lung, a ... and a ...`

    def _take_unnamed(self, clause: Span, tokens: Sequence[Token], waiting: list[Span], *, is_first: bool) -> bool:
        """Whether the clause is about a thing: a further one, or the last."""
        text, words, current, lead = self._document[clause], [one.word for one in tokens], self._open, self._lead
        sizes, site = self._sizes(clause), site_of(text)
        subject = list(takewhile(lambda word: word not in words_for("prepositions"), words[1:]))
        is_other = any(self._is_noun(word) for word in [*words[:1], *subject])
        is_another = (sizes or site) and not words_for("another").isdisjoint([*words[:1], *subject])
        if not (lead and words) or any(map(known_name, subject + words[:1])) or self._is_other_organ(site, lead):
            goes_on = current and not is_first and not words_for("interprets").isdisjoint(words)
            return bool(goes_on) and not sizes
        if is_another and (not is_other or words_for("another").intersection(subject[-1:]) or "one" in words):
            is_new = True
        elif is_other and (is_first or OPENS_ITEM.match(text)) and not self._refers_back(words, is_first=is_first):
            return False
        elif current is None or (current.is_plural and not current.size and (is_first or current.lead)):
            is_new = bool(sizes or site)
        else:
            differs = not site.may_be(current.site) and (current.is_plural or current.lead or OPENS_ITEM.match(text))
            is_new = not is_other and bool((sizes and current.size is not None) or differs)
            is_new |= bool(current.is_plural and current.size is None and sizes and site and not current.site)
        if is_new:
            self._add_to(lead, [*waiting, clause], sizes[0].start if sizes else tokens[-1].start)
        elif current and not (is_first and self._is_denied(clause)):
            self._extend(current, *waiting, clause)
        return is_new or current is not None

    def _opens_with_site(self, mention: Mention) -> bool:
        """Unlike `a left nodule`, it names the site apart from the thing, so that the site can hold others too."""
        words = [one.word for one in self._document.tokens((mention.own[0][0], mention.head[0]))]
        return any(
            is_site_word(word) and not {"a", "an", "een"}.isdisjoint(words[at:]) for at, word in enumerate(words)
        )

    def _refers_back(self, words: Sequence[str], *, is_first: bool) -> bool:
        """It goes on with `it`, or is the next line of a form, whose first word names a column."""
        is_key = words[0] in words_for("site") or self._is_column_word(words[0])
        return is_key or not words_for("again").isdisjoint(words[: 1 + (not is_first)])

    def _add_to(self, lead: Mention, clauses: list[Span], position: int) -> None:
        """A thing that the report does not name again."""
        tokens, shared = self._document.tokens(*lead.own), list(lead.own) * lead.is_plural
        site = site_of(self._document[clauses[0][0], clauses[-1][1]])
        if lead.size is None and (lead.is_plural or not lead.site) and site.may_be(lead.site):
            lead.announces = lead.is_plural or self._document[lead.own[-1]].endswith(":")
        elif first := next((one for one in tokens if one.start > lead.head[0] and site_of(one.word)), None):
            shared = [(lead.own[0][0], first.start)] * lead.is_plural
        self._begin(Mention((position, position + 1), lead.name, [], shared, lead), clauses)

    def _begin(self, mention: Mention, clauses: Sequence[Span]) -> None:
        self.mentions.append(mention)
        self._open = mention
        self._extend(mention, *clauses)
        words = [one.word for one in self._document.tokens(*clauses)]
        if len(self.mentions) > 1 and any(
            one in words_for("same") and is_site_word(other) for one, other in pairwise(words)
        ):
            mention.site = mention.site.joined(self.mentions[-2].site)

    def _extend(self, mention: Mention, *clauses: Span) -> None:
        for clause in clauses:
            sizes = self._sizes(clause)
            if len(sizes) > 1 and mention.size is None and mention.is_plural:
                self._split(mention, clause, sizes)
                continue
            mention.own.append(clause)
            mention.size = sizes[0].value if sizes and mention.size is None else mention.size
            mention.site = mention.site.joined(site_of(self._document[clause]))

    def _split(self, lead: Mention, clause: Span, sizes: Sequence[Amount]) -> None:
        """`Nodules of 6 and 4 mm`. The sites that were named for them, if as many, go with them in turn."""
        earlier = [one for one in self.mentions if one is lead or (one.lead is lead and one.size is None)]
        lead.own.append(clause)
        lead.site, lead.announces = lead.site.joined(site_of(self._document[clause])), True
        for size in sizes:
            span = size.start, size.end
            self.mentions.append(Mention(span, lead.name, [span], lead.own, lead, size.value))
        for other in earlier[1:]:
            other.announces = True
        self._open = None

    def _sizes(self, clause: Span) -> list[Amount]:
        text = self._document.text
        return [
            one
            for one in self._document.amounts(clause, self._names.unit)
            if one.has_unit and one.time is Time.CURRENT and is_size(text, one)
        ]

    def _is_other_organ(self, site: Site, lead: Mention) -> bool:
        ours = lead.site.on("organ") or self._names.organs
        return bool(ours and site.on("organ")) and not ours & site.on("organ") and bool(self._names.organs)

    def _is_denied(self, span: Span) -> bool:
        return self._document.context(span[1] - 1).negated

    def _is_noun(self, word: str) -> bool:
        """Whether the word may name something else than the field's things, their sites and their columns."""
        is_known = is_site_word(word) or any(word in words_for(own) for own in ("another", "again", "new", "filling"))
        return is_telling(word) and not (is_known or VERB_OR_ADJECTIVE.search(word) or self._is_column_word(word))

    def _is_column_word(self, word: str) -> bool:
        return any(is_same_word(own, fold(word)) for own in self._names.column_words)

    def _word(self, span: Span) -> str:
        return self._document[span].lower()


def is_size(text: str, amount: Amount) -> bool:
    """And not a distance, or a bound."""
    return not DISTANCE.match(text, amount.end) and not BOUND.search(text, max(amount.start - 8, 0), amount.start)


def spans_of(mention: Mention) -> list[Span]:
    return [*mention.own, *(span for span in mention.shared if not lies_in(span[0], mention.own))]
