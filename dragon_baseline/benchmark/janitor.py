"""Clean up after a benchmark that is killed, and so cannot do that itself.

The janitor is a small process in a session of its own. It is told which commands would undo what is now running, and
runs them when its standard input closes.
"""

import contextlib
import json
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence

CHORE_SECONDS = 60


class Janitor:
    def __init__(self, *, holding: Sequence[int] = ()) -> None:
        """It keeps the file descriptors in `holding` open, so that a lock lasts until all is clean."""
        self._process = subprocess.Popen(
            [sys.executable, "-I", __file__], stdin=subprocess.PIPE, pass_fds=holding, start_new_session=True, text=True
        )
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def if_killed(self, command: Sequence[str]) -> Iterator[None]:
        key = uuid.uuid4().hex
        self._send(key, list(command))
        try:
            yield
        finally:
            self._send(key, None)

    def close(self) -> None:
        with self._lock:
            self._process.communicate()

    def _send(self, key: str, command: list[str] | None) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError, ValueError):  # the jobs can go on without a janitor
            print(json.dumps([key, command]), file=self._process.stdin, flush=True)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):  # Slurm and systemd signal every process
        signal.signal(number, lambda *_: None)
    chores = {}
    for line in sys.stdin:
        with contextlib.suppress(ValueError):  # the last line may be cut short
            key, command = json.loads(line)
            chores[key] = command
            if command is None:
                del chores[key]
    # Twice, as an engine may still have been making a container when it was first told to remove it.
    for pause in (0, 1) if chores else ():
        time.sleep(pause)
        for command in reversed(chores.values()):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(command, capture_output=True, timeout=CHORE_SECONDS)


if __name__ == "__main__":
    main()
