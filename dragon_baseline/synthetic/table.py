"""Invented reports as the rows of a researcher's spreadsheet, for the tutorial."""

from datetime import date, timedelta

from dragon_baseline.synthetic.general import effusion, largest_lesion
from dragon_baseline.synthetic.writer import Language, Writer

COLUMNS = ["id", "patient", "report", "effusion", "largest lesion"]
TEXT_COLUMNS = 3  # the rest are labels
SLIPS = 0.02  # of the yes and no, as a person would make them


def make_rows(count: int, *, name: str) -> list[list[str]]:
    writer = Writer(f"table {name}", Language.ENGLISH, 0.3)
    rows = []
    for number in range(1, count + 1):
        (chest, has_effusion), (abdomen, size) = effusion(writer), largest_lesion(writer)
        answer = "yes" if has_effusion != writer.chance(SLIPS) else "no"
        patient = f"P{writer.randint(1, count):04}"
        rows.append([f"{name}-{number:04}", patient, f"{chest}\n{abdomen}", answer, f"{size:g} mm"])
    return rows


def example_tables() -> dict[str, tuple[list[str], list[list[str]]]]:
    """The columns and rows of each file of the tutorial, by the file's name."""
    writer, texts = Writer("table study", Language.ENGLISH, 0.3), COLUMNS[:TEXT_COLUMNS]
    elsewhere = [[*row, writer.choice(["north", "south"])] for row in make_rows(200, name="other")]
    archive = [
        [*row[:TEXT_COLUMNS], (date(2021, 1, 1) + timedelta(writer.randrange(1_000))).isoformat()]
        for row in make_rows(500, name="archive")
    ]
    return {
        "labelled.xlsx": (COLUMNS, make_rows(400, name="old")),
        "new.csv": (texts, [row[:TEXT_COLUMNS] for row in make_rows(200, name="new")]),
        "other-hospitals.xlsx": ([*COLUMNS, "hospital"], elsewhere),
        "archive.csv": ([*texts, "date"], archive),
    }
