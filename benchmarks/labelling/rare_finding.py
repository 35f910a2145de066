"""Check the page's interval, and the finished sheet, for a finding that about one report in twenty has.

    python benchmarks/labelling/rare_finding.py POOL.csv [--findings validation] [--seeds 20]

A simulated reader labels 200 reports as the page hands them out. The true F1 is that on all reports that were set
aside, labelled or not. `--findings validation` has the findings that the method was designed on.
"""

import argparse
import logging
import statistics
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from simulate import ANSWERS_PER_ROUND, Labelled, open_study, read
from sklearn.metrics import f1_score

from dragon_baseline.answers.archive import ResultOptions
from dragon_baseline.labelling.finishing import FinishOptions, finish
from dragon_baseline.labelling.full_model import FullModel
from dragon_baseline.labelling.loop import Loop
from dragon_baseline.labelling.readings import Reading, Step
from dragon_baseline.labelling.trainer import Trainer
from dragon_baseline.learners.sparse.clauses import Batch
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.settings import Settings

FINDINGS = {
    "test": {"pleural effusion": ["Pleural Effusion"]},
    "validation": {
        "airspace disease": ["Airspace Disease"],
        "scoliosis": ["Scoliosis"],
        "catheter": ["Catheters, Indwelling"],
        "surgery": ["Surgical Instruments"],
    },
}
READ, ANSWERS_PER_REVIEW = 200, 12
SPARSE = Settings(learners=["sparse"])


class Run(NamedTuple):
    estimate: Estimate | None
    quick: float  # the true F1 of the model that suggests
    finished: float  # and of the one that fills the sheet


def run(reports: Labelled, name: str, folder: Path, seed: int) -> Run:
    truth = dict(reports)
    with closing(open_study(folder, reports, seed)) as study:
        loop, trainer = Loop(study), Trainer(study)
        for count in range(READ):
            if count % ANSWERS_PER_ROUND == 0:
                loop.advice = trainer.advise()
            if count % ANSWERS_PER_REVIEW == 0:
                loop.review = trainer.review()
            view = loop.next_report("simulated")
            assert view
            loop.answer(Reading(view.id, "simulated", Step.LABEL, dict(truth[view.text])))
        model, estimate = trainer.advise().models[name], trainer.review().progress[name].curve[-1].score.estimate
        texts = [study.report(report).text for report in study.test_reports]
        labels = [truth[text][name] for text in texts]
        assert not finish(study, FinishOptions(SPARSE)).fields[name].problem
        answers = [
            own[name].value for own in FullModel(study, SPARSE, ResultOptions()).answer(list(study.test_reports))
        ]
        sheet = pd.read_excel(folder / "labels.xlsx", engine="calamine")
        assert sheet[name].notna().all()
        return Run(
            estimate, f1_score(labels, [own.value for own in model.guess(Batch.of(texts))]), f1_score(labels, answers)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pool", type=Path)
    parser.add_argument("--findings", choices=FINDINGS, default="test")
    parser.add_argument("--seeds", type=int, default=20)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for name, codes in FINDINGS[given.findings].items():
        reports = read(given.pool, {name: codes})
        with tempfile.TemporaryDirectory() as scratch:
            runs = [run(reports, name, Path(scratch, str(seed)), seed) for seed in range(given.seeds)]
        holds = sum(bool(one.estimate and one.estimate.low <= one.quick <= one.estimate.high) for one in runs)
        width = statistics.median(one.estimate.high - one.estimate.low if one.estimate else 1 for one in runs)
        gaps = [one.finished - one.quick for one in runs]
        print(f"{name}: the true F1 is {statistics.fmean(one.quick for one in runs):.3f} on average.", end=" ")
        print(f"The interval holds it {holds} of {len(runs)} times, and its median width is {width:.2f}.", end=" ")
        print(f"The sheet's F1 differs by {min(gaps):+.3f} to {max(gaps):+.3f},", end=" ")
        print(f"and by {statistics.fmean(gaps):+.3f} on average.", flush=True)


if __name__ == "__main__":
    main()
