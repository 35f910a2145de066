"""What the rules read without any model. Every embedding is zero here, so passages are found by their characters."""

from collections import defaultdict

import numpy as np

from dragon_baseline.extraction.reading.cascade import RULES, SURE, pool
from dragon_baseline.extraction.reading.literal import read_literally
from dragon_baseline.extraction.reading.passages import split_passages
from dragon_baseline.extraction.reading.query import Query
from dragon_baseline.extraction.reading.retrieval import retrieve
from dragon_baseline.extraction.reports import ClinicalReport
from dragon_baseline.fields.field import TYPES

UNSURE = "left to a model"


def read(text, name="field", sure=SURE, **field):
    """The value if the rules are sure of it. Its evidence has to stand in the report."""
    query, passages = Query(name, TYPES[field["type"]](**field)), split_passages(ClinicalReport("", [("", text)]))
    (opinion,) = read_literally([retrieve(query, passages, defaultdict(lambda: np.zeros(2)))])
    answer = pool(query, {RULES: opinion})
    assert answer.evidence in text and (answer.evidence or answer.value in (None, "no"))
    return answer.value if answer.weight >= sure else UNSURE
