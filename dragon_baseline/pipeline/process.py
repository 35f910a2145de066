"""Start the process that runs `worker.py`, and pass messages to and from it."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from dragon_baseline.runtime.hardware import usable_cores

# Accelerate reads these, which a cluster's launcher sets, and would wait for other processes to join the training.
LAUNCHER_VARIABLES = ("ACCELERATE_", "LOCAL_RANK", "WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_", "MV2_COMM_WORLD_")


class WorkerProcess:
    """`deliver` gets each message's kind and content. The last is always `exited`, with the way it went."""

    def __init__(self, deliver: Callable[[str, tuple], None], *, show_output: bool) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from dragon_baseline.pipeline.worker import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if show_output else subprocess.DEVNULL,  # a library's message may quote a report
            env=_environment(),
        )
        # Threads do the reading and writing, as both block for as long as the child likes.
        self._writer = ThreadPoolExecutor(1)
        self._reader = threading.Thread(target=self._read, args=[deliver], daemon=True)
        self._reader.start()

    def send(self, message: object) -> None:
        self._writer.submit(self._write, message)

    def kill(self, wait: float = 0.0) -> None:
        self._process.kill()
        self._reader.join(wait)

    def close(self) -> None:
        self.kill(wait=0.5)
        self._writer.submit(self._process.stdin.close)  # type: ignore[union-attr]
        self._writer.shutdown(wait=False)

    def _write(self, message: object) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def _read(self, deliver: Callable[[str, tuple], None]) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                deliver(*pickle.load(pipe))
        code = self._process.wait()
        cause = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
        deliver("exited", (f"its process {cause}",))


def _environment() -> dict[str, str]:
    cores = str(usable_cores())
    defaults = {
        # glibc hands large blocks back to the kernel after each step, and faulting them in again is slow.
        "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
        "MALLOC_TRIM_THRESHOLD_": str(512 * 2**20),
        # Each library would start a thread for every core of the host, whatever the container may use.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": cores,
        "RAYON_NUM_THREADS": cores,
        # Threads that spin long while they wait make training twice as slow when another program takes a core.
        "GOMP_SPINCOUNT": "10000",
        # In bf16, a CPU keeps compiled code for each shape of batch. The default would fill gigabytes.
        "LRU_CACHE_CAPACITY": "192",
        "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "192",
        "PYTORCH_ENABLE_MPS_FALLBACK": "1",
    }
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(LAUNCHER_VARIABLES)}
    # The child finds its modules where this process does, and orders its sets alike in every run.
    return {**defaults, **inherited, "PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0"}
