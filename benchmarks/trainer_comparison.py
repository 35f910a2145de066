"""Carry out a T4's plan on this machine, beside `transformers.Trainer` with the same model and cases.

usage: trainer_comparison.py MODEL RESULTS.jsonl JOB... [--seeds 0 1] [--cases N] [--systems kit organisers matched]

The plan is made for a T4 and 900 s, and is then followed without a clock. The Trainer runs at the organisers' settings,
and again with the plan's learning rate and number of updates. A job needs its suite's ground truth, and a label of one
class or of tags. Runs that RESULTS already holds are not repeated.
"""

import argparse
import json
import math
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from plain_trainer import BATCH_SIZE, run_trainer

from dragon_baseline import metrics
from dragon_baseline.learners.plan import Plan
from dragon_baseline.pipeline.run import plan_job, train_and_select
from dragon_baseline.runtime.hardware import usable_cores
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Job
from dragon_baseline.task.files import read_job, read_json
from dragon_baseline.task.labels import Label
from dragon_baseline.task.sampling import shuffle

SYSTEMS = ["kit", "organisers", "matched"]
BASELINE_EPOCHS, BASELINE_RATE = 5, 1e-5
TIME_LIMIT, NO_LIMIT = 900, 1e6


def plan_for_t4(job: Job, settings: Settings) -> Plan:
    plan = plan_job(job, settings.model_copy(update={"described_hardware": "T4"}), started=time.monotonic())
    for candidate in plan.learners["encoder"].values():
        candidate["recipe"]["threads"] = settings.threads or usable_cores()
    return plan


def run_kit(job: Job, plan: Plan) -> tuple[dict[str, list[Label]], dict[str, float]]:
    """The predictions of the blend and of each candidate, and the candidates' validation scores."""
    outcome = train_and_select(job, Settings(time_limit=NO_LIMIT), started=time.monotonic(), recorded=plan)
    finished = {own.name: own for own in outcome.candidates if own.status == "finished"}
    assert finished.keys() == {"sparse", "probe", "encoder-1"}, f"only {list(finished)} finished"
    decide = outcome.setup.target.decide
    predictions = {name: decide(own.test_probabilities, job.test) for name, own in finished.items()}
    validation = {name: outcome.validator.score(own.validation_probabilities) for name, own in finished.items()}
    return {"kit": outcome.predictions} | predictions, validation


def compare(folder: Path, seed: int, system: str, options: argparse.Namespace) -> dict[str, Any]:
    job = read_job(folder)
    if options.cases:
        train, held_out = shuffle(job.train, 0), shuffle(job.validation, 0)
        job = replace(job, train=train[: options.cases], validation=held_out[: options.cases // 3])
    records = read_json(folder.parents[1] / "ground-truth" / f"{job.task.name}.json")
    truth = {record["uid"]: record[job.task.label_type.label_name] for record in records}
    known = read_json(file) if (file := folder.parents[1] / "scoring.json").is_file() else {}
    settings = Settings(model=[options.model], seed=seed, time_limit=TIME_LIMIT, **known.get(job.task.name, {}))
    plan = plan_for_t4(job, settings)
    recipe = plan.learners["encoder"]["encoder-1"]["recipe"]
    rate, updates = recipe["learning_rate"], recipe["expected_updates"]
    if system == "organisers":
        rate, updates = BASELINE_RATE, BASELINE_EPOCHS * math.ceil(len(job.train) / BATCH_SIZE)

    validation: dict[str, float] = {}
    if system == "kit":
        predictions, validation = run_kit(job, plan)
    else:
        predictions = {system: run_trainer(job, options.model, seed=seed, rate=rate, updates=updates)}
    labels = [truth[case.uid] for case in job.test]
    scores = {name: np.nan_to_num(metrics.score(plan.scoring, labels, own)) for name, own in predictions.items()}
    return {"rate": rate, "updates": updates, "scores": scores, "validation": validation}


def read_results(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model")
    parser.add_argument("results", type=Path)
    parser.add_argument("jobs", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--cases", type=int, help="to train on; a third as many validate")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    options = parser.parse_args()
    options.results.touch()
    for folder, seed, system in product(options.jobs, options.seeds, options.systems):
        run = {"model": options.model, "job": folder.name, "seed": seed, "system": system}
        if not any(run.items() <= row.items() for row in read_results(options.results)):
            row = run | compare(folder.resolve(), seed, system, options)
            with options.results.open("a") as results:
                print(json.dumps(row), file=results)
    rows = [{"job": r["job"], **r["scores"]} for r in read_results(options.results) if r["model"] == options.model]
    table = pd.DataFrame(rows).groupby("job").mean()
    table.loc["Mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
