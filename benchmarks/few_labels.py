"""Compare `fit --learners sparse` on a few labelled reports with `extract` on none.

    python benchmarks/few_labels.py POOL.csv OUTPUT

The table has Open-i reports, with their `Problems` as the truth. Each finding is described by its name alone. Each seed
labels other reports of the first half, and all are scored on the second. `--findings validation` has other findings and
swaps the halves, for choosing between ideas. What `extract` said is kept in OUTPUT, and not made again.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score

import dragon_baseline as dragon

FINDINGS = {
    "test": {
        "cardiomegaly": ["Cardiomegaly"],
        "pleural effusion": ["Pleural Effusion"],
        "atelectasis": ["Pulmonary Atelectasis"],
        "granuloma": ["Granuloma", "Calcified Granuloma", "Granulomatous Disease"],
        "opacity": ["Opacity"],
        "fracture": ["Fractures, Bone"],
        "emphysema": ["Emphysema", "Pulmonary Emphysema"],
        "hiatal hernia": ["Hernia, Hiatal"],
        "pulmonary edema": ["Pulmonary Edema"],
        "consolidation": ["Consolidation"],
    },
    "validation": {
        "scarring": ["Cicatrix"],
        "atherosclerosis": ["Atherosclerosis"],
        "airspace disease": ["Airspace Disease"],
        "scoliosis": ["Scoliosis"],
        "nodule": ["Nodule"],
        "osteophyte": ["Osteophyte"],
        "spondylosis": ["Spondylosis"],
        "infiltrate": ["Infiltrate"],
        "pneumonia": ["Pneumonia"],
        "kyphosis": ["Kyphosis"],
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pool", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--findings", choices=FINDINGS, default="test")
    parser.add_argument("--labels", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--no-extract", action="store_true")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    given.output.mkdir(parents=True, exist_ok=True)
    pool, findings = pd.read_csv(given.pool, dtype=str), FINDINGS[given.findings]
    table = pd.DataFrame({"text": pool.findings + "\n" + pool.impression})
    for name, codes in findings.items():
        table[name] = ["no" if set(codes).isdisjoint(own.split(";")) else "yes" for own in pool.Problems]
    labelled, scored = (table[start::2] for start in ((0, 1) if given.findings == "test" else (1, 0)))
    schema = given.output / "schema.toml"
    schema.write_text("".join(f'[fields."{name}"]\ntype = "yes/no"\ndescription = "{name}"\n' for name in findings))

    def score(result: pd.DataFrame) -> dict[str, float]:
        """A finding that was left out counts as never found."""
        said = result.reindex(columns=list(findings)) == "yes"
        return {name: f1_score(scored[name] == "yes", said[name]) for name in findings}

    def fit(seed: int) -> dict[str, float]:
        with tempfile.TemporaryDirectory() as scratch:
            few = labelled.sample(given.labels, random_state=seed)
            model = dragon.fit(few, Path(scratch, "model"), text="text", schema=schema, learners="sparse")
            return score(model.predict(scored[["text"]], evidence=False))

    by_seed = pd.DataFrame(map(fit, range(given.seeds)))
    figures = pd.DataFrame({"fit": by_seed.mean(), "lowest seed": by_seed.min()})
    if not given.no_extract:
        if not (extracted := given.output / f"extracted-{given.findings}.csv").exists():
            dragon.extract(scored[["text"]], text="text", schema=schema).to_csv(extracted)
        figures["extract"] = score(pd.read_csv(extracted))
    figures.loc["Mean"] = figures.mean()
    print(figures.round(3))


if __name__ == "__main__":
    main()
