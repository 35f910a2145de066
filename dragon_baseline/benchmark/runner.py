"""Run a suite's jobs on this machine, side by side, in a way that survives Ctrl-C and a kill."""

import contextlib
import queue
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from dragon_baseline.benchmark.algorithm import Seat
from dragon_baseline.benchmark.janitor import Janitor
from dragon_baseline.benchmark.orders import Order
from dragon_baseline.benchmark.records import JobRecord
from dragon_baseline.errors import InputError
from dragon_baseline.log import log_progress, logger

LOCK_FILE = ".lock"
LOCK_PATIENCE_SECONDS = 20  # for the janitor of a killed run


class Progress:
    """Finds the jobs that still have to run, and says how each ended."""

    def __init__(self, orders: Sequence[Order], *, again: bool) -> None:
        self.waiting = [order for order in orders if again or not order.is_finished()]
        self._total, self._done = len(orders), len(orders) - len(self.waiting)
        if self._done:
            logger.info(f"{self._done} of {self._total} jobs finished in an earlier run, and are not repeated")
        changes = Counter(change for order in self.waiting if not again and (change := order.what_changed()))
        for change, count in changes.items():
            logger.info(f"{count} of {self._total} jobs finished in an earlier run, but {change} changed")
        log_progress("Running jobs", self._done / self._total)

    def ended(self, record: JobRecord) -> None:
        self._done += 1
        logger.info(f"[{self._done}/{self._total}] {record.job} {record.outcome} ({record.seconds:.0f} s)")
        log_progress("Running jobs", self._done / self._total)


@contextlib.contextmanager
def claim(output: Path, *, patience: float = LOCK_PATIENCE_SECONDS) -> Iterator[Janitor]:
    """Keep other benchmarks out of a folder, until this one has ended and all is clean."""
    import fcntl  # not at the top, or no command would start on Windows

    with (output / LOCK_FILE).open("w") as lock:
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise InputError(f"{output}: another benchmark is writing there; wait, or end it") from None
                time.sleep(0.2)
            except OSError:  # some clusters' file systems have no locks
                break
        with contextlib.closing(Janitor(holding=[lock.fileno()])) as janitor:
            yield janitor


@contextlib.contextmanager
def on_termination(handler: Callable[..., object]) -> Iterator[None]:
    earlier = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def run_here(orders: Sequence[Order], seats: Sequence[Seat], janitor: Janitor, *, again: bool) -> None:
    progress = Progress(orders, again=again)
    free: queue.SimpleQueue[Seat] = queue.SimpleQueue()
    for seat in seats:
        free.put(seat)
    stop = threading.Event()

    def carry_out(order: Order) -> JobRecord:
        seat = free.get()
        try:
            return order.begin().carry_out(seat, janitor, stop)
        finally:
            free.put(seat)

    pool = ThreadPoolExecutor(len(seats))
    try:
        for future in as_completed([pool.submit(carry_out, order) for order in progress.waiting]):
            progress.ended(future.result())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()
