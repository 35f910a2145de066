"""Pathology reports on skin, lung and colon."""

from dragon_baseline.synthetic.general import NUMERALS
from dragon_baseline.synthetic.like_dragon.reports import pathology_report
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
    conclusion = unfinished if label else "conclusie: (basaalcelcarcinoom|naevus|keratose) van de huid."
    return pathology_report(w, [w.say(conclusion)]), label


def thorax_tissue(w: Writer) -> tuple[str, dict[str, Label]]:
    method = w.pick(METHODS, 6, 3, 1)
    origin = w.pick(ORIGINS, 40, 22, 15, 8, 4, 3, 8)
    primary = w.chance(0.6)
    source = "(primair longcarcinoom|een tumor uitgaande van de long)"
    if not primary:
        source = "een metastase van (colon|mamma|nier)carcinoom"
    history = f"in de voorgeschiedenis een {w.choice(list(METHODS.values()))} van {w.choice(list(ORIGINS.values()))}."
    said = [w.say(history)] * w.chance(0.3) + [w.say(f"het beeld past bij {source}.")]
    text = pathology_report(w, said, opening=w.say(f"{METHODS[method]} {ORIGINS[origin]}."))
    return text, {"method": method, "origin": origin, "is_from_lung": primary}


def colon_block(w: Writer) -> Sample:
    count = w.weighted({1: 25, 2: 30, 3: 20, 4: 14, 6: 10, 15: 1})
    blocks = [(w.chance(0.5), w.pick(range(len(COLON_FINDINGS)), 8, 8, 20, 42, 8, 14)) for _ in range(count)]
    said = [
        w.say(f"{'biopt' if biopsy else 'poliepectomie'} (coecum|sigmoïd|rectum): {COLON_FINDINGS[finding]}.")
        for biopsy, finding in blocks
    ]
    if count > 1:
        said = [f"\n{numeral}: {sentence}" for numeral, sentence in zip(NUMERALS, said, strict=False)]
    asked = w.randrange(count)
    biopsy, finding = blocks[asked]
    label = [biopsy, *(index == finding for index in range(len(COLON_FINDINGS)))]
    return [NUMERALS[asked] if count > 1 else "NA", pathology_report(w, said)], label
