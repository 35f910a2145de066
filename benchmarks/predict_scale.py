"""Time and peak memory of `dragon predict` with a sparse model, on 10,000 and on 100,000 synthetic reports.

usage: predict_scale.py [FLAGS OF PREDICT]

The long run is killed when it is halfway, and then started again.
"""

import csv
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dragon_baseline.synthetic.table import COLUMNS, make_rows
from dragon_baseline.tables.writing import write_rows

DRAGON = [sys.executable, "-m", "dragon_baseline"]
FEW, MANY = 10_000, 100_000


def run(arguments: list[str], progress: Path, kill_after: int | None = None) -> None:
    started, process = time.monotonic(), os.posix_spawn(DRAGON[0], [*DRAGON, *arguments], os.environ)
    while not (ended := os.wait4(process, os.WNOHANG))[0]:
        time.sleep(1)
        if kill_after and progress.exists() and progress.read_bytes().count(b"\n") > kill_after:
            os.kill(process, signal.SIGKILL)
    _, status, usage = ended
    if os.waitstatus_to_exitcode(status) != (-signal.SIGKILL if kill_after else 0):
        sys.exit("predict did not end as it should")
    seconds, how = time.monotonic() - started, "Killed" if kill_after else "Finished"
    print(f"{how} after {seconds:.0f} s, {usage.ru_utime:.0f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB", flush=True)


def main(flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        table, model, result = (Path(scratch, name) for name in ("table.csv", "model", "result.csv"))
        write_rows(table, COLUMNS, make_rows(400, name="old"))
        fit = ["fit", table, model, "--text", "report", "--label", "effusion", "--learners", "sparse"]
        subprocess.run([*DRAGON, *map(str, fit)], check=True, stdout=subprocess.DEVNULL)
        predict = [*map(str, ["predict", model, table, result, "--html", result.with_suffix(".html")]), *flags]
        for count in (FEW, MANY):
            # In small lots, as a new process starts with the peak memory of the one that made it.
            lots = (make_rows(1_000, name=f"new{lot}") for lot in range(count // 1_000))
            write_rows(table, COLUMNS, (row for lot in lots for row in lot))
            for kill_after in [count // 2] * (count == MANY) + [None]:
                run(predict, result.with_name(f"{result.name}.partial"), kill_after)
            with table.open(newline="") as given, result.open(newline="") as written:
                if any(a[0] != b[0] for a, b in zip(csv.reader(given), csv.reader(written), strict=True)):
                    sys.exit("the result does not have each report once, in order")


if __name__ == "__main__":
    main(sys.argv[1:])
