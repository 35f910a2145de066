"""Fit the sparse learner on 5,000 invented short rows with as many classes as diagnosis codes have.

usage: many_classes.py CLASSES [SECONDS]
"""

import random
import string
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import dragon_baseline
from dragon_baseline.models.description import read_description

ROWS = 5_000


def invent(classes: int) -> pd.DataFrame:
    """Each code has a name of three words, of which a row gives two or three among some filler."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(5, 11))) for _ in range(900)]
    names, filler = [chance.sample(words[:600], 3) for _ in range(classes)], words[600:]
    rows = []
    for code in (number % classes for number in range(ROWS)):
        own = [*chance.sample(names[code], chance.choice([2, 3, 3])), *chance.sample(filler, 4)]
        rows.append((" ".join(chance.sample(own, len(own))), f"C{code:04}"))
    return pd.DataFrame(rows, columns=["text", "code"])


def main() -> None:
    frame, started = invent(int(sys.argv[1])), time.monotonic()
    seconds = float(sys.argv[2]) if len(sys.argv) > 2 else 60
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        model = dragon_baseline.fit(frame, folder, text="text", label="code", learners="sparse", time_limit=seconds)
        print(f"{time.monotonic() - started:.0f} s; {model.score}; {read_description(folder).parts[0].making}")


if __name__ == "__main__":
    main()
