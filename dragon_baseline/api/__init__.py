"""The public Python interface. It prints nothing: its messages go to the logger `dragon_baseline`."""

from dragon_baseline.api.classifier import ReportClassifier
from dragon_baseline.api.functions import Model, evaluate, extract, fit, load, predict, validate

__all__ = ["Model", "ReportClassifier", "evaluate", "extract", "fit", "load", "predict", "validate"]
