"""Time how long the sparse learner takes to turn reports into its features.

    python benchmarks/reading_speed.py TABLE.csv COLUMN... [--reports 100000]

The table's reports are read again and again. The cache of sentences is emptied before each pass.
"""

import argparse
import time

import pandas as pd

from dragon_baseline.learners.base import Trained
from dragon_baseline.learners.features import Vocabulary
from dragon_baseline.learners.sparse.bags import FAMILIES
from dragon_baseline.task.cases import Case, in_chunks
from dragon_baseline.text.context import scopes_of
from dragon_baseline.text.report import Report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table")
    parser.add_argument("columns", nargs="+")
    parser.add_argument("--reports", type=int, default=100_000)
    given = parser.parse_args()
    texts = pd.read_csv(given.table, dtype=str)[given.columns].fillna("").agg("\n".join, axis=1).tolist()
    sample = list(map(Report.from_text, texts[:300]))
    known = {family: Vocabulary.from_rows(list(map(family, sample)), [None]) for family in FAMILIES.values()}
    seconds = 0.0
    for start in range(0, given.reports, len(texts)):
        scopes_of.cache_clear()
        started = time.process_time()
        for chunk in in_chunks([Case("", [text]) for text in texts[: given.reports - start]], Trained.chunk_characters):
            reports = [Report.from_text(case.parts[0]) for case in chunk]
            for family, vocabulary in known.items():
                vocabulary.counts(map(family, reports))
        seconds += time.process_time() - started
    print(f"{given.reports:,} reports in {seconds:.1f} s")


if __name__ == "__main__":
    main()
