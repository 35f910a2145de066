"""Labels from private clinical reports: train on your own tables, extract by a schema, or submit to DRAGON.

The Python interface is in `api/`, and the `dragon` command in `cli/`.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from dragon_baseline.errors import InputError

if TYPE_CHECKING:
    from dragon_baseline.api import Model, ReportClassifier, evaluate, extract, fit, load, predict, validate
    from dragon_baseline.main import DragonBaseline

# The Hub's client reads this when it is imported, and child processes inherit it.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__all__ = [
    "DragonBaseline",
    "InputError",
    "Model",
    "ReportClassifier",
    "evaluate",
    "extract",
    "fit",
    "load",
    "predict",
    "validate",
]


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("dragon-kit")
    # These are imported on demand, as they bring pandas, which no command or learner process needs.
    if name in __all__:
        return getattr(import_module(".main" if name == "DragonBaseline" else ".api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
