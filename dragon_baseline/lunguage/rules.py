"""Stage one with no language model: look terms up, then tie each describing word to its entity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from dragon_baseline.lunguage.assertion import denied_and_hedged
from dragon_baseline.lunguage.lexicon import CUE, STRUCTURE, Lexicon, Match, listed, wordings
from dragon_baseline.lunguage.rows import ATTRIBUTES, DEVICE, NEGATIVE, POSITIVE, TENTATIVE, Mention, Row, tidy, to_rows
from dragon_baseline.lunguage.sentence import VERBS, Sentence
from dragon_baseline.lunguage.sites import LEFT, RIGHT, side_of
from dragon_baseline.text.splitting import split_sentences

LONGEST_SENTENCE = 1500  # characters; text without full stops is read in pieces, as the work grows with the square
TIPS, GREAT_VEINS = {"tip", "tips"}, {"svc", "cava", "caval", "cavoatrial", "brachiocephalic", "subclavian"}
ALTERNATIVES = {"or", "versus", "vs", "/"}
COORDINATORS = {"and", ",", ".", *ALTERNATIVES}
WITHIN_A_SITE = {"and", "to", "of", "the", "/"}
# What stands behind one of these describes the entity before it, and what stands before does not reach past it.
BARRIERS = {"with", "without", "no", "which", "that", "(", ")", *COORDINATORS, *VERBS}
PREPOSITIONS = {"in", "at", "within", "over", "on", "of", "along", "involving", "throughout", "near"}
AFTER_A_STATE = {"but", ";", "for", "as", "compared", "since", "from", "though", "although"}


@dataclass
class _Entity:
    match: Match
    mention: Mention
    state: Match | None = None  # of a structure


def find_rows(section: str, text: str, lexicon: Lexicon) -> list[Row]:
    sentences = split_sentences(text)
    mentions = [
        mention
        for number, sentence in enumerate(sentences)
        for piece in _pieces(sentence)
        for mention in _read_sentence(Sentence.read(piece, lexicon), number)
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


def _read_sentence(sentence: Sentence, number: int) -> list[Mention]:
    entities = _find_entities(sentence, number)
    if not entities:
        return []
    _assert_status(sentence, entities)
    sites_after = _attach_attributes(sentence, entities)
    for entity in entities:
        _add_implied_side(entity.mention)
    for first, second in pairwise(entities):
        _relate(sentence, first, second)
    for first, second in reversed(list(pairwise(entities))):
        if second.mention in sites_after and _are_coordinated(sentence, first, second):
            _lend_site(second.mention, first.mention)  # `scarring or atelectasis at the left base`
            sites_after.add(first.mention)
    return [mention for entity in entities for mention in _one_for_each_side(entity.mention)]


def _find_entities(sentence: Sentence, number: int) -> list[_Entity]:
    entities = []
    for match in sentence.matches:
        state = _state_of(sentence, match) if match.kind == STRUCTURE else None
        if match.is_entity or state:
            words = tidy(sentence.quote(match.first, match.last))
            entities.append(_Entity(match, Mention(number, words, match.normed, "pf" if state else match.kind), state))
    # A tip in a great vein is a catheter's, even where the report does not name it.
    devices = [entity for entity in entities if entity.mention.cat == DEVICE and entity.mention.ent not in TIPS]
    tip_counts = not devices and GREAT_VEINS.intersection(sentence.words)
    return [entity for entity in entities if tip_counts or entity.mention.ent not in TIPS]


def _state_of(sentence: Sentence, structure: Match) -> Match | None:
    """The nearest word of the clause that calls a structure normal or abnormal, and describes nothing else."""
    states = dict.fromkeys(listed(wordings()["structures"][structure.normed]["abnormal"]), POSITIVE)
    states |= dict.fromkeys(listed(wordings()["cues"]["normal"]), NEGATIVE)
    found = []
    for first, clause in enumerate(sentence.clauses):
        for wording, status in states.items():
            last = first + wording.count(" ") + 1
            if clause == sentence.clauses[structure.first] and sentence.words[first:last] == wording.split():
                found.append(Match(first, last, status, wording))
    fitting = (state for state in found if _describes(sentence, state, structure))
    return min(fitting, key=lambda own: max(own.first - structure.last, structure.first - own.last), default=None)


def _describes(sentence: Sentence, state: Match, structure: Match) -> bool:
    low, high = sorted((state.first, structure.first))
    if any(match.is_entity and low < match.first < high for match in sentence.matches):
        return False
    if state.first < structure.first:
        return state.kind == NEGATIVE or set(sentence.words[state.last : structure.first]) <= {"of", "the", "appearing"}
    # In `stable heart, large effusion`, the word belongs to what follows it.
    following = sentence.words[state.last : state.last + 1]
    return state.kind == NEGATIVE or not following or following[0] in BARRIERS | PREPOSITIONS | AFTER_A_STATE


def _assert_status(sentence: Sentence, entities: Sequence[_Entity]) -> None:
    verdicts = denied_and_hedged(sentence, [entity.state or entity.match for entity in entities])
    for entity, (is_denied, is_hedged) in zip(entities, verdicts, strict=True):
        if is_denied or (entity.state and entity.state.kind == NEGATIVE):
            entity.mention.dx_status = NEGATIVE
        if is_hedged:
            entity.mention.dx_certainty = TENTATIVE
        if entity.state:
            entity.mention.add("measurement", sentence.quote(entity.state.first, entity.state.last))


def _attach_attributes(sentence: Sentence, entities: Sequence[_Entity]) -> set[Mention]:
    """Gives the mentions whose site stands behind them."""
    states = {word for entity in entities if entity.state for word in range(entity.state.first, entity.state.last)}
    sites_after = set()
    for attribute in _join_sites(sentence, [m for m in sentence.matches if m.kind in ATTRIBUTES]):
        able = [e for e in entities if attribute.kind != "placement" or e.mention.cat == DEVICE]
        owner = None if attribute.first in states else _owner(sentence, attribute, able)
        if owner and not (owner.state and attribute.kind == "location"):
            owner.mention.add(attribute.kind, sentence.quote(attribute.first, attribute.last))
            if attribute.kind == "location" and attribute.first > owner.match.first:
                sites_after.add(owner.mention)
    return sites_after


def _add_implied_side(mention: Mention) -> None:
    has_side = any(map(side_of, mention.attributes.get("location", [])))
    for side in (LEFT, RIGHT):
        if not has_side and mention.ent in listed(wordings()["sides"][side]):
            mention.add("location", side)


def _join_sites(sentence: Sentence, attributes: Sequence[Match]) -> list[Match]:
    """`right`, `lower` and `lobe` make one site; `left base and right apex` stay two."""
    joined: list[Match] = []
    for match in attributes:
        if joined and match.kind == joined[-1].kind == "location":
            between, earlier = (
                sentence.words[joined[-1].last : match.first],
                sentence.words[joined[-1].first : match.first],
            )
            opens_another = "and" in between and match.normed in (LEFT, RIGHT) and earlier[:-1] not in ([LEFT], [RIGHT])
            is_same_clause = sentence.clauses[match.first] == sentence.clauses[joined[-1].first]
            if set(between) <= WITHIN_A_SITE and is_same_clause and not opens_another:
                joined[-1] = replace(joined[-1], last=match.last)
                continue
        joined.append(match)
    return joined


def _owner(sentence: Sentence, attribute: Match, entities: Sequence[_Entity]) -> _Entity | None:
    clause = sentence.clauses[attribute.first]
    near = [entity for entity in entities if sentence.clauses[entity.match.first] == clause]
    before = next((entity for entity in reversed(near) if entity.match.last <= attribute.first), None)
    after = next((entity for entity in near if entity.match.first >= attribute.last), None)
    if before and after:
        between = range(attribute.last, after.match.first)
        is_parted = any(
            sentence.kinds[word] == CUE or (not sentence.kinds[word] and sentence.words[word] in BARRIERS)
            for word in between
        )
        return before if is_parted and not _opens_a_phrase(sentence, before, attribute) else after
    if before or after or attribute.kind not in ("location", "no change", "assessment limitations"):
        return before or after
    # `In the left base there is a nodule`; `Small effusion, but unchanged`.
    if attribute.kind == "location":
        is_lead_in = clause == 0 and sentence.words[0] in PREPOSITIONS
        return entities[0] if is_lead_in and entities else None
    return next((entity for entity in reversed(entities) if entity.match.last <= attribute.first), None)


def _opens_a_phrase(sentence: Sentence, before: _Entity, attribute: Match) -> bool:
    """In `cardiomegaly with small, loculated effusion`, `small` starts the effusion's phrase."""
    lead = [sentence.words[word] for word in range(before.match.last, attribute.first) if not sentence.kinds[word]]
    lead = [word for word in lead if word not in ("a", "an")]
    return bool(lead) and lead[-1] in ("with", "and", "or") and not PREPOSITIONS.intersection(lead)


def _relate(sentence: Sentence, first: _Entity, second: _Entity) -> None:
    """Link two neighbouring entities, and let them share a site or a doubt."""
    finding, other = first.mention, second.mention
    cues = {m.normed for m in sentence.matches if m.kind == CUE and first.match.last <= m.first < second.match.first}
    if _are_coordinated(sentence, first, second):
        if finding.dx_status == other.dx_status == POSITIVE:
            if ALTERNATIVES.intersection(sentence.words[first.match.last : second.match.first]):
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


def _are_coordinated(sentence: Sentence, first: _Entity, second: _Entity) -> bool:
    between = range(first.match.last, second.match.first)
    loose = {sentence.words[word] for word in between if sentence.kinds[word] not in ATTRIBUTES}
    is_same_clause = sentence.clauses[first.match.first] == sentence.clauses[second.match.first]
    are_alike = not (first.state or second.state) and (first.mention.cat == DEVICE) == (second.mention.cat == DEVICE)
    # One word that we do not know may stand between them, as in `opacity, perhaps atelectasis`.
    unknown = loose - COORDINATORS
    has_cue = any(sentence.kinds[word] == CUE for word in between)
    is_list = bool(loose & COORDINATORS) and len(unknown) <= 1 and not unknown & (BARRIERS | PREPOSITIONS)
    return is_same_clause and are_alike and is_list and not has_cue


def _lend_site(lender: Mention, borrower: Mention) -> None:
    has_own_site = borrower.normed_ent in listed(wordings()["sides"]["none"])
    if "location" in lender.attributes and not has_own_site:
        borrower.attributes.setdefault("location", list(lender.attributes["location"]))


def _one_for_each_side(mention: Mention) -> list[Mention]:
    """An entity with a site on either side gets two rows. A device passes through its sites, and stays one."""
    sites = mention.attributes.get("location", [])
    if mention.cat == DEVICE or not {LEFT, RIGHT} <= set(map(side_of, sites)):
        return [mention]
    first_side = next(side for side in map(side_of, sites) if side in (LEFT, RIGHT))
    others = [site for site in sites if side_of(site) in {LEFT, RIGHT} - {first_side}]
    twin = replace(mention, attributes=mention.attributes | {"location": others}, links={})
    mention.attributes["location"] = [site for site in sites if site not in others]
    for relation, targets in mention.links.items():
        for target in targets:
            if mention in target.links.get("evidence", []):
                target.link("evidence", twin)
            else:
                twin.link(relation, target)
    return [mention, twin]
