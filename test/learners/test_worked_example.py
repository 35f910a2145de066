import re

import pytest
from helpers import ROOT, answers, run, synthetic_job, train

from dragon_baseline.learners import LEARNERS


@pytest.mark.slow
def test_the_learner_in_the_docs_joins_the_blend_and_can_be_saved(tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/adding-a-learner.md").read_text(), re.DOTALL)
    (tmp_path / "neighbours.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(LEARNERS, "neighbours", "neighbours:NeighbourLearner")
    job = synthetic_job("knees", cases=150, length=0.1)
    _, record = run(job, tmp_path / "output", learners=["neighbours"])
    assert list(record["selected"]["weights"]) == ["neighbours"]
    assert record["selected"]["validation_score"] > 0.1

    learner, trained = train(job, __import__("neighbours").NeighbourLearner)
    trained.model.save(tmp_path)
    target = learner.setup.target
    loaded = learner.load(tmp_path, target, learner.setup.layout, learner.setup.settings)
    assert target.decide(loaded.predict_proba(job.test), job.test) == answers(learner, trained, job.test)
