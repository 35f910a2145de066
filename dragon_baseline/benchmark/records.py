"""`job.json`, which says what ran, on which input and how it ended, and the digests that identify those."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel

from dragon_baseline.benchmark.untrusted import MIB, one_line, parse_untrusted
from dragon_baseline.drafts import file_digest
from dragon_baseline.files import write_json
from dragon_baseline.learners import LEARNERS

RECORD_FILE = "job.json"
RUN_FILE, MOST_RUN_BYTES = "run.json", 16 * MIB  # The kit writes this one itself, also inside an image.
LARGEST_HASHED_FILE = 16 * MIB  # Larger files, such as weights, are stamped by their size and date.
Line = Annotated[str, AfterValidator(one_line)]


class AlgorithmIdentity(BaseModel, frozen=True):
    """What is run. A finished job is repeated if the digest or the settings change, but not for a new name."""

    name: Line
    digest: Line  # of the image, or of the installed kit's code
    settings: dict[str, Any]


class JobRecord(BaseModel, frozen=True):
    format_version: Literal[1] = 1
    job: str
    status: Literal["finished", "failed"]
    problem: Line | None = None  # fit to be published
    detail: Line | None = None  # may name a path or a uid
    lost_learners: list[str] = []  # of a job that finished, but not with all that it was meant to train
    exit_code: int | None = None  # None if the job was ended from outside, or never began
    attempt: int = 1
    algorithm: AlgorithmIdentity
    inputs: dict[str, str]  # SHA-256 by file name
    fingerprint: str
    predictions: str | None = None  # SHA-256
    started: datetime
    ended: datetime
    seconds: float
    peak_bytes: int | None = None
    host: str | None = None
    gpu: str | None = None
    slurm_job: str | None = None

    @property
    def outcome(self) -> str:
        if self.status == "finished":
            return f"finished but {describe_loss(self.lost_learners)}" if self.lost_learners else "finished"
        code = f" with exit code {self.exit_code}" if self.exit_code else ""
        return f"failed{code}: {self.detail or self.problem}"

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD_FILE, self.model_dump(mode="json"), indent=1)


def lost_learners_in(run_file: bytes) -> list[str]:
    """Names that are not the kit's own are not passed on, because an image could have put a report there."""
    run = parse_untrusted(run_file)
    lost = run.get("lost_learners") if isinstance(run, dict) else None
    names = lost if isinstance(lost, list) else []
    return sorted({name if isinstance(name, str) and name in LEARNERS else "other" for name in names})


def describe_loss(lost_learners: Sequence[str]) -> str:
    return f"lost the learner{'s' * (len(lost_learners) > 1)} {' and '.join(lost_learners)}"


def value_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def path_stamp(path: Path, pattern: str = "*") -> str | None:
    """A digest that changes with a file, or with the matching files of a folder. None if the path is missing."""
    try:
        files = [file for file in path.glob(pattern) if file.is_file()] if path.is_dir() else [path]
        return value_digest({str(file.relative_to(path)): _file_stamp(file) for file in files})
    except OSError:
        return None


def _file_stamp(file: Path) -> object:
    status = file.stat()
    return file_digest(file) if status.st_size <= LARGEST_HASHED_FILE else [status.st_size, status.st_mtime_ns]
