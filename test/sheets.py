"""Small labelled tables for the tests of saved models, and the command line in this process."""

import sys
from unittest.mock import patch

import pandas as pd
import pytest

from dragon_baseline.cli import main

SCHEMA = """
[fields.cyst]
type = "yes/no"
description = "a cyst"
[fields.side]
type = "choice"
description = "the side"
choices = ["left", "right", "both"]
[fields.size]
type = "number"
description = "its size"
unit = "mm"
[fields.weight]
type = "number"
description = "the patient's weight"
[fields.measured]
type = "phrases"
description = "each measurement"
[fields.fever]
type = "yes/no"
description = "fever"
"""


def reports(count=60):
    rows = []
    for number in range(count):
        size, has_cyst = 5 + 7 * number % 41, number % 3 == 0
        finding = f"A {'cyst' if has_cyst else 'scar'} of {size} mm."
        text = f"Visit {100 + number}.\nThe heart is normal. {finding} The bones are intact."
        start = text.index(f"{size} mm")
        rows.append([text, "Ja" if has_cyst else "Nee", f"{size} mm", [[start, start + len(f"{size} mm"), "size"]]])
    return pd.DataFrame(rows, columns=["text", "cyst", "size", "spans"], index=range(1000, 1000 + count))


def study(count=60):
    """A column for each field of `SCHEMA`. Each patient has two reports, and half of the reports give a weight."""
    frame, numbers = reports(count).drop(columns="spans").reset_index(drop=True), range(count)
    frame["side"] = [["left", "right", "both"][number // 2 % 3] for number in numbers]
    frame["weight"] = [str(60 + number) if number % 2 else "not stated" for number in numbers]
    frame["text"] += " It lies " + frame.side + "." + [f" She weighs {60 + n} kg." * (n % 2) for n in numbers]
    return frame.assign(
        measured=[f'["{size}"]' for size in frame["size"]],
        fever="no",
        id=[f"r{number}" for number in numbers],
        patient=[f"p{number // 2}" for number in numbers],
        date=[f"{28 - number % 2}/{1 + number // 2 % 12}/2024" for number in numbers],
    )


def command(*arguments):
    """Run `dragon`, and give its exit code."""
    with patch.object(sys, "argv", ["dragon", *map(str, arguments)]), pytest.raises(SystemExit) as stop:
        main()
    return stop.value.code or 0


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)
