"""Errors, worded so that they never hold report text."""

import traceback
from pathlib import Path


class InputError(ValueError):
    """A file or setting that the user has to mend. The message is one line."""


def describe_crash(error: BaseException) -> str:
    """Name an unexpected error and its place, but not its message, which may quote a report."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "dragon_baseline" in Path(frame.filename).parts] or frames
    place = f" at {Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else ""
    return f"{type(error).__name__}{place}"
