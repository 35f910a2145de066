"""One entry's results: a folder, or a zip file, that holds a folder `<task>-fold<k>` for each job."""

import zipfile
import zlib
from pathlib import Path

from dragon_baseline.benchmark.records import MOST_RUN_BYTES, RECORD_FILE, RUN_FILE, JobRecord, lost_learners_in
from dragon_baseline.benchmark.untrusted import MIB, BadOutput, check_size, one_line, read_untrusted
from dragon_baseline.errors import InputError
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JOB_NAME, JobName, jobs_in

MOST_ZIP_BYTES, MOST_ZIP_FILES = 2 * 2**30, 100_000
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, ValueError)


def open_results(path: Path) -> "Results":
    if not path.exists():
        raise InputError(f"{path}: no such folder or file")
    if path.is_dir():
        return Results(path)
    if not is_zip(path):
        raise InputError(f"{path}: expected a folder or a .zip file, with a folder <task>-fold<k> for each job")
    return ZippedResults(path)


def is_zip(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".zip"


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path

    def jobs(self) -> list[JobName]:
        return jobs_in(self.path)

    def read(self, job: JobName, name: str, most_bytes: int) -> bytes:
        return read_untrusted(self.path / str(job) / name, most_bytes)

    def record(self, job: JobName) -> JobRecord | None:
        """None if there is no record, or none that this version can read."""
        try:
            return JobRecord.model_validate_json(self.read(job, RECORD_FILE, MIB))
        except ValueError:
            return None

    def lost_learners(self, job: JobName) -> list[str]:
        try:
            return lost_learners_in(self.read(job, RUN_FILE, MOST_RUN_BYTES))
        except BadOutput:  # Only this kit writes a run.json.
            return []


class ZippedResults(Results):
    """Nothing is unpacked onto the disk. The jobs' folders may lie inside other folders."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if path.stat().st_size > MOST_ZIP_BYTES:
            raise InputError(
                f"{path}: larger than the limit of {MOST_ZIP_BYTES // 2**30} GiB; zip only the predictions"
            )
        try:
            self._zip = zipfile.ZipFile(path)
        except ZIP_ERRORS:
            raise InputError(f"{path}: it is cut short or damaged, or not a zip file") from None
        if len(self._zip.infolist()) > MOST_ZIP_FILES:
            raise InputError(f"{path}: holds more than {MOST_ZIP_FILES:,} files; zip only the predictions")
        self._jobs: set[JobName] = set()
        self._members: dict[tuple[JobName, str], zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            # Some tools on Windows write backslashes, and macOS adds a folder with a twin of each file.
            *folders, name = member.filename.replace("\\", "/").split("/")
            if not folders or "__MACOSX" in folders or not (match := JOB_NAME.fullmatch(folders[-1])):
                continue
            job = JobName(match[1], int(match[2]))
            self._jobs.add(job)
            if (
                name in (PREDICTIONS_FILE, RECORD_FILE, RUN_FILE)
                and self._members.setdefault((job, name), member) != member
            ):
                raise InputError(
                    f"{path}: holds {one_line(str(job), 200)}/{name} twice; zip one set of results at a time"
                )

    def jobs(self) -> list[JobName]:
        return sorted(self._jobs)

    def read(self, job: JobName, name: str, most_bytes: int) -> bytes:
        if (member := self._members.get((job, name))) is None:
            raise BadOutput("the file is missing")
        check_size(member.file_size, most_bytes)
        if member.flag_bits & 1:
            raise BadOutput("the zip file has a password; zip it again without one")
        # With the other methods, Python cannot limit how much a few bytes unpack to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadOutput("the zip file uses an unusual compression; zip it again with the usual one, Deflate")
        try:
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)
        except ZIP_ERRORS:
            raise BadOutput("the zip file is damaged") from None
