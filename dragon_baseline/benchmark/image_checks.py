"""Would Grand Challenge accept this image, and run it? Each failure comes with a remedy."""

import contextlib
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dragon_baseline.benchmark.algorithm import LOG_FILE, Seat
from dragon_baseline.benchmark.archive import SUFFIXES, Archive, BadArchive, read_archive
from dragon_baseline.benchmark.audit import audit_suite
from dragon_baseline.benchmark.engines.base import GIB, Engine, EngineError, ImageFacts, Limits
from dragon_baseline.benchmark.image import STDERR_HEADING, Image
from dragon_baseline.benchmark.janitor import Janitor
from dragon_baseline.benchmark.orders import Order
from dragon_baseline.benchmark.records import JobRecord
from dragon_baseline.benchmark.untrusted import printable
from dragon_baseline.task.predictions import PREDICTIONS_FILE
from dragon_baseline.task.suite import Suite

MOST_BYTES = 10 * GIB
PLATFORM = "linux/amd64"
SHOWN_LOG_LINES = 15
SHRINK = "Move the weights into a model archive (export.sh --model), and leave caches out of the image"
ADD_USER = "Add to the Dockerfile: RUN useradd --create-home user, and then USER user"


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["passed", "warning", "failed", "skipped"]
    finding: str
    remedy: str | None = None
    log: tuple[str, ...] = ()


def check_archive(path: Path) -> tuple[Archive | None, Check]:
    try:
        archive = read_archive(path)
    except BadArchive as error:
        return None, Check("archive", "failed", str(error), error.remedy)
    if not path.name.endswith(SUFFIXES):
        return archive, Check("archive", "failed", "its name has the wrong ending", f"Use {' or '.join(SUFFIXES)}")
    return archive, Check("archive", "passed", "one image, as docker save writes it")


def check_facts(facts: ImageFacts, archive_bytes: int | None) -> list[Check]:
    return [_check_user(facts), _check_platform(facts), _check_command(facts), _check_size(facts, archive_bytes)]


def _check_user(facts: ImageFacts) -> Check:
    if facts.user is None:
        return Check("user", "skipped", "a SIF file has none")
    if facts.runs_as_root:
        return Check("user", "failed", "it runs as root" if facts.user else "USER is not set", ADD_USER)
    return Check("user", "passed", printable(facts.user, 100))


def _check_platform(facts: ImageFacts) -> Check:
    if facts.platform is None:
        return Check("architecture", "skipped", "not read from a SIF file")
    if facts.platform != PLATFORM:
        return Check("architecture", "failed", printable(facts.platform, 100), f"Build with --platform {PLATFORM}")
    return Check("architecture", "passed", PLATFORM)


def _check_command(facts: ImageFacts) -> Check:
    if facts.has_command:
        return Check("command", "passed", "it has a default command")
    remedy = 'The platform passes no arguments, so add a line such as ENTRYPOINT ["python", "process.py"]'
    return Check("command", "failed", "it has neither ENTRYPOINT nor CMD", remedy)


def _check_size(facts: ImageFacts, archive_bytes: int | None) -> Check:
    """Whether the platform counts before or after compression is not confirmed."""
    size = f"{facts.size_bytes / GIB:.2f} GiB unpacked"
    if archive_bytes is not None:
        size = f"{archive_bytes / GIB:.2f} GiB, and {size}"
        if archive_bytes > MOST_BYTES:
            return Check("size", "failed", f"{size}; the limit is 10 GiB", SHRINK)
    if facts.size_bytes > MOST_BYTES:
        return Check("size", "warning", f"{size}; the limit of 10 GiB may apply to that", SHRINK)
    return Check("size", "passed", size)


@contextlib.contextmanager
def loaded(archive: Archive, engine: Engine, scratch: Path, keep_as: str | None) -> Iterator[str]:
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


@dataclass(frozen=True)
class Trial:
    """How the short run is done."""

    engine: Engine
    seconds: float
    seat: Seat
    model_folder: Path | None


def check_run(name: str, trial: Trial, suite: Suite, janitor: Janitor) -> Check:
    """Run the first job of a synthetic suite. With no real report in it, the log can be shown."""
    # An image of this kit uses all the time that it is told of, so it is told less.
    job, told = suite.jobs()[0], {"DRAGON_TIME_LIMIT": str(max(5, trial.seconds / 2))}
    image = Image.named(name, trial.engine, Limits(timeout=trial.seconds), told, trial.model_folder)
    order = Order(suite, job, audit_suite(suite, [job])[job], image, suite.folder / "output").begin()
    record = order.carry_out(trial.seat, janitor, threading.Event())
    log = (order.folder / LOG_FILE).read_bytes() if (order.folder / LOG_FILE).exists() else b""
    lines = tuple(printable(line, 300) for line in log.decode(errors="replace").strip().splitlines()[-SHOWN_LOG_LINES:])
    if record.problem:
        finding = record.problem if record.exit_code else record.detail or record.problem
        return Check("run", "failed", finding, _remedy(record, log.decode(errors="replace")[-5000:]), lines)
    finding = f"valid predictions for {job} in {record.seconds:.0f} s, offline"
    if STDERR_HEADING in log:
        remedy = "The platform marks such a job with a warning; log to stdout, without progress bars"
        return Check("run", "warning", f"{finding}, but it wrote to stderr", remedy, lines)
    return Check("run", "passed", finding)


def _remedy(record: JobRecord, log: str) -> str:
    verdict = f"{record.problem} {record.detail}"
    remedies = [
        (verdict, ("unable to find user", "passwd file"), f"The image has no such user. {ADD_USER}"),
        (verdict, ("could not be run",), "Check that ENTRYPOINT or CMD names a program that the image's user can run"),
        (
            verdict,
            ("time limit",),
            "Make it faster or, if the phase allows more time, check with a longer --time-limit",
        ),
        (verdict, ("of memory",), "Use a smaller model or smaller batches"),
        (verdict, ("files to /output",), "Keep checkpoints and other scratch files in /tmp"),
        (verdict, ("bad predictions",), f"Write /output/{PREDICTIONS_FILE} as docs/formats.md describes"),
        (
            log,
            ("name resolution", "unreachable", "ConnectionError"),
            "There is no network; put all it needs in the image",
        ),
        (log, ("Permission denied", "Read-only"), "Write only to /output, /tmp and folders that the image's user owns"),
    ]
    found = (remedy for text, signs, remedy in remedies if any(sign in text for sign in signs))
    return next(found, "Mend the error in the log below; a job has no network, and must exit with code 0")
