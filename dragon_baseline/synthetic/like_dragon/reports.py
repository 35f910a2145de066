"""The frame that the imitated reports share, and the ways in which they state a finding or a size."""

import textwrap
from dataclasses import dataclass, field

from dragon_baseline.synthetic.writer import Writer

RULE = "#" * 30
HEADER = (
    f"{RULE}\nThis report is invented (by a program) and describes nobody. Any name, date, place or number in it\n"
    f"was drawn at random. It has the shape of a clinical report only so that software can be rehearsed.\n{RULE}\n"
)
FILLER = 12  # sentences
LINE = 74  # characters, in a report with hard line wraps

PRESENT = [
    "(er is|beeld van|tekenen van|~duidelijke|~wij zien) {thing}.",
    "{thing} is (aanwezig|zichtbaar|~opnieuw te zien).",
    "(geen verandering|~geen afname|~geen toename) van de {thing}.",
    "geen koorts gemeld, (wel|~maar nu) {thing}.",
]
DENIED = [
    "(geen|geen aanwijzingen voor|er is op dit onderzoek in het afgebeelde gebied geen|~nergens|~evenmin) {thing}.",
    "geen vrije lucht, abcesvorming of {thing}.",
    "{thing} is (niet te zien|afwezig|~niet aantoonbaar|~uitgesloten).",
    "de (eerdere|eerder beschreven) {thing} is (verdwenen|~niet meer zichtbaar|~volledig geresorbeerd).",
    "~het beeld past niet bij {thing}.",
]
ASKED = ["{thing}?", "(verdenking|vraag naar|~graag uitsluiten van|~klinisch beeld van) {thing}.", "{thing}."]
RELATIVES = "(moeder|broer|zus|~vader|~dochter|~oom) (had|is bekend met|~werd behandeld voor) {thing}."
IMAGINED = [
    "(het risico op|~de kans op) {thing} is besproken.",
    "(bij aanhoudende klachten|~zo nodig) een controle (ter uitsluiting van|~om te beoordelen op) {thing}.",
    "~mocht er {thing} ontstaan, dan graag overleg.",
]
GROWN = [
    "{now}, (was|eerder|~voorheen|~destijds) {before}",
    "{now} ((was|eerder|~vorige keer|~voorheen) {before})",
    "(eerder|~vorig jaar|~aanvankelijk) {before}, (nu|~thans|~momenteel) {now}",
    "(in grootte veranderd|~gewijzigd|~gegaan) van {before} naar {now}",
    "~{before} in maart en nu {now}",
    "~{now} tegenover {before} op de vorige scan",
]


@dataclass
class Draft:
    """The sentences of one report, by section."""

    w: Writer
    findings: list[str] = field(default_factory=list)
    question: list[str] = field(default_factory=list)
    history: list[str] = field(default_factory=list)
    conclusion: list[str] = field(default_factory=list)
    addendum: list[str] = field(default_factory=list)

    def state(self, thing: str, *, present: bool) -> None:
        """A finding that is not there may still be asked about, be a relative's, or be taken back in an addendum."""
        w = self.w

        def say(template: str | list[str]) -> str:
            return w.say(template, thing=w.say(thing))

        self.question += [say(ASKED)] * w.chance(0.4)
        self.history += [say(RELATIVES)] * w.chance(0.12)
        right, wrong = (PRESENT, DENIED) if present else (DENIED, PRESENT)
        if w.chance(0.08):
            self.findings.append(say(wrong))
            self.addendum.append(w.say("(bij herbeoordeling|na overleg|~correctie): ") + say(right))
        elif present or w.chance(0.6):
            self.findings.append(say(right))
            self.conclusion += [say(right)] * w.chance(0.4)
        self.conclusion += [say(IMAGINED)] * w.chance(0.02 if present else 0.12)

    def size(self, now: str, before: str, share: float = 0.4) -> str:
        """Today's size, which this share of the time comes with an earlier one."""
        return self.w.say(GROWN, now=now, before=before) if self.w.chance(share) else now

    def lesion(self, name: str, size: str) -> str:
        """The size may stand in a sentence of its own."""
        if not size:
            return f"{name}."
        forms = ["{name}, {size}.", "{name}. (De afmeting is|Diameter|~Deze meet|~Grootte:) {size}."]
        is_plain = not any(word.isalpha() and word not in ("x", "mm", "cm") for word in size.split())
        forms += ["{name} (van|~met een doorsnede van) {size}.", "{name} ({size})."] * is_plain
        return self.w.say(forms, name=name, size=size)

    def write(self, filler: str = "filler") -> str:
        """One report in ten is far longer than an encoder's window."""
        w = self.w
        body = w.scatter(self.findings, w.filler(FILLER * (8 if w.chance(0.1) else 1), filler))
        sections = [
            ("(Klinische gegevens|Medische gegevens|~Voorgeschiedenis)", self.history or ["zie dossier."]),
            ("(Vraagstelling|Indicatie|~Reden van aanvraag)", self.question),
            ("(Vergelijking|~Ter vergelijking)", [w.say("(het vorige onderzoek|geen).")] * w.chance(0.4)),
            ("(Verslag|Bevindingen|~Beschrijving)", [body]),
            ("(Conclusie|Impressie|~Samenvatting)", self.conclusion),
        ]
        sections.insert(w.choice([0, len(sections)]), ("(Addendum|Aanvulling|~Naschrift)", self.addendum))
        after_heading, gap = w.choice([(": ", "\n"), (":\n", "\n"), (":\n", "\n\n"), (".\n", "\n\n")])
        written = [w.say(heading) + after_heading + w.scatter(own, []) for heading, own in sections if own]
        return HEADER + gap.join(written)

    def typed(self, filler: str = "filler") -> str:
        """As one of several hospitals' systems would store it."""
        text = self.write(filler).removeprefix(HEADER)
        style = self.w.weighted({"plain": 5, "wrapped": 4, "lower": 1})
        if style == "wrapped":
            text = "\n".join(textwrap.fill(line, LINE, break_on_hyphens=False) for line in text.split("\n"))
        return HEADER + (text.lower() if style == "lower" else text)

    def pathology(self) -> str:
        return self.write("pathology_filler")
