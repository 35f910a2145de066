"""Subclasses as participants write them against the organisers' baseline."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from helpers import make_job, synthetic_job, write_job

from dragon_baseline import DragonBaseline
from dragon_baseline.nlp_algorithm import NLPAlgorithm, ProblemType
from dragon_baseline.task.labels import LabelType


@pytest.fixture
def paths(tmp_path):
    return lambda job: {
        "input_path": str(write_job(job, tmp_path / "in")),
        "output_path": tmp_path / "out",
        "workdir": tmp_path,
    }


@pytest.fixture
def sparse_only(monkeypatch):
    monkeypatch.setenv("DRAGON_LEARNERS", "sparse")


def written(algorithm):
    return [
        record[algorithm.task.target.prediction_name]
        for record in json.loads(algorithm.test_predictions_path.read_text())
    ]


@pytest.mark.slow
def test_assigned_attributes_beat_the_planner(paths, small_model, monkeypatch):
    class Submission(DragonBaseline):
        warmup_ratio = 0.25

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.model_name = small_model
            self.per_device_train_batch_size = 1
            self.gradient_accumulation_steps = 8
            self.gradient_checkpointing = True
            self.max_seq_length = 48
            self.learning_rate = 1e-5  # the default, but assigned
            self.num_train_epochs = 1
            self.weight_decay = 0.2
            self.create_strided_training_examples = False

    monkeypatch.setenv("DRAGON_MAX_ENCODERS", "1")
    monkeypatch.setenv("DRAGON_LEARNERS", "encoder")
    algorithm = Submission(**paths(synthetic_job("effusion", cases=40)))
    algorithm.process()
    plan = json.loads((algorithm.output_path / "run.json").read_text())["plan"]["learners"]["encoder"]["encoder-1"]
    expected = {
        "model": small_model,
        "batch_size": 8,
        "tokens_per_pass": 48,
        "gradient_checkpointing": True,
        "window": 48,
        "learning_rate": 1e-5,
        "warmup_ratio": 0.25,
        "weight_decay": 0.2,
        "overlap": 0,
    }
    assert {name: plan["recipe"][name] for name in expected} == expected
    assert plan["outcome"]["epochs"] == 1
    # Another instance predicts from the saved encoder.
    again = DragonBaseline(algorithm.input_path, algorithm.output_path, algorithm.workdir)
    again.load()
    assert again.predict(df=again.df_test).iloc[:, 1].tolist() == pytest.approx(written(algorithm))


@pytest.mark.slow
def test_cleaning_in_preprocess_takes_effect(paths, sparse_only):
    class Submission(DragonBaseline):
        def preprocess(self):
            super().preprocess()
            for df in (self.df_train, self.df_val, self.df_test):
                df[self.task.input_name] = df[self.task.input_name].map(lambda text: text.replace("XL", "80"))
            self.df_train = pd.concat([self.df_train] * 2)

    header = "(Dit [verslag] is niet echt, en *mag* niet worden gedeeld.)\n"
    samples = [(f"{header}tumor van {size} mm", float(size)) for size in range(10, 90, 3)]
    algorithm = Submission(**paths(make_job(LabelType.NUMBER, samples, test=[(f"{header}tumor van XL mm", None)])))
    algorithm.process()
    assert written(algorithm) == [80.0]
    assert algorithm.common_prefix.startswith(header)
    assert algorithm.df_train["single_label_regression_target"].max() == 88


@pytest.mark.parametrize("base", [DragonBaseline, NLPAlgorithm])
def test_train_and_predict_can_be_replaced(tmp_path, base):
    class Submission(base):
        def preprocess(self):
            pass

        def train(self):
            self.means = np.nanmean(self.df_train[self.task.target.label_name].tolist(), axis=0, dtype=np.float32)

        def predict(self, *, df):
            return pd.DataFrame({"uid": df["uid"], self.task.target.prediction_name: [self.means] * len(df)})

    job = make_job(LabelType.MULTI_NUMBER, [("a", [1.0, None]), ("b", [3.0, 8.0])])
    algorithm = Submission(input_path=write_job(job, tmp_path), output_path=tmp_path / "new" / "out")
    algorithm.process()
    assert written(algorithm) == [[2.0, 8.0]] * 2


@pytest.mark.parametrize("task", ["findings_en", "knees", "lesion_sizes", "numbered_ner"])
@pytest.mark.slow
def test_the_steps_can_be_called_one_by_one(paths, sparse_only, task):
    class Submission(DragonBaseline):
        def process(self):
            self.load()
            self.validate()
            self.analyze()
            self.preprocess()
            self.train()
            both = self.predict(df=pd.concat([self.df_val, self.df_test]))  # not what `train` predicted
            self.alone = self.predict(df=self.df_test)
            self.save(both[both["uid"].isin(self.df_test["uid"])])
            self.verify_predictions()

    algorithm = Submission(**paths(synthetic_job(task, cases=60)))
    algorithm.process()
    alone = algorithm.alone[algorithm.task.target.prediction_name]
    assert isinstance(alone[0], np.ndarray) == (task in ("findings_en", "lesion_sizes"))
    assert [own.tolist() if isinstance(own, np.ndarray) else own for own in alone] == written(algorithm)
    assert any(algorithm.model_save_dir.iterdir())


def test_state_is_as_upstream_describes_it(paths):
    algorithm = DragonBaseline(**paths(make_job(LabelType.MULTI_NUMBER, [("a", [4, None]), ("b", [12, 20])])))
    assert (algorithm.task, algorithm.df_train, algorithm.learning_rate, algorithm.max_seq_length) == (
        None,
        None,
        1e-5,
        512,
    )
    assert algorithm.fp16 == (algorithm.device.type == "cuda")
    algorithm.load()
    target = algorithm.task.target
    assert (target.problem_type, target.values) == (ProblemType.MULTI_LABEL_REGRESSION, None)
    assert math.isnan(algorithm.df_train[target.label_name][0][1])
    algorithm.analyze()
    assert (target.values, target.mean, target.min, target.max) == ([4, 12, 20], 12, 4, 20)
    algorithm.save(pd.DataFrame({"uid": ["test0"], target.prediction_name: [[1.0, 2.0]]}))
    with pytest.raises(ValueError, match="each uid"):
        algorithm.verify_predictions()
    algorithm.df_val = algorithm.df_val.drop(columns=target.label_name)
    with pytest.raises(ValueError, match="validation data lacks"):
        algorithm.validate()
    with pytest.raises(TypeError):
        DragonBaseline(learning_rate=1)
