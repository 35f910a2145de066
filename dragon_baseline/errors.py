"""Errors, worded so that they never hold report text."""

import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Control characters but the tab and the line break, and the marks that turn the direction of writing.
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a label or a column name cannot steer the terminal."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


class InputError(ValueError):
    """A file or setting that the user has to mend. The message is one line."""


def describe_crash(error: BaseException) -> str:
    """Name an unexpected error and its place, but not its message, which may quote a report."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "dragon_baseline" in Path(frame.filename).parts] or frames
    place = f" at {Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else ""
    return f"{type(error).__name__}{place}"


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
        cause = f": {error.filename or 'a file'}: {error.strerror}" if isinstance(error, OSError) else ""
        print(f"Error: {describe_crash(error)}{cause}", file=sys.stderr)
        sys.exit(1)
