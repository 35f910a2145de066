"""Write the stroke CT reports and the case reports of `dragon example` from their templates."""

import tomllib
from pathlib import Path
from typing import Any

from dragon_baseline.extraction.method import NO, UNKNOWN, YES
from dragon_baseline.synthetic.writer import Writer
from dragon_baseline.tables.schema import load_schema

Tables = dict[str, list[dict[str, Any]]]  # rows, by the name of their file

FILLED = 0.4  # the chance that a case report has each phrase
# How a stroke CT report treats a finding: its weight, the truth, and what a rater says without the guideline.
TREATMENTS = {
    "silent": (52, NO, NO),
    "absent": (16, NO, NO),
    "present": (12, YES, YES),
    "in_other_words": (5, YES, NO),
    "decoys": (10, NO, YES),
    "earlier": (2, NO, YES),
    "overruled": (1, NO, YES),
    "possible": (2, UNKNOWN, UNKNOWN),
}


def load_templates(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def case_tables(writer: Writer, count: int, language: str) -> Tables:
    """Case reports with subheadings, and a treatment and a discussion that are not to be extracted."""
    templates, columns = load_templates("cases"), load_schema("case-report").fields
    tables: Tables = {"reports": [], "truth": []}
    for number in range(1, count + 1):
        truth: dict[str, list[str]] = {}
        lines = [writer.say(templates["opening"], age=writer.randint(2, 15))]
        for heading, section in templates["sections"].items():
            own = {c: [writer.say(p) for p in section[c] if writer.chance(FILLED)] for c in columns if c in section}
            sentences = [writer.say(section["sentence"], phrase=p) for phrases in own.values() for p in phrases]
            lines += [f"{heading}: {' '.join(sentences)}"] if sentences else []
            truth |= own
        lines += [f"{part.title()}: {writer.say(templates[part])}" for part in ("treatment", "discussion")]
        tables["reports"].append({"id": f"case{number}", "text": "\n".join(lines)})
        tables["truth"].append({"id": f"case{number}"} | {column: truth[column] for column in columns})
    return tables


def stroke_tables(writer: Writer, count: int, language: str) -> Tables:
    """Reports with the cases that the guideline settles, and a second rater who has not read it."""
    templates = load_templates("stroke")[language]
    tables: Tables = {"reports": [], "truth": [], "second-rater": []}
    for number in range(1, count + 1):
        text, treatments = _stroke_report(writer, templates)
        tables["reports"].append({"id": f"ct{number}", "text": text})
        for table, column in (("truth", 1), ("second-rater", 2)):
            tables[table].append({"id": f"ct{number}"} | {n: TREATMENTS[own][column] for n, own in treatments.items()})
    return tables


def _stroke_report(writer: Writer, templates: dict[str, Any]) -> tuple[str, dict[str, str]]:
    history = [writer.say(templates["asked"], name=writer.say(list(templates["names"].values())))]
    findings, treatments = writer.sample(templates["filler"], 2), {}
    impression: list[str] = []
    for finding, name in templates["names"].items():
        treatment = writer.weighted({own: weight for own, (weight, _, _) in TREATMENTS.items()})
        values = {"name": writer.say(name), "side": writer.choice(templates["sides"])}
        template = templates.get(treatment)
        if isinstance(template, dict):  # only some findings have these
            template = template.get(finding)
        treatments[finding] = treatment if template else "silent"
        if treatment == "overruled":
            findings.append(writer.say(templates["present"], **values))
        if template:
            section = {"earlier": history, "overruled": impression}.get(treatment, findings)
            section.append(writer.say(template, **values))
            if TREATMENTS[treatment][1] != NO:
                impression.append(section[-1])
    sections = (history, writer.shuffled(findings), impression or [templates["normal"]])
    lines = (
        f"{h}: {' '.join(map(sentence_case, own))}" for h, own in zip(templates["headings"], sections, strict=True)
    )
    return "\n".join(lines), treatments
