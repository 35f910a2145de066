"""`fit`, `load` and `predict` on data frames: the public Python interface."""

import time
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from dragon_baseline.errors import InputError
from dragon_baseline.log import collect_warnings
from dragon_baseline.models.fitting import check_model_folder, fit_table
from dragon_baseline.models.predicting import ReportRow, answer_in_chunks, text_columns
from dragon_baseline.models.results import ResultLayout
from dragon_baseline.models.saved_model import SavedModel, Score, read_description
from dragon_baseline.settings import load_settings
from dragon_baseline.tables.formats.records import as_cell
from dragon_baseline.tables.labelled import Columns, read_labelled
from dragon_baseline.tables.labels import Kind
from dragon_baseline.tables.table import Row, Table

Names = str | Sequence[str]
LabelKind = Literal["yes-no", "classes", "ordered", "number", "list", "entities"]


class Model:
    """A saved model, from `fit` or `load`. Its weights are read when it first predicts."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder = folder.absolute()
        self.score: Score = read_description(folder).score
        self._settings = load_settings(**settings)
        self._opened: SavedModel | None = None

    def __repr__(self) -> str:
        return f"<Model in {self.folder}: {self.score}>"

    def predict(self, frame: pd.DataFrame, *, text: Names = (), evidence: bool = True) -> pd.DataFrame:
        """The columns of `dragon predict`, under the frame's own index. With entities, an index value repeats."""
        model = self._opened = self._opened or SavedModel(self.folder, self._settings)
        table = _as_table(frame)
        text_at = [table.find(name) for name in text_columns(model.description, _listed(text))]
        layout = ResultLayout(model.description.labels, [table.columns[at] for at in text_at], evidence)
        reports = (ReportRow(number - 1, [cells[at] for at in text_at]) for number, cells in table.read())
        chunks = answer_in_chunks(model, reports, evidence=evidence)
        rows = [row for chunk in chunks for report, findings in chunk for row in layout.rows(*report, findings)]
        index = frame.index[[row[0] for row in rows]]
        result = pd.DataFrame([row[1:] for row in rows], columns=layout.columns("")[1:], index=index)
        return result.astype({name: "Int64" for name in result if name.endswith(("evidence_start", "evidence_end"))})


@collect_warnings()
def fit(
    frame: pd.DataFrame,
    folder: str | PathLike[str],
    *,
    text: Names,
    label: Names,
    group: str | None = None,
    type: LabelKind | None = None,
    order: Sequence[str] = (),
    overwrite: bool = False,
    **settings: Any,
) -> Model:
    """Train on the rows that have a label, and save the model in `folder`. Any setting can be a keyword."""
    started, chosen = time.monotonic(), load_settings(**settings)
    if type is not None and type not in list(Kind):
        raise InputError(f"There is no type {type!r}; choose from {', '.join(Kind)}")
    check_model_folder(Path(folder), overwrite=overwrite)
    columns = Columns(
        _listed(text), _listed(label), None, group, Kind(type) if type else None, list(map(as_cell, order))
    )
    fit_table(read_labelled(_as_table(frame), columns), Path(folder), chosen, started=started)
    return Model(Path(folder), settings)


def load(folder: str | PathLike[str], **settings: Any) -> Model:
    """Open a model that `fit` or `dragon fit` saved. No code from the folder is run."""
    return Model(Path(folder), settings)


def predict(
    model: Model | str | PathLike[str], frame: pd.DataFrame, *, text: Names = (), evidence: bool = True
) -> pd.DataFrame:
    return (model if isinstance(model, Model) else load(model)).predict(frame, text=text, evidence=evidence)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _as_table(frame: pd.DataFrame) -> Table:
    def read() -> Iterator[Row]:
        for number, values in enumerate(frame.itertuples(index=False, name=None), start=1):
            yield Row(number, ["" if value is pd.NA or value is pd.NaT else as_cell(value) for value in values])

    return Table("The data frame", [str(name) for name in frame.columns], read)
