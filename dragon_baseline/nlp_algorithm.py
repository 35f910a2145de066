"""The organisers' base class and its task description, for a `process.py` that was written against them."""

import math
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dragon_baseline.errors import InputError
from dragon_baseline.files import write_json
from dragon_baseline.log import collect_warnings, logger, print_messages
from dragon_baseline.settings import TaskSettings, load_task_settings
from dragon_baseline.task.cases import Case, Job
from dragon_baseline.task.files import (
    CONFIGURATION_FILE,
    SPLIT_FILES,
    TEST_FILE,
    TRAIN_FILE,
    VALIDATION_FILE,
    build_job,
    read_json,
    read_task,
)
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.task.predictions import PREDICTIONS_FILE, verify_predictions


class ProblemType(Enum):
    SINGLE_LABEL_BINARY_CLASSIFICATION = LabelType.BINARY.value
    SINGLE_LABEL_MULTI_CLASS_CLASSIFICATION = LabelType.CLASS.value
    MULTI_LABEL_BINARY_CLASSIFICATION = LabelType.MULTI_BINARY.value
    MULTI_LABEL_MULTI_CLASS_CLASSIFICATION = LabelType.MULTI_CLASS.value
    SINGLE_LABEL_REGRESSION = LabelType.NUMBER.value
    MULTI_LABEL_REGRESSION = LabelType.MULTI_NUMBER.value
    SINGLE_LABEL_NER = LabelType.TAGS.value
    MULTI_LABEL_NER = LabelType.MULTI_TAGS.value
    SINGLE_LABEL_TEXT = "tagged_text"  # no task uses it, and it cannot be learned


@dataclass
class LabelDetails:
    problem_type: ProblemType
    label_name: str
    prediction_name: str
    values: list[Any] | None = None
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    max: float | None = None
    skew: float | None = None

    @classmethod
    def from_label_name(cls, label_name: str) -> Self:
        prediction_name = label_name.removesuffix("_target")
        return cls(ProblemType(prediction_name), label_name, prediction_name)


@dataclass
class TaskDetails:
    version: str
    jobid: int
    task_name: str
    input_name: str
    target: LabelDetails
    recommended_truncation_side: str

    @classmethod
    def from_json(cls, path: Path | str) -> Self:
        task, content = read_task(Path(path)), read_json(Path(path))
        target = LabelDetails.from_label_name(task.label_type.label_name)
        side = content.get("recommended_truncation_side", "left")
        return cls(content.get("version", "1.0"), task.jobid, task.name, task.input_name, target, side)


class NLPAlgorithm:
    """Reads a job into frames, and writes and verifies its predictions. A subclass does the learning."""

    def __init__(self, input_path: Path | str = Path("/input"), output_path: Path | str = Path("/output")) -> None:
        self.input_path, self.output_path = Path(input_path), Path(output_path)
        self.task_details_path = self.input_path / CONFIGURATION_FILE
        self.dataset_train_path = self.input_path / TRAIN_FILE
        self.dataset_val_path = self.input_path / VALIDATION_FILE
        self.dataset_test_path = self.input_path / TEST_FILE
        self.test_predictions_path = self.output_path / PREDICTIONS_FILE
        # All four are None until `load`.
        self.task: Any = None
        self.df_train: pd.DataFrame = None
        self.df_val: pd.DataFrame = None
        self.df_test: pd.DataFrame = None

    def process(self) -> None:
        with print_messages(), collect_warnings():
            self.load()
            self.validate()
            self.analyze()
            self.preprocess()
            self.train()
            self.save(self.predict(df=self.df_test))
            self.verify_predictions()

    def load(self) -> None:
        job, records = self._read_files()
        for warning in [*job.warnings, *self._all_settings().likely_typos(job.task.name)]:
            logger.warning(warning)
        self.task = TaskDetails.from_json(self.task_details_path)
        self.df_train = _to_frame(job, job.train, records[TRAIN_FILE], labelled=True)
        self.df_val = _to_frame(job, job.validation, records[VALIDATION_FILE], labelled=True)
        self.df_test = _to_frame(job, job.test, records[TEST_FILE], labelled=False)

    def validate(self) -> None:
        for name, frame in {"training": self.df_train, "validation": self.df_val}.items():
            if self.task.target.label_name not in frame.columns:
                raise InputError(f"The {name} data lacks the column {self.task.target.label_name!r}")

    def analyze(self) -> None:
        target = self.task.target
        labels = self.df_train[target.label_name].explode().explode().dropna()
        target.values = sorted(set(labels))
        if LabelType(target.prediction_name).is_number:
            for name in ("mean", "std", "min", "max", "skew"):
                setattr(target, name, float(labels.astype(float).agg(name)))

    def preprocess(self) -> None:
        raise NotImplementedError

    def train(self) -> None:
        raise NotImplementedError

    def predict(self, *, df: pd.DataFrame) -> pd.DataFrame:
        raise NotImplementedError

    def save(self, predictions: pd.DataFrame) -> None:
        write_json(Path(self.test_predictions_path), to_records(predictions))

    def verify_predictions(self) -> None:
        """Against the files, which a subclass cannot have changed as it may the frames."""
        verify_predictions(Path(self.test_predictions_path), self._read_files()[0])

    def _read_files(self) -> tuple[Job, dict[str, Any]]:
        task = read_task(Path(self.task_details_path))
        paths = self.dataset_train_path, self.dataset_val_path, self.dataset_test_path
        records = {name: read_json(Path(path)) for name, path in zip(SPLIT_FILES, paths, strict=True)}
        return build_job(task, records, drop_bad_cases=self._all_settings().for_task(task.name).drop_bad_cases), records

    def _all_settings(self) -> TaskSettings:
        return load_task_settings()


def to_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as they would stand in a file. Unlike `to_json`, this keeps every digit."""
    return [{name: _plain(value) for name, value in row.items()} for row in frame.to_dict("records")]


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if hasattr(value, "tolist"):  # arrays, tensors and their scalars
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if value is pd.NA or (isinstance(value, float) and math.isnan(value)) else value


def _to_frame(job: Job, cases: list[Case], records: list[Any], *, labelled: bool) -> pd.DataFrame:
    label_type = job.task.label_type
    rows = [{**records[case.position], "uid": case.uid} for case in cases]
    for row, case in zip(rows if labelled else [], cases, strict=False):
        row[label_type.label_name] = _as_upstream(case.label, label_type)
    columns = ["uid", job.task.input_name, *[label_type.label_name] * labelled]
    return pd.DataFrame(rows, columns=None if rows else columns)


def _as_upstream(label: Label, label_type: LabelType) -> Label:
    if label_type.is_binary or label_type.is_number:
        return np.array(label, dtype=int if label_type.is_binary else float).tolist()
    return label
