"""Case reports with subheadings, a treatment and a discussion, of which the last two are not to be extracted."""

from dragon_baseline.extraction.examples.templates import Tables, load_templates
from dragon_baseline.synthetic.writer import Writer
from dragon_baseline.tables.schema import load_schema

FILLED = 0.4  # the chance of each phrase


def make_tables(writer: Writer, count: int, language: str) -> Tables:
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
