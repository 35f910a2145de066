"""Score extraction on Open-i chest X-ray reports, with their MeSH codes as the truth.

python benchmarks/chest_xray/benchmark.py REPORTS.csv OUTPUT [--half development] [--llm NAME [--reports N]]

The table needs the columns uid, MeSH, findings and impression. Repeated reports are dropped, and the others alternate
between a development half and a held-out half. Without --llm it scores the lexicon of `lunguage`. With it, it asks
`findings.toml` without and with `guideline.txt`.
"""

import argparse
import csv
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from dragon_baseline.scoring.rates import rate
from dragon_baseline.studies.lunguage.sites import BOTH, LEFT, RIGHT, side_of

FIVE = {
    "cardiomegaly": ["Cardiomegaly"],
    "pleural effusion": ["Pleural Effusion"],
    "atelectasis": ["Pulmonary Atelectasis"],
    "opacity": ["Opacity"],
    "granuloma": ["Granuloma", "Calcified Granuloma"],
}
HEADINGS = FIVE | {
    "scoliosis": ["Scoliosis"],
    "nodule": ["Nodule"],
    "emphysema": ["Emphysema", "Pulmonary Emphysema", "Bullous Emphysema"],
    "edema": ["Pulmonary Edema"],
    "fracture": ["Fractures, Bone"],
    "pneumothorax": ["Pneumothorax"],
    "hiatal hernia": ["Hernia, Hiatal"],
    "consolidation": ["Consolidation"],
    "catheter": ["Catheters, Indwelling"],
}
HALVES = ("development", "held-out")
HERE = Path(__file__).parent

Rows = list[dict[str, str]]


def read(path: Path) -> Rows:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def half(source: Path, name: str) -> Rows:
    distinct: dict[tuple[str, str], dict[str, str]] = {}
    for report in read(source):
        distinct.setdefault((report["findings"], report["impression"]), report)
    return list(distinct.values())[HALVES.index(name) :: 2]


def codes(report: dict[str, str], finding: str) -> list[list[str]]:
    """Each is a heading and its qualifiers."""
    split = ([part.strip() for part in code.split("/")] for code in report["MeSH"].split(";"))
    return [code for code in split if code[0] in HEADINGS[finding]]


def dragon(*arguments: object) -> None:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "dragon_baseline", *map(str, arguments)], check=True)
    print(f"({time.perf_counter() - started:.0f} s)", flush=True)


def extract(reports: Rows, result: Path, *flags: object) -> None:
    write(table := result.with_name("reports.csv"), reports)
    dragon("extract", table, result, "--id=uid", "--text=findings", "--text=impression", *flags)


def score_lexicon(reports: Rows, output: Path) -> dict[str, float]:
    """A finding counts once a report. Its side is right if its positive rows give the coded side and no other."""
    extract(reports, output / "rows.csv", "--schema=lunguage")
    positive = defaultdict(list)
    for row in read(output / "rows.csv"):
        for finding in HEADINGS:
            if row["dx_status"] == "positive" and re.search(rf"\b{finding}\b", row["normed_ent"]):
                positive[row["study_id"], finding].append(row)
    pairs = {name: [(bool(codes(r, name)), (r["uid"], name) in positive) for r in reports] for name in HEADINGS}
    pairs |= {"five": [p for n in FIVE for p in pairs[n]], "fourteen": [p for own in pairs.values() for p in own]}
    figures = {}
    for name, own in pairs.items():
        is_true, is_said = np.array(own, dtype=bool).reshape(-1, 2).T
        found = rate(name, is_true, is_said, np.arange(len(own)))
        figures[name] = found.f1.value if found.f1 else float("nan")
        counts = f"TP {found.true_positives:3}  FP {found.false_positives:3}  FN {found.false_negatives:3}"
        print(f"{name:17} {counts}  F1 {figures[name]:.3f}")
    sides = []
    for report, finding in ((report, finding) for report in reports for finding in HEADINGS):
        coded = {part for code in codes(report, finding) for part in code} & {LEFT, RIGHT, BOTH}
        if coded in ({LEFT}, {RIGHT}):
            sides.append(coded == {side_of(row["location"]) for row in positive[report["uid"], finding]} - {""})
    print(f"side: right in {sum(sides)} of {len(sides)}, {sum(sides) / len(sides):.3f}; a missed finding is wrong")
    return figures | {"side": sum(sides) / len(sides)}


def score_prompts(reports: Rows, output: Path, llm: str) -> None:
    truth = [{"uid": r["uid"]} | {name: "yes" if codes(r, name) else "no" for name in FIVE} for r in reports]
    write(output / "truth.csv", truth)
    schema, results = f"--schema={HERE / 'findings.toml'}", [output / "without.csv", output / "with.csv"]
    for result, guideline in zip(results, ("none", HERE / "guideline.txt"), strict=True):
        extract(reports, result, schema, f"--llm={llm}", f"--guideline={guideline}")
    dragon("evaluate", output / "truth.csv", *results, schema, f"--html={output / 'comparison.html'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--half", choices=HALVES, default=HALVES[1])
    parser.add_argument("--llm")
    parser.add_argument("--reports", type=int, help="Take only the first so many.")
    given = parser.parse_args()
    given.output.mkdir(parents=True, exist_ok=True)
    reports = half(given.source, given.half)[: given.reports]
    if given.llm:
        score_prompts(reports, given.output, given.llm)
    else:
        score_lexicon(reports, given.output)


if __name__ == "__main__":
    main()
