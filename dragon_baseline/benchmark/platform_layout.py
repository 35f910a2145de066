"""Grand Challenge's `predictions.json`, which says where each job's output lies."""

from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from dragon_baseline.benchmark.outputs import size_limit
from dragon_baseline.benchmark.truth import Truth
from dragon_baseline.benchmark.untrusted import BadOutput, parse_untrusted, read_untrusted
from dragon_baseline.errors import InputError
from dragon_baseline.task.files import read_json
from dragon_baseline.task.suite import JobName

LIST_FILE = "predictions.json"
CONFIGURATION_SLUG, PREDICTIONS_SLUG = "nlp-task-configuration", "nlp-predictions-dataset"


class Socket(BaseModel):
    slug: str
    relative_path: str = ""


class Value(BaseModel):
    socket: Socket = Field(validation_alias=AliasChoices("socket", "interface"))
    value: Any = None  # None if it is stored as a file


class Configuration(BaseModel):
    task_name: str
    jobid: int


class PlatformJob(BaseModel):
    pk: str = Field(pattern=r"^[\w-]+$")
    status: str = "Succeeded"
    inputs: list[Value] = []
    outputs: list[Value] = []


@dataclass(frozen=True)
class Output:
    job: PlatformJob
    folder: Path

    def read(self, most_bytes: int) -> Any:
        if self.job.status != "Succeeded":
            raise BadOutput("it did not succeed")
        # A phase may have named the socket otherwise.
        outputs = [own for own in self.job.outputs if own.socket.slug == PREDICTIONS_SLUG] or self.job.outputs
        if len(outputs) != 1:
            raise BadOutput(f"it has no output {PREDICTIONS_SLUG}")
        path = self.folder / self.job.pk / "output" / outputs[0].socket.relative_path
        if not path.parent.resolve().is_relative_to(self.folder.resolve() / self.job.pk):
            raise BadOutput("its output lies outside its folder")
        if outputs[0].value is not None and not path.is_file():
            return outputs[0].value
        return parse_untrusted(read_untrusted(path, most_bytes))


def find_outputs(folder: Path, truths: dict[str, Truth]) -> dict[JobName, Output]:
    """Where the platform does not pass a job's configuration on, uids tell the task, and folds are just counted."""
    outputs: dict[JobName, Output] = {}
    unnamed = []
    for job in sorted(_read_list(folder / LIST_FILE), key=lambda job: job.pk):
        name = _configured_name(job)
        if name is None:
            unnamed.append(Output(job, folder))
        elif name in outputs:
            raise InputError(f"{LIST_FILE}: the jobs {outputs[name].job.pk} and {job.pk} are both {name}")
        else:
            outputs[name] = Output(job, folder)
    for output in unnamed:
        task = _task_by_uids(output, truths)
        outputs[next(name for fold in count() if (name := JobName(task, fold)) not in outputs)] = output
    return outputs


def _read_list(path: Path) -> list[PlatformJob]:
    try:
        return TypeAdapter(list[PlatformJob]).validate_python(read_json(path))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, fault['loc'])) or 'the file'}: {fault['msg']}") from None


def _configured_name(job: PlatformJob) -> JobName | None:
    value = next((own.value for own in job.inputs if own.socket.slug == CONFIGURATION_SLUG), None)
    if value is None:
        return None
    try:
        configuration = Configuration.model_validate(value)
    except ValidationError:
        raise InputError(f"{LIST_FILE}: job {job.pk}: its configuration lacks 'task_name' or 'jobid'") from None
    return JobName(configuration.task_name, configuration.jobid % 10)


def _task_by_uids(output: Output, truths: dict[str, Truth]) -> str:
    try:
        records = output.read(max(map(size_limit, truths.values())))
    except BadOutput as error:
        raise BadOutput(f"job {output.job.pk}: {error}") from None
    records = [record for record in records if isinstance(record, dict)] if isinstance(records, list) else []
    uids = {str(uid) for record in records if isinstance(uid := record.get("uid"), str | int)}
    tasks = [task for task, truth in truths.items() if truth.labels.keys() == uids]
    if len(tasks) > 1:
        tasks = [task for task in tasks if truths[task].label_type.value in records[0]]
    if len(tasks) != 1:
        raise BadOutput(f"job {output.job.pk}: it has no configuration, and its uids are those of {len(tasks)} tasks")
    return tasks[0]
