"""Tie each describing word of a sentence to its entity."""

from collections.abc import Sequence
from dataclasses import replace

from dragon_baseline.studies.lunguage.entities import Entity
from dragon_baseline.studies.lunguage.lexicon import CUE, SIZE, STRUCTURE, Match, words_of
from dragon_baseline.studies.lunguage.rows import ATTRIBUTES, DEVICE
from dragon_baseline.studies.lunguage.sentence import BARRIERS, PREPOSITIONS, Sentence
from dragon_baseline.studies.lunguage.sites import LEFT, RIGHT, side_of
from dragon_baseline.studies.lunguage.structures import can_be_a_site

WITHIN_A_SITE = {"and", "to", "of", "the", "/"}
DENIALS = {"no", "without", "negative", "otherwise"}


def attach_attributes(sentence: Sentence, entities: Sequence[Entity]) -> None:
    taken = {word for e in entities for own in (e.match, e.state) if own for word in range(own.first, own.last)}
    terms = [
        term for match in sentence.matches if match.first not in taken and (term := _as_attribute(sentence, match))
    ]
    attributes = [_with_displacement(sentence, match) for match in _join_sites(sentence, terms)]
    for attribute in attributes:
        if any(other.first <= attribute.first and attribute.last < other.last for other in attributes):
            continue  # The distance in `4 cm above the carina` is no size.
        able = [entity for entity in entities if attribute.kind != "placement" or entity.mention.cat == DEVICE]
        if (owner := _owner(sentence, attribute, able)) and _can_take(sentence, owner, attribute):
            owner.attributes.append(attribute)
            owner.mention.add(attribute.kind, sentence.quote(attribute.first, attribute.last))


def _as_attribute(sentence: Sentence, match: Match) -> Match | None:
    if match.kind == STRUCTURE:  # It makes no row of its own here, so it may be the site of something else.
        return replace(match, kind="location") if can_be_a_site(sentence, match) else None
    if match.normed in words_of("grammar", "organ_adjectives"):
        head = next((own.normed for own in sentence.matches if own.is_entity and own.first > match.first), "")
        return match if head == "abnormality" else None
    return match if match.kind in ATTRIBUTES else None


def _can_take(sentence: Sentence, owner: Entity, attribute: Match) -> bool:
    """A structure is its own site, so it only takes a side, as in `the right lung is clear`."""
    if not owner.state or attribute.kind != "location":
        return True
    return bool(side_of(sentence.quote(attribute.first, attribute.last))) and (
        attribute.last == owner.match.first or attribute.normed == "bilaterally"
    )


def _join_sites(sentence: Sentence, attributes: Sequence[Match]) -> list[Match]:
    """`right`, `lower` and `lobe` make one site; `left base and right apex` stay two."""
    joined: list[Match] = []
    for match in attributes:
        if joined and match.kind == joined[-1].kind == "location":
            between, last_word = sentence.words[joined[-1].last : match.first], sentence.words[joined[-1].last - 1]
            opens_another = "and" in between and match.normed in (LEFT, RIGHT) and last_word not in (LEFT, RIGHT)
            is_same_clause = sentence.clauses[match.first] == sentence.clauses[joined[-1].first]
            if set(between) <= WITHIN_A_SITE and is_same_clause and not opens_another:
                joined[-1] = replace(joined[-1], last=match.last)
                continue
        joined.append(match)
    return joined


def _with_displacement(sentence: Sentence, site: Match) -> Match:
    """A tube `4 cm above the carina` is not at the carina, so the location keeps all those words."""
    words, first = sentence.words, site.first - 1
    while first > 0 and words[first] in ("the", "level", "of"):
        first -= 1
    if site.kind != "location" or first < 0:
        return site
    if words[first] == "from" and first > 0 and SIZE.fullmatch(words[first - 1]):
        return replace(site, first=first - 1)
    if words[first] not in words_of("grammar", "displacements"):
        return site
    has_distance = first > 0 and (words[first - 1] == "just" or SIZE.fullmatch(words[first - 1]))
    return replace(site, first=first - 1 if has_distance else first)


def _owner(sentence: Sentence, attribute: Match, entities: Sequence[Entity]) -> Entity | None:
    clause = sentence.clauses[attribute.first]
    near = [entity for entity in entities if sentence.clauses[entity.match.first] == clause]
    before = next((entity for entity in reversed(near) if entity.match.last <= attribute.first), None)
    after = next((entity for entity in near if entity.match.first >= attribute.last), None)
    if after:
        between = range(attribute.last, after.match.first)
        loose = [sentence.words[word] for word in between if not sentence.kinds[word]]
        has_cue = any(sentence.kinds[word] == CUE for word in between)
        if not before:
            # In `chronic changes without edema`, the edema is not chronic. But in `left lung: no edema`, it is left.
            return (
                None
                if DENIALS.intersection(sentence.words[attribute.last : after.match.first]) and ":" not in loose
                else after
            )
        is_far = attribute.kind == "location" and len(loose) > 1
        is_parted = has_cue or is_far or bool(BARRIERS.intersection(loose))
        return before if is_parted and (has_cue or not _opens_a_phrase(sentence, before, attribute)) else after
    if before or attribute.kind not in ("location", "no change", "assessment limitations"):
        return before
    # `In the left base there is a nodule`; `Small effusion, but unchanged`.
    if attribute.kind == "location":
        is_lead_in = clause == 0 and sentence.words[0] in PREPOSITIONS
        return entities[0] if is_lead_in and entities else None
    return next((entity for entity in reversed(entities) if entity.match.last <= attribute.first), None)


def _opens_a_phrase(sentence: Sentence, before: Entity, attribute: Match) -> bool:
    """In `cardiomegaly with small, loculated effusion`, `small` starts the effusion's phrase."""
    lead = [sentence.words[word] for word in range(before.match.last, attribute.first) if not sentence.kinds[word]]
    lead = [word for word in lead if word not in ("a", "an")]
    return bool(lead) and lead[-1] in ("with", "and", "or") and not PREPOSITIONS.intersection(lead)
