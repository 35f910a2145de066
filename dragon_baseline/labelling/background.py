"""Run the trainer and the last step in processes of their own, so that a reader never waits for either."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from dragon_baseline.errors import InputError, describe_crash
from dragon_baseline.labelling.study import Study
from dragon_baseline.labelling.trainer import Trainer
from dragon_baseline.log import handled_by

REVIEW_SECONDS = 15  # at most this long goes by without new scores, however fast the answers come


class Failure(NamedTuple):
    message: str


class Message(NamedTuple):
    """A line of the child's log, or its progress."""

    text: str
    level: int
    fraction: float | None


class BackgroundProcess:
    """Runs `work(connection, *arguments)`. `deliver` gets all that it sends, and a `Failure` if it ends badly."""

    def __init__(self, work: Callable[..., None], *arguments: Any, deliver: Callable[[Any], None]) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy the server's threads and its database
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(work, theirs, *arguments))
        self._process.start()
        theirs.close()
        self._is_closing = False
        self._nudged = threading.Event()
        self._reader = threading.Thread(target=self._read, args=[deliver], daemon=True)
        self._reader.start()
        threading.Thread(target=self._pass_on_nudges, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    def nudge(self) -> None:
        self._nudged.set()

    def close(self) -> None:
        self._is_closing = True
        self._process.terminate()
        self._reader.join(5)
        self._process.kill()

    def _pass_on_nudges(self) -> None:
        # Sending blocks once a busy child's pipe is full, so it has a thread of its own.
        with suppress(OSError):
            while self._nudged.wait() and self.is_running:
                self._nudged.clear()
                self._connection.send_bytes(b"")

    def _read(self, deliver: Callable[[Any], None]) -> None:
        with suppress(EOFError, OSError):
            while True:
                deliver(self._connection.recv())
        self._process.join()
        if self._process.exitcode and not self._is_closing:
            deliver(Failure(f"its process ended with code {self._process.exitcode}"))
        self._connection.close()
        self._nudged.set()


class _Forwarder(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__(logging.DEBUG)
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        if progress := getattr(record, "progress", None):
            self._connection.send(Message(progress[0], record.levelno, progress[1]))
        elif record.levelno >= logging.INFO:
            self._connection.send(Message(record.getMessage(), record.levelno, None))


def _run(work: Callable[..., None], connection: Connection, *arguments: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server decides when this ends
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that half-written files are removed
    if hasattr(os, "nice"):
        os.nice(10)
    # Once the server is gone, so is the other end of the connection.
    with suppress(EOFError, ConnectionError), handled_by(_Forwarder(connection)):
        try:
            work(connection, *arguments)
        except InputError as error:
            connection.send(Failure(str(error)))
        except Exception as error:
            connection.send(Failure(describe_crash(error)))


def keep_training(connection: Connection, folder: Path) -> None:
    """Send new advice after each nudge, and a review whenever there is time."""
    trainer, reviewed = Trainer(Study(folder)), time.monotonic()
    while True:
        trainer.study.refresh()
        connection.send(trainer.advise())
        if not connection.poll() or time.monotonic() - reviewed > REVIEW_SECONDS:
            connection.send(trainer.review())
            reviewed = time.monotonic()
        connection.recv_bytes()
        while connection.poll():
            connection.recv_bytes()
