"""Clean up after a benchmark that is killed, and so cannot do that itself.

This file also runs as a small process in a session of its own. It is told which commands would undo what is now
running, and runs them when its standard input closes. It imports nothing from the kit, so that it starts at once.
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
from pathlib import Path

COMMAND_SECONDS = 60


class Cleanup:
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
        with self._lock, contextlib.suppress(BrokenPipeError, ValueError):  # The jobs can go on without it.
            print(json.dumps([key, command]), file=self._process.stdin, flush=True)


def removal(folder: Path) -> list[str]:
    """The command that removes a folder. Unlike `shutil.rmtree`, it copes with any depth and any permissions."""
    return ["sh", "-c", 'rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }', "sh", str(folder.absolute())]


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):  # Slurm and systemd signal every process
        signal.signal(number, lambda *_: None)
    commands = {}
    for line in sys.stdin:
        with contextlib.suppress(ValueError):  # the last line may be cut short
            key, command = json.loads(line)
            commands[key] = command
            if command is None:
                del commands[key]
    # Twice, as an engine may still have been making a container when it was first told to remove it.
    for pause in (0, 1) if commands else ():
        time.sleep(pause)
        for command in reversed(commands.values()):
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(command, capture_output=True, timeout=COMMAND_SECONDS)


if __name__ == "__main__":
    main()
