"""Run a job with someone's image, under the platform's limits. It sees only copies of the job's four input files."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from dragon_baseline.benchmark.containers.engine import (
    GIB,
    Container,
    ContainerEngine,
    ContainerLimits,
    EngineError,
    LogTail,
)
from dragon_baseline.benchmark.records import MOST_RUN_BYTES, RUN_FILE, AlgorithmIdentity, path_stamp, value_digest
from dragon_baseline.benchmark.run.audit import INPUT_FILES
from dragon_baseline.benchmark.run.cleanup import removal
from dragon_baseline.benchmark.run.job import LOG_FILE, STDERR_HEADING, Algorithm, JobEnding, JobRequest
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, OverLimit
from dragon_baseline.benchmark.untrusted import BadOutput, read_untrusted
from dragon_baseline.drafts import file_digest, replacing
from dragon_baseline.errors import InputError
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName, Suite

RUNNING_FOLDER = ".running"  # In the benchmark's output, it holds each container's own folder.
MOST_OUTPUT_GIB, MOST_OUTPUT_FILES = 10, 10_000
SECONDS_BETWEEN_CHECKS = 1
KILLED = 137  # the platform reads this exit code as out of memory
NO_MEMORY = re.compile(r"MemoryError|bad_alloc|(can't|cannot) allocate memory", re.IGNORECASE)
UNLOCK_COMMAND, UNLOCK_SECONDS = ("chmod", "-R", "a+rwX", "/output"), 10


class Image(Algorithm):
    def __init__(
        self,
        name: str,
        engine: ContainerEngine,
        limits: ContainerLimits,
        environment: dict[str, str],
        model_folder: Path | None,
    ) -> None:
        """`model_folder` is mounted as the platform mounts a model archive."""
        if not name or (facts := engine.inspect(name)) is None:
            raise InputError(f"There is no image {name!r}; build, pull or load it first")
        self.facts, self._engine, self._limits, self._environment = facts, engine, limits, environment
        self._model_folder = model_folder.resolve() if model_folder else None
        model = {"model_folder": path_stamp(model_folder, "**/*")} if model_folder else {}
        self._identity = AlgorithmIdentity(
            name=name, digest=facts.digest, settings=asdict(limits) | environment | model
        )

    @property
    def warnings(self) -> list[str]:
        as_root = "The image runs as root, which the platform refuses; see dragon check-image."
        return [*([as_root] if self.facts.runs_as_root else []), *filter(None, [self._engine.caveat])]

    def identity(self, suite: Suite, job: JobName) -> AlgorithmIdentity:
        return self._identity

    def run(self, request: JobRequest, worker: BenchmarkWorker) -> JobEnding:
        if request.inputs.fault:
            return JobEnding(None, "its input could not be checked for labels", request.inputs.fault)
        folder = container_folder(request.folder)
        output = OutputFolder(folder / "output")
        # A submitted image of this kit refuses to run without a GPU, unless it is told to.
        environment = ({} if worker.slot.gpu else {"DRAGON_DEVICE": "cpu"}) | self._environment
        container = Container(folder, self.facts, self._model_folder, self._limits, environment, output.check_size)
        try:
            if folder.exists():
                self._remove(folder)
            with worker.cleanup.if_killed(removal(folder)), _input_copied(folder, request):
                try:
                    code = self._engine.run(container, worker)
                finally:
                    _write_log(request.folder / LOG_FILE, container)
                    if not output.is_accessible():
                        self._unlock(container, worker)
                return _crashed(code, container, request) if code else output.collect(request)
        except OverLimit as error:
            return JobEnding(None, str(error))
        except InputError as error:
            return JobEnding(None, "it could not be run", str(error))
        except OSError as error:
            return JobEnding(None, "it could not be run", f"{error.filename}: {error.strerror}")

    def remove_leftovers(self, output: Path) -> None:
        for folder in (output / RUNNING_FOLDER).glob("dragon-*"):
            self._remove(folder)

    def _remove(self, folder: Path) -> None:
        self._engine.remove(folder.name)
        subprocess.run(removal(folder), capture_output=True, start_new_session=True)

    def _unlock(self, container: Container, worker: BenchmarkWorker) -> None:
        """Only the image's user can open up that user's files, so the image is run once more to do that."""
        limits = replace(self._limits, timeout=UNLOCK_SECONDS)
        unlocker = replace(container, entrypoint=UNLOCK_COMMAND, limits=limits, stdout=LogTail(), stderr=LogTail())
        with contextlib.suppress(EngineError, OverLimit):
            self._engine.run(replace(unlocker, watch=lambda: None), worker)


@dataclass
class OutputFolder:
    """The folder that a container sees as `/output`."""

    path: Path
    _checked: float = 0

    def check_size(self) -> None:
        """End a job that writes too much, because a full disk would fail the other jobs too."""
        if time.monotonic() - self._checked < SECONDS_BETWEEN_CHECKS:
            return
        size = 0
        for count, (_, status) in enumerate(self._written(), start=1):
            size += 512 * status.st_blocks
            if count > MOST_OUTPUT_FILES or size > MOST_OUTPUT_GIB * GIB:
                raise OverLimit(f"it wrote more than {MOST_OUTPUT_GIB} GiB or {MOST_OUTPUT_FILES:,} files to /output")
        self._checked = time.monotonic()

    def is_accessible(self) -> bool:
        """Whether we can read and remove what the image's user wrote."""
        return all(
            entry.is_symlink() or os.access(entry, os.R_OK | os.W_OK | os.X_OK if entry.is_dir() else os.R_OK)
            for entry, _ in self._written()
        )

    def collect(self, request: JobRequest) -> JobEnding:
        """Of all that the image wrote, only two plain files are kept."""
        for name, most_bytes in ((RUN_FILE, MOST_RUN_BYTES), (PREDICTIONS_FILE, request.most_bytes)):
            try:
                with replacing(request.folder / name) as draft:
                    draft.write_bytes(read_untrusted(self.path / name, most_bytes))
            except BadOutput as error:
                if name == PREDICTIONS_FILE:
                    return JobEnding(0, f"bad predictions: {error}")
        return JobEnding(0)

    def _written(self) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
        folders = [str(self.path)]
        while folders:
            with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    yield entry, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)


def container_folder(job_folder: Path) -> Path:
    """Its name is also the container's, and is the same in every run, so that leftovers can be found."""
    job_folder = job_folder.resolve()
    return job_folder.parent / RUNNING_FOLDER / f"dragon-{value_digest(str(job_folder))[:16]}"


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


@contextlib.contextmanager
def _input_copied(folder: Path, request: JobRequest) -> Iterator[None]:
    """The job's own folder is not mounted: it may hold other files, or ones that the image's user cannot read."""
    try:
        folder.parent.mkdir(exist_ok=True)
        # The outer folder keeps others on this machine out, because those inside are open to any user.
        for own, mode in ((folder, 0o700), (folder / "input", 0o755), (folder / "output", 0o777)):
            own.mkdir()
            own.chmod(mode)
        for name in INPUT_FILES:
            copy = shutil.copyfile(request.suite.job_folder(request.job) / name, folder / "input" / name)
            copy.chmod(0o444)
            if file_digest(copy) != request.inputs.digests[name]:
                raise InputError(f"{name} changed after the suite was checked")
        yield
    finally:
        subprocess.run(removal(folder), capture_output=True, start_new_session=True)


def _crashed(code: int, container: Container, request: JobRequest) -> JobEnding:
    """An image may print a report, so its own words stay in the log."""
    log = f"see {request.folder / LOG_FILE}"
    if code == KILLED or NO_MEMORY.search(container.stderr.last_line):
        problem = f"it ran out of its {container.limits.memory_bytes / GIB:.3g} GiB of memory"
        return JobEnding(code, problem, f"{problem}; {log}")
    return JobEnding(code, f"it ended with exit code {code}", log)


def _write_log(path: Path, container: Container) -> None:
    errors = container.stderr.content
    # Only its owner may read the log, as it may hold reports.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as log:
        log.write(container.stdout.content + (STDERR_HEADING.encode() + errors if errors else b""))
