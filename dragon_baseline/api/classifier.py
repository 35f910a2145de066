"""`fit` and `predict` as a scikit-learn estimator."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from dragon_baseline.api.frames import Reports
from dragon_baseline.api.functions import LabelKind, fit, load
from dragon_baseline.errors import InputError


class ReportClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of texts. Its model lives in a temporary folder for as long as it does."""

    def __init__(
        self, learners: str | None = None, model: str | None = None, time_limit: float | None = None, seed: int = 0
    ) -> None:
        self.learners = learners
        self.model = model
        self.time_limit = time_limit
        self.seed = seed

    def fit(self, X: Iterable[str], y: Iterable[Any], groups: Iterable[Any] | None = None) -> Self:
        check_classification_targets(targets := column_or_1d(y))
        self.classes_, indices = np.unique(targets, return_inverse=True)
        kind: LabelKind = "yes-no" if len(self.classes_) == 2 else "classes"
        labels = [self._class_names[index] for index in indices]
        self.model_ = fit(_texts(X), self._new_folder(), label=labels, group=groups, type=kind, **self.get_params())
        return self

    def predict_proba(self, X: Iterable[str]) -> np.ndarray:
        """A text that is empty gets the same chance for each class."""
        check_is_fitted(self)
        chances = self.model_.predict_proba(_texts(X))["label"].reindex(columns=self._class_names, fill_value=0.0)
        return chances.fillna(1 / len(self.classes_)).to_numpy()

    def predict(self, X: Iterable[str]) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def _class_names(self) -> list[str]:
        """Names of our own, as a table's reader would take `A` and `a` for one class, and `?` for none."""
        return ["no", "yes"] if len(self.classes_) == 2 else [f"class {index}" for index in range(len(self.classes_))]

    def _new_folder(self) -> Path:
        scratch = tempfile.mkdtemp(prefix="dragon-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        return Path(scratch, "model")

    def __getstate__(self) -> dict[str, Any]:
        """A pickle outlives the folder, so it takes the folder's files along."""
        state = dict(super().__getstate__())
        if model := state.pop("model_", None):
            files = [file for file in model.folder.rglob("*") if file.is_file()]
            state["files"] = {file.relative_to(model.folder).as_posix(): file.read_bytes() for file in files}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "files"})
        if "files" in state:
            folder = self._new_folder()
            for name, content in state["files"].items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            self.model_ = load(folder)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags


def _texts(reports: Reports) -> Iterable[str]:
    """scikit-learn hands on a table of one column as it got it."""
    if getattr(reports, "ndim", 1) == 1:
        return reports
    if (table := np.asarray(reports)).shape[1] != 1:
        raise InputError("The classifier takes one text for each report")
    return table[:, 0]
