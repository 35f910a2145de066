"""Prostate MRI and biopsy reports, with values that must be counted or derived."""

import math

from dragon_baseline.synthetic.general import NUMERALS
from dragon_baseline.synthetic.like_dragon.reports import Draft
from dragon_baseline.synthetic.writer import Sample, Writer
from dragon_baseline.task.labels import Label

ZONE = "(perifere zone|transitiezone) (links|rechts)"


def scan(w: Writer) -> tuple[str, dict[str, Label]]:
    axes = [w.randint(32, 62) for _ in range(3)]
    volume, psa = float(round(math.pi / 6 * math.prod(axes) / 1000)), round(w.lognormvariate(2, 0.5) + 1, 1)
    density = round(psa / volume, 2)
    draft, unit = Draft(w), w.say("( ng/ml| µg/l|)")
    now = f"{w.number(psa - 0.5)}-{w.number(psa + 0.5)}" if w.chance(0.12) else w.number(psa)
    draft.history.append(f"PSA {draft.size(now + unit, w.number(psa * w.uniform(0.5, 1.3)) + unit)}.")
    draft.history += [w.say(f"(vader|~broer) had een PSA van {w.randint(10, 40)}.")] * w.chance(0.1)
    stated_volume = draft.size(f"{volume:g} ml", f"{round(volume * w.uniform(0.6, 1.1))} ml", share=0.3)
    stated_density = w.say(f"(PSA-densiteit|PSAd) {w.number(density, 2)}.")
    said = {
        "stated": [
            w.say(f"(prostaatvolume|volume van de prostaat) {stated_volume}."),
            *[stated_density] * w.chance(0.7),
        ],
        "mm": [f"de prostaat meet {' x '.join(map(str, axes))} mm.", stated_density],
        "cm": [f"de prostaat meet {' x '.join(w.number(axis / 10) for axis in axes)} cm.", stated_density],
        "none": [stated_density],
    }[w.weighted({"stated": 65, "mm": 13, "cm": 14, "none": 8})]
    scores = [w.weighted({2: 3, 3: 2, 4: 3, 5: 2}) for _ in range(w.weighted({0: 25, 1: 35, 2: 24, 3: 11, 4: 5}))]
    said += [
        w.say(f"laesie {number}: {ZONE}, {w.randint(4, 25)} mm, PI-RADS {score}")
        + w.say(f" ((eerder|~voorheen) PI-RADS {w.randint(2, 5)})") * w.chance(0.25)
        + "."
        for number, score in enumerate(scores, start=1)
    ]
    draft.findings += said
    draft.history += [w.say(f"(in 2020|~vorig jaar) een laesie met PI-RADS {w.randint(3, 4)}.")] * w.chance(0.2)
    draft.conclusion += [f"hoogste score PI-RADS {max(scores, default=1)}."] * w.chance(0.5)
    facts = {"volume": volume, "psa": psa, "density": density, "suspect_lesions": str(sum(s >= 3 for s in scores))}
    return draft.typed(), facts


def significant_cancers(w: Writer) -> Sample:
    said, count, used = [], 0, 0
    for _ in range(w.randint(1, 3)):
        biopsies = NUMERALS[used : used + w.randint(1, 2)]  # several biopsies can be one lesion
        used += len(biopsies)
        first, second = w.weighted({(0, 0): 3, (3, 3): 3, (3, 4): 2, (4, 3): 1, (4, 5): 1})
        result = f"adenocarcinoom, Gleason {first}+{second}={first + second}" if first else "geen maligniteit"
        said.append(w.say(f"\n{'+'.join(biopsies)}: biopt {ZONE}: {result}."))
        count += first + second >= 7
    history = [w.say("(in 2019|~bij eerdere biopten) Gleason 3+(3=6|4=7).")] * w.chance(0.3)
    return Draft(w, said, history=history).pathology(), str(count)
