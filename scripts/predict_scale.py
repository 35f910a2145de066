"""Time and peak memory of `dragon predict` on 10,000 and on 100,000 synthetic reports, with a sparse model.

usage: predict_scale.py [FLAGS OF PREDICT]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dragon_baseline.synthetic.table import COLUMNS, make_rows
from dragon_baseline.tables.writing import write_rows

DRAGON = [sys.executable, "-m", "dragon_baseline"]


def main(flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        table, model, result = (Path(scratch, name) for name in ("table.csv", "model", "result.csv"))
        write_rows(table, COLUMNS, make_rows(400, name="old"))
        fit = ["fit", table, model, "--text", "report", "--label", "effusion", "--learners", "sparse"]
        subprocess.run([*DRAGON, *map(str, fit)], check=True, stdout=subprocess.DEVNULL)
        for count in (10_000, 100_000):
            write_rows(table, COLUMNS, make_rows(count, name="new"))
            predict = ["predict", model, table, result, "--html", result.with_suffix(".html"), *flags]
            started = time.monotonic()
            _, status, usage = os.wait4(os.posix_spawn(DRAGON[0], [*DRAGON, *map(str, predict)], os.environ), 0)
            if status:
                sys.exit("predict failed")
            seconds = time.monotonic() - started
            print(
                f"{count:,} reports: {seconds:.0f} s, {usage.ru_utime:.0f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB"
            )


if __name__ == "__main__":
    main(sys.argv[1:])
