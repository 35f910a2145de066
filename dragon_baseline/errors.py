"""Errors, worded so that they never hold report text."""

import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

# These libraries see only numbers and model files, so their messages cannot quote a report.
LIBRARIES_WITHOUT_TEXT = {"torch", "huggingface_hub", "kernels", "safetensors", "bitsandbytes"}
FRAMES_AT_EACH_END, LONGEST_MESSAGE = 6, 300
# Control characters but the tab and the line break, and the marks that turn the direction of writing.
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a label or a column name cannot steer the terminal."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


class InputError(ValueError):
    """A file or setting that the user has to mend. The message is one line."""


class MissingDevice(InputError):
    """The settings name a GPU that is not there. No job goes on without it, not even in the image."""


class LearnerLost(RuntimeError):
    """No candidate finished or, in strict mode, a learner failed. The message is one line."""


def describe_crash(error: BaseException) -> str:
    """Name an unexpected error and the files that it passed, with its message only if that cannot quote a report."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames]
    chain = [place for place, _ in groupby(places)]
    if len(chain) > 2 * FRAMES_AT_EACH_END:
        chain[FRAMES_AT_EACH_END:-FRAMES_AT_EACH_END] = ["..."]
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    origins = {module.partition(".")[0] for module in [type(error).__module__, *modules[-1:]]}
    message = ""
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename or 'a file'}: {error.strerror}"
    elif isinstance(error, ImportError | MemoryError) or origins & LIBRARIES_WITHOUT_TEXT:
        message = " ".join(str(error).split())[:LONGEST_MESSAGE]
    return type(error).__name__ + (f" ({message})" if message else "") + (f" at {' > '.join(chain)}" if chain else "")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional library: if it is missing, say how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}. In the kit's folder, run: pip install '.[{extra}]'") from None


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with one line on stderr, and exit code 2 if the user can mend the cause."""
    try:
        yield
    except InputError as error:
        print(f"Error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if "--debug" in sys.argv or os.environ.get("DRAGON_DEBUG", "").lower() in ("1", "true", "yes", "on"):
            traceback.print_exc()
        cause = str(error) if isinstance(error, LearnerLost) else describe_crash(error)
        print(f"Error: {printable(cause)}", file=sys.stderr)
        sys.exit(1)


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Put a file, column or row before the message of each input error in the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
