"""Read what someone else's code wrote. No message quotes it, as it may hold a report."""

import json
import os
import stat
from pathlib import Path
from typing import Any, NoReturn

from dragon_baseline.errors import InputError
from dragon_baseline.task.checks import MAX_NESTING

MIB = 2**20


class BadOutput(InputError):
    """The message may name a uid of the ground truth. `cause` names none, so that it can be published."""

    def __init__(self, cause: str, message: str | None = None) -> None:
        super().__init__(message or cause)
        self.cause = cause


def read_untrusted(path: Path, most_bytes: int) -> bytes:
    """Only a plain file is read, because a link could lead to the ground truth, and a pipe would block for ever."""
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            raise BadOutput("the file is a symbolic link")
        if not stat.S_ISREG(status.st_mode):
            raise BadOutput("it is not a regular file")
        check_size(status.st_size, most_bytes)
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return file.read(status.st_size)
    except FileNotFoundError:
        raise BadOutput("the file is missing") from None
    except OSError as error:
        raise BadOutput(f"the file cannot be read: {error.strerror}") from None


def check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise BadOutput(f"the file is larger than the limit of {most_bytes / MIB:,.0f} MiB")


def parse_untrusted(content: bytes, *, allow_nan: bool = True) -> Any:
    try:
        return json.loads(content, parse_constant=None if allow_nan else _refuse_constant)
    except BadOutput:
        raise
    except UnicodeDecodeError as error:
        raise BadOutput(f"byte {error.start} is not UTF-8") from None
    except json.JSONDecodeError as error:
        advice = "; write all cases as one list, and not one to a line" if error.msg == "Extra data" else ""
        raise BadOutput(f"broken JSON at line {error.lineno}, column {error.colno}{advice}") from None
    except RecursionError:
        raise BadOutput(f"lists and objects are nested deeper than the limit of {MAX_NESTING}") from None
    except ValueError:
        raise BadOutput("a number has too many digits") from None


def one_line(text: str, most: int = 500) -> str:
    """The start of a text as one line, with nothing in it that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text[:most])


def _refuse_constant(name: str) -> NoReturn:
    raise BadOutput(f"the file holds {name}, where only finite numbers are allowed")
