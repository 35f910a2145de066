"""Radiology reports on the abdomen, lungs, pancreas, tumour response and hips."""

from statistics import fmean

from dragon_baseline.synthetic.general import mention
from dragon_baseline.synthetic.like_dragon.reports import report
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


def adhesions(w: Writer) -> Sample:
    label = w.chance(0.4)
    return report(w, mention(w, "(adhesievorming|verkleving van darmlissen)", present=label)), label


def kidney_abnormality(w: Writer) -> Sample:
    label = w.chance(0.35)
    if label and w.chance(0.2):
        return report(w, [w.say("status na nefrectomie (links|rechts).")]), label
    distractor = mention(w, "(leversteatose|bijniervergroting)", present=w.chance(0.4))
    return report(w, [*distractor, *mention(w, "(hydronefrose|nierschade|nefrolithiasis)", present=label)]), label


def _nodules(w: Writer, count: int, *, sized: bool) -> tuple[str, float]:
    said, sizes = [], [0.0]
    for _ in range(count):
        axes = [w.randint(3, 28) for _ in range(w.weighted({1: 3, 2: 1}))]
        size = w.size(axes[0]) if len(axes) == 1 else f"{axes[0]} x {axes[1]} mm"
        said.append(w.say(f"(nodus|longnodule|solide nodus) in {LOBE}{f' van {size}' if sized else ''}."))
        sizes.append(fmean(axes))
    said += [f"mediastinale lymfeklier van {w.randint(5, 30)} mm."] * w.chance(0.4)
    return report(w, w.shuffled(said + ([] if count else mention(w, "longnodus", present=False)))), max(sizes)


def nodule_presence(w: Writer) -> Sample:
    count = w.weighted({0: 4, 1: 4, 2: 2})
    return _nodules(w, count, sized=w.chance(0.55))[0], count > 0


def nodule_size_presence(w: Writer) -> Sample:
    label = w.chance(0.55)
    return _nodules(w, w.randint(1, 2), sized=label)[0], label


def nodule_size(w: Writer) -> Sample:
    return _nodules(w, w.randint(1, 3), sized=True)


def _pancreas(w: Writer, size: int | None) -> tuple[str, list[str]]:
    attenuation, location = w.pick(ATTENUATIONS, 55, 10, 3, 32), w.pick(LOCATIONS, 55, 15, 20, 10)
    tumour = f"{ATTENUATIONS[attenuation]}(tumor|massa) in {LOCATIONS[location]}"
    said = [w.say(f"{tumour}{f' van {w.size(size)}' if size else ''}, (passend bij|verdacht voor) adenocarcinoom.")]
    said += [w.say(f"(hypodense|hyperdense) leverlaesie van {w.size(w.randint(4, 50))}.")] * w.chance(0.5)
    return report(w, w.shuffled(said)), [attenuation, location]


def pancreas_size_presence(w: Writer) -> Sample:
    label = w.chance(0.65)
    return _pancreas(w, w.randint(10, 70) if label else None)[0], label


def pancreas_size(w: Writer) -> Sample:
    size = w.randint(10, 70)
    return _pancreas(w, size)[0], float(size)


def pancreas_attributes(w: Writer) -> Sample:
    return _pancreas(w, w.choice([None, w.randint(10, 70)]))


def pancreas_diagnosis(w: Writer) -> Sample:
    label = w.weighted({"PDAC": 3, "Other pancreatic disease": 3, "Normal pancreas": 4})
    if label == "PDAC":
        return pancreas_attributes(w)[0], label
    other = mention(w, "(pancreatitis|IPMN|atrofie van het pancreas)", present=label != "Normal pancreas")
    return report(w, [*mention(w, "adenocarcinoom", present=False), *other]), label


def _targets(w: Writer, *, baseline: bool) -> tuple[str, list[float | None]]:
    said, sizes = [], []
    for number in range(1, w.randint(1, 5) + 1):
        size, node = w.randint(10, 60), w.chance(0.3)
        measured = w.chance(0.85)
        measure = f"{size + w.randint(1, 15)} x {size} mm" if node else f"{size} mm"
        earlier = "" if baseline else f", (was|eerder) {w.randint(10, 60)} mm"
        place = "lymfeklier (para-aortaal|axillair)" if node else w.phrase("organs")
        said.append(w.say(f"laesie {number}: {place}, {measure if measured else 'niet meetbaar'}{earlier}."))
        sizes.append(float(size) if measured else None)
    opening = (
        "(uitgangsscan|meting voor start van de therapie|RECIST)."
        if baseline
        else "(respons na kuur 3|evaluatie|RECIST)."
    )
    text = report(w, ["targetlaesies:\n" + "\n".join(said) + "\n"], opening=w.say(opening))
    return text, sizes + [None] * (5 - len(sizes))


def baseline_scan(w: Writer) -> Sample:
    label = w.chance(0.3)
    return _targets(w, baseline=label)[0], label


def target_sizes(w: Writer) -> Sample:
    return _targets(w, baseline=w.chance(0.3))


def target_size_presence(w: Writer) -> Sample:
    text, sizes = target_sizes(w)
    return text, [size is not None for size in sizes]


def hip_grades(w: Writer) -> Sample:
    label = [w.pick(HIP_GRADES, 30, 15, 20, 12, 8, 12, 3) for _ in range(2)]
    if label[0] == label[1]:
        return report(w, [w.say(f"beiderzijds {HIP_GRADES[label[0]]}.")]), label
    said = [
        w.say([f"{side}s {HIP_GRADES[grade]}.", f"{HIP_GRADES[grade]} aan de {side}erheup."])
        for side, grade in zip(("link", "recht"), label, strict=True)
    ]
    return report(w, w.shuffled(said)), label
