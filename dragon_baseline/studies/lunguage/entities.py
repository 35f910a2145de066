"""The entities of a sentence, each with its status and certainty."""

from dataclasses import dataclass, field

from dragon_baseline.studies.lunguage.lexicon import STRUCTURE, FindingLexicon, Match, singular, wordings, words_of
from dragon_baseline.studies.lunguage.rows import DEVICE, NEGATIVE, TENTATIVE, Mention, tidy
from dragon_baseline.studies.lunguage.sentence import VERBS, Sentence
from dragon_baseline.studies.lunguage.structures import NORMAL, STABLE, state_of

# A tip in one of these is a catheter's, even where the report does not name the catheter.
CATHETER_SITES = {"svc", "cava", "caval", "cavoatrial", "brachiocephalic", "subclavian", "atrium"}
NOT = {"not", "t", "isnt", "arent"}  # The t is the end of a contraction.


@dataclass(eq=False)
class Entity:
    match: Match
    mention: Mention
    state: Match | None = None  # of a structure
    attributes: list[Match] = field(default_factory=list)


def find_entities(sentence: Sentence, number: int, lexicon: FindingLexicon) -> list[Entity]:
    """`number` is the sentence's, from 0."""

    def mention(match: Match, normed: str, category: str) -> Mention:
        return Mention(number, tidy(sentence.quote(match.first, match.last)), normed, category)

    entities = []
    for match in sentence.matches:
        if match.kind == STRUCTURE and (state := state_of(sentence, match)):
            finding = match.normed if state.kind == STABLE else wordings()["structures"][match.normed]["finding"]
            entities.append(Entity(match, mention(match, finding, "pf"), state))
        elif match.is_entity and _stands_alone(sentence, match):
            entities.append(Entity(match, mention(match, match.normed, match.kind)))
    if not entities:
        found = [
            Match(at, at + 1, "pf", lexicon.implied[w]) for at, w in enumerate(sentence.words) if w in lexicon.implied
        ]
        entities = [Entity(match, mention(match, match.normed, "pf")) for match in found]
    for entity in entities:
        _assert_status(sentence, entity)
    return entities


def _stands_alone(sentence: Sentence, match: Match) -> bool:
    """Whether a general word, such as `tip` or `findings`, names an entity of its own here."""
    word = _lone_word(sentence, match)
    if word in words_of("grammar", "device_parts"):
        parts = words_of("grammar", "device_parts") if word != "tip" else {"tip"}
        is_named = any(own.kind == DEVICE and _lone_word(sentence, own) not in parts for own in sentence.matches)
        return not is_named and (word != "tip" or bool(CATHETER_SITES.intersection(sentence.words)))
    if word not in words_of("grammar", "vague_nouns"):
        return True
    before = match.first - 1
    while before >= 0 and sentence.kinds[before] in ("location", STRUCTURE):
        before -= 1
    if any(own.is_entity and own.last == before + 1 for own in sentence.matches):
        return False  # `emphysematous lung changes`
    if sentence.words[match.last : match.last + 1] == ["of"] and any(
        own.is_entity and own.first == match.last + 1 for own in sentence.matches
    ):
        return False  # `chronic changes of emphysema`
    has_site = before < match.first - 1
    near = range(max(match.first - 2, 0), match.first)
    return has_site or any(
        sentence.kinds[at] in ("onset", "distribution") or sentence.words[at] in words_of("grammar", "vague_adjectives")
        for at in near
    )


def _lone_word(sentence: Sentence, match: Match) -> str:
    return singular(sentence.words[match.first]) if match.last == match.first + 1 else ""


def _assert_status(sentence: Sentence, entity: Entity) -> None:
    state, mention = entity.state, entity.mention
    if state and state.kind == STABLE:
        mention.add("no change", state.normed)
        return
    said = sentence.context(state or entity.match)
    is_denied, is_doubted = said.negated, said.uncertain
    if state:
        mention.add("measurement", sentence.quote(state.first, state.last))
    if state and state.kind == NORMAL:
        # Only its own `not` turns a normal state round. In `no effusion, heart normal`, the `no` is the effusion's.
        is_denied = NOT.isdisjoint(sentence.words[max(state.first - 2, 0) : state.first])
    elif not state and _is_called_normal(sentence, entity.match):
        is_denied = True
    if is_denied:
        mention.dx_status = NEGATIVE
    named = state or entity.match
    if is_doubted or "borderline" in sentence.words[max(named.first - 2, 0) : named.first + 1]:
        mention.dx_certainty = TENTATIVE


def _is_called_normal(sentence: Sentence, match: Match) -> bool:
    """As in `the lung markings are within normal limits`, and `Edema: normal`."""
    rest = [word for word in sentence.words[match.last :] if word not in (*VERBS, "within", "grossly", ":")]
    return match.kind == "pf" and rest[:1] in (["normal"], ["unremarkable"]) and rest[1:2] in ([], ["."], ["limits"])
