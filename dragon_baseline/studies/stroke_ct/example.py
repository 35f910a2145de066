"""Write invented stroke CT reports from their templates."""

from typing import Any

from dragon_baseline.fields.yes_no import NO, UNKNOWN, YES
from dragon_baseline.studies.templates import Tables, load_templates, sentence_case
from dragon_baseline.synthetic.writer import Writer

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


def stroke_tables(writer: Writer, count: int, language: str) -> Tables:
    """Reports with the cases that the guideline settles, and a second rater who has not read it."""
    templates = load_templates("stroke-ct")[language]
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
