"""A suite: `input/<task>-fold<k>/` for each job, `ground-truth/<task>.json`, and perhaps `scoring.json`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from dragon_baseline.errors import InputError
from dragon_baseline.task.files import read_json
from dragon_baseline.task.labels import Metric

JOB_NAME = re.compile(r"(.+)-fold(\d+)")


class ScoringEntry(BaseModel, extra="forbid"):
    metric: Metric | None = None
    epsilon: float | None = Field(default=None, gt=0)


@dataclass(frozen=True, order=True)
class JobName:
    task: str
    fold: int

    def __str__(self) -> str:
        return f"{self.task}-fold{self.fold}"


@dataclass(frozen=True)
class Suite:
    folder: Path

    def job_folder(self, job: JobName) -> Path:
        return self.folder / "input" / str(job)

    def truth_file(self, task: str) -> Path:
        return self.folder / "ground-truth" / f"{task}.json"

    @property
    def scoring_file(self) -> Path:
        return self.folder / "scoring.json"

    def scoring(self, task: str) -> ScoringEntry:
        return self._scoring.get(task, ScoringEntry())

    @cached_property
    def _scoring(self) -> dict[str, ScoringEntry]:
        if not self.scoring_file.exists():
            return {}
        try:
            return TypeAdapter(dict[str, ScoringEntry]).validate_python(read_json(self.scoring_file))
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{self.scoring_file}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None

    def jobs(self, *, tasks: Sequence[str] = (), folds: Sequence[int] = ()) -> list[JobName]:
        jobs = jobs_in(self.folder / "input")
        if not jobs:
            raise InputError(f"{self.folder}: not a suite, as it has no folders input/<task>-fold<k>")
        return select_jobs(jobs, tasks=tasks, folds=folds)


def jobs_in(folder: Path) -> list[JobName]:
    matches = (JOB_NAME.fullmatch(path.name) for path in folder.glob("*-fold*") if path.is_dir())
    return sorted(JobName(match[1], int(match[2])) for match in matches if match)


def select_jobs(jobs: Sequence[JobName], *, tasks: Sequence[str], folds: Sequence[int]) -> list[JobName]:
    """A task is given by its name, or by a part of it that no other task has."""
    names = sorted({job.task for job in jobs})
    wanted = set()
    for part in tasks:
        matching = [part] if part in names else [name for name in names if part.lower() in name.lower()]
        if len(matching) != 1:
            raise InputError(f"{part!r} matches {len(matching)} tasks; choose from {', '.join(matching or names)}")
        wanted.update(matching)
    selected = [job for job in jobs if not tasks or job.task in wanted]
    if missing := sorted(set(folds) - {job.fold for job in selected}):
        raise InputError(f"There is no job of fold {missing[0]}")
    return [job for job in selected if not folds or job.fold in folds]
