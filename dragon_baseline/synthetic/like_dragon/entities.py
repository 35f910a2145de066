"""Reports as lists of words, with plain and with numbered tags."""

from dragon_baseline.synthetic.general import NUMERALS
from dragon_baseline.synthetic.like_dragon.reports import Draft
from dragon_baseline.synthetic.writer import Sample, Writer, tag_words

# Names and places are put together from syllables.
NAME = "(A.|J.|M.|T.|) (van |de |ter |)(Brem|Kolk|Haver|Wiel|Dor|Zand|Lier)(stra|inga|hout|kamp|sen)"
PLACE = "(Oost|Noorder|Veen|Zuider|Heide)(lo|wijkerveld|damme|broeken)"
QUALITIES = {
    "representatief": "(representatief|goed geraakt)",
    "niet representatief": "(niet representatief|gemist)",
    "ambigu": "(twijfelachtig|mogelijk geraakt)",
}
SUBTYPES = {"nodular": "nodulair", "superficial": "superficieel", "infiltrative": "(sprieterig|infiltratief)"}


def identifying_details(w: Writer) -> Sample:
    day, year = w.randint(1, 28), w.randint(2005, 2024)
    date = w.choice([f"{day}/{w.randint(1, 12)}/{year}", f"{day} (maart|mei|oktober) {year}"])
    details = [
        (0.9, f"(onderzoek van|vergeleken met|~gezien op) [{date}=<DATUM>]."),
        (0.7, f"(verslagen door|overlegd met|~aangevraagd door) (dr.|collega) [{NAME}=<PERSOON>]."),
        (0.3, f"(overgeplaatst uit|eerder behandeld in) [{PLACE}=<PLAATS>]."),
        (0.3, f"doorgebeld om [{w.randint(7, 22)}:{w.randint(10, 59)}=<TIJD>] uur."),
        (0.1, f"zie ook [T{year % 100}-{w.randint(10000, 99999)}=<RAPPORT_ID>]."),
        (0.3, "bekend met de ziekte van (Crohn|Paget|Kahler)."),
    ]
    said = w.shuffled([w.say(text) for share, text in details if w.chance(share)])
    return tag_words(Draft(w, said).write(), multi=False)


def medical_terms(w: Writer) -> Sample:
    said = []
    for _ in range(w.randint(2, 5)):
        term = f"[{w.phrase('findings')}=MENTION]"
        touching = f"[{w.phrase('lesion')}=MENTION] [{w.phrase('organs')}=MENTION]"
        said.append(w.phrase(w.choice(["present", "absent"]), thing=w.choice([term, touching])))
    return tag_words(Draft(w, said).write(), multi=False)


def _each(numbers: range, name: str) -> str:
    return ";".join(f"{number}-{name}" for number in numbers)


def biopsy_needles(w: Writer) -> Sample:
    said, first = [], 1
    for _ in range(w.randint(1, 3)):
        numbers = range(first, first + w.randint(1, 2))
        quality = w.pick(QUALITIES, 75, 17, 8)
        place = f"[(apex|basis|perifere zone) (links|rechts)={_each(numbers, 'locatie naald')}]"
        said.append(
            w.say(f"naald {' en '.join(map(str, numbers))}: {place}, [{QUALITIES[quality]}={_each(numbers, quality)}].")
        )
        first = numbers.stop
    return tag_words(Draft(w, said).write(), multi=True)


def skin_samples(w: Writer) -> Sample:
    said = []
    for number in range(1, w.weighted({1: 45, 2: 28, 3: 15, 5: 9, 12: 2, 20: 1}) + 1):
        method, subtype = w.choice(["biopt", "excisie"]), w.choice(list(SUBTYPES))
        carcinoma = f"[basaalcelcarcinoom={number}-BCC], [{SUBTYPES[subtype]}={number}-{subtype}] type"
        result = (
            carcinoma if w.chance(0.7) else f"[(naevus|keratose)={number}-benign], (geen|~nergens) basaalcelcarcinoom"
        )
        said.append(w.say(f"{NUMERALS[number - 1]}: [{method}={number}-{method}] huid (neus|rug|wang): {result}."))
    question = [w.say("(basaalcelcarcinoom|naevus)? (Nodulair type|Radicaal)?")] * w.chance(0.5)
    return tag_words(Draft(w, said, question).pathology(), multi=True)
