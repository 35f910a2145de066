"""Run an engine's command, and keep the end of what the container writes."""

import subprocess
import threading
from collections.abc import Sequence
from typing import IO, Any

from dragon_baseline.benchmark.algorithm import Turn
from dragon_baseline.benchmark.engines.base import Container, EngineError, Tail
from dragon_baseline.benchmark.processes import process_group


def run_attached(command: Sequence[str], container: Container, turn: Turn, **options: Any) -> int:
    def poll() -> int | None:
        container.check()
        return process.poll()

    readers = []
    try:
        with process_group(command, turn, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
            for pipe, tail in ((process.stdout, container.stdout), (process.stderr, container.stderr)):
                readers.append(threading.Thread(target=_drain, args=(pipe, tail), daemon=True))
                readers[-1].start()
            return turn.wait(poll, container.limits.timeout)
    except FileNotFoundError:
        raise EngineError(f"There is no command {command[0]!r} here; check --container-command") from None
    finally:
        for reader in readers:
            reader.join(2)


def _drain(pipe: IO[bytes], tail: Tail) -> None:
    with pipe:
        tail.take(iter(lambda: pipe.read1(2**16), b""))  # type: ignore[attr-defined]
