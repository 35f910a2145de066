"""Invented reports to try `dragon label --demo` on, with a field of each type."""

from dragon_baseline.fields.schema import Schema
from dragon_baseline.synthetic.general import largest_lesion, mention
from dragon_baseline.synthetic.writer import Language, Writer
from dragon_baseline.tables.table import Row, Table

TEXT = ["chest", "abdomen"]
SCHEMA = Schema.model_validate(
    {
        "reports": "CT reports",
        "fields": {
            "pleural effusion": {
                "type": "yes/no",
                "description": "Pleural effusion or fluid that is there now. Not if it is only asked about.",
            },
            "pneumonia": {
                "type": "choice",
                "choices": ["present", "denied"],
                "description": "What the report says of pneumonia or consolidation.",
            },
            "largest lesion": {
                "type": "number",
                "unit": "mm",
                "description": "The present size of the largest lesion, nodule or mass. Not of cysts or scars.",
            },
            "harmless findings": {"type": "phrases", "description": "Each cyst, calcification or scar."},
        },
    }
)


def demo_table(count: int = 1_500) -> Table:
    writer = Writer("labelling demo", Language.ENGLISH, 0.4)
    rows = []
    for number in range(1, count + 1):
        effusion, _, pneumonia, _ = writer.phrases["findings"]
        said = mention(writer, effusion, present=writer.chance(0.1)) + mention(
            writer, pneumonia, present=writer.chance(0.2)
        )
        chest, (abdomen, _) = writer.scatter(said, writer.filler(6)), largest_lesion(writer)
        rows.append(Row(number + 1, [f"CT-{number:04}", chest, str(abdomen)]))
    return Table("The demo", ["id", *TEXT], lambda: rows)
