"""The command that checks an image before it is uploaded or run."""

import contextlib
import re
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dragon_baseline.benchmark import image_checks
from dragon_baseline.benchmark.archive import SAVE_AGAIN, SUFFIXES, Archive
from dragon_baseline.benchmark.engines import choose_engine
from dragon_baseline.benchmark.engines.apptainer import Apptainer
from dragon_baseline.benchmark.engines.base import Engine, EngineError
from dragon_baseline.benchmark.image_checks import Check, Trial
from dragon_baseline.benchmark.janitor import Janitor
from dragon_baseline.benchmark.runner import on_termination
from dragon_baseline.benchmark.seats import make_seats
from dragon_baseline.benchmark.stage import check_model_folder, removal
from dragon_baseline.benchmark.untrusted import printable
from dragon_baseline.cli.benchmark import LONGEST_SECONDS, ContainerCommand, ModelFolder, check_range, refuse_on_windows
from dragon_baseline.errors import InputError
from dragon_baseline.synthetic.suite import write_suite
from dragon_baseline.synthetic.tasks import choose_tasks
from dragon_baseline.synthetic.writer import Language
from dragon_baseline.task.suite import Suite
from dragon_baseline.task.table import task_table

TASK, CASES = next(iter(task_table())), 40  # by a real task's name, as an image may know no others

commands = Typer()


@commands.command()
def check_image(
    image: Annotated[str, Argument(metavar="IMAGE_OR_ARCHIVE", help="An image's name, or a file from docker save.")],
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For the short run.")] = 120,
    gpu: Annotated[str | None, Option(metavar="ID", help="Give the short run this GPU.")] = None,
    no_run: Annotated[bool, Option("--no-run", help="Skip the run. An archive then needs no engine.")] = False,
    keep_as: Annotated[
        str | None, Option(metavar="NAME", help="Leave an archive's image loaded, by this name.")
    ] = None,
    model_folder: ModelFolder = None,
    container_command: ContainerCommand = None,
) -> None:
    """Tell whether Grand Challenge would accept an image and run it."""
    refuse_on_windows()
    check_range("--time-limit", time_limit, 5, LONGEST_SECONDS)
    path = Path(image)
    is_archive = path.is_file() and path.suffix != ".sif"
    if not is_archive and image.endswith((*SUFFIXES, ".tgz")):
        raise InputError(f"{image}: no such file")
    if keep_as is not None and (no_run or not is_archive):
        raise InputError("--keep-as works only with an archive, and without --no-run")
    if keep_as is not None and not re.fullmatch(r"[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?", keep_as):
        raise InputError("--keep-as takes an image's name in lower case, such as team-a or team-a:2")
    if model_folder:
        check_model_folder(model_folder)
    (seat,) = make_seats(1, [gpu] if gpu else [], None)
    engine = None if is_archive and no_run else choose_engine(container_command, with_gpus=bool(gpu))
    if is_archive and isinstance(engine, Apptainer):
        raise InputError("Apptainer cannot load an archive as the platform does; use Docker or Podman, or --no-run")
    trial = Trial(engine, time_limit, seat, model_folder) if engine and not no_run else None

    checks: list[Check] = []
    for check in _checks(path if is_archive else image, engine, trial, keep_as):
        checks.append(check)
        _print(check)
    if failed := [check.name for check in checks if check.status == "failed"]:
        print(f"\nThe platform would refuse this image or fail its jobs. Mend: {', '.join(failed)}.")
        raise Exit(1)
    print("\nThe platform should accept this image, but it has not been run." if no_run else "\nThe image is ready.")


def _checks(image: Path | str, engine: Engine | None, trial: Trial | None, keep_as: str | None) -> Iterator[Check]:
    archive = None
    if isinstance(image, Path):
        archive, check = image_checks.check_archive(image)
        yield check
        if archive is None:
            return
        checks = image_checks.check_facts(archive.facts, archive.path.stat().st_size)
    elif engine and image and (facts := engine.inspect(image)):
        yield Check("archive", "skipped", "this is an image; check the file that you upload as well")
        checks = image_checks.check_facts(facts, None)
    else:
        raise InputError(f"There is no file and no image {image!r}")
    yield from checks
    if trial is None:
        yield Check("run", "skipped", "as asked")
    elif any(check.status == "failed" and check.name in ("architecture", "command") for check in checks):
        yield Check("run", "skipped", "mend the above first")
    else:
        yield _run(archive or str(image), trial, keep_as)


def _run(image: Archive | str, trial: Trial, keep_as: str | None) -> Check:
    with contextlib.ExitStack() as stack:
        stack.enter_context(on_termination(signal.default_int_handler))
        janitor = stack.enter_context(contextlib.closing(Janitor()))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dragon-", ignore_cleanup_errors=True)))
        stack.enter_context(janitor.if_killed(removal(scratch)))
        if isinstance(image, Archive):
            trial.engine.inspect(image.facts.digest)  # an engine that does not answer is not the archive's fault
            try:
                image = stack.enter_context(image_checks.loaded(image, trial.engine, scratch, keep_as))
            except EngineError as error:
                return Check("run", "failed", f"it cannot be loaded. {printable(str(error))}", SAVE_AGAIN)
        suite = Suite(scratch)
        tasks = choose_tasks(Language.DUTCH, like_dragon=True, names=[TASK])
        write_suite(suite, tasks, cases=CASES, folds=[0], length=0.3)
        return image_checks.check_run(image, trial, suite, janitor)


def _print(check: Check) -> None:
    print(f"{check.name:<14}{check.status:<9}{check.finding}", flush=True)
    if check.remedy:
        print(f"{'':<23}{check.remedy}.")
    for line in check.log:
        print(f"{'':<23}| {line}")
