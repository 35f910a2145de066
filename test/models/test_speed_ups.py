"""What makes `predict` faster leaves its answers as they were."""

import numpy as np
import pandas as pd
import pytest
from sheets import reports

from dragon_baseline.answers import progress
from dragon_baseline.models import predicting
from dragon_baseline.models.ensemble import Ensemble
from dragon_baseline.models.saved_model import SavedModel
from dragon_baseline.models.shortcut import find_shortcut
from dragon_baseline.pipeline.selection import Blend
from dragon_baseline.settings import Settings
from dragon_baseline.task.cases import Case


def chances(*of_yes):
    return np.array([[[1 - own, own]] for own in of_yes])


@pytest.mark.parametrize(("blended", "threshold"), [((0.9, 0.1, 0.4), 0.95), ((0.9, 0.6, 0.6), 0.99)])
def test_the_sparse_model_answers_alone_only_well_above_its_last_disagreement(blended, threshold):
    assert find_shortcut([chances(0.999, 0.02, 0.6)], [chances(*blended)]) == pytest.approx(threshold)


def test_the_slow_model_only_reads_what_the_sparse_one_doubts(cyst_model):
    saved = SavedModel(cyst_model.folder, Settings()).parts[0].ensemble
    cases = [Case(str(at), [text], None) for at, text in enumerate([*reports(70).text[60:], "Unknown words."])]
    alone, read = saved.predict_proba(cases), []

    class Slow:
        def predict_proba(self, cases):
            read.extend(int(case.uid) for case in cases)
            return chances(*[0.01] * len(cases))

    threshold = float(np.median(alone.max(-1)))
    models, is_sure = saved.models | {"slow": Slow()}, alone.max(-1)[:, 0] >= threshold
    whole = Ensemble(saved.target, Blend(dict.fromkeys(models, 0.5), 1.0), models)
    found = Ensemble(whole.target, whole.blend, models, threshold).predict_proba(cases)
    assert read == np.flatnonzero(~is_sure).tolist() != []
    assert np.allclose(found, np.where(is_sure[:, None, None], alone, whole.predict_proba(cases)), atol=1e-5)


@pytest.mark.slow
def test_other_processes_give_the_same_answers_in_the_same_order(cyst_model, monkeypatch):
    frame, handed_over = reports(200), []
    expected, work = cyst_model.predict(frame), progress.work_in_processes
    monkeypatch.setattr(progress, "work_in_processes", lambda *own: handed_over.append(own[2]) or work(*own))
    monkeypatch.setattr(progress, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(predicting.ModelSource, "largest_chunk", 0)
    monkeypatch.setattr(predicting, "count_processes", lambda _: 2)
    pd.testing.assert_frame_equal(cyst_model.predict(frame), expected)
    assert handed_over == [2]
