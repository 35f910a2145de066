"""The hidden folder in which a model is made. It holds patient data, so it must not outlive the fit."""

import errno
import glob
import shutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dragon_baseline.drafts import PRIVATE_FOLDER
from dragon_baseline.errors import InputError
from dragon_baseline.log import logger

SUFFIX = ".fitting"
NEEDED_BYTES = 2**30  # with less than this free, the disk is why an encoder could not be saved
DRAFT, REPLACED = "model", "replaced"


@contextmanager
def model_draft(folder: Path) -> Iterator[Path]:
    """Give an empty folder, which takes the place of `folder` if the block ends well."""
    scratch = folder.with_name(f".{folder.name}{SUFFIX}")
    with ExitStack() as stack:
        stack.enter_context(_naming_a_full_disk(folder))
        stack.enter_context(_exiting_on_sigterm())
        _remove_leftovers(folder)
        try:
            stack.enter_context(_claimed(scratch))
        except Timeout:
            raise InputError(f"{folder}: another fit is writing this model") from None
        scratch.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        (scratch / DRAFT).mkdir(PRIVATE_FOLDER)
        yield scratch / DRAFT
        if folder.exists():
            folder.rename(scratch / REPLACED)
        (scratch / DRAFT).rename(folder)


def check_space(folder: Path) -> None:
    """Call this when a learner's process could not save its model."""
    if (free := shutil.disk_usage(folder).free) < NEEDED_BYTES:
        raise InputError(f"The disk is too full to save the model, with {free / 1e6:,.0f} MB free. Make room on it.")


@contextmanager
def _claimed(scratch: Path) -> Iterator[None]:
    """Hold the folder's lock, and remove the folder at the end. The system frees the lock of a killed process."""
    lock = scratch.with_name(f"{scratch.name}.lock")
    with FileLock(lock, blocking=False):
        try:
            yield
        finally:
            model = scratch.with_name(scratch.name[1:].removesuffix(SUFFIX))
            if (scratch / REPLACED).exists() and not model.exists():  # the fit ended between its two renamings
                (scratch / REPLACED).rename(model)
            shutil.rmtree(scratch, ignore_errors=True)
            lock.unlink(missing_ok=True)


def _remove_leftovers(folder: Path) -> None:
    """Those of any killed fit beside `folder`, and those that earlier releases left of this model."""
    for scratch in folder.parent.glob(f".?*{SUFFIX}"):
        with suppress(Timeout, PermissionError), _claimed(scratch):
            logger.info(f"Removing {scratch}, which a fit that was killed left behind")
    for scratch in folder.parent.glob(f".{glob.escape(folder.name)}-{'[a-z0-9_]' * 8}"):
        if scratch.is_dir() and [path.name for path in scratch.iterdir()] == [DRAFT]:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Left alone, these signals end Python with no cleaning up. A program's own handlers stay as they are."""
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for number in numbers:
            if is_main and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda received, _: sys.exit(128 + received))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def _naming_a_full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(f"{folder}: the disk is full, so the model is not saved. Make room on it.") from None
