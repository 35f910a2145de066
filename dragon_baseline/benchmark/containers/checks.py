"""Would Grand Challenge accept this image, and run it? Each failure comes with a remedy."""

import contextlib
import re
import signal
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dragon_baseline.benchmark.containers.archive import SAVE_AGAIN, SUFFIXES, BadArchive, ImageArchive, read_archive
from dragon_baseline.benchmark.containers.commands import Apptainer, choose_engine
from dragon_baseline.benchmark.containers.engine import GIB, ContainerEngine, ContainerLimits, EngineError, ImageFacts
from dragon_baseline.benchmark.containers.image import Image, check_model_folder
from dragon_baseline.benchmark.records import describe_loss
from dragon_baseline.benchmark.run.audit import audit_suite
from dragon_baseline.benchmark.run.cleanup import Cleanup, removal
from dragon_baseline.benchmark.run.job import LOG_FILE, STDERR_HEADING, JobRequest
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, WorkerSlot, make_slots, on_termination
from dragon_baseline.benchmark.untrusted import one_line
from dragon_baseline.errors import InputError
from dragon_baseline.synthetic.suite import write_suite
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import Suite

MOST_BYTES = 10 * GIB
PLATFORM = "linux/amd64"
CASES, SHOWN_LOG_LINES = 40, 15
SHRINK = "Move the weights into a model archive (export.sh --model), and leave caches out of the image"
ADD_USER = "Add to the Dockerfile: RUN useradd --create-home user, and then USER user"
# A failed run gets the first remedy whose pattern is found, in its record or else in its log.
RECORD_REMEDIES = {
    "unable to find user|passwd file": f"The image has no such user. {ADD_USER}",
    "could not be run": "Check that ENTRYPOINT or CMD names a program that the image's user can run",
    "time limit": "Make it faster or, if the phase allows more time, check with a longer --time-limit",
    "of memory": "Use a smaller model or smaller batches",
    "files to /output": "Keep checkpoints and other scratch files in /tmp",
    "bad predictions": f"Write /output/{PREDICTIONS_FILE} as docs/formats.md describes",
}
LOG_REMEDIES = {
    "name resolution|unreachable|ConnectionError": "There is no network; put all it needs in the image",
    "Permission denied|Read-only": "Write only to /output, /tmp and folders that the image's user owns",
    "": "Mend the error in the log below; a job has no network, and must exit with code 0",
}


@dataclass(frozen=True)
class ImageCheck:
    name: str
    status: Literal["passed", "warning", "failed", "skipped"]
    finding: str
    remedy: str | None = None
    log: tuple[str, ...] = ()


def check_image(
    name: str,
    *,
    seconds: float | None,
    gpu: str | None,
    keep_as: str | None,
    model_folder: Path | None,
    command: str | None,
) -> Iterator[ImageCheck]:
    """Check an image or an archive, step by step. `seconds` is the limit of a short run, and None skips that run."""
    path = Path(name)
    is_archive = path.is_file() and path.suffix != ".sif"
    if not is_archive and name.endswith((*SUFFIXES, ".tgz")):
        raise InputError(f"{name}: no such file")
    if keep_as is not None and not (seconds and is_archive):
        raise InputError("--keep-as works only with an archive, and without --no-run")
    if keep_as is not None and not re.fullmatch(r"[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?", keep_as):
        raise InputError("--keep-as takes an image's name in lower case, such as team-a or team-a:2")
    if model_folder:
        check_model_folder(model_folder)
    (slot,) = make_slots(1, [gpu] if gpu else [], None)
    engine = None if is_archive and not seconds else choose_engine(command, with_gpus=bool(gpu))
    if is_archive and isinstance(engine, Apptainer):
        engine.load(path)  # It cannot, and says so before the archive takes its time to be read.

    archive = None
    if is_archive:
        try:
            archive = read_archive(path)
        except BadArchive as error:
            yield ImageCheck("archive", "failed", str(error), error.remedy)
            return
        if name.endswith(SUFFIXES):
            yield ImageCheck("archive", "passed", "one image, as docker save writes it")
        else:
            yield ImageCheck("archive", "failed", "its name has the wrong ending", f"Use {' or '.join(SUFFIXES)}")
        checks = list(check_facts(archive.facts, path.stat().st_size))
    elif engine and name and (facts := engine.inspect(name)):
        yield ImageCheck("archive", "skipped", "this is an image; check the file that you upload as well")
        checks = list(check_facts(facts, None))
    else:
        raise InputError(f"There is no file and no image {name!r}")
    yield from checks
    if not (engine and seconds):
        yield ImageCheck("run", "skipped", "as asked")
    elif any(check.status == "failed" and check.name in ("architecture", "command") for check in checks):
        yield ImageCheck("run", "skipped", "mend the above first")
    else:
        yield _check_run(archive or name, engine, seconds, slot, model_folder, keep_as)


def check_facts(facts: ImageFacts, archive_bytes: int | None) -> Iterator[ImageCheck]:
    if facts.user is None:
        yield ImageCheck("user", "skipped", "a SIF file has none")
    elif facts.runs_as_root:
        yield ImageCheck("user", "failed", "it runs as root" if facts.user else "USER is not set", ADD_USER)
    else:
        yield ImageCheck("user", "passed", one_line(facts.user, 100))

    if facts.platform is None:
        yield ImageCheck("architecture", "skipped", "not read from a SIF file")
    elif facts.platform != PLATFORM:
        yield ImageCheck("architecture", "failed", one_line(facts.platform, 100), f"Build with --platform {PLATFORM}")
    else:
        yield ImageCheck("architecture", "passed", PLATFORM)

    if facts.has_command:
        yield ImageCheck("command", "passed", "it has a default command")
    else:
        remedy = 'The platform passes no arguments, so add a line such as ENTRYPOINT ["python", "process.py"]'
        yield ImageCheck("command", "failed", "it has neither ENTRYPOINT nor CMD", remedy)

    # It is not confirmed whether the platform counts the size before or after compression.
    packed = "" if archive_bytes is None else f"{archive_bytes / GIB:.2f} GiB, and "
    size = f"{packed}{facts.size_bytes / GIB:.2f} GiB unpacked"
    if (archive_bytes or 0) > MOST_BYTES:
        yield ImageCheck("size", "failed", f"{size}; the limit is 10 GiB", SHRINK)
    elif facts.size_bytes > MOST_BYTES:
        yield ImageCheck("size", "warning", f"{size}; the limit of 10 GiB may apply to that", SHRINK)
    else:
        yield ImageCheck("size", "passed", size)


def _check_run(
    source: ImageArchive | str,
    engine: ContainerEngine,
    seconds: float,
    slot: WorkerSlot,
    model_folder: Path | None,
    keep_as: str | None,
) -> ImageCheck:
    """Run one synthetic job. With no real report in it, the log can be shown."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(on_termination(signal.default_int_handler))
        cleanup = stack.enter_context(contextlib.closing(Cleanup()))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dragon-", ignore_cleanup_errors=True)))
        stack.enter_context(cleanup.if_killed(removal(scratch)))
        if isinstance(source, ImageArchive):
            engine.inspect(source.facts.digest)  # An engine that does not answer is not the archive's fault.
            try:
                source = stack.enter_context(_loaded(source, engine, scratch, keep_as))
            except EngineError as error:
                return ImageCheck("run", "failed", f"it cannot be loaded. {one_line(str(error))}", SAVE_AGAIN)
        # The job has the name of a real task, because an image may know no others.
        suite, tasks = Suite(scratch), choose_tasks(Language.DUTCH, like_dragon=True)[:1]
        (job,) = write_suite(suite, tasks, cases=CASES, folds=[0], length=0.3)
        # An image of this kit uses all the time that it is told of, so it is told less.
        told = {"DRAGON_TIME_LIMIT": str(max(5, seconds / 2))}
        image = Image(source, engine, ContainerLimits(timeout=seconds), told, model_folder)
        request = JobRequest(suite, job, audit_suite(suite, [job])[job], image, scratch / "output").begin()
        record = request.run(BenchmarkWorker(slot, cleanup))
        log_file = request.folder / LOG_FILE
        log = log_file.read_bytes().decode(errors="replace") if log_file.exists() else ""

    lines = tuple(one_line(line, 300) for line in log.strip().splitlines()[-SHOWN_LOG_LINES:])
    if record.problem:
        finding = record.problem if record.exit_code else record.detail or record.problem
        sources = ((RECORD_REMEDIES, f"{record.problem} {record.detail}"), (LOG_REMEDIES, log[-5000:]))
        remedy = next(own for known, text in sources for pattern, own in known.items() if re.search(pattern, text))
        return ImageCheck("run", "failed", finding, remedy, lines)
    finding = f"valid predictions for {job} in {record.seconds:.0f} s, offline{'' if slot.gpu else ', with no GPU'}"
    if record.lost_learners:
        remedy = "Run dragon doctor in the image. If the learner only ran out of time, check with a longer --time-limit"
        return ImageCheck("run", "warning", f"{finding}, but it {describe_loss(record.lost_learners)}", remedy, lines)
    if STDERR_HEADING in log:
        remedy = "The platform marks such a job with a warning; log to stdout, without progress bars"
        return ImageCheck("run", "warning", f"{finding}, but it wrote to stderr", remedy, lines)
    return ImageCheck("run", "passed", finding)


@contextlib.contextmanager
def _loaded(archive: ImageArchive, engine: ContainerEngine, scratch: Path, keep_as: str | None) -> Iterator[str]:
    """Give a name by which the engine knows the archive's image. The archive's own names are never used."""
    if keep_as is None and engine.inspect(archive.facts.digest):
        yield archive.facts.digest
        return
    name = keep_as or f"localhost/dragon-check-{uuid.uuid4().hex[:12]}"
    name += "" if ":" in name.rpartition("/")[2] else ":latest"
    copy = scratch / "image.tar"
    try:
        archive.copy_as(name, copy)
        engine.load(copy)
        copy.unlink()
        yield name
    finally:
        if keep_as is None:
            with contextlib.suppress(EngineError):
                engine.untag(name)
