"""Run a job with someone's image, blind and under the platform's limits."""

import contextlib
import os
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from dragon_baseline.benchmark.algorithm import LOG_FILE, Algorithm, Ending, OverLimit, Turn
from dragon_baseline.benchmark.digests import path_stamp
from dragon_baseline.benchmark.engines.base import GIB, Container, Engine, EngineError, ImageFacts, Limits, Tail
from dragon_baseline.benchmark.records import Identity
from dragon_baseline.benchmark.stage import STAGES_FOLDER, Stage, remove_folder
from dragon_baseline.benchmark.untrusted import MIB, BadOutput, read_untrusted
from dragon_baseline.errors import InputError
from dragon_baseline.pipeline.outcome import RUN_FILE
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import JobName, Suite

KILLED = 137  # the platform reads this exit code as out of memory
NO_MEMORY = re.compile(r"MemoryError|bad_alloc|(can't|cannot) allocate memory", re.IGNORECASE)
STDERR_HEADING = b"\n----- stderr -----\n"
UNLOCK_COMMAND, UNLOCK_SECONDS = ("chmod", "-R", "a+rwX", "/output"), 10


@dataclass(frozen=True)
class Image(Algorithm):
    name: str
    facts: ImageFacts
    engine: Engine
    limits: Limits
    environment: dict[str, str]
    model_folder: Path | None = None  # mounted as the platform mounts a model archive
    model_stamp: str | None = None

    @classmethod
    def named(
        cls, name: str, engine: Engine, limits: Limits, environment: dict[str, str], model_folder: Path | None = None
    ) -> Self:
        if not name or (facts := engine.inspect(name)) is None:
            raise InputError(f"There is no image {name!r}; build, pull or load it first")
        if model_folder is None:
            return cls(name, facts, engine, limits, environment)
        return cls(name, facts, engine, limits, environment, model_folder.resolve(), path_stamp(model_folder, "**/*"))

    @property
    def warnings(self) -> list[str]:
        as_root = "The image runs as root, which the platform refuses; see dragon check-image."
        return [*([as_root] if self.facts.runs_as_root else []), *filter(None, [self.engine.caveat])]

    def identity(self, suite: Suite, job: JobName) -> Identity:
        model = {"model_folder": self.model_stamp} if self.model_folder else {}
        settings = {**asdict(self.limits), **self.environment, **model}
        return Identity(name=self.name, digest=self.facts.digest, settings=settings)

    def run(self, turn: Turn) -> Ending:
        if turn.inputs.fault:
            return Ending(None, "its input could not be checked for labels", turn.inputs.fault)
        stage = Stage(turn.folder)
        container = Container(
            stage.name, self.facts, stage.folder, self.model_folder, self.limits, self.environment, stage.check_size
        )
        try:
            if stage.folder.exists():
                self._remove(stage.folder)
            with stage.set_up(turn):
                try:
                    code = self.engine.run(container, turn)
                finally:
                    _write_log(turn.folder / LOG_FILE, container)
                    if not stage.is_ours_to_handle():
                        self._unlock(container, turn)
                return self._crashed(code, container, turn) if code else _collect(stage, turn)
        except OverLimit as error:
            return Ending(None, str(error))
        except InputError as error:
            return Ending(None, "it could not be run", str(error))
        except OSError as error:
            return Ending(None, "it could not be run", f"{error.filename}: {error.strerror}")

    def sweep(self, output: Path) -> None:
        for folder in (output / STAGES_FOLDER).glob("dragon-*"):
            self._remove(folder)

    def _remove(self, stage_folder: Path) -> None:
        self.engine.remove(stage_folder.name)
        remove_folder(stage_folder)

    def _unlock(self, container: Container, turn: Turn) -> None:
        """Only the image's user can open up that user's files."""
        limits = replace(self.limits, timeout=UNLOCK_SECONDS)
        helper = replace(container, entrypoint=UNLOCK_COMMAND, limits=limits, stdout=Tail(), stderr=Tail())
        with contextlib.suppress(EngineError, OverLimit):
            self.engine.run(replace(helper, check=lambda: None), turn)

    def _crashed(self, code: int, container: Container, turn: Turn) -> Ending:
        """An image may print a report, so its own words stay in the log."""
        log = f"see {turn.folder / LOG_FILE}"
        if code == KILLED or NO_MEMORY.search(container.stderr.last_line):
            problem = f"it ran out of its {self.limits.memory_bytes / GIB:.3g} GiB of memory"
            return Ending(code, problem, f"{problem}; {log}")
        return Ending(code, f"it ended with exit code {code}", log)


def _collect(stage: Stage, turn: Turn) -> Ending:
    """Of all that the image wrote, only two plain files are kept."""
    with contextlib.suppress(BadOutput):
        _keep(stage.output / RUN_FILE, turn.folder, 16 * MIB)
    try:
        _keep(stage.output / PREDICTIONS_FILE, turn.folder, turn.most_bytes)
    except BadOutput as error:
        return Ending(0, f"bad predictions: {error}")
    return Ending(0)


def _keep(source: Path, folder: Path, most_bytes: int) -> None:
    draft = folder / f".{source.name}.tmp"
    draft.write_bytes(read_untrusted(source, most_bytes))
    draft.replace(folder / source.name)


def _write_log(path: Path, container: Container) -> None:
    errors = container.stderr.content
    # For our eyes only, as it may hold reports.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as log:
        log.write(container.stdout.content + (STDERR_HEADING + errors if errors else b""))
