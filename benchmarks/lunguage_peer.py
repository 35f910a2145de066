"""Check `dragon evaluate --as-package` against lunguage-score on seeded random rows, and time both.

pip install --no-deps --target PEER lunguage-score==1.0.0 && pip install matplotlib
PYTHONPATH=PEER python benchmarks/lunguage_peer.py [ENCODER]
"""

import contextlib
import csv
import importlib
import io
import json
import os
import random
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import pandas as pd

from dragon_baseline.studies.lunguage.rows import ATTRIBUTES
from dragon_baseline.studies.lunguage.scoring.similarity import WITHOUT_MODEL

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MODES = {"single": "single", "sequential": "sequential_maira"}
PATIENTS_WITHOUT_MODEL, PATIENTS_WITH_MODEL = 100, 3
STUDIES, ROWS_IN_A_STUDY, PEER_SAMPLE = 1500, 12, 5  # the published set has 1,473 studies and 17,949 rows

# Only the variety counts, not the sense.
SITES = "apex base lobe hilum pleura rib spine lingula fissure diaphragm aorta mediastinum".split()  # noqa: SIM905
FINDINGS = "opacity effusion nodule mass scar edema fracture tube clip lucency thickening cyst".split()  # noqa: SIM905
QUALITIES = (  # noqa: SIM905
    "mild moderate severe small large patchy linear round focal diffuse new old chronic stable increased decreased "
    "resolved removed known limited"
).split()

Rows = list[dict[str, str]]


def random_rows(seed: int, patients: int, *, studies: int = 3, most_rows: int = 6) -> tuple[Rows, Rows]:
    """The truth, and a result that changes, drops, repeats and adds rows."""
    chance = random.Random(seed)
    entities = [f"{site} {finding}" for site in SITES for finding in FINDINGS]
    words = {name: chance.sample(QUALITIES, 12) for name in ATTRIBUTES} | {"location": SITES}

    def draw(study: dict[str, str], names: list[str]) -> dict[str, str]:
        row = {name: chance.choice(own) if chance.random() < 0.1 else "" for name, own in words.items()}
        if chance.random() < 0.6:
            row["location"] = f"{chance.choice(['left', 'right', 'Left'])} {chance.choice(words['location'])}"
        entity = chance.choice(names)
        status, certainty = ["positive", "negative", " Positive"], ["definitive", "tentative", ""]
        labels = {"dx_status": chance.choice(status), "dx_certainty": chance.choice(certainty)}
        group = {"entity_group": f"{entity} {row['location']}".strip(), "episode": str(chance.randint(1, 2))}
        return study | {"ent": entity} | labels | row | group

    truth, result = [], []
    for patient in range(patients):
        names = chance.sample(entities, 2 * most_rows)
        for sequence in range(1, studies + 1):
            study = {"subject_id": f"p{patient}", "study_id": f"s{patient}x{sequence}", "sequence": str(sequence)}
            for _ in range(chance.randint(1, most_rows)):
                truth.append(row := draw(study, names))
                other = draw(study, names)
                changed = {name: other[name] if chance.random() < 0.15 else value for name, value in row.items()}
                result += chance.choices([[changed], [], [changed, other], [changed, row]], [6, 2, 1, 1])[0]
    return truth, result


def write_files(folder: Path, truth: Rows, result: Rows) -> list[Path]:
    paths = [folder / "truth.csv", folder / "result.csv"]
    for path, rows in zip(paths, (truth, result), strict=True):
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(truth[0]))
            writer.writeheader()
            writer.writerows(rows)
    return paths


def ours(paths: list[Path], encoder: str) -> dict[str, Any]:
    output = paths[0].with_name("scores.json")
    flags = ["--schema=lunguage", "--as-package", f"--encoder={encoder}", f"--json={output}"]
    subprocess.run(
        [sys.executable, "-m", "dragon_baseline", "evaluate", *paths, *flags], check=True, capture_output=True
    )
    return json.loads(output.read_text())["results"][0]["lunguagescore"]


def theirs(paths: list[Path], encoder: str, mode: str, *, reloads: bool = False) -> dict[str, Any]:
    """The package names its two encoders in its code, so the one to use is patched in."""
    # Imported by name, as the peer is not one of our dependencies.
    peer, module, torch, transformers = map(
        importlib.import_module, ("lunguage_score", "lunguage_score.lunguagescore", "torch", "transformers")
    )
    transformers.logging.disable_progress_bar()

    with contextlib.ExitStack() as patches:
        for name in ("AutoModel", "AutoTokenizer"):
            load = mock.MagicMock() if encoder in WITHOUT_MODEL else getattr(transformers, name).from_pretrained
            load = load if reloads else cache(load)
            loader = SimpleNamespace(from_pretrained=lambda _, load=load: load(encoder))
            patches.enter_context(mock.patch.object(module, name, loader))
        if measure := WITHOUT_MODEL.get(encoder):

            def compare(_: Any, first: list[str], second: list[str], *__: Any, **___: Any) -> Any:
                return torch.tensor(measure(first, second, True))

            patches.enter_context(mock.patch.object(module.SemanticMatcher, "matrix_process_sequence_pair", compare))
        patches.enter_context(contextlib.redirect_stdout(io.StringIO()))
        patches.enter_context(contextlib.redirect_stderr(io.StringIO()))
        truth, result = map(pd.read_csv, paths)
        return peer.LunguageMetricEvaluator(peer.MetricConfig(mode=MODES[mode])).calculate_lunguage_score(result, truth)


def check(folder: Path, encoder: str, patients: int) -> None:
    paths = write_files(folder, *random_rows(0, patients))
    for mode, own in ours(paths, encoder).items():
        peer = theirs(paths, encoder, mode)
        assert own["units"].keys() == peer["structure_scores"].keys()
        gaps = [abs(unit["score"] - peer["structure_scores"][name]) for name, unit in own["units"].items()]
        means = [round(float(peer[f"avg_{name}"]), 9) for name in ("structure_score", "precision", "recall")]
        print(
            f"{encoder}, {mode}: {len(gaps)} units, {sum(gap > 1e-5 for gap in gaps)} differ, most by {max(gaps):.1e}"
        )
        print(f"  the package's score, precision and recall: {means}", flush=True)


def cpu_seconds() -> float:
    """Of this process and its children, so that other work on the machine does not count."""
    return sum(os.times()[:4])


def race(folder: Path, encoder: str) -> None:
    """Ours is timed from process start to exit on all studies, and the package's scoring alone on a sample."""
    truth, result = (
        [{name: cell for name, cell in row.items() if name != "entity_group"} for row in rows]
        for rows in random_rows(1, STUDIES, studies=1, most_rows=2 * ROWS_IN_A_STUDY - 1)
    )
    paths, started = write_files(folder, truth, result), cpu_seconds()
    ours(paths, encoder)
    seconds = cpu_seconds() - started
    print(f"dragon evaluate: {STUDIES} studies, {len(truth)} true rows, {seconds:.1f} s", flush=True)
    sample = {f"p{patient}" for patient in range(PEER_SAMPLE)}
    few, answers = ([row for row in rows if row["subject_id"] in sample] for rows in (truth, result))
    paths = write_files(folder, few, answers)
    for reloads in (True, False):
        started = cpu_seconds()
        theirs(paths, encoder, "single", reloads=reloads)
        taken = cpu_seconds() - started
        whole = taken * STUDIES / PEER_SAMPLE
        print(
            f"lunguage-score{'' if reloads else ', with the encoder loaded once'}: {PEER_SAMPLE} studies, {len(few)} "
            f"true rows, {taken:.1f} s; so {whole:.0f} s for all, {whole / seconds:.0f} times as long"
        )


def main(encoder: str = ENCODER) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in WITHOUT_MODEL:
            check(Path(scratch), name, PATIENTS_WITHOUT_MODEL)
        check(Path(scratch), encoder, PATIENTS_WITH_MODEL)
        race(Path(scratch), encoder)


if __name__ == "__main__":
    main(*sys.argv[1:])
