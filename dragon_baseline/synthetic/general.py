"""A task of each label type, and one of sentence pairs, in any language that has templates."""

from dragon_baseline.synthetic.writer import Sample, Writer, tag_words
from dragon_baseline.text.anchors import ROMAN

NUMERALS = list(ROMAN)
FILLER = 5  # sentences


def mention(w: Writer, thing: str, *, present: bool) -> list[str]:
    """A finding that is there is stated. One that is not may still be denied, or asked about."""
    asked = [w.phrase("asked", thing=w.say(thing))] if w.chance(0.25) else []
    if present or w.chance(0.6):
        return [*asked, w.phrase("present" if present else "absent", thing=w.say(thing))]
    return asked


def _sized(w: Writer, kind: str, size: str) -> str:
    return w.phrase("sized", thing=w.phrase(kind), size=size, organ=w.phrase("organs"))


def effusion(w: Writer) -> Sample:
    label = [w.chance(0.35) for _ in w.phrases["findings"][:2]]
    said = [mention(w, thing, present=there) for thing, there in zip(w.phrases["findings"], label, strict=False)]
    return w.scatter([*said[0], *said[1]], w.filler(FILLER)), label[0]


def worst_finding(w: Writer) -> Sample:
    levels = list(w.phrases["severity"])
    worst = w.weighted({0: 35, 1: 35, 2: 24, 3: 6})
    found = [worst, *(w.randint(0, worst) for _ in range(w.randint(0, 2)))]
    said = [w.say(w.phrases["severity"][levels[level]], organ=w.phrase("organs")) for level in w.shuffled(found)]
    return w.scatter(said, w.filler(FILLER)), levels[worst]


def entailment(w: Writer) -> Sample:
    first, second, unmentioned = w.sample(w.phrases["organs"], 3)
    thing = w.phrase("lesion")
    premise = w.shuffled(
        [w.phrase("statement", organ=first, thing=thing), w.phrase("denial", organ=second, thing=thing)]
    )
    organ, claims = w.choice([first, second, unmentioned]), w.chance(0.5)
    label = "neutral" if organ == unmentioned else "entailment" if claims == (organ == first) else "contradiction"
    hypothesis = w.phrase("statement" if claims else "denial", organ=organ, thing=thing)
    return [w.scatter(premise, []), hypothesis.capitalize()], label


def findings(w: Writer) -> Sample:
    label = [w.chance(share) for share in (0.4, 0.3, 0.2, 0.06)]
    said = [mention(w, thing, present=there) for thing, there in zip(w.phrases["findings"], label, strict=True)]
    return w.scatter([s for sentences in w.shuffled(said) for s in sentences], w.filler(FILLER)), label


def knees(w: Writer) -> Sample:
    states = w.phrases["joint_states"]
    label = [w.pick(states, 40, 35, 19, 6) for _ in w.phrases["sides"]]
    said = [
        w.phrase("joint", side=side, state=w.say(states[state]))
        for side, state in zip(w.phrases["sides"], label, strict=True)
    ]
    return w.scatter(w.shuffled(said), w.filler(FILLER)), label


def largest_lesion(w: Writer) -> Sample:
    sizes = [w.randint(4, 70) for _ in range(w.weighted({0: 1, 1: 5, 2: 3, 3: 1}))]
    said = [_sized(w, "lesion", w.size(size)) for size in sizes]
    said += [_sized(w, "harmless", w.size(w.randint(4, 70))) for _ in range(w.randint(0, 2))]
    said = [
        f"{s} {w.phrase('earlier', size=w.size(w.randint(4, 70))).capitalize()}" if w.chance(0.2) else s for s in said
    ]
    return w.scatter(w.shuffled(said), w.filler(FILLER)), float(max(sizes, default=0))


def lesion_sizes(w: Writer) -> Sample:
    sizes = [float(w.randint(4, 70)) if w.chance(share) else None for share in (0.9, 0.6, 0.3)]
    said = [f"{numeral}: {_sized(w, 'lesion', w.size(s))}" for numeral, s in zip(NUMERALS, sizes, strict=False) if s]
    distractors = [_sized(w, "harmless", w.size(w.randint(4, 70))) for _ in range(w.randint(0, 1))]
    return w.scatter(said, w.shuffled(w.filler(FILLER) + distractors)), sizes


def findings_ner(w: Writer) -> Sample:
    said = []
    for _ in range(w.randint(1, 3)):
        thing, size = f"[{w.phrase('lesion')}=LESION]", f"[{w.size(w.randint(4, 70))}=SIZE]"
        said.append(w.phrase("sized", thing=thing, size=size, organ=f"[{w.phrase('organs')}=ORGAN]"))
    said += [_sized(w, "harmless", w.size(w.randint(4, 70))) for _ in range(w.randint(0, 1))]
    if w.chance(0.5):
        finding = w.phrase("findings")
        said.append(
            w.phrase("present", thing=f"[{finding}=FINDING]") if w.chance(0.4) else w.phrase("absent", thing=finding)
        )
    return tag_words(w.scatter(w.shuffled(said), w.filler(FILLER)), multi=False)


def numbered_ner(w: Writer) -> Sample:
    said, first = [], 1
    for _ in range(w.weighted({1: 4, 2: 4, 3: 2, 4: 1})):
        numbers = range(first, first + w.weighted({1: 4, 2: 1}))
        heading = w.choice(["+", f" {w.phrase('and')} "]).join(NUMERALS[number - 1] for number in numbers)
        size = w.size(w.randint(4, 70))
        marked = f"[{size}={';'.join(f'{number}-size' for number in numbers)}]"
        said.append(f"{heading}: {_sized(w, 'lesion', marked) if w.chance(0.7) else _sized(w, 'harmless', size)}")
        first = numbers.stop
    return tag_words(w.scatter(said, w.filler(FILLER)), multi=True)
