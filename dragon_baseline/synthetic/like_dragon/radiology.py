"""Radiology reports on the abdomen, lungs, pancreas and hips."""

from statistics import fmean

from dragon_baseline.synthetic.like_dragon.reports import Draft
from dragon_baseline.synthetic.writer import Sample, Writer

LOBE = "de (linker|rechter) (bovenkwab|onderkwab)"
ATTENUATIONS = {"hypo": "hypodense ", "iso": "isodense ", "hyper": "hyperdense ", "not mentioned": ""}
LOCATIONS = {
    "head": "de pancreaskop",
    "body": "het corpus pancreatis",
    "tail": "de pancreasstaart",
    "not mentioned": "het pancreas",
}
HIP_GRADES = {
    "0": "(geen artrose|een normale gewrichtsspleet)",
    "1": "(twijfelachtige versmalling|mogelijk beginnende osteofyten)",
    "2": "(lichte coxartrose|duidelijke osteofyten)",
    "3": "(matige coxartrose|versmalling met sclerose)",
    "4": "(ernstige coxartrose|een opgeheven gewrichtsspleet met deformatie)",
    "p": "(een totale heupprothese|een prothese in goede stand)",
    "n": "(een niet te beoordelen beeld|te veel overprojectie)",
}
OTHER_LESIONS = "(mediastinale lymfeklier|cyste in de milt|(hypodense|hyperdense) leverlaesie|~verdikte bijnier)"


def adhesions(w: Writer) -> Sample:
    draft, label = Draft(w), w.chance(0.4)
    draft.state("(darmwandverdikking|littekenbreuk)", present=w.chance(0.4))
    draft.state("(adhesievorming|verkleving van darmlissen)", present=label)
    return draft.typed(), label


def kidney_abnormality(w: Writer) -> Sample:
    draft, label = Draft(w), w.chance(0.35)
    is_removed = label and w.chance(0.2)
    draft.history += [w.say("status na nefrectomie (links|rechts).")] * is_removed
    draft.state("(leversteatose|bijniervergroting)", present=w.chance(0.4))
    draft.state("(hydronefrose|nierschade|nefrolithiasis)", present=label and not is_removed)
    return draft.typed(), label


def _other_lesions(draft: Draft) -> list[str]:
    w = draft.w
    sizes = [draft.size(w.size(w.randint(5, 50)), w.size(w.randint(5, 50))) for _ in range(w.randint(0, 2))]
    return [draft.lesion(w.say(OTHER_LESIONS), size) for size in sizes]


def _nodules(w: Writer, count: int, *, sized: bool) -> tuple[str, float]:
    draft, said, sizes = Draft(w), [], [0.0]
    for _ in range(count):
        axes = [w.randint(3, 28) for _ in range(w.weighted({1: 3, 2: 1}))]
        size = w.size(axes[0]) if len(axes) == 1 else f"{axes[0]} x {axes[1]} mm"
        size = draft.size(size, w.size(w.randint(3, 28))) if sized else ""
        said.append(draft.lesion(w.say(f"(nodus|longnodule|solide nodus|~nodulus) in {LOBE}"), size))
        sizes.append(fmean(axes))
    draft.findings += w.shuffled(said + _other_lesions(draft))
    if count:
        draft.question += [w.say("(longnodus|metastasen)?")] * w.chance(0.4)
    else:
        draft.state("(longnodus|nodus in de longen)", present=False)
    if w.chance(0.2):
        draft.history.append(w.say(f"(in 2018|~drie jaar geleden) resectie van een nodus van {w.randint(8, 30)} mm."))
    return draft.typed(), max(sizes)


def nodule_presence(w: Writer) -> Sample:
    count = w.weighted({0: 4, 1: 4, 2: 2})
    return _nodules(w, count, sized=w.chance(0.55))[0], count > 0


def nodule_size_presence(w: Writer) -> Sample:
    label = w.chance(0.55)
    return _nodules(w, w.randint(1, 2), sized=label)[0], label


def nodule_size(w: Writer) -> Sample:
    return _nodules(w, w.randint(1, 3), sized=True)


def _pancreas(draft: Draft, size: int | None) -> list[str]:
    """The question may place the tumour elsewhere, and an addendum may mend its size."""
    w = draft.w
    attenuation, location = w.pick(ATTENUATIONS, 55, 10, 3, 32), w.pick(LOCATIONS, 55, 15, 20, 10)
    tumour = w.say(f"{ATTENUATIONS[attenuation]}(tumor|massa) in {LOCATIONS[location]}")
    written = w.randint(10, 70) if size and w.chance(0.1) else size
    if size and written != size:
        draft.addendum.append(w.say(f"de (tumor|massa) in het pancreas (meet|~is bij nameten) {w.size(size)}."))
    said = draft.lesion(tumour, draft.size(w.size(written), w.size(w.randint(10, 70))) if written else "")
    draft.findings += w.shuffled([said, *_other_lesions(draft)])
    draft.question += [w.say(f"(tumor|~afwijking) in {w.choice(list(LOCATIONS.values()))}?")] * w.chance(0.3)
    draft.conclusion.append(w.say("beeld (passend bij|verdacht voor) adenocarcinoom."))
    return [attenuation, location]


def pancreas_size_presence(w: Writer) -> Sample:
    draft, label = Draft(w), w.chance(0.65)
    _pancreas(draft, w.randint(10, 70) if label else None)
    return draft.typed(), label


def pancreas_size(w: Writer) -> Sample:
    draft, size = Draft(w), w.randint(10, 70)
    _pancreas(draft, size)
    return draft.typed(), float(size)


def pancreas_attributes(w: Writer) -> Sample:
    draft = Draft(w)
    label = _pancreas(draft, w.choice([None, w.randint(10, 70)]))
    return draft.typed(), label


def pancreas_diagnosis(w: Writer) -> Sample:
    draft, label = Draft(w), w.weighted({"PDAC": 3, "Other pancreatic disease": 3, "Normal pancreas": 4})
    draft.state("(pancreascarcinoom|adenocarcinoom van het pancreas)", present=label == "PDAC")
    has_other = label == "Other pancreatic disease" or (label == "PDAC" and w.chance(0.3))
    draft.state("(pancreatitis|IPMN|atrofie van het pancreas)", present=has_other)
    draft.findings += _other_lesions(draft)
    return draft.typed(), label


def hip_grades(w: Writer) -> Sample:
    draft, label = Draft(w), [w.pick(HIP_GRADES, 30, 15, 20, 12, 8, 12, 3) for _ in range(2)]
    if w.chance(0.4):
        draft.question.append(w.say(f"{HIP_GRADES[w.choice('234')]} (links|rechts)?"))
    if label[0] == label[1]:
        draft.findings.append(w.say(f"(beiderzijds|~aan beide zijden) {HIP_GRADES[label[0]]}."))
    else:
        draft.findings += w.shuffled(
            [
                w.say([f"{side}s {HIP_GRADES[grade]}.", f"{HIP_GRADES[grade]} aan de {side}erheup."])
                for side, grade in zip(("link", "recht"), label, strict=True)
            ]
        )
    return draft.typed(), label
