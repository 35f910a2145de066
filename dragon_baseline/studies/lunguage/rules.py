"""Stage one with no language model: look terms up, then tie each describing word to its entity."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from dragon_baseline.studies.lunguage.attributes import attach_attributes
from dragon_baseline.studies.lunguage.entities import Entity, find_entities
from dragon_baseline.studies.lunguage.lexicon import (
    CUE,
    STRUCTURE,
    FindingLexicon,
    singular,
    split_words,
    wordings,
    words_of,
)
from dragon_baseline.studies.lunguage.rows import (
    ATTRIBUTES,
    DEVICE,
    POSITIVE,
    TENTATIVE,
    Mention,
    Row,
    tidy,
    to_rows,
)
from dragon_baseline.studies.lunguage.sentence import ALTERNATIVES, BARRIERS, COORDINATORS, PREPOSITIONS, Sentence
from dragon_baseline.studies.lunguage.sites import LEFT, RIGHT, side_of
from dragon_baseline.text.splitting import split_sentences

LONGEST_SENTENCE = 1500  # characters; text without full stops is read in pieces, as the work grows with the square
DEGREES = ("measurement", "severity")


def find_rows(section: str, text: str, lexicon: FindingLexicon) -> list[Row]:
    sentences = split_sentences(text)
    mentions = [
        mention
        for number, sentence in enumerate(sentences)
        for piece in _pieces(sentence)
        for mention in _read_sentence(piece, number, lexicon)
    ]
    return to_rows(section, sentences, mentions)


def _pieces(sentence: str) -> list[str]:
    pieces, start = [], 0
    while len(sentence) - start > LONGEST_SENTENCE:
        limit = start + LONGEST_SENTENCE
        cuts = (sentence.rfind(sign, start + 1, limit) for sign in ";, ")
        end = next((cut for cut in cuts if cut > 0), limit)
        pieces.append(sentence[start:end])
        start = end
    return [*pieces, sentence[start:]]


def _read_sentence(text: str, number: int, lexicon: FindingLexicon) -> list[Mention]:
    sentence = Sentence.read(text, lexicon)
    entities = _without_headings(sentence, find_entities(sentence, number, lexicon))
    attach_attributes(sentence, entities)
    for entity in entities:
        _add_implied_side(entity.mention)
        _name_system(sentence, entity)
    for first, second in pairwise(entities):
        _relate(sentence, first, second)
    sites_after = {e for e in entities if any(a.kind == "location" and a.first > e.match.first for a in e.attributes)}
    for first, second in reversed(list(pairwise(entities))):
        if second in sites_after and _are_coordinated(sentence, first, second):
            _lend_site(second.mention, first.mention)  # `scarring or atelectasis at the left base`
            sites_after.add(first)
    return [mention for entity in entities for mention in _one_for_each_side(sentence, entity)]


def _without_headings(sentence: Sentence, entities: Sequence[Entity]) -> list[Entity]:
    """`Effusion: small left effusion` mentions one effusion."""
    return [
        entity
        for at, entity in enumerate(entities)
        if sentence.words[entity.match.last : entity.match.last + 1] != [":"]
        or entity.mention.normed_ent not in (later.mention.normed_ent for later in entities[at + 1 :])
    ]


def _add_implied_side(mention: Mention) -> None:
    has_side = any(map(side_of, mention.attributes.get("location", [])))
    for side in (LEFT, RIGHT):
        if not has_side and mention.ent in words_of("sides", side):
            mention.add("location", side)


def _name_system(sentence: Sentence, entity: Entity) -> None:
    """An abnormality without a site is of the clause's subject, as in `the bones show no acute abnormality`."""
    if entity.mention.normed_ent != "abnormality":
        return
    clause = range(sentence.clauses[entity.match.first], entity.match.first)
    subjects = [sentence.quote(m.first, m.last) for m in sentence.matches if m.kind == STRUCTURE and m.first in clause]
    site = set(map(singular, split_words(" ".join(entity.mention.attributes.get("location", subjects[-1:])))))
    systems = (name for name in wordings()["systems"] if site & words_of("systems", name))
    entity.mention.normed_ent = next(systems, "abnormality")


def _relate(sentence: Sentence, first: Entity, second: Entity) -> None:
    """Link two neighbouring entities, and let them share a site or a doubt."""
    finding, other = first.mention, second.mention
    cues = {m.normed for m in sentence.matches if m.kind == CUE and first.match.last <= m.first < second.match.first}
    if (first.state and finding.dx_status != POSITIVE) or (second.state and other.dx_status != POSITIVE):
        return  # A normal structure is evidence for nothing.
    if _are_coordinated(sentence, first, second):
        if finding.dx_status == other.dx_status == POSITIVE:
            between = sentence.words[first.match.last : second.match.first]
            if ALTERNATIVES.intersection(between) and not (finding.cat == DEVICE and "/" in between):  # `pacemaker/ICD`
                finding.dx_certainty = other.dx_certainty = TENTATIVE
            _lend_site(finding, other)
        for support in finding.links.get("evidence", []):
            other.link("evidence", support)
    elif "evidence" in cues and DEVICE not in (finding.cat, other.cat):
        other.link("evidence", finding)
        if other.cat == "pf":  # what is seen on the image lies where its evidence does
            _lend_site(finding, other)
    elif "associate" in cues:
        other.link("associate", finding)
        if other.cat == finding.cat:
            _lend_site(finding, other)


def _are_coordinated(sentence: Sentence, first: Entity, second: Entity) -> bool:
    between = range(first.match.last, second.match.first)
    loose = {sentence.words[word] for word in between if sentence.kinds[word] not in (*ATTRIBUTES, STRUCTURE)}
    is_same_clause = sentence.clauses[first.match.first] == sentence.clauses[second.match.first]
    are_alike = not (first.state or second.state) and (first.mention.cat == DEVICE) == (second.mention.cat == DEVICE)
    # One word that we do not know may stand between them, as in `opacity, perhaps atelectasis`.
    unknown = loose - COORDINATORS
    has_cue = any(sentence.kinds[word] == CUE for word in between)
    is_list = bool(loose & COORDINATORS) and len(unknown) <= 1 and not unknown & (BARRIERS | PREPOSITIONS)
    return is_same_clause and are_alike and is_list and not has_cue


def _lend_site(lender: Mention, borrower: Mention) -> None:
    has_own_site = borrower.normed_ent in words_of("sides", "none")
    if "location" in lender.attributes and not has_own_site and lender.dx_status == borrower.dx_status:
        borrower.attributes.setdefault("location", list(lender.attributes["location"]))


def _one_for_each_side(sentence: Sentence, entity: Entity) -> list[Mention]:
    """An entity with a site on either side gets two rows. A device passes through its sites, and stays one."""
    mention = entity.mention
    sites = mention.attributes.get("location", [])
    if mention.cat == DEVICE or not {LEFT, RIGHT} <= set(map(side_of, sites)):
        return [mention]
    first_side = next(side for side in map(side_of, sites) if side in (LEFT, RIGHT))
    others = [site for site in sites if side_of(site) in {LEFT, RIGHT} - {first_side}]
    twin = replace(mention, attributes=mention.attributes | {"location": others}, links={})
    mention.attributes["location"] = [site for site in sites if site not in others]
    _share_degrees(sentence, entity, twin)
    for relation, targets in mention.links.items():
        for target in targets:
            if mention in target.links.get("evidence", []):
                target.link("evidence", twin)
            else:
                twin.link(relation, target)
    return [mention, twin]


def _share_degrees(sentence: Sentence, entity: Entity, twin: Mention) -> None:
    """In `large right effusion, small on the left`, each side has a size of its own."""
    sites = [attribute for attribute in entity.attributes if attribute.kind == "location"]
    degrees: dict[Mention, list[tuple[str, str]]] = {entity.mention: [], twin: []}
    for degree in (attribute for attribute in entity.attributes if sites and attribute.kind in DEGREES):
        # The nearest site is the one with the fewest commas and conjunctions, and then words, in between.
        gaps = {site: sentence.words[min(site.last, degree.last) : max(site.first, degree.first)] for site in sites}
        site = min(gaps, key=lambda own: (sum(word in COORDINATORS for word in gaps[own]), len(gaps[own])))
        is_twins = tidy(sentence.quote(site.first, site.last)) in twin.attributes["location"]
        degrees[twin if is_twins else entity.mention].append((degree.kind, sentence.quote(degree.first, degree.last)))
    if all(degrees.values()):
        for mention, own in degrees.items():
            mention.attributes |= {kind: [] for kind in DEGREES}
            for kind, words in own:
                mention.add(kind, words)
