"""Measure `dragon extract` with its default settings.

table FOLDER OUTPUT     FOLDER has reports.csv, truth.csv and schema.toml. Rows alternate between two halves.
invented                The reports of invented.toml.
x-ray TABLE OUTPUT      Open-i reports, with their `Problems` as the truth. The first 500 teach a model the others.

A result that is in OUTPUT already is scored and not made again.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

from dragon_baseline.extraction.guideline import Guideline
from dragon_baseline.extraction.method import Method
from dragon_baseline.extraction.reading.cascade import Cascade
from dragon_baseline.extraction.reading.networks import SmallModels
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.fields.schema import Schema
from dragon_baseline.settings import load_settings

HERE = Path(__file__).parent
FINDINGS = {
    "cardiomegaly": {"Cardiomegaly"},
    "pleural_effusion": {"Pleural Effusion"},
    "atelectasis": {"Pulmonary Atelectasis"},
    "granuloma": {"Granuloma", "Calcified Granuloma", "Granulomatous Disease"},
}
TEACHING_REPORTS = 500
HALVES = ["development", "held-out"]


def dragon(result: Path, *arguments: object) -> None:
    if not result.exists():
        started, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run([sys.executable, "-m", "dragon_baseline", *map(str, arguments)], check=True)
        used = sum(os.times()[2:4]) - before
        print(f"{result.name}: {time.perf_counter() - started:.0f} s, and {used:.0f} s of processor time", flush=True)


def extract(reports: pd.DataFrame, result: Path, *flags: object) -> pd.DataFrame:
    reports.to_csv(table := result.with_suffix(".reports.csv"), index=False)
    dragon(result, "extract", table, result, *flags)
    return pd.read_csv(result, dtype=str)


def score_table(folder: Path, output: Path, halves: list[str]) -> None:
    reports, truth = (pd.read_csv(folder / name, dtype=str) for name in ("reports.csv", "truth.csv"))
    flags, cells = [f"--schema={folder / 'schema.toml'}", "--text=text"], []
    for half in halves:
        result = extract(reports.iloc[HALVES.index(half) :: 2], output / f"{half}.csv", *flags).set_index("id")
        for row, name, value in truth.melt("id").dropna().query("id in @result.index").to_numpy():
            own = result.loc[row]
            cells.append((half, name, value, own[name] == value, float(own[f"{name}_confidence"])))
    whole = pd.DataFrame(cells, columns=["half", "field", "truth", "right", "probability"])
    for half, own in [*whole.groupby("half"), ("all", whole)]:
        ranked = own.sample(frac=1, random_state=0).sort_values("probability", ascending=False, kind="stable").right
        surer, doubtful = ranked[: len(own) // 2].mean(), ranked[-(len(own) // 10) :].mean()
        print(
            f"\n{half}: {own.right.mean():.3f} of {len(own)}; surer half {surer:.3f}; least sure tenth {doubtful:.3f}"
        )
        commonest = ("truth", lambda values: values.value_counts(normalize=True).max())
        print(own.groupby("field").agg(right=("right", "mean"), commonest=commonest).round(2))
    print(whole.groupby(pd.cut(whole.probability, [0, 0.5, 0.85, 0.95, 1])).right.agg(["size", "mean"]).round(2))


def score_invented() -> None:
    models = SmallModels(load_settings())
    for name, kind in tomllib.loads((HERE / "invented.toml").read_text(encoding="utf-8")).items():
        cascade = Cascade(models, Schema.model_validate(kind["schema"]), Guideline(), Method())
        answers = cascade.answer([ClinicalReport("", [("", report["text"])]) for report in kind["reports"]])
        right = [
            answer is not None and answer.value == (None if value == "" else value)
            for report, own in zip(kind["reports"], answers, strict=True)
            for answer, value in ((own[field], value) for field, value in report["values"].items())
        ]
        print(f"{name}: {sum(right)} of {len(right)}")


def score_x_rays(source: Path, output: Path) -> None:
    reports = pd.read_csv(source, dtype=str).rename(columns={"uid": "id"})
    fields = {name: name.replace("_", " ") for name in FINDINGS}
    schema = output / "schema.toml"
    schema.write_text("".join(f'[fields.{n}]\ntype = "yes/no"\ndescription = "{d}"\n' for n, d in fields.items()))
    texts = ["--text=findings", "--text=impression"]
    first, others = reports[:TEACHING_REPORTS], reports[TEACHING_REPORTS:]

    def show(title: str, part: pd.DataFrame, result: pd.DataFrame) -> None:
        scores = {
            name: f1_score([bool(codes & set(own.split(";"))) for own in part.Problems], result[name] == "yes")
            for name, codes in FINDINGS.items()
        }
        print(f"{title}: mean F1 {sum(scores.values()) / len(scores):.3f}", json.dumps(scores), flush=True)

    show("first", first, extract(first, output / "first.csv", f"--schema={schema}", *texts))
    show("others", others, extract(others, output / "others.csv", f"--schema={schema}", *texts))
    model, predicted = output / "model", output / "predicted.csv"
    labels = [f"--labels={output / 'first.csv'}", f"--schema={schema}", "--learners=sparse"]
    dragon(model, "fit", output / "first.reports.csv", model, *texts, *labels)
    dragon(predicted, "predict", model, output / "others.reports.csv", predicted)
    bare = output / "predicted-without-evidence.csv"
    dragon(bare, "predict", model, output / "others.reports.csv", bare, "--no-evidence")
    show("others, by a model fitted on the first", others, pd.read_csv(predicted, dtype=str))
    guideline = f"--guideline={HERE.parent / 'chest_xray/guideline.txt'}"
    show(
        "first, with a guideline", first, extract(first, output / "guided.csv", f"--schema={schema}", guideline, *texts)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["table", "invented", "x-ray"])
    parser.add_argument("source", type=Path, nargs="?")
    parser.add_argument("output", type=Path, nargs="?")
    parser.add_argument("--half", action="append", choices=HALVES, help="By default both.")
    given = parser.parse_args()
    if given.what == "invented":
        return score_invented()
    if not given.output:
        parser.error(f"{given.what} needs a source and an output folder")
    given.output.mkdir(parents=True, exist_ok=True)
    if given.what == "table":
        return score_table(given.source, given.output, given.half or HALVES)
    return score_x_rays(given.source, given.output)


if __name__ == "__main__":
    main()
