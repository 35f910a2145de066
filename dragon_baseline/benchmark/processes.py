"""Start a command so that it, and all that it starts, ends with the job."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from typing import Any

from dragon_baseline.benchmark.algorithm import Turn


@contextlib.contextmanager
def process_group(command: Sequence[str], turn: Turn, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
    with turn.janitor.if_killed(["sh", "-c", f"kill -s KILL -- -{process.pid}"]):
        try:
            if turn.seat.cores:
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(process.pid, turn.seat.cores)
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
