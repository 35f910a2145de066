"""Labels from private clinical reports: a submission kit for the DRAGON benchmark."""

from importlib import import_module
from typing import TYPE_CHECKING

from dragon_baseline.errors import InputError

if TYPE_CHECKING:
    from dragon_baseline.api import Model, fit, load, predict
    from dragon_baseline.main import DragonBaseline

__all__ = ["DragonBaseline", "InputError", "Model", "fit", "load", "predict"]


def __getattr__(name: str) -> object:
    # Imported on demand, as they bring pandas, which no command or learner process needs.
    if name in __all__:
        return getattr(import_module(".main" if name == "DragonBaseline" else ".api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
