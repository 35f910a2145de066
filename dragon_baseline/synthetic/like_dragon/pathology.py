"""Pathology reports on skin, lung and colon."""

from dragon_baseline.synthetic.general import NUMERALS
from dragon_baseline.synthetic.like_dragon.reports import Draft
from dragon_baseline.synthetic.writer import Sample, Writer
from dragon_baseline.task.labels import Label

METHODS = {
    "Biopsy": "(biopt|naaldbiopt|hapje)",
    "Resection": "(resectie|resectiepreparaat)",
    "Excision": "(excisie|excisiepreparaat)",
}
ORIGINS = {
    "lung": "(long|linker bovenkwab|longweefsel)",
    "lymph node": "(lymfklier|klier van station 7)",
    "bronchus": "(bronchus|hoofdbronchus)",
    "liver": "(lever|leversegment 4)",
    "brain": "(hersenen|frontaalkwab)",
    "bone": "(bot|wervel)",
    "other": "(huid|pleura|bijnier)",
}
# In the order of the slots that follow `biopsy`.
COLON_FINDINGS = [
    "(adenocarcinoom|invasief carcinoom)",
    "adenoom met hooggradige dysplasie",
    "hyperplastische poliep",
    "(tubulair|tubulovilleus) adenoom met laaggradige dysplasie",
    "(te weinig materiaal|niet te beoordelen weefsel)",
    "sessiele (serrated|getande) laesie",
]


def skin_exclusion(w: Writer) -> Sample:
    label = w.chance(0.2)
    unfinished = "(de conclusie volgt in een aanvullend verslag|revisie van elders, zie het eerdere verslag)."
    conclusion = unfinished if label else "(basaalcelcarcinoom|naevus|keratose) van de huid."
    question = [w.say("(basaalcelcarcinoom|naevus|keratose)?")] * w.chance(0.7)
    return Draft(w, question=question, conclusion=[w.say(conclusion)]).pathology(), label


def thorax_tissue(w: Writer) -> tuple[str, dict[str, Label]]:
    method = w.pick(METHODS, 6, 3, 1)
    origin = w.pick(ORIGINS, 40, 22, 15, 8, 4, 3, 8)
    primary = w.chance(0.6)
    sources = [
        "een metastase van (colon|mamma|nier)carcinoom",
        "(primair longcarcinoom|een tumor uitgaande van de long)",
    ]
    right, wrong, draft = sources[primary], sources[not primary], Draft(w)
    earlier = f"{w.choice(list(METHODS.values()))} van {w.choice(list(ORIGINS.values()))}"
    draft.history += [w.say(f"(status na|in 2015|~in het verleden) {earlier}.")] * w.chance(0.5)
    draft.question += [w.say(f"{w.choice(sources)}?")] * w.chance(0.6)
    draft.conclusion.append(w.say(f"{METHODS[method]} {ORIGINS[origin]}."))
    if w.chance(0.1):
        draft.conclusion.append(w.say(f"het beeld past bij {wrong}."))
        draft.addendum.append(w.say(f"(na kleuringen|~bij revisie) geen {wrong}, maar {right}."))
    else:
        draft.conclusion.append(w.say(f"het beeld past bij {right}."))
        draft.findings += [w.say(f"(geen aanwijzingen voor|~het profiel past niet bij) {wrong}.")] * w.chance(0.4)
    text = draft.pathology()
    return text, {"method": method, "origin": origin, "is_from_lung": primary}


def colon_block(w: Writer) -> Sample:
    count = w.weighted({1: 25, 2: 30, 3: 20, 4: 14, 6: 10, 15: 1})
    blocks = [(w.chance(0.5), w.pick(range(len(COLON_FINDINGS)), 8, 8, 20, 42, 8, 14)) for _ in range(count)]
    said = [
        w.say(f"{'biopt' if biopsy else 'poliepectomie'} (coecum|sigmoïd|rectum): {COLON_FINDINGS[finding]}.")
        + w.say(f" (Geen|~Nergens) {COLON_FINDINGS[w.randint(0, 1)]}.") * (finding > 1 and w.chance(0.4))
        for biopsy, finding in blocks
    ]
    if count > 1:
        said = [f"\n{numeral}: {sentence}" for numeral, sentence in zip(NUMERALS, said, strict=False)]
    asked = w.randrange(count)
    biopsy, finding = blocks[asked]
    label = [biopsy, *(index == finding for index in range(len(COLON_FINDINGS)))]
    question = [w.say(f"{w.choice(COLON_FINDINGS[:4])}?")] * w.chance(0.5)
    return [NUMERALS[asked] if count > 1 else "NA", Draft(w, said, question).pathology()], label
