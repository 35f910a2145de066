"""What a sentence says of an anatomical structure: that it is normal, abnormal or stable."""

from collections.abc import Iterator
from functools import cache

from dragon_baseline.studies.lunguage.lexicon import STRUCTURE, Match, listed, singular, wordings, words_of
from dragon_baseline.studies.lunguage.sentence import BARRIERS, PREPOSITIONS, Sentence

NORMAL, ABNORMAL, STABLE = "normal", "abnormal", "stable"
FARTHEST_STATE = 25  # words from its structure
SHOWS = {"show", "shows", "demonstrate", "demonstrates", "reveal", "reveals"}
AFTER_A_STATE = {
    "given",
    "but",
    ";",
    "for",
    "as",
    "compared",
    "since",
    "from",
    "though",
    "although",
    *BARRIERS,
    *PREPOSITIONS,
}
# These may stand between a state and the structure after it, as in `stable appearance of the heart`.
FILLERS = {
    "of",
    "the",
    "in",
    "appearing",
    "appearance",
    "configuration",
    "size",
    "sized",
    "overall",
    "examination",
    "distribution",
}
LANDMARK_WORDS = {*PREPOSITIONS, *words_of("grammar", "displacements"), "overlying", "overlies", "overlie", "to"}


def state_of(sentence: Sentence, structure: Match) -> Match | None:
    """The nearest word of the clause that gives the structure's state. The state is the kind of the match."""
    if _is_only_a_site(sentence, structure):
        return None
    fitting = [state for state in _states(sentence, structure) if _describes(sentence, state, structure)]
    fitting.sort(key=lambda state: max(state.first - structure.last, structure.first - state.last))
    others = [match for match in sentence.matches if match.kind == STRUCTURE and match != structure]
    # `Stable and normal` is normal, but in `stable heart, mediastinum normal` the heart is only stable.
    telling = (s for s in fitting if s.kind != STABLE and (s is fitting[0] or not _between(fitting[0], s, others)))
    return next(telling, fitting[0] if fitting else None)


def can_be_a_site(sentence: Sentence, structure: Match) -> bool:
    """`Lung` is a site wherever it stands, and `heart` or `soft tissues` only after a word such as `behind`."""
    if " ".join(map(singular, sentence.words[structure.first : structure.last])) in words_of("relations", "location"):
        return True
    earlier = reversed(range(structure.first))
    lead = (sentence.words[at] for at in earlier if sentence.kinds[at] != "location" and sentence.words[at] != "the")
    return next(lead, "") in LANDMARK_WORDS - {"to"}


def _is_only_a_site(sentence: Sentence, structure: Match) -> bool:
    """The lung is no subject in `lung base opacity`, or in `an opacity in the left lung is stable`."""
    end, neutral = structure.last, {"bilaterally", *words_of("grammar", "organ_adjectives")}
    for match in sentence.matches:
        if match.first == end:
            if match.is_entity or (match.kind == "location" and match.normed not in neutral):
                return True
            end = match.last if match.kind in ("morphology", "distribution", "onset", "worsened") else end
    clause = sentence.clauses[structure.first]
    entities = [match for match in sentence.matches if match.is_entity and clause <= match.first < structure.first]
    lead = sentence.words[entities[-1].last : structure.first] if entities else []
    last_link = next((word for word in reversed(lead) if word in LANDMARK_WORDS or word in (",", "with")), "")
    return last_link in LANDMARK_WORDS


@cache
def _state_words(structure: str) -> dict[tuple[str, ...], str]:
    own = wordings()["structures"][structure]
    words = {
        state: listed(own.get(state, "")) + listed(wordings()["cues"].get(state, ""))
        for state in (STABLE, NORMAL, ABNORMAL)
    }
    return {tuple(wording.split()): state for state, listing in words.items() for wording in listing}


def _states(sentence: Sentence, structure: Match) -> Iterator[Match]:
    for first, clause in enumerate(sentence.clauses):
        if clause == sentence.clauses[structure.first] and abs(first - structure.first) <= FARTHEST_STATE:
            for words, state in _state_words(structure.normed).items():
                last = first + len(words)
                # `Negative for` is about what follows it.
                if tuple(sentence.words[first:last]) == words and sentence.words[first : last + 1] != [
                    "negative",
                    "for",
                ]:
                    yield Match(first, last, state, " ".join(words))


def _describes(sentence: Sentence, state: Match, structure: Match) -> bool:
    words, entities = sentence.words, [match for match in sentence.matches if match.is_entity]
    low, high = sorted((state.first, structure.first))
    if _between(state, structure, entities) or {"with", "without", "no", *SHOWS}.intersection(words[low:high]):
        return False
    structures = [match for match in sentence.matches if match.kind == STRUCTURE]
    if ":" in words[low:high] and _between(state, structure, structures):
        return False  # `Chest: the heart is normal`
    leads = (sentence.kinds[entity.last : structure.first] for entity in entities if entity.last <= structure.first)
    if state.kind == STABLE and any(set(lead) <= {"location"} for lead in leads):
        return False  # In `hyperinflated lungs are stable`, it is the finding that is stable.
    if state.first > structure.first:
        # In `heart normal, large effusion`, the word `large` belongs to what follows it.
        following = words[state.last : state.last + 1]
        return state.kind == NORMAL or not following or following[0] in AFTER_A_STATE
    nearest = next(match for match in structures if match.first >= state.first)
    lead = {words[word] for word in range(state.last, nearest.first) if not sentence.kinds[word]} - FILLERS
    if state.kind == ABNORMAL:
        return nearest == structure and not lead
    # In `heart normal, mediastinum stable`, the word `normal` belongs to what stands before it.
    start = max([sentence.clauses[state.first], *(at for at in range(state.first) if words[at] in SHOWS)])
    is_taken = any(start <= match.first < state.first for match in (*structures, *entities))
    return not lead if is_taken else len(lead - {",", "and"}) <= 1


def _between(one: Match, other: Match, matches: list[Match]) -> bool:
    low, high = sorted((one.first, other.first))
    return any(low < match.first < high for match in matches)
