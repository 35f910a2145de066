"""How faithful is evidence? Take it out of each report, and a random passage of the same length out of a copy.

usage: evidence_check.py MODEL TABLE [REPORTS]

TABLE should hold reports that the model was not trained on. It is for models of classes, lists and numbers.
"""

import random
import sys
from itertools import islice
from pathlib import Path

from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.settings import Settings
from dragon_baseline.tables.reading import open_table
from dragon_baseline.text.places import Place, remove

RANDOM_DRAWS = 10


def random_place(cells: list[str], like: Place, chance: random.Random) -> Place:
    """It starts at a word, in the same column, and may overlap the evidence."""
    text, length = cells[like.column], like.end - like.start
    starts = [at for at in range(len(text) - length + 1) if at == 0 or text[at - 1].isspace()]
    start = chance.choice(starts)
    return Place(like.column, start, start + length)


def main(folder: str, source: str, count: str = "200") -> None:
    model, chance = SavedModel(Path(folder), Settings()), random.Random(0)
    table = open_table(source, model.description.texts.columns)
    columns = [table.find(name) for name in model.description.texts.columns]
    reports = [[row.cells[at] for at in columns] for row in islice(table.rows(), int(count))]
    found = [findings or [] for findings in model.findings(reports)]
    trials = [
        (cells, slot, finding.answer, finding.evidence)
        for cells, findings in zip(reports, found, strict=True)
        for slot, finding in enumerate(findings)
        if finding.evidence
    ]

    def changed(places: list[Place]) -> float:
        again = model.findings([remove(t[0], place) for t, place in zip(trials, places, strict=True)], evidence=False)
        return sum(bool(own and own[t[1]].answer != t[2]) for t, own in zip(trials, again, strict=True)) / len(trials)

    by_evidence = changed([place for *_, place in trials])
    draws = [changed([random_place(cells, place, chance) for cells, *_, place in trials]) for _ in range(RANDOM_DRAWS)]
    by_chance = sum(draws) / len(draws)
    names = dict.fromkeys(name for part in model.parts for name in part.ensemble.models)
    print(f"{len(trials)} of {sum(map(len, found))} answers have evidence, from {', '.join(names)}")
    print(f"Without it {by_evidence:.1%} change, and without a random passage {by_chance:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
