"""Run the kit beside SetFit, transformers' Trainer, spaCy and medspaCy, each with the same cases and time.

    python -m venv peers && peers/bin/pip install setfit medspacy matplotlib "pyarrow<23"
    python benchmarks/peers/compare.py peers/bin/python DATA OUTPUT [SECONDS]

DATA has the suite `real` and the folder `chest-xray`. OUTPUT gets `peers.csv` and `peers.png`, and runs that it
already holds are not repeated. Memory is that of all a system's processes, in training and applying.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import cohen_kappa_score, f1_score

sys.path.append(str(Path(__file__).parents[1]))
from cpu_speed import FINDINGS, watch

from dragon_baseline.task.files import read_job, read_json
from dragon_baseline.task.spans import find_spans

KIT = ["dragon-kit", "dragon-kit, sparse"]
JOBS = {
    "Uncertain or not": ("201", "es", [*KIT, "SetFit", "Trainer"]),
    "Section of a note": ("202", "en", [*KIT, "SetFit", "Trainer"]),
    "Names and dates": ("208", "es", [*KIT, "spaCy"]),
}
OTHER_NAMES = {
    "cardiomegaly": ["enlarged heart", "heart is enlarged", "cardiac enlargement"],
    "pleural effusion": ["effusion", "pleural fluid"],
    "atelectasis": ["atelectatic"],
    "granuloma": ["granulomatous"],
}


def as_text(words: Sequence[str], label: Any) -> tuple[str, Any]:
    """Tags become entities with offsets, and any other label a string."""
    if not isinstance(label, list):
        return " ".join(words), str(label).lower()
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    return " ".join(words), [[starts[own.start], starts[own.stop] - 1, own.type] for own in find_spans(label)]


def tasks(data: Path) -> Iterator[tuple[str, dict[str, Any], list[Any], list[str]]]:
    for name, (number, language, systems) in JOBS.items():
        job = read_job(next(data.glob(f"real/input/Task{number}*-fold0")))
        records = read_json(data / f"real/ground-truth/{job.task.name}.json")
        labels = {own["uid"]: own[job.task.label_type.label_name] for own in records}
        texts, known = zip(*(as_text(case.parts, case.label) for case in [*job.train, *job.validation]), strict=True)
        test, truth = zip(*(as_text(case.parts, labels[case.uid]) for case in job.test), strict=True)
        yield name, {"language": language, "texts": texts, "labels": known, "test": test}, list(truth), systems
    pool = pd.read_csv(data / "chest-xray/pool.csv", dtype=str).fillna("")
    reports = list(pool.findings + " " + pool.impression)
    coded = [[bool(codes & set(own.split(";"))) for codes in FINDINGS.values()] for own in pool.Problems]
    task = {"findings": OTHER_NAMES, "texts": reports, "test": reports}
    yield "Findings, with no labels", task, coded, ["dragon-kit", "medspaCy"]


def score(task: dict[str, Any], truth: list[Any], answers: list[Any]) -> tuple[str, float]:
    if "findings" in task:
        return "mean F1", f1_score(truth, answers, average="macro")
    if isinstance(truth[0], str):
        return "kappa", cohen_kappa_score(truth, [str(own).lower() for own in answers])
    true, given = ({(row, *one) for row, own in enumerate(side) for one in own} for side in (truth, answers))
    return "F1", 2 * len(true & given) / (len(true) + len(given))


def main(peers: str, data: str, output: str, seconds: str = "60") -> None:
    # The kit's workers set these for themselves, so that freed memory is used again.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(32 * 2**20), MALLOC_TRIM_THRESHOLD_=str(512 * 2**20))
    (folder := Path(output).resolve()).mkdir(exist_ok=True)
    rows, script = [], Path(__file__).with_name("systems.py").resolve()
    for name, task, truth, systems in tasks(Path(data)):
        for system in systems:
            if not (result := folder / f"{name}, {system}.json").exists():
                with tempfile.TemporaryDirectory() as scratch:
                    Path(scratch, "task.json").write_text(json.dumps(task))
                    python = sys.executable if system in KIT else Path(peers).absolute()
                    _, memory, _ = watch([python, script, system, "task.json", result, seconds], Path(scratch))
                result.write_text(json.dumps(read_json(result) | {"GB": memory}))
            figures = read_json(result)
            metric, value = score(task, truth, figures.pop("answers"))
            rows.append({"task": name, "system": system, "metric": metric, "score": value} | figures)
            print(rows[-1], flush=True)
    pd.DataFrame(rows).round(3).to_csv(folder / "peers.csv", index=False)
    subprocess.run([peers, script.with_name("plot.py"), folder / "peers.csv", folder / "peers.png"], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
