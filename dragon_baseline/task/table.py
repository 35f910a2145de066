"""Look a task up in the table of DRAGON's tasks, and settle how it is scored."""

import statistics
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from dragon_baseline.errors import InputError
from dragon_baseline.task.labels import Label, LabelType, Metric, Scoring


@cache
def task_table() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("tasks.toml").read_text(encoding="utf-8"))


def choose_scoring(
    task_name: str,
    label_type: LabelType,
    labels: Sequence[Label],
    *,
    metric: Metric | None = None,
    epsilon: float | None = None,
) -> Scoring:
    """What the user asks for beats the table, which beats the label type's usual metric."""
    known = task_table().get(task_name, {})
    if metric is None:
        metric = Metric(known["metric"]) if known.get("metric") in label_type.metrics else label_type.metrics[0]
    if metric not in label_type.metrics:
        fitting = " or ".join(label_type.metrics)
        raise InputError(f"The metric {metric} cannot score {label_type.value}; use {fitting}")
    if metric is not Metric.RSMAPE:
        return Scoring(metric)
    return Scoring(metric, epsilon or known.get("epsilon") or _epsilon_for_scale(labels, label_type))


def order_models(task_name: str, models: Sequence[str]) -> list[str]:
    first = task_table().get(task_name, {}).get("first_model")
    return sorted(models, key=lambda name: first is None or first not in name)


def _epsilon_for_scale(labels: Sequence[Label], label_type: LabelType) -> float:
    """A tenth of the typical label, to one significant figure."""
    sizes = [abs(value) for label in labels for value in label_type.to_slots(label) if value]
    return float(f"{statistics.median(sizes) / 10:.1g}") if sizes else 1.0
