"""Time `dragon label` on a large table: until the first report, and from each answer to the next report.

python benchmarks/labelling/speed.py [--reports 100000] [--answers 200]

The reports are the demo's, with its four fields. Answers only count once the trainer is at work.
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from served import serve

from dragon_baseline.labelling.demo import SCHEMA, TEXT, demo_table
from dragon_baseline.tables.writing import write_rows


def rough_answer(text: str) -> dict[str, Any]:
    """Near enough to the truth to give every model something to learn."""
    sizes = [float(size) for size in re.findall(r"(?:esion|odule|ass)[^.]*? (\d+) mm", text)]
    return {
        "pleural effusion": bool(re.search(r"(?:is|see|show|signs of) pleural", text)),
        "pneumonia": ("denied" if "No " in text else "present") if "neumonia" in text else None,
        "largest lesion": max(sizes, default=None),
        "harmless findings": [found.span() for found in re.finditer("cyst|calcification|scar", text)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reports", type=int, default=100_000)
    parser.add_argument("--answers", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, schema, table = (
            Path(scratch, "reports.csv"),
            Path(scratch, "fields.toml"),
            demo_table(arguments.reports),
        )
        write_rows(source, table.columns, (row.cells for row in table.rows()))
        fields = SCHEMA.model_dump(mode="json", exclude_defaults=True)["fields"]
        lines = [f'fields."{name}".{key} = {json.dumps(own[key])}' for name, own in fields.items() for key in own]
        schema.write_text("\n".join(lines))
        started = time.perf_counter()
        with serve(source, Path(scratch, "study"), *(f"--text={name}" for name in TEXT), "--schema", schema) as client:
            shown = client.ask("next", reader="script")
            print(f"{shown['summary']['reports']:,} distinct reports, {source.stat().st_size / 1e6:.0f} MB")
            print(f"From the command to the first report: {time.perf_counter() - started:.1f} s", flush=True)
            waits: list[float] = []
            while len(waits) < arguments.answers:
                time.sleep(0.1 if waits else 0.4)
                report, started = shown["report"], time.perf_counter()
                client.ask("answers", reader="script", report=report["id"], values=rough_answer(report["text"]))
                shown = client.ask("next", reader="script")
                if shown["summary"]["trainer_error"]:
                    raise SystemExit(shown["summary"]["trainer_error"])
                if waits or len(shown["report"]["suggestions"]) == len(fields):
                    waits.append(1000 * (time.perf_counter() - started))
            median, high, highest = np.percentile(waits, [50, 95, 100])
            print(f"From an answer to the next report, over the last {len(waits)} of {shown['summary']['labelled']}:")
            print(f"median {median:.0f} ms, 95th percentile {high:.0f} ms, longest {highest:.0f} ms")


if __name__ == "__main__":
    main()
