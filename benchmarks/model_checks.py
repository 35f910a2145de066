"""Check what a model card claims against reports that the model never saw.

usage: model_checks.py CHECK DATA FOLDER [SETTING=VALUE ...]

DATA is the folder of public data sets, and FOLDER gets the tables and the models. The checks are:

calibration  300 chest X-ray reports with four findings; the confidence on the rest of the pool
suspects     600 reports, normal or not, with 5% of the labels flipped; how many flips are among the first 60 suspects
numbers      task 207 as a table; its score on the task's test split
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd

import dragon_baseline as dragon
from dragon_baseline import metrics
from dragon_baseline.log import print_messages
from dragon_baseline.task.labels import Metric, Scoring

FINDINGS = {
    "cardiomegaly": "Cardiomegaly",
    "effusion": "Pleural Effusion",
    "granuloma": "Granuloma",
    "atelectasis": "Atelectasis",
}
NUMBERS = ["age", "weight", "heart rate", "systolic pressure", "bicarbonate"]
NUMBERS_TASK, NUMBERS_LABEL = "Task207_medcalc_values_ml_reg", "multi_label_regression_target"
LABELS, FLIPPED, SUSPECTS = 300, 0.05, 60


def chest_reports(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    labels = {name: table.Problems.str.contains(code) for name, code in FINDINGS.items()}
    words = pd.DataFrame(labels | {"normal": table.Problems == "normal"}).map({True: "yes", False: "no"}.get)
    return words.assign(id=table.uid, text=table.findings + "\n" + table.impression)


def fit_on_a_draw(data: Path, folder: Path, seed: int, settings: dict[str, Any]) -> tuple[dragon.Model, pd.DataFrame]:
    pool = chest_reports(data / "chest-xray/pool.csv").sample(frac=1, random_state=seed)
    model = dragon.fit(pool[:LABELS], folder, text="text", label=list(FINDINGS), overwrite=True, **settings)
    return model, pool[LABELS:]


def calibration(data: Path, folder: Path, settings: dict[str, Any]) -> None:
    with print_messages():
        started = time.monotonic()
        model, rest = fit_on_a_draw(data, folder / "findings", 0, settings)
    print(f"Fitted in {time.monotonic() - started:.0f} s")
    rest.to_csv(folder / "rest.csv", index=False)
    for own in dragon.validate(model, rest).overall.labels:
        assert own.calibration_error
        sure = f"{own.right_when_sure.value:.3f}" if own.right_when_sure else "undefined"
        print(f"{own.name}: {own.score.figure}, calibration error {own.calibration_error.value:.3f},", end=" ")
        print(f"{sure} right of the {own.sure_answers} answers given at 95% or more")


def suspects(data: Path, folder: Path, settings: dict[str, Any]) -> None:
    table, column = chest_reports(data / "chest-xray/openi_reports.csv"), settings.pop("label", "normal")
    flipped = table.sample(frac=FLIPPED, random_state=int(settings.get("seed", 0))).index
    table.loc[flipped, column] = table[column][flipped].map({"yes": "no", "no": "yes"})
    model = dragon.fit(table, folder / "flipped", text="text", label=column, overwrite=True, **settings)
    first = pd.read_csv(f"{model.folder}.suspects.csv")[:SUSPECTS]
    print(
        f"{column}: {(first.row - 1).isin(flipped).sum()} of {len(flipped)} flips among the first {len(first)} suspects"
    )


def numbers(data: Path, folder: Path, settings: dict[str, Any]) -> None:
    def read(split: str) -> list[dict[str, Any]]:
        return json.loads((data / f"real/input/{NUMBERS_TASK}-fold0/nlp-{split}-dataset.json").read_bytes())

    cases, test = read("training") + read("validation"), read("test")
    table = pd.DataFrame([case[NUMBERS_LABEL] for case in cases], columns=NUMBERS).assign(
        text=[c["text"] for c in cases]
    )
    with print_messages():
        model = dragon.fit(table, folder / "numbers", text="text", label=NUMBERS, overwrite=True, **settings)
    answers = model.predict([case["text"] for case in test], evidence=False)[NUMBERS].astype(float)
    by_uid = {case["uid"]: case for case in json.loads((data / f"real/ground-truth/{NUMBERS_TASK}.json").read_bytes())}
    truth = [by_uid[case["uid"]][NUMBERS_LABEL] for case in test]
    score = metrics.score(Scoring(Metric.RSMAPE, 4), truth, answers.fillna(0).to_numpy().tolist())
    print(f"On the card: {model.score}. On the test split: {score:.3f}. Left empty: {answers.isna().sum().to_dict()}")


if __name__ == "__main__":
    check, source, destination, *pairs = sys.argv[1:]
    checks = {own.__name__: own for own in (calibration, suspects, numbers)}
    checks[check](Path(source), Path(destination), dict(pair.split("=", 1) for pair in pairs))
