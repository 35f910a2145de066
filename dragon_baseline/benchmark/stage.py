"""The two folders that a container works with: a copy of its input, and an empty one for its output."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from dragon_baseline.benchmark.algorithm import OverLimit, Turn
from dragon_baseline.benchmark.audit import INPUT_FILES
from dragon_baseline.benchmark.digests import file_digest, value_digest
from dragon_baseline.errors import InputError

STAGES_FOLDER = ".running"
MOST_OUTPUT_GIB, MOST_OUTPUT_FILES = 10, 10_000
SECONDS_BETWEEN_CHECKS = 1


class Stage:
    def __init__(self, job_folder: Path) -> None:
        job_folder = job_folder.resolve()
        # Also the container's name. It is the same in every run, so that leftovers can be found.
        self.name = f"dragon-{value_digest(str(job_folder))[:16]}"
        self.folder = job_folder.parent / STAGES_FOLDER / self.name
        self.output = self.folder / "output"
        self._checked = time.monotonic()

    @contextlib.contextmanager
    def set_up(self, turn: Turn) -> Iterator[None]:
        """Copies, because the job's folder may hold other files, or ones that the image's user cannot read."""
        with turn.janitor.if_killed(removal(self.folder)):
            try:
                self.folder.parent.mkdir(exist_ok=True)
                # Others on this machine are kept out here, as the folders inside are open to any user.
                for folder, mode in ((self.folder, 0o700), (self.folder / "input", 0o755), (self.output, 0o777)):
                    folder.mkdir()
                    folder.chmod(mode)
                for name in INPUT_FILES:
                    copy = shutil.copyfile(turn.suite.job_folder(turn.job) / name, self.folder / "input" / name)
                    copy.chmod(0o444)
                    if file_digest(copy) != turn.inputs.digests[name]:
                        raise InputError(f"{name} changed after the suite was checked")
                yield
            finally:
                remove_folder(self.folder)

    def check_size(self) -> None:
        """A full disk would fail the other jobs too."""
        if time.monotonic() - self._checked < SECONDS_BETWEEN_CHECKS:
            return
        size = 0
        for count, (_, status) in enumerate(self._written(), start=1):
            size += 512 * status.st_blocks
            if count > MOST_OUTPUT_FILES or size > MOST_OUTPUT_GIB * 2**30:
                raise OverLimit(f"it wrote more than {MOST_OUTPUT_GIB} GiB or {MOST_OUTPUT_FILES:,} files to /output")
        self._checked = time.monotonic()

    def is_ours_to_handle(self) -> bool:
        """What the image's user wrote, we may be unable to read or remove."""
        return all(
            entry.is_symlink() or os.access(entry, os.R_OK | os.W_OK | os.X_OK if entry.is_dir() else os.R_OK)
            for entry, _ in self._written()
        )

    def _written(self) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
        folders = [str(self.output)]
        while folders:
            with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    yield entry, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)


def check_mountable(folder: Path) -> None:
    if {",", '"'} & set(str(folder.resolve())):
        raise InputError(f"{folder}: engines cannot mount a path with a comma or a double quote; choose another folder")


def check_model_folder(folder: Path, *hidden: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; unpack the model archive into one")
    check_mountable(folder)
    for other in hidden:
        if other.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(other.resolve()):
            raise InputError(f"{folder}: a job could read it, so it must lie apart from {other}")


def removal(folder: Path) -> list[str]:
    """Unlike `shutil.rmtree`, this copes with folders of any depth and mode."""
    return ["sh", "-c", 'rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }', "sh", str(folder.absolute())]


def remove_folder(folder: Path) -> None:
    subprocess.run(removal(folder), capture_output=True, start_new_session=True)
