"""Compare picked with random labels, with a simulated reader on Open-i chest X-ray reports.

python benchmarks/labelling/simulate.py POOL.csv [--findings validation] [--seeds 5]

The reader answers by the reports' MeSH codes, through the real loop, on two thirds of the table. Models are scored on
the other third. The selection was designed on the `validation` findings, and the `test` findings only measure it.
"""

import argparse
import csv
import random
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

from sklearn.metrics import f1_score

from dragon_baseline.fields.schema import Schema
from dragon_baseline.fields.yes_no import YesNo
from dragon_baseline.labelling.creating import create_study
from dragon_baseline.labelling.holding_out import training_labels
from dragon_baseline.labelling.learner import QuickModel
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.trainer import Trainer
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.tables.table import Row, Table

FINDINGS = {
    "test": [
        {
            "cardiomegaly": ["Cardiomegaly"],
            "pleural effusion": ["Pleural Effusion"],
            "atelectasis": ["Pulmonary Atelectasis"],
            "opacity": ["Opacity"],
        }
    ],
    "validation": [
        {
            "granuloma": ["Granuloma", "Calcified Granuloma"],
            "scarring": ["Cicatrix"],
            "nodule": ["Nodule"],
            "emphysema": ["Emphysema", "Pulmonary Emphysema", "Bullous Emphysema"],
        },
        {
            "airspace disease": ["Airspace Disease"],
            "pulmonary congestion": ["Pulmonary Congestion"],
            "fracture": ["Fractures, Bone"],
            "calcification": ["Calcinosis"],
        },
        {
            "edema": ["Pulmonary Edema"],
            "infiltrate": ["Infiltrate"],
            "catheter": ["Catheters, Indwelling"],
            "scoliosis": ["Scoliosis"],
        },
    ],
}
PICKED, RANDOM = (50, 150), (50, 150, 450)
ANSWERS_PER_ROUND = 3  # that the reader gives while the trainer works

Labelled = list[tuple[str, dict[str, bool]]]


def read(path: Path, findings: dict[str, list[str]]) -> Labelled:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    codes = [{code.split("/")[0].strip() for code in row["MeSH"].split(";")} for row in rows]
    return [
        (f"{row['findings']}\n\n{row['impression']}", {name: not own.isdisjoint(of) for name, of in findings.items()})
        for row, own in zip(rows, codes, strict=True)
    ]


def open_study(folder: Path, reports: Labelled, seed: int) -> Study:
    rows = [Row(number, [text]) for number, (text, _) in enumerate(reports)]
    create_study(folder, Table("pile", ["text"], lambda: rows), ["text"], seed=seed)
    Loop(study := Study(folder)).set_fields(Schema(fields={n: YesNo.of(n) for n in reports[0][1]}), "simulated")
    return study


def simulate(reports: Labelled, folder: Path, seed: int) -> dict[str, list[float]]:
    """Each way's F1 by field."""
    reports = random.Random(seed).sample(reports, len(reports))
    held_out, pile = reports[: len(reports) // 3], reports[len(reports) // 3 :]
    names, tested = list(pile[0][1]), Batch.of([text for text, _ in held_out])

    def f1(name: str, model: QuickModel) -> float:
        return f1_score([labels[name] for _, labels in held_out], [guess.value for guess in model.guess(tested)])

    scores, truth = {}, dict(pile)
    with closing(open_study(folder, pile, seed)) as study:
        loop, trainer = Loop(study), Trainer(study)
        for size in PICKED:
            while len(training_labels(study, names[0])) < size:
                if len(study.answers) % ANSWERS_PER_ROUND == 0:
                    loop.advice = trainer.advise()
                view = loop.next_report("simulated")
                assert view
                loop.answer(Reading(view.id, "simulated", Step.LABEL, dict(truth[view.text])))
            models = trainer.advise().models
            scores[f"{size} picked ({len(study.answers)} read)"] = [f1(name, models[name]) for name in names]
    for size in RANDOM:
        batch = Batch.of([text for text, _ in pile[:size]])
        scores[f"{size} random"] = [
            f1(name, QuickModel.fit(model.field, model.keywords, batch, [labels[name] for _, labels in pile[:size]]))
            for name, model in models.items()
        ]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pool", type=Path)
    parser.add_argument("--findings", choices=FINDINGS, default="test")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for findings in FINDINGS[arguments.findings]:
        reports = read(arguments.pool, findings)
        with tempfile.TemporaryDirectory() as scratch:
            runs = [simulate(reports, Path(scratch, str(seed)), seed) for seed in range(arguments.seeds)]
        print(f"| Labels | {' | '.join(findings)} | Mean F1 | Lowest and highest seed |")
        for way in runs[0]:
            by_seed = [statistics.fmean(scores[way]) for scores in runs]
            by_field = [statistics.fmean(own) for own in zip(*(scores[way] for scores in runs), strict=True)]
            cells = " | ".join(f"{score:.3f}" for score in [*by_field, statistics.fmean(by_seed)])
            print(f"| {way} | {cells} | {min(by_seed):.3f}, {max(by_seed):.3f} |")


if __name__ == "__main__":
    main()
