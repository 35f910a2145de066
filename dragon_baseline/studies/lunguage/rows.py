"""The columns of LUNGUAGE, and the rows of one section."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dragon_baseline.extraction.sections import has_word
from dragon_baseline.text.sections import Section
from dragon_baseline.text.splitting import split_sentences

Row = dict[str, Any]  # by column

CATEGORIES = ("pf", "cf", "cof", "ncd", "oth", "patient info.")
DEVICE, SYMPTOM = "oth", "patient info."
POSITIVE, NEGATIVE, DEFINITIVE, TENTATIVE = "positive", "negative", "definitive", "tentative"
LINKS = ("evidence", "associate")
CHANGES = ("onset", "improved", "worsened", "no change", "placement")
RELATIONS = (
    *("location", *LINKS, "morphology", "distribution", "measurement", "severity", "comparison"),
    *(*CHANGES, "past hx", "other source", "assessment limitations"),
)
ATTRIBUTES = tuple(name for name in RELATIONS if name not in LINKS)
FINDING_COLUMNS = ("section", "sent_idx", "ent_idx", "cat", "ent", "normed_ent", "dx_status", "dx_certainty")
TIMELINE_COLUMNS = ("entity_group", "temporal_group", "sequence", "StudyDateTime", "time_from_first")

LONGEST_TEXT = 30_000  # characters; Excel holds little more

SECTION_WORDS = {
    "hist": ["hist*", "indication*", "reason", "clinical info*"],
    "impr": ["imp", "impr*", "conclusion*", "summary"],
    "find": ["find*"],
}
NOT_ABOUT_THE_PATIENT = ["comparison*", "technique", "exam", "examination", "notification", "recommendation*"]


@dataclass(eq=False)
class Mention:
    """An entity at one site, before the rows of its section are numbered."""

    sentence: int  # from 0
    ent: str
    normed_ent: str
    cat: str
    dx_status: str = POSITIVE
    dx_certainty: str = DEFINITIVE
    attributes: dict[str, list[str]] = field(default_factory=dict)
    links: dict[str, list["Mention"]] = field(default_factory=dict)

    def add(self, attribute: str, words: str) -> None:
        values = self.attributes.setdefault(attribute, [])
        if tidy(words) not in values:
            values.append(tidy(words))

    def link(self, relation: str, other: "Mention") -> None:
        """Either kind of link gets an `associate` link back."""
        for source, name, target in ((self, relation, other), (other, "associate", self)):
            if target not in source.links.setdefault(name, []):
                source.links[name].append(target)


def rows_by(column: str, rows: Iterable[Row]) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[column], []).append(row)
    return groups


def tidy(words: str) -> str:
    return " ".join(words.lower().split())


def if_short(text: str) -> str:
    """Each row repeats its sentence and its report, so a huge one would fill the disk."""
    return text if len(text) <= LONGEST_TEXT else ""


def study_sections(sections: Sequence[Section], first_heading: str = "") -> dict[str, str]:
    """The text of `hist`, `find` and `impr`. Text under any other heading, such as `Lungs`, counts as findings."""
    headings = [section.heading or first_heading for section in sections]
    names = [next((name for name, words in SECTION_WORDS.items() if has_word(h, words)), None) for h in headings]
    texts: dict[str, list[str]] = {}
    for section, name in zip(sections, names, strict=True):
        text = section.text if name else section.written.strip()
        if not name and has_word(section.heading, NOT_ABOUT_THE_PATIENT):
            # Findings without a heading of their own may follow the sentence that names the technique.
            text = "" if "find" in names else " ".join(split_sentences(section.text)[1:])
        texts.setdefault(name or ("impr" if "impr" in texts else "find"), []).append(text)
    return {name: "\n\n".join(filter(None, parts)) for name, parts in texts.items() if any(parts)}


def to_rows(section: str, sentences: Sequence[str], mentions: Sequence[Mention]) -> list[Row]:
    numbers = {mention: number for number, mention in enumerate(sorted(mentions, key=lambda m: m.sentence), start=1)}
    rows = []
    for mention, number in numbers.items():
        cells = {name: ", ".join(values) for name, values in mention.attributes.items()}
        for name, targets in mention.links.items():
            cells[name] = ", ".join(f"{target.ent}, idx{numbers[target]}" for target in targets)
        row = {"section": section, "sent_idx": mention.sentence + 1, "ent_idx": number}
        row |= {name: getattr(mention, name) for name in FINDING_COLUMNS if name not in row}
        row |= {name: cells.get(name, "") for name in RELATIONS}
        rows.append(row | {"sent": if_short(sentences[mention.sentence])})
    return rows
