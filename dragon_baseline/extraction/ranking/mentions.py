"""Go through a report clause by clause, and give each clause to the mention of a thing that it is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from dragon_baseline.extraction.ranking.document import AND, Document, Span, Token, lies_in
from dragon_baseline.extraction.ranking.names import GENERAL_NAME, Names, is_adjective, is_general, known_name
from dragon_baseline.extraction.reading.literal import DISTANCE
from dragon_baseline.text.amounts import Amount
from dragon_baseline.text.measurements import Time
from dragon_baseline.text.reading import Sentence
from dragon_baseline.text.sites import Site, find_number, is_site_word, number_after, site_of, words_for
from dragon_baseline.text.terms import IN_BRACKETS
from dragon_baseline.text.units import conversion

PLURAL = re.compile(r"(?<![uis])s$|ies$|(?:i|ae|ta|en)$")
BOUND = re.compile(r"(?i)(?:[<>≤≥]|than|dan|under|over|onder|boven|vanaf) ?$")  # as in `nodules over 6 mm`
OPENS_ITEM = re.compile(rf"(?i)(?:{AND}|an?|een|eine?)\s")
LABEL = re.compile(r"[^:]*:\s|\w+ \d+ - ")
WITH = re.compile(r"(?i)\s(?:with|met|mit|con|avec)\s")
OF_PART = re.compile(r"(?i)\b(?:component|portion|solid core|kern|gedeelte|anteil) (?:\w+\.? ){0,2}$")
KEY = re.compile(r"[^:.\n]{1,40}:\s*\S")
LONGEST_TITLE = 4  # words


@dataclass(eq=False)
class Mention:
    head: Span  # the word that names it, or stands for that
    name: str
    own: list[Span] = field(default_factory=list)  # the clauses that are about it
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
        clauses, gap = self._clauses(sentence), self._document[before.end, sentence.start] if before else ""
        heads = list(map(self._find_head, clauses))
        if (
            self._open
            and all(not one or one.name == GENERAL_NAME for one in heads)
            and gap.count("\n") < 2
            and self._is_line_of_form(self._open, sentence)
        ):
            self._extend(self._open, *clauses)
            return
        if before and (before.role, before.heading) != (sentence.role, sentence.heading):
            self._open = self._lead = None
        if before and (before.entry != sentence.entry or gap.count("\n") > 1):
            self._open = None
        is_taken = self._take_series(clauses, heads) or self._take_clauses(clauses, heads)
        if not is_taken and not (before and sentence.entry and before.entry == sentence.entry):
            self._open, self._lead = None, self._lead if sentence.entry else None

    def _clauses(self, sentence: Sentence) -> list[Span]:
        """`A solid and calcified nodule` is one."""
        clauses: list[Span] = []
        for clause in self._document.clauses(sentence):
            last = self._document.tokens(*clauses[-1:])[-1:]
            goes_on = last and last[0].end >= clause[0] - 2 and self._names.is_column_word(last[0].word)
            is_open = goes_on and not is_site_word(last[0].word) and not self._find_head(clauses[-1])
            clauses.append((clauses.pop()[0], clause[1]) if is_open else clause)
        return clauses

    def _is_line_of_form(self, mention: Mention, sentence: Sentence) -> bool:
        """Such as `Size: 6 mm`, under a line that only names a thing."""
        is_title = len(
            self._document[next(own for own in mention.own if own[1] > mention.head[0])].split()
        ) <= LONGEST_TITLE and not (mention.is_plural or mention.lead)
        return (
            is_title
            and bool(KEY.match(sentence.text) and not find_number(sentence.text))
            and sentence.role is self._document.sentence_at(mention.head[0]).role
        )

    def _find_head(self, clause: Span) -> Mention | None:
        tokens, names = self._document.tokens(clause), self._names
        named = [one for one in tokens if names.name_of(one.word) or one.start in self._tagged]
        named += [one for one in tokens if names.are_lesions and is_general(one.word)]
        named += [
            one for one in tokens[:1] if one.word in words_for("titles") and number_after(self._document.text, one.end)
        ]
        # Nobody can list all drugs, but the word before a dose is one.
        if not (named or names.are_known) and conversion(names.unit, "mm") is None and (doses := self._sizes(clause)):
            named = [one for one in tokens if one.end <= doses[0].start and names.is_other_noun(one.word)][-1:]
        if not named:
            return None
        head = next((one for one in named if not is_adjective(one.word)), named[0])  # of `nodular lesion`, the noun
        end = self._tagged.get(head.start, head.end)
        name = names.name_of(named[0].word) or GENERAL_NAME * (
            is_general(head.word) or head.word in words_for("titles")
        )
        number = number_after(self._document.text, end)
        is_one = number or any(one.word in ("one", "largest", "grootste") for one in tokens if one.start < head.start)
        return Mention(
            (head.start, end), name or head.word, number=number, is_plural=bool(PLURAL.search(head.word) and not is_one)
        )

    def _take_series(self, clauses: Sequence[Span], heads: Sequence[Mention | None]) -> bool:
        """`Nodules in the left and the right lung, of 6 and 4 mm`. As many sites as sizes go with those in turn."""
        document = self._document
        named = list(filter(None, heads))
        sizes = [one for own in clauses for one in self._sizes(own)]
        if (
            len(named) != 1
            or not named[0].is_plural
            or len(sizes) < 2
            or site_of(document[sizes[0].end, sizes[-1].start])
        ):
            return False
        self._begin(lead := named[0], clauses)
        lead.announces, self._open, sited = True, None, [own for own in clauses if site_of(document[own]).side]
        for at, size in enumerate(sizes):
            mention = Mention((size.start, size.end), lead.name, [(size.start, size.end)], lead.own, lead, size.value)
            if len(sited) == len(sizes):
                mention.site, mention.shared = site_of(document[sited[at]]), [sited[at], (clauses[0][0], lead.head[1])]
            self.mentions.append(mention)
        return True

    def _take_clauses(self, clauses: Sequence[Span], heads: Sequence[Mention | None]) -> bool:
        waiting: list[Span] = []  # what may turn out to open a mention, as in `Left lung, 4 mm, nodule`
        is_taken = is_elsewhere = False
        for at, (clause, head) in enumerate(zip(clauses, heads, strict=True)):
            if head:
                self._take_named(head, [*waiting, clause], is_first=not is_taken)
            elif not is_taken and any(heads[at:]):
                label = LABEL.match(self._document.text, *clause)
                is_other = self._sizes(clause) and self._is_about_other(
                    (label.end() if label else clause[0], clause[1])
                )
                is_apart = is_other or self._is_denied(clause)
                waiting = [] if is_apart else [*waiting, clause]
                continue
            elif is_elsewhere or not self._take_unnamed([*waiting, clause], is_first=not is_taken):
                is_elsewhere = bool(is_elsewhere or self._sizes(clause) or self._is_about_other(clause))
                waiting, self._open = [] if is_elsewhere else [*waiting, clause], None if is_taken else self._open
                continue
            waiting, is_taken, is_elsewhere = [], True, False
        return is_taken

    def _take_named(self, mention: Mention, clauses: list[Span], *, is_first: bool) -> None:
        document, current, first = self._document, self._open, None if is_first else self._lead
        mention.number = mention.number or find_number(document[clauses[0]])
        if current and not mention.number and not self._is_denied(mention.head):
            before = [one.word for one in document.tokens((clauses[-1][0], mention.head[0]))]
            text = document[clauses[-1]]
            is_same = GENERAL_NAME in (mention.name, current.name) or mention.name == current.name
            sizes = self._sizes(clauses[-1]) and current.size and not current.number
            says_more = site_of(text) or OPENS_ITEM.match(text) or sizes
            is_again = not is_first or (mention.name == GENERAL_NAME and words_for("known").intersection(before[:1]))
            is_label = current.number and current.name == GENERAL_NAME
            is_described = is_label or (current.size is None and (current.number or current.name == GENERAL_NAME))
            is_explained = not is_first and (words_for("interprets").intersection(before) or is_described)
            if not current.is_plural and (is_explained or (is_again and is_same and not says_more)):
                current.name = mention.name if current.name == GENERAL_NAME else current.name
                self._extend(current, *clauses)
                return
        self._lead = mention
        self._begin(mention, clauses)
        mention.announces = mention.is_plural and mention.size is None and document[clauses[-1]].endswith(":")
        if first and not mention.site and (first.announces or first.is_plural or self._opens_with_site(first)):
            mention.site = first.site

    def _opens_with_site(self, mention: Mention) -> bool:
        """Unlike `a left nodule`, `in the left lung a nodule` names a site that can hold others too."""
        words = [one.word for one in self._document.tokens((mention.own[0][0], mention.head[0]))]
        return any(is_site_word(word) and {"a", "an", "een"}.intersection(words[at:]) for at, word in enumerate(words))

    def _take_unnamed(self, clauses: list[Span], *, is_first: bool) -> bool:
        """Whether the last clause is about a thing: a further one, or the one before."""
        current, lead, text = self._open, self._lead, self._document[clauses[-1]]
        subject, sizes, site = self._subject(clauses[-1]), self._sizes(clauses[-1]), site_of(text)
        is_other, opens_item = self._is_about_other(clauses[-1]), is_first or OPENS_ITEM.match(text)
        is_listed = sizes or self._document.sentence_at(clauses[-1][0]).entry or ":" in text
        is_remark = is_first and not is_listed and any(map(is_site_word, subject))  # as `The right lung is clear`
        organs = site.on("organ") if self._names.organs else set()
        if not lead or any(map(known_name, subject)) or (organs and not organs & self._names.organs):
            is_new = False
            if is_first or sizes or not words_for("interprets").intersection(subject):
                return False
        elif (sizes or site) and words_for("another").intersection(
            subject[-1:] if is_other and "one" not in subject else subject
        ):
            is_new = True
        elif (is_other or is_remark) and opens_item and not self._refers_back(subject[: 2 - is_first]):
            return False
        elif current is None or (current.is_plural and current.size is None and (is_first or (sizes and site))):
            is_new = bool(sizes or site)
        else:
            differs = not site.may_be(current.site) and (current.is_plural or current.lead or opens_item)
            is_new = not is_other and bool((sizes and current.size is not None) or differs)
        if is_new and lead:
            self._add_to(lead, clauses, sizes[0].start if sizes else clauses[-1][0] + len(text.split()[0]))
        elif current and not (is_first and self._is_denied(clauses[-1])):
            self._extend(current, *clauses)
        return is_new or current is not None

    def _subject(self, clause: Span) -> list[str]:
        """The words before the first preposition."""
        text = IN_BRACKETS.sub("", self._document[clause])
        words = [one.word for one in Token.split(text)]
        return [*words[:1], *takewhile(lambda word: word not in words_for("prepositions"), words[1:])]

    def _is_about_other(self, clause: Span) -> bool:
        return any(map(self._names.is_other_noun, self._subject(clause)))

    def _refers_back(self, opening: Sequence[str]) -> bool:
        """It goes on with `it`, or with the name of a column."""
        return any(
            word in words_for("again") | words_for("site") or (self._names.is_column_word(word) and not site_of(word))
            for word in opening
        )

    def _add_to(self, lead: Mention, clauses: list[Span], position: int) -> None:
        """A thing that the report does not name again."""
        shared, site = list(lead.own), site_of(self._document[clauses[0][0], clauses[-1][1]])
        if lead.size is None and lead.is_plural and site.may_be(lead.site):
            lead.announces = True
        elif first := next((one for one in self._document.tokens(*lead.own) if site_of(one.word)), None):
            shared = [(lead.own[0][0], max(first.start, lead.head[1]))]
        self._begin(Mention((position, position + 1), lead.name, [], shared * lead.is_plural, lead), clauses)

    def _begin(self, mention: Mention, clauses: Sequence[Span]) -> None:
        nearest = next(own for own in [*clauses[::-1], mention.head] if lies_in(mention.head[0], [own]))
        with_other = WITH.search(self._document.text, mention.head[0], nearest[1])
        mention.site = site_of(self._document[nearest[0], with_other.start() if with_other else nearest[1]])
        self._extend(mention, *clauses)
        words = [one.word for one in self._document.tokens(*clauses)]
        is_same = any(one in words_for("same") and is_site_word(other) for one, other in pairwise(words))
        if self.mentions and (is_same or (not mention.site and words_for("beside").intersection(words))):
            mention.site = mention.site.joined(self.mentions[-1].site)
        self.mentions.append(mention)
        self._open = mention

    def _extend(self, mention: Mention, *clauses: Span) -> None:
        for clause in clauses:
            mention.own.append(clause)
            if mention.size is None and (sizes := self._sizes(clause)):
                mention.size = sizes[0].value
            mention.site = mention.site.joined(site_of(self._document[clause]))

    def _sizes(self, clause: Span) -> list[Amount]:
        amounts = [
            one
            for one in self._document.amounts(clause, self._names.unit)
            if not OF_PART.search(self._document.text, max(one.start - 30, 0), one.start)
        ]
        return [
            one for one in amounts if one.has_unit and one.time is Time.CURRENT and is_size(self._document.text, one)
        ]

    def _is_denied(self, span: Span) -> bool:
        return self._document.context(span[1] - 1).negated


def is_size(text: str, amount: Amount) -> bool:
    """And not a distance, or a bound."""
    return not DISTANCE.match(text, amount.end) and not BOUND.search(text, max(amount.start - 8, 0), amount.start)
