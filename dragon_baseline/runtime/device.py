"""The device that a model runs on, and its mixed precision."""

import sys
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import TypeVar

import numpy as np
import torch
from accelerate.utils import release_memory

from dragon_baseline.errors import InputError, MissingDevice, describe_crash
from dragon_baseline.log import logger
from dragon_baseline.runtime.hardware import Hardware, free_memory, has_nvidia_card, usable_cores
from dragon_baseline.settings import Precision, Settings

Item = TypeVar("Item")
Result = TypeVar("Result")
SMALLEST_BF16_GAIN = 1.3  # in multiplying matrices; casting to bf16 and back eats up a smaller one


def detect_hardware(settings: Settings) -> Hardware:
    threads = settings.threads or usable_cores()
    if settings.device in (None, "cuda"):
        problem = _cuda_problem()
        if problem is None:
            # cuDNN's attention takes a tenth of a second to prepare for each new length, and ours keep changing.
            torch.backends.cuda.enable_cudnn_sdp(False)
            name, capability = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
            free, total = torch.cuda.mem_get_info()
            allowed = int(total * torch.cuda.get_per_process_memory_fraction())
            return Hardware("cuda", name, threads, min(free, allowed), capability)
        if settings.device == "cuda" and not settings.described_hardware:
            raise MissingDevice(
                f"The device is set to cuda, but {problem}. On Grand Challenge, choose a GPU (T4) and at least 16 GB "
                "of memory in the algorithm's settings. Elsewhere, set DRAGON_DEVICE=cpu to do without a GPU."
            )
        if has_nvidia_card() and settings.strict:
            raise InputError(f"THE GPU CANNOT BE USED: {problem}. Set the device to cpu to do without it.")
        if has_nvidia_card():
            logger.warning(f"THE GPU CANNOT BE USED: {problem}. Using the CPU, which scores lower.")
    if settings.device in (None, "mps") and torch.backends.mps.is_available():
        return Hardware("mps", "Apple GPU", threads, min(torch.mps.recommended_max_memory(), free_memory()))
    if settings.device == "mps":
        raise MissingDevice("The device is set to mps, but PyTorch finds no Apple GPU")
    return Hardware("cpu", f"A CPU with {threads} threads", threads, free_memory())


def _cuda_problem() -> str | None:
    if not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} finds no usable CUDA device"
    try:  # a build without kernels for this card only fails when one is launched
        (torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")).sum().item()
    except RuntimeError as error:
        return f"PyTorch {torch.__version__} cannot compute on it ({describe_crash(error)})"
    return None


def choose_precision(hardware: Hardware, settings: Settings) -> Precision:
    """The precision of an encoder. A CPU has no use for fp16, and an Apple GPU always gets fp32."""
    if hardware.device == "cuda":
        return settings.precision or hardware.precision
    if hardware.device == "cpu" and settings.precision is None:
        return "bf16" if _cpu_bf16_gain() >= SMALLEST_BF16_GAIN else "fp32"
    return "bf16" if hardware.device == "cpu" and settings.precision == "bf16" else "fp32"


@cache
def _cpu_bf16_gain() -> float:
    """How many times faster bf16 multiplies than fp32. A CPU that only emulates it can be 40 times slower."""

    def seconds(dtype: torch.dtype) -> float:
        matrix = torch.ones(256, 256, dtype=dtype)
        return min(timeit.repeat(partial(torch.mm, matrix, matrix), number=1, repeat=10))

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # On a busy machine, threads that wait for each other would take most of the time.
    gain = seconds(torch.float32) / seconds(torch.bfloat16)
    torch.set_num_threads(threads)
    return gain


class Device:
    def __init__(self, hardware: Hardware, precision: Precision) -> None:
        self.torch = torch.device("cuda", 0) if hardware.device == "cuda" else torch.device(hardware.device)
        self.mixed = precision != "fp32"
        self.half = torch.float16 if precision == "fp16" else torch.bfloat16

    def autocast(self) -> AbstractContextManager:
        return torch.autocast(self.torch.type, self.half) if self.mixed else nullcontext()

    @contextmanager
    def in_full_precision(self) -> Iterator[None]:
        was_mixed, self.mixed = self.mixed, False
        try:
            yield
        finally:
            self.mixed = was_mixed

    def put(self, array: np.ndarray) -> torch.Tensor:
        """Pinned memory lets a copy to the GPU go without waiting for the work before it."""
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        if self.torch.type == "cuda":
            return tensor.pin_memory().to(self.torch, non_blocking=True)
        return tensor.to(self.torch)


def device_for_saved_model(trained_in: Precision, settings: Settings) -> Device:
    """A model that was trained in half precision predicts in whatever suits this machine."""
    hardware = detect_hardware(settings)
    use_threads(hardware.threads)
    return Device(hardware, "fp32" if trained_in == "fp32" else choose_precision(hardware, settings))


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    # MKL can lose precision if two threads make a function's first call together (pytorch/pytorch#188792).
    for function in (torch.cos, torch.sin, torch.exp, torch.log, torch.sqrt, torch.tanh):
        function(torch.ones(1))


def map_on_cores(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Give each item a core of its own. That is faster than splitting each small operation over all cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)


def is_out_of_memory(error: BaseException) -> bool:
    """The CPU and MPS allocators raise a plain RuntimeError."""
    texts = ("out of memory", "can't allocate memory", "alloc_failed")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(t in str(error).lower() for t in texts)


def retry_on_out_of_memory(work: Callable[[], Result], shrink: Callable[[], str | None]) -> Result:
    """Do the work, and again after each `shrink`, which names what it changed or gives None if it cannot help."""
    while True:
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            remedy = shrink() if is_out_of_memory(error) else None
            if remedy is None:
                raise
        # The error held on to the tensors, so their memory can only be freed out here.
        release_memory()
        logger.warning(f"Out of memory; going on with {remedy}.")


def import_bitsandbytes() -> None:
    """Call this before importing peft or loading 4-bit weights.

    On a CPU with bf16, importing bitsandbytes fetches a kernel from the Hub, whatever `USE_HUB_KERNELS` says. It
    does without one if the package `kernels` seems to be missing.
    """
    if "bitsandbytes" in sys.modules or not find_spec("bitsandbytes"):
        return
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels
