"""Count how often each kind of 95% interval holds the true figure, on chest X-ray reports with four findings.

usage: coverage_of_intervals.py POOL.csv FOLDER [DRAWS]

Each draw fits a sparse model on 300 reports, and the truth is what that model scores on all other reports. The card's
intervals are held against that, and so are those of a validation on 300 reports that are drawn from the others.
Each draw is made twice. The second time, a patient has one to three reports: one report with its sentences shuffled.
Those go right or wrong together, which is the worst case. FOLDER keeps the answers, so that no draw is fitted twice.
"""

import pickle
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import product, starmap
from pathlib import Path

import pandas as pd
from model_checks import FINDINGS, LABELS, chest_reports

from dragon_baseline.labelled.records import Columns
from dragon_baseline.labelled.splits import FOLDS
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.models.fitting import fit_table
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.models.validating import compare_model
from dragon_baseline.scoring.figures import LabelFigures, measure
from dragon_baseline.scoring.pairs import Compared
from dragon_baseline.settings import Settings
from dragon_baseline.tables.table import Row, Table

RATES = ("sensitivity", "specificity", "ppv", "npv", "f1")


def as_table(rows: list[list[str]]) -> Table:
    return Table("pool", ["patient", "text", *FINDINGS], lambda: starmap(Row, enumerate(rows)))


def copies(count: int, chance: random.Random, *, has_patients: bool) -> list[int]:
    """For each of as many reports, its patient."""
    return [patient for patient in range(count) for _ in range(chance.randint(1, 3) if has_patients else 1)][:count]


def fit_a_draw(pool: pd.DataFrame, folder: Path, seed: int, has_patients: bool) -> list[tuple[Compared, Compared]]:
    """For each finding, the cross-fitted answers and the model's answers for all other reports."""
    chance, drawn = random.Random(seed), pool.sample(frac=1, random_state=seed)[["id", "text", *FINDINGS]]
    rows, train = drawn.to_numpy().tolist(), []
    for at in copies(LABELS, chance, has_patients=has_patients):
        patient, text, *labels = rows[at]
        sentences = text.split(". ")
        train.append([patient, ". ".join(chance.sample(sentences, len(sentences))) if has_patients else text, *labels])
    columns, settings = Columns(["text"], list(FINDINGS), group="patient"), Settings(learners=["sparse"])
    fitted = fit_table(as_table(train), columns, folder / "model", settings, started=time.monotonic())
    others = compare_model(SavedModel(folder / "model", settings), as_table(rows[at + 1 :]), columns).values()
    return [
        (own._replace(threshold=rest.threshold), rest) for own, rest in zip(fitted.cross_fitted, others, strict=True)
    ]


def draw_validation(others: Compared, seed: int, has_patients: bool) -> Compared:
    """With replacement, so that the other reports stand for a whole population."""
    chance = random.Random(seed)
    drawn = chance.choices(list(others.pairs.values()), k=LABELS)
    patients = copies(LABELS, chance, has_patients=has_patients)
    return others._replace(pairs={row: drawn[at]._replace(patient=str(at)) for row, at in enumerate(patients)})


def estimates(figures: LabelFigures) -> Iterator[tuple[str, Estimate | None]]:
    assert figures.review
    score = figures.score
    yield "auc", Estimate(score.value, *score.interval) if score.value is not None and score.interval else None
    yield from ((name, getattr(figures.findings, name)) for name in RATES)
    for name in ("right", "kappa", "prevalence", "calibration_error", "right_when_sure"):
        yield name, getattr(figures, name)
    yield from {"to_check": figures.review.share, "right_after": figures.review.right_after}.items()


def main(source: str, destination: str, draws: str = "200") -> None:
    pool, folder, held = chest_reports(Path(source)), Path(destination), defaultdict(list)
    folder.mkdir(parents=True, exist_ok=True)
    for seed, has_patients in product(range(int(draws)), (False, True)):
        if not (file := folder / f"{seed}-{has_patients}.pickle").exists():
            file.write_bytes(pickle.dumps(fit_a_draw(pool, folder, seed, has_patients)))
        for card, others in pickle.loads(file.read_bytes()):
            truth = dict(estimates(measure(others)))
            for place, tested in {
                "card": card._replace(folds=FOLDS),
                "validation": draw_validation(others, seed, has_patients),
            }.items():
                for name, claim in estimates(measure(tested)):
                    if claim and (true := truth[name]):
                        held[name, card.name, place, has_patients].append(claim.low <= true.value <= claim.high)
    shares = pd.Series({key: 100 * sum(own) / len(own) for key, own in held.items()}).unstack([2, 3])
    print(
        shares.round(1).to_string(),
        "Lowest of the findings:",
        shares.groupby(level=0).min().round(1).to_string(),
        sep="\n\n",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
