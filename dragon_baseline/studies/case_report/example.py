"""Write invented case reports from their templates."""

from dragon_baseline.fields.schema import load_schema
from dragon_baseline.studies.templates import Tables, load_templates
from dragon_baseline.synthetic.writer import Writer

FILLED = 0.4  # the chance that a case report has each phrase


def case_tables(writer: Writer, count: int, language: str) -> Tables:
    """Case reports with subheadings, and a treatment and a discussion that are not to be extracted."""
    templates, columns = load_templates("case-report"), load_schema("case-report").fields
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
