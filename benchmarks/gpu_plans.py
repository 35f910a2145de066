"""Plan all 28 imitations of DRAGON's tasks for a described card, and compare the updates with the baseline's.

usage: gpu_plans.py SUITE MODEL [CARD]

SUITE is from `dragon synth --like-dragon`. Its cases are repeated to reach each size. The plans are those of
`dragon plan --hardware CARD`, made in one process. Of MODEL, only the configuration and the tokenizer are read.
"""

import sys
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

from dragon_baseline.learners.encoder.learner import EncoderLearner
from dragon_baseline.pipeline.preparation import prepare
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.settings import load_settings
from dragon_baseline.task.files import read_job

SIZES, LIMITS = (500, 5_000), (900, 3_600)
BASELINE_UPDATES_PER_CASE = 5 / 8  # five epochs in batches of eight
OTHER_SECONDS = 45  # for starting, loading the model, and writing


def main(suite: str, model: str, card: str = "T4") -> None:
    rows = []
    for folder in sorted(Path(suite, "input").iterdir()):
        small = read_job(folder)
        for cases in SIZES:
            sizes = {"train": cases, "validation": cases // 4, "test": cases * 15 // 28}  # DRAGON's proportions
            splits = {name: list(islice(cycle(getattr(small, name)), size)) for name, size in sizes.items()}
            settings = load_settings(model=[model], described_hardware=card, time_limit=max(LIMITS))
            setup = prepare(replace(small, **splits), settings, None)[0]  # type: ignore[arg-type]
            learner = EncoderLearner(setup)
            for limit in LIMITS:
                recipe = learner.plan(Clock.starting_now(limit - OTHER_SECONDS))["encoder-1"]["recipe"]
                updates, epochs = recipe["expected_updates"], recipe["expected_epochs"]
                is_enough = updates >= BASELINE_UPDATES_PER_CASE * cases
                rows.append([limit, cases, is_enough, not recipe["focus_words"], updates, epochs])
    plans = pd.DataFrame(rows, columns=["limit", "cases", "baseline's updates", "reads all", "updates", "epochs"])
    summary = {"baseline's updates": "sum", "reads all": "sum", "updates": ["min", "max"], "epochs": ["min", "max"]}
    print(plans.groupby(["limit", "cases"]).agg(summary).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
