"""The kit's messages, through the standard `logging` module. Report text never goes into one.

The library prints nothing by itself. Commands and the image print the messages with `print_messages`.
"""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from dragon_baseline.errors import printable

logger = logging.getLogger("dragon_baseline")
_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


def log_progress(name: str, fraction: float) -> None:
    """Log a debug message, which a terminal shows as a progress bar."""
    logger.debug("%s: %.0f%%", name, 100 * fraction, extra={"progress": (name, fraction)})


class Printer(logging.Handler):
    """Prints on stdout, because Grand Challenge marks a job that writes to stderr. A warning is printed once."""

    def __init__(self, level: int = logging.INFO) -> None:
        super().__init__(level)
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        if record.levelno < logging.WARNING:
            self.show(message)
        elif message not in self._warned:
            self._warned.add(message)
            self.show(f"Warning: {message}")

    def show(self, line: str) -> None:
        print(line, flush=True)


@contextmanager
def handled_by(handler: logging.Handler) -> Iterator[None]:
    level = logger.level
    logger.setLevel(min(logger.getEffectiveLevel(), handler.level))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def print_messages() -> AbstractContextManager[None]:
    return handled_by(Printer())


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warnings = _collected.get()
        if warnings is not None and record.getMessage() not in warnings:
            warnings.append(record.getMessage())


# With a handler of its own, the logger does not fall back on printing warnings to stderr.
logger.addHandler(_Collector(logging.WARNING))


@contextmanager
def collect_warnings() -> Iterator[None]:
    """Keep the warnings of a block or function for `run.json`, a model card or a page. A nested block shares them."""
    outer = _collected.get()
    token = _collected.set([] if outer is None else outer)
    try:
        yield
    finally:
        _collected.reset(token)


def collected_warnings() -> list[str]:
    """The warnings since `collect_warnings` began, each one once."""
    return list(_collected.get() or [])
