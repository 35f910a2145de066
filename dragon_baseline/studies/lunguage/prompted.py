"""Both stages with a language model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dragon_baseline.extraction import forms
from dragon_baseline.fields.rows import PHRASE
from dragon_baseline.llm.base import LanguageModel
from dragon_baseline.llm.grounding import Finder
from dragon_baseline.llm.prompts import Demonstration, Prompt, as_reply
from dragon_baseline.studies.lunguage.lexicon import FindingLexicon
from dragon_baseline.studies.lunguage.rows import (
    ATTRIBUTES,
    DEFINITIVE,
    LINKS,
    POSITIVE,
    Mention,
    Row,
    tidy,
    to_rows,
)
from dragon_baseline.studies.lunguage.sentence import Sentence
from dragon_baseline.studies.lunguage.timeline import Place, Sighting
from dragon_baseline.text.splitting import split_sentences

MOST_HINTS = 30
ROWS_AT_A_TIME, TOKENS_FOR_A_ROW = 16, 40
NAME_FORM = {"type": "string", "minLength": 1, "maxLength": 80}
PLACE_FORM = forms.object_of({"group": NAME_FORM, "episode": {"type": "integer", "minimum": 1, "maximum": 999}})

GROUPING = """You follow one patient's chest X-ray findings through time. Give each numbered row a group and an episode.
A group holds one finding, whatever its wording, size or degree, at one or an overlapping site, present or absent.
A device that moves stays in its group. Other sides, lobes, devices and diseases get other groups, and so do an \
appearance and its diagnosis. When in doubt, keep rows apart.
Name a group by its finding and its site. The name must fit all its rows, so it never says stable or resolved.
A group starts with episode 1. The next begins when the finding goes or returns, after several months, or after a \
shorter gap if nothing says that it went on. A run of absences is one episode, and so is a device until it is put in \
anew. Each mention of a symptom is an episode, unless it is said to go on."""
GROUPING_EXAMPLE = Demonstration(
    "1. day 0, positive: edema mild\n2. day 9, negative: edema resolved\n3. day 9, positive: nodule left apex",
    as_reply(
        {
            "1": {"group": "edema", "episode": 1},
            "2": {"group": "edema", "episode": 2},
            "3": {"group": "nodule left apex", "episode": 1},
        }
    ),
)


def hint_for(text: str, lexicon: FindingLexicon) -> str:
    sentence = Sentence.read(text, lexicon)
    terms = {tidy(sentence.quote(m.first, m.last)): m.kind for m in sentence.matches if m.is_entity}
    listed = ", ".join(f"{words} ({category})" for words, category in list(terms.items())[:MOST_HINTS])
    return listed and f"A word list found these, and there may be others: {listed}."


def place_rows(section: str, text: str, replies: Sequence[dict[str, Any]], lexicon: FindingLexicon) -> list[Row]:
    """Give each of the engine's rows its sentence, its standard form and the numbers of its links."""
    sentences = split_sentences(text) or [text]
    finders = [Finder(sentence) for sentence in sentences]
    used: Counter[tuple[str, int]] = Counter()
    mentions = []
    for reply in replies:
        ent = tidy(reply[PHRASE])
        details = [words for name in ATTRIBUTES for words in reply[name]]
        # Take the sentence that names the entity with most of its details. On a tie, take one without such a row.
        _, _, _, number = min(
            (not own.find(ent), -sum(bool(own.find(words)) for words in details), used[ent, number], number)
            for number, own in enumerate(finders)
        )
        used[ent, number] += 1
        term = lexicon.entity(ent)
        mention = Mention(number, ent, term.normed if term else ent, reply["cat"] or (term.kind if term else "pf"))
        mention.dx_status, mention.dx_certainty = reply["dx_status"] or POSITIVE, reply["dx_certainty"] or DEFINITIVE
        mention.attributes = {name: list(dict.fromkeys(map(tidy, reply[name]))) for name in ATTRIBUTES}
        mentions.append(mention)
    for mention, reply in zip(mentions, replies, strict=True):
        for relation, words in [(name, own) for name in LINKS for own in reply[name]]:
            targets = [other for other in mentions if other is not mention and Finder(words).find(other.ent)]
            if targets:
                mention.link(relation, min(targets, key=lambda other: abs(other.sentence - mention.sentence)))
    return to_rows(section, sentences, mentions)


def group_by_model(model: LanguageModel, sightings: Sequence[Sighting], *, shows_example: bool) -> list[Place] | None:
    """Ask about a few rows at a time, and show the groups so far. Returns None if the model fails."""
    empty = Prompt(GROUPING, (GROUPING_EXAMPLE,) * shows_example, "", "Reply in JSON.")
    places: list[Place] = []
    while waiting := sightings[len(places) :]:
        count = min(ROWS_AT_A_TIME, len(waiting), max(model.context // (6 * TOKENS_FOR_A_ROW), 1))
        prompt = _prompt(model, empty, list(zip(sightings, places, strict=False)), waiting[:count])
        if prompt is None:
            return None
        form = forms.object_of({str(number + 1): PLACE_FORM for number in range(count)})
        (reply,) = model.generate([prompt], form, most_tokens=count * TOKENS_FOR_A_ROW)
        if reply.problem or reply.cut:
            return None
        for number, sighting in enumerate(waiting[:count], start=1):
            own = reply.value[str(number)]
            places.append((tidy(own["group"]) or sighting.row["ent"], own["episode"]))
    return _renumbered(sightings, places)


def _prompt(
    model: LanguageModel, empty: Prompt, done: Sequence[tuple[Sighting, Place]], rows: Sequence[Sighting]
) -> Prompt | None:
    """When room is short, the groups that were seen longest ago are left out."""
    latest = {name: (sighting, episode) for sighting, (name, episode) in done}
    known = [
        f"{name}: episode {episode}, last {own.row['dx_status']} on day {own.day}"
        for name, (own, episode) in sorted(latest.items(), key=lambda item: item[1][0].day)
    ]
    listed = "\n".join(f"{number}. {_describe(own)}" for number, own in enumerate(rows, start=1))
    for first in range(len(known) + 1):
        text = "\n".join(["Groups so far:", *known[first:], "", listed]) if known[first:] else listed
        prompt = replace(empty, text=text)
        if model.measure(prompt) + len(rows) * TOKENS_FOR_A_ROW <= model.context:
            return prompt
    return None


def _describe(sighting: Sighting) -> str:
    row = sighting.row
    return f"day {sighting.day}, {row['dx_status']}: {' '.join(filter(None, (row[c] for c in ('ent', *ATTRIBUTES))))}"


def _renumbered(sightings: Sequence[Sighting], places: Sequence[Place]) -> list[Place]:
    """A group's episodes count up from 1, and its rows of one day share one."""
    last: dict[str, tuple[int, int, int]] = {}  # a day, the model's number for it, and ours
    renumbered = []
    for sighting, (name, given) in zip(sightings, places, strict=True):
        day, earlier, episode = last.get(name, (sighting.day, given, 1))
        if sighting.day != day or name not in last:
            last[name] = sighting.day, given, episode + (given > earlier)
        renumbered.append((name, last[name][2]))
    return renumbered
