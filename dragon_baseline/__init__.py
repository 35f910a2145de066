"""Labels from private clinical reports: a submission kit for the DRAGON benchmark."""

from importlib import import_module
from typing import TYPE_CHECKING

from dragon_baseline.errors import InputError

if TYPE_CHECKING:
    from dragon_baseline.main import DragonBaseline
    from dragon_baseline.tables.frames import Model, fit, load, predict

__all__ = ["DragonBaseline", "InputError", "Model", "fit", "load", "predict"]


def __getattr__(name: str) -> object:
    # Imported on demand, as they bring pandas, which no command or learner process needs.
    if name in __all__:
        return getattr(import_module(".main" if name == "DragonBaseline" else ".tables.frames", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
