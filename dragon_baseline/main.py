"""The organisers' `DragonBaseline`, as a thin layer over the pipeline. `docs/upstream.md` lists the differences."""

import importlib
import os
import re
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dragon_baseline.errors import InputError, MissingDevice, exit_on_error
from dragon_baseline.files import prepare_output, write_json
from dragon_baseline.log import collect_warnings, collected_warnings, logger
from dragon_baseline.models.ensemble import Ensemble, keep_selected
from dragon_baseline.nlp_algorithm import NLPAlgorithm, to_records
from dragon_baseline.pipeline.outcome import RUN_FILE
from dragon_baseline.pipeline.run import train_and_select
from dragon_baseline.pipeline.submission import with_uploads
from dragon_baseline.settings import Settings, TaskSettings, load_task_settings
from dragon_baseline.task.cases import Task
from dragon_baseline.task.files import SPLIT_FILES, CaseReader, build_job, read_task
from dragon_baseline.task.labels import Label, LabelType
from dragon_baseline.text.layout import FEWEST_REPORTS, FEWEST_WORDS

# The organisers' attributes that mean the same as one of our settings.
SETTING_NAMES = {
    "max_seq_length": "window",
    "num_train_epochs": "epochs",
    "create_strided_training_examples": "overlap",
    "per_device_train_batch_size": "windows_per_pass",
}


class _Derived:
    """An attribute that is worked out when it is read, unless a subclass has assigned it."""

    def __init__(self, derive: Any) -> None:
        self.derive = derive

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else self.derive(instance)


def _torch_device(_: object) -> Any:
    torch = importlib.import_module("torch")  # only when a subclass asks; the kit trains in another process
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")


def _time_limit(algorithm: "DragonBaseline") -> float:
    """A constructor may ask before `load`, so the task's name comes from its file."""
    file = Path(getattr(algorithm, "task_details_path", ""))
    return load_task_settings().for_task(read_task(file).name if file.is_file() else None).time_limit


class DragonBaseline(NLPAlgorithm):
    # These read as the organisers' defaults, but only what a subclass assigns overrules the planner.
    model_name: str | Path = "distilbert-base-multilingual-cased"
    per_device_train_batch_size = 4
    gradient_accumulation_steps = 2
    gradient_checkpointing = False
    max_seq_length = 512
    learning_rate = 1e-5
    num_train_epochs: float = 5
    warmup_ratio = 0.1
    load_best_model_at_end = True
    metric_for_best_model = "loss"
    create_strided_training_examples = True
    device: Any = _Derived(_torch_device)
    fp16: Any = _Derived(lambda self: str(self.device).startswith("cuda"))
    time_limit: Any = _Derived(_time_limit)

    def __init__(
        self,
        input_path: Path | str = Path("/input"),
        output_path: Path | str = Path("/output"),
        workdir: Path | str = Path("/opt/app"),
        model_name: Path | str | None = None,
    ) -> None:
        super().__init__(input_path, output_path)
        if model_name is not None:
            self.model_name = model_name
        self.workdir = Path(workdir)
        self.model_save_dir = self.workdir / "checkpoints"
        self.label_scalers: dict[str, Any] = {}
        self.common_prefix: str | None = None
        self._started: float | None = time.monotonic()
        self._answers: dict[tuple[str, ...], Label] = {}  # by input, for the test cases that `train` saw

    def preprocess(self) -> None:
        self.remove_common_prefix_from_reports()
        self.scale_labels()
        self.add_dummy_test_labels()
        self.prepare_labels_for_huggingface()
        self.shuffle_train_data()

    def remove_common_prefix_from_reports(self) -> None:
        """Word lists and pairs stay whole in the frames; the learners skip their header themselves."""
        name = self.task.input_name
        texts = self.df_train[name].tolist()
        enough = len(texts) >= FEWEST_REPORTS and all(isinstance(text, str) for text in texts)
        whole_words = re.match(r".*\s", os.path.commonprefix(texts), re.DOTALL) if enough else None  # noqa: RUF071
        self.common_prefix = prefix = (
            whole_words[0] if whole_words and len(whole_words[0].split()) >= FEWEST_WORDS else ""
        )
        for frame in (self.df_train, self.df_val, self.df_test) if prefix else ():
            frame[name] = [text.removeprefix(prefix) for text in frame[name]]

    def scale_labels(self) -> None:
        """Labels stay in their own units, as the learners look for them in the text."""

    def add_dummy_test_labels(self) -> None:
        label_type = self._task().label_type
        dummy = self.df_train[label_type.label_name].iloc[0]
        if label_type.is_tags:
            dummy = "O" if label_type is LabelType.TAGS else ["O"]
        inputs = self.df_test[self.task.input_name]
        self.df_test[label_type.label_name] = [[dummy] * len(own) if label_type.is_tags else dummy for own in inputs]

    def prepare_labels_for_huggingface(self) -> None:
        """The learners take labels as they are."""

    def shuffle_train_data(self) -> None:
        self.df_train = self.df_train.sample(frac=1, random_state=self.task.jobid % 2**32).reset_index(drop=True)

    @collect_warnings()
    def train(self) -> None:
        """Train and choose. The test frame is predicted too, as the time limit has to cover that."""
        # The limit runs from the constructor; each further call gets a limit of its own.
        started, self._started = self._started or time.monotonic(), None
        settings = self._settings()
        # A subclass may well repeat rows, to balance its classes.
        frames = [frame.assign(uid=_distinct_uids(frame)) for frame in (self.df_train, self.df_val, self.df_test)]
        records = dict(zip(SPLIT_FILES, map(to_records, frames), strict=True))
        job = build_job(self._task(), records, drop_bad_cases=settings.drop_bad_cases)
        run_file = Path(self.test_predictions_path).with_name(RUN_FILE)
        prepare_output(run_file.parent)
        folder = self._empty_models_folder()
        try:
            outcome = train_and_select(job, settings, started=started, models_folder=folder)
        except MissingDevice:  # Here and not in `process`, which a subclass may replace.
            with exit_on_error():
                raise
        keep_selected(folder, outcome)
        write_json(run_file, outcome.record(collected_warnings(), time.monotonic() - started), indent=1)
        self._answers = {tuple(c.parts): answer for c, answer in zip(job.test, outcome.predictions, strict=True)}
        outcome.report_losses()

    def predict(self, *, df: pd.DataFrame) -> pd.DataFrame:
        label_type = self._task().label_type
        if label_type is LabelType.TAGS:
            return self.predict_ner(df=df)
        if label_type is LabelType.MULTI_TAGS:
            return self.predict_multi_label_ner(df=df)
        return self.predict_huggingface(df=df)

    def predict_ner(self, *, df: pd.DataFrame) -> pd.DataFrame:
        return self._predict(df)

    def predict_multi_label_ner(self, *, df: pd.DataFrame) -> pd.DataFrame:
        return self._predict(df)

    def predict_huggingface(self, *, df: pd.DataFrame) -> pd.DataFrame:
        return self._predict(df)

    def _predict(self, df: pd.DataFrame) -> pd.DataFrame:
        task = self._task()
        records = to_records(df[["uid", task.input_name]].drop_duplicates("uid"))
        cases = CaseReader(task).unlabelled(records, "the frame to predict")
        if all(tuple(case.parts) in self._answers for case in cases):
            answers = [self._answers[tuple(case.parts)] for case in cases]
        else:
            answers = Ensemble.load(self._models_folder(), self._settings()).predict(cases)
        if task.label_type in (LabelType.MULTI_BINARY, LabelType.MULTI_NUMBER):
            answers = [np.array(answer) for answer in answers]
        return pd.DataFrame({"uid": [case.uid for case in cases], task.label_type.value: answers})

    def _task(self) -> Task:
        if self.task is None:
            raise InputError("Call load() first")
        return Task(
            self.task.task_name, self.task.jobid, self.task.input_name, LabelType(self.task.target.prediction_name)
        )

    def _is_assigned(self, name: str) -> bool:
        subclasses = [cls for cls in type(self).__mro__ if cls not in DragonBaseline.__mro__]
        return any(name in vars(holder) for holder in [self, *subclasses])

    def _settings(self) -> Settings:
        return with_uploads(self._all_settings()).for_task(self._task().name)

    def _all_settings(self) -> TaskSettings:
        given = {ours: getattr(self, theirs) for theirs, ours in SETTING_NAMES.items() if self._is_assigned(theirs)}
        if self._is_assigned("model_name"):
            given["model"] = [str(self.model_name)]
        if self._is_assigned("per_device_train_batch_size") or self._is_assigned("gradient_accumulation_steps"):
            given["batch_size"] = self.per_device_train_batch_size * self.gradient_accumulation_steps
        if self._is_assigned("fp16"):
            given["precision"] = "fp16" if self.fp16 else "fp32"
        if not self.load_best_model_at_end:
            given["checkpoint"] = "last"
        elif self._is_assigned("metric_for_best_model"):
            given["checkpoint"] = "loss" if str(self.metric_for_best_model).endswith("loss") else "score"
        for name in filter(self._is_assigned, Settings.model_fields):
            if (value := _as_setting(getattr(self, name))) is not None:
                given[name] = value
        if self._is_assigned("device"):
            given["device"] = str(self.device).partition(":")[0]
        return load_task_settings(**given)

    def _models_folder(self) -> Path:
        return Path(self.model_save_dir) / "dragon-kit"

    def _empty_models_folder(self) -> Path:
        shutil.rmtree(self._models_folder(), ignore_errors=True)
        try:
            prepare_output(self._models_folder(), private=True)
        except InputError:  # as on a read-only root file system
            self.model_save_dir = Path(tempfile.mkdtemp(prefix="checkpoints-"))
            logger.warning(f"The work folder cannot be written, so models are saved in {self.model_save_dir}.")
            prepare_output(self._models_folder(), private=True)
        return self._models_folder()


def _as_setting(value: object) -> object:
    """None for what no setting could be: a subclass may keep a network of its own in `model`, or have a method."""
    if isinstance(value, list | tuple):
        items = [_as_setting(item) for item in value]
        return items if all(isinstance(item, str) for item in items) else None
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | int | float) else None


def _distinct_uids(frame: pd.DataFrame) -> list[str]:
    repeats = frame.groupby("uid", dropna=False).cumcount()
    return [f"{uid} ({repeat + 1})" if repeat else str(uid) for uid, repeat in zip(frame["uid"], repeats, strict=True)]
