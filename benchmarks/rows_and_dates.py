"""Measure fields of rows, their linking over time, and dates.

    python benchmarks/rows_and_dates.py x-ray POOL.csv [--half held-out]
    python benchmarks/rows_and_dates.py lesions|linking|dates [--unseen]

Without `--half held-out` or `--unseen` it scores what was used in development. `fit` learns from other reports.
"""

import argparse
import json
import logging
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from invented.dates import date_reports
from invented.lesions import lesion_patients, lesion_reports

import dragon_baseline as dragon
from dragon_baseline.fields.rows import Rows
from dragon_baseline.fields.schema import load_schema

CODES = {"Nodule": "nodule", "Granuloma": "granuloma", "Calcified Granuloma": "granuloma", "Opacity": "opacity"}
SIDES = ["left", "right", "bilateral"]
X_RAY = "".join(
    f'[fields.{name}]\ntype = "rows"\ndescription = "each {name}"\n'
    f'columns.side = {{ type = "choice", description = "its side", choices = {json.dumps(SIDES)} }}\n'
    for name in dict.fromkeys(CODES.values())
)
NODULES = """[fields.nodules]
type = "rows"
description = "{}"
columns.size = {{ type = "number", description = "{}", unit = "mm" }}
columns.side = {{ type = "choice", description = "{}", choices = {} }}
columns.lobe = {{ type = "choice", description = "{}", choices = {} }}
columns.density = {{ type = "choice", description = "{}", choices = {} }}
"""
WORDS = {
    "en": [
        *("each lung nodule", "the diameter", "the side", ["left", "right"], "the lobe"),
        *(["upper", "middle", "lower", "lingula"], "the density", ["solid", "part-solid", "ground-glass"]),
    ],
    "nl": [
        *("elke longnodulus", "de diameter", "de zijde", ["links", "rechts"], "de kwab"),
        *(["bovenkwab", "middenkwab", "onderkwab", "lingula"], "de densiteit", ["solide", "deels solide", "matglas"]),
    ],
}
OPERATION = {"en": "the date of the operation", "nl": "de datum van de operatie"}


def save(folder: Path, schema: str) -> Path:
    (path := folder / "schema.toml").write_text(schema, encoding="utf-8")
    return path


def rows_of(schema: Path) -> dict[str, Rows]:
    return {name: field for name, field in load_schema(str(schema)).fields.items() if isinstance(field, Rows)}


def both_ways(folder: Path, schema: Path, train: pd.DataFrame, test: pd.DataFrame, **options: Any) -> dict:
    model = dragon.fit(train, folder / "model", schema=schema, overwrite=True, **options)
    assert not model._description.parts, "only the ranker is measured here"
    return {"extract": dragon.extract(test, schema, **options), f"fit on {len(train)}": model.predict(test)}


def side_in(code: list[str]) -> str | None:
    """MeSH gives no side with the lingula, which only the left lung has."""
    return next(filter(SIDES.__contains__, code), "left" if "lingula" in code else None)


def score_x_rays(folder: Path, source: Path, half: str) -> None:
    reports, schema = pd.read_csv(source, dtype=str).fillna(""), save(folder, X_RAY)
    for name in set(CODES.values()):
        codes = ([code.split("/") for code in own.split(";")] for own in reports.MeSH)
        reports[name] = [[{"side": side_in(code)} for code in own if CODES.get(code[0]) == name] for own in codes]
    halves = {"development": reports[::2], "held-out": reports[1::2]}
    train, test = halves["development"].sample(300, random_state=0), halves[half]
    test, fields = test.drop(train.index, errors="ignore"), rows_of(schema)
    for method, result in both_ways(folder, schema, train, test, text=["findings", "impression"]).items():
        count = Counter[str]()
        for name, field in fields.items():
            for truth, rows in zip(test[name], result[name], strict=True):
                pairs = field.pair(truth, rows or [])
                count.update(true=len(truth), given=len(rows or []), paired=len(pairs))
                count.update(side=sum(truth[one]["side"] == rows[other]["side"] for one, other in pairs))
        print(
            f"{method}: {count['true']} things; precision {count['paired'] / count['given']:.3f}, recall "
            f"{count['paired'] / count['true']:.3f}, F1 {2 * count['paired'] / (count['true'] + count['given']):.3f}; "
            f"side right in {count['side'] / count['paired']:.3f}"
        )


def score_lesions(folder: Path, language: str, *, unseen: bool) -> None:
    schema = save(folder, NODULES.format(*WORDS[language]))
    train = pd.DataFrame(lesion_reports(200, language, unseen=False), columns=["text", "nodules"])
    test = pd.DataFrame(lesion_reports(300, language, unseen=unseen, seed=1 + unseen), columns=["text", "nodules"])
    field = rows_of(schema)["nodules"]
    for method, result in both_ways(folder, schema, train, test, text="text").items():
        found, missed, false = map(sum, zip(*map(field.match, test.nodules, result.nodules), strict=True))
        print(
            f"{language}, {method}: {found / (found + missed):.3f} of {found + missed} rows wholly right; "
            f"F1 {2 * found / (2 * found + missed + false):.3f}"
        )


def score_linking(folder: Path, language: str, *, unseen: bool) -> None:
    """A later sighting is linked rightly if it got the number of its lesion's last one, and a first if it is new."""
    schema, columns = save(folder, NODULES.format(*WORDS[language])), ["patient", "date", "text", "nodules"]
    reports = pd.DataFrame(lesion_patients(100, language, unseen=unseen, seed=int(unseen)), columns=columns)
    lines = dragon.extract(reports, schema, per="patient", date="date", rows="nodules").dropna(subset="thing")
    field, count = rows_of(schema)["nodules"], Counter[str]()
    for _, own in reports.sort_values("date").groupby("patient"):
        last: dict[int, object] = {}
        for index, truth in own.nodules.items():
            rows = lines[lines.index == index].astype(object).replace({float("nan"): None, "not stated": None})
            given, earlier = rows.to_dict("records"), set(last.values())
            count["sightings"] += len(truth)
            for one, other in field.pair(truth, given):
                lesion, row = truth[one]["lesion"], given[other]
                is_right = last[lesion] == row["thing"] if lesion in last else row["thing"] not in earlier
                last[lesion], group = row["thing"], "uncertain" if row["link"] == "uncertain" else "sure"
                count.update({"right": is_right, group: 1, f"{group} right": is_right})
    print(f"{language}: {count['right'] / count['sightings']:.3f} linked rightly;", dict(count))


def score_dates(folder: Path, language: str, *, unseen: bool) -> None:
    schema = save(folder, f'[fields.operation]\ntype = "date"\ndescription = "{OPERATION[language]}"\n')
    train, test = (
        pd.DataFrame(own, columns=["text", "date", "operation"]).fillna("not stated")
        for own in (date_reports(80, language, unseen=False), date_reports(400, language, unseen=unseen, seed=1))
    )
    for method, result in both_ways(folder, schema, train, test, text="text", date="date").items():
        print(f"{language}, {method}: {(result.operation.fillna('not stated') == test.operation).mean():.3f} right")


def main() -> None:
    scorers = {"lesions": score_lesions, "linking": score_linking, "dates": score_dates}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["x-ray", *scorers])
    parser.add_argument("source", type=Path, nargs="?")
    parser.add_argument("--half", choices=["development", "held-out"], default="development")
    parser.add_argument("--unseen", action="store_true")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        if given.what == "x-ray":
            return score_x_rays(Path(folder), given.source, given.half)
        for language in WORDS:
            scorers[given.what](Path(folder), language, unseen=given.unseen)
    return None


if __name__ == "__main__":
    main()
