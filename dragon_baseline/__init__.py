"""Labels from private clinical reports: a submission kit for the DRAGON benchmark."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dragon_baseline.main import DragonBaseline

__all__ = ["DragonBaseline"]


def __getattr__(name: str) -> object:
    # Imported on demand, as it brings pandas, which no command or learner process needs.
    if name == "DragonBaseline":
        from dragon_baseline.main import DragonBaseline

        return DragonBaseline
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
