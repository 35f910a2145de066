import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import make_job

from dragon_baseline.task.cases import labels_of
from dragon_baseline.task.labels import LabelType, Metric, Scoring

script = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/compare_settings.py")))
SAMPLES = [(f"{finding} of {size} mm", finding) for size in range(15) for finding in ("cyst", "tumour")]


def test_each_case_is_scored_once_and_equal_texts_share_a_fold():
    folds = list(script.cut_folds(make_job(LabelType.CLASS, SAMPLES, SAMPLES[:9], [("secret", None)]), 4))
    assert sorted(int(case.uid) for fold in folds for case in fold.test) == list(range(39))
    for fold in folds:
        texts = [{case.parts[0] for case in split} for split in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, texts)) == len(set.union(*texts) - {"secret"}) == 30


def test_the_difference_is_paired():
    job = make_job(LabelType.CLASS, SAMPLES)
    right = labels_of(job.test)
    worse = ["cyst"] * 12 + right[12:]
    same, better = (script.paired_scores(Scoring(Metric.KAPPA), job, [worse, own], [0]) for own in (worse, right))
    assert script.describe("task", same).endswith("+0.000 (+0.000 to +0.000)")
    assert "0.600  1.000   +0.400 (+0." in script.describe("task", better)


@pytest.mark.slow
def test_a_side_runs_with_its_own_settings(tmp_path):
    job, settings = make_job(LabelType.CLASS, SAMPLES), tmp_path / "settings.toml"
    settings.write_text('learners = ["sparse"]')
    side = script.Side(settings, script.THIS_CHECKOUT)
    assert script.predict(job, Scoring(Metric.KAPPA), side) == labels_of(job.test)
    settings.write_text('learners = ["nonesuch"]')
    with pytest.raises(ValueError, match="no learner 'nonesuch'"):
        script.predict(job, Scoring(Metric.KAPPA), side)
