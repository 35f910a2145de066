"""The commands that run a suite or an image: benchmark and check-image."""

import math
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from dragon_baseline.benchmark.containers import checks
from dragon_baseline.benchmark.containers.commands import choose_engine
from dragon_baseline.benchmark.containers.engine import (
    GIB,
    PLATFORM_GIB,
    PLATFORM_PROCESSES,
    PLATFORM_SECONDS,
    ContainerLimits,
)
from dragon_baseline.benchmark.containers.image import Image, check_model_folder, check_mountable
from dragon_baseline.benchmark.run.kit import InstalledKit
from dragon_baseline.benchmark.run.runner import METRICS_FILE, run_suite
from dragon_baseline.benchmark.run.slurm import Cluster, slurm_parameters
from dragon_baseline.benchmark.run.worker import WorkerSlot, make_slots
from dragon_baseline.benchmark.scoring.scores import score_jobs
from dragon_baseline.cli import options
from dragon_baseline.cli.display import print_lines, show_messages
from dragon_baseline.cli.suites import report
from dragon_baseline.errors import InputError
from dragon_baseline.log import logger
from dragon_baseline.pipeline.preparation import check_each_task
from dragon_baseline.settings import load_settings
from dragon_baseline.task.suite import Suite

SLURM_CPUS, SLURM_SPARE_MINUTES, SLURM_SPARE_MIB = 4, 5, 1024
INTERRUPTED = 130
LONGEST_SECONDS = 30 * 24 * 3600

ContainerCommand = Annotated[
    str | None, Option(metavar="COMMAND", help="podman, docker or apptainer, to use in place of the Docker API.")
]
ModelFolder = Annotated[
    Path | None, Option(metavar="FOLDER", help="The image's unpacked model archive, to mount at /opt/ml/model.")
]
Gpus = Annotated[
    list[str] | None, Option(metavar="IDS", help="The GPUs to use, such as 0,1 or all. Each parallel job gets its own.")
]
Timeout = Annotated[
    float | None,
    Option(
        metavar="SECONDS", help="End and fail a job after this long.  [default for an image: --time-limit, else 1200]"
    ),
]

commands = Typer()


@commands.command()
@options.trains
def benchmark(
    folder: options.SuiteFolder,
    output: Annotated[Path, Argument(help="Folder for the results, with a folder for each job.")],
    flags: options.SettingFlags,
    tasks: options.Tasks = None,
    folds: options.Folds = None,
    plan: options.PlanFile = None,
    jobs: Annotated[
        int | None,
        Option(min=1, max=10_000, metavar="N", help="How many jobs run at once.  [default: 1, or one for each GPU]"),
    ] = None,
    gpus: Gpus = None,
    cpus: Annotated[
        int | None, Option(min=1, metavar="N", help="Cores for each job.  [default: an equal share; 4 on Slurm]")
    ] = None,
    timeout: Timeout = None,
    again: Annotated[bool, Option("--again", help="Repeat finished jobs too.")] = False,
    image: Annotated[str | None, Option(metavar="NAME", help="Run this image, and not the installed kit.")] = None,
    memory: Annotated[
        float | None, Option(metavar="GIB", help="Memory for each job of an image or on Slurm.  [default: 15]")
    ] = None,
    processes: Annotated[
        int | None, Option(min=1, metavar="N", help="Processes and threads for each job of an image.  [default: 256]")
    ] = None,
    model_folder: ModelFolder = None,
    container_command: ContainerCommand = None,
    slurm: Annotated[bool, Option("--slurm", help="Send the jobs to a Slurm cluster, as an array.")] = False,
    slurm_partition: Annotated[
        str | None, Option(metavar="NAME", help="The partition to use.  [default: the cluster's]")
    ] = None,
    slurm_gpus: Annotated[int | None, Option(min=0, metavar="N", help="GPUs for each job.  [default: 0]")] = None,
    slurm_time: Annotated[
        int | None, Option(min=1, metavar="MINUTES", help="Time for each job.  [default: its limit and 5 more]")
    ] = None,
    slurm_option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Any other option of sbatch. Can repeat.")
    ] = None,
) -> None:
    """Run each job of a suite, then score them. The same command resumes a run that was cut short."""
    _refuse_on_windows()
    _only_with("--image", image, processes=processes, model_folder=model_folder, container_command=container_command)
    _only_with("--image or --slurm", image or slurm, memory=memory)
    _only_with("--slurm", slurm, slurm_partition=slurm_partition, slurm_gpus=slurm_gpus, slurm_time=slurm_time)
    _only_with("--slurm", slurm, slurm_option=slurm_option)
    if slurm and gpus:
        raise InputError("--gpus names this machine's GPUs; ask a cluster for them with --slurm-gpus")
    _check_range("--timeout", timeout, 1, LONGEST_SECONDS)
    _check_range("--memory", memory, 0.01, 100_000)
    memory_bytes = round((memory or PLATFORM_GIB) * GIB)

    suite = Suite(folder)
    algorithm: Image | InstalledKit
    if image is not None:
        on_this_machine = {name: flags.values.get(name) for name in ("llm_url", "guideline", "guideline_folder")}
        _only_with("the installed kit", False, settings=flags.file, plan=plan, **on_this_machine)
        # A wrong setting is refused now. The time limit is left out, as an image may be given less than the kit needs.
        load_settings(**{name: value for name, value in flags.values.items() if name != "time_limit"})
        time_limit = flags.values.get("time_limit")
        time_limit = flags.load().time_limit if isinstance(time_limit, str) else time_limit
        _check_range("--time-limit", time_limit, 1, LONGEST_SECONDS)
        check_mountable(output)
        if model_folder:
            check_model_folder(model_folder, folder / "input", folder / "ground-truth", output)
        seconds = float(timeout or time_limit or PLATFORM_SECONDS)
        limits = ContainerLimits(seconds, memory_bytes, processes or PLATFORM_PROCESSES)
        engine = choose_engine(container_command or ("podman" if slurm else None), with_gpus=bool(gpus))
        algorithm = Image(image, engine, limits, _as_variables(flags.values), model_folder)
    else:
        chosen = flags.load_by_task()
        check_each_task(chosen)  # A wrong setting should not fail every job in turn.
        chosen.check_names({job.task for job in suite.jobs()})
        algorithm = InstalledKit.configured(flags.values, chosen, flags.file, plan, timeout)
        seconds = timeout or max(own.time_limit for own in [chosen.general, *chosen.by_task.values()])

    names = suite.jobs(tasks=options.listed(tasks), folds=options.listed_folds(folds))
    where: Cluster | list[WorkerSlot]
    if slurm:
        minutes = slurm_time or math.ceil(seconds / 60) + SLURM_SPARE_MINUTES
        mib = math.ceil(memory_bytes / 2**20) + (SLURM_SPARE_MIB if image else 0)
        asked = slurm_parameters(
            minutes, cpus or SLURM_CPUS, mib, slurm_gpus, slurm_partition, jobs, slurm_option or []
        )
        where = Cluster(output, asked)
    else:
        where = make_slots(jobs, options.listed(gpus), cpus)
    with show_messages():
        for warning in algorithm.warnings if isinstance(algorithm, Image) else []:
            logger.warning(warning)
        if image is not None and not (gpus or slurm_gpus or "device" in flags.values):
            logger.info("The jobs get no GPU, so an image of this kit is told to use the CPU.")
        try:
            records = run_suite(suite, names, algorithm, output, where, again=again)
        except KeyboardInterrupt:
            logger.info(f"Stopped. The same command{' without --again' if again else ''} resumes this run.")
            raise Exit(INTERRUPTED) from None
    report(score_jobs(suite, output, names), output / METRICS_FILE, records)


@commands.command()
def check_image(
    image: Annotated[str, Argument(metavar="IMAGE_OR_ARCHIVE", help="An image's name, or a file from docker save.")],
    time_limit: Annotated[float, Option(metavar="SECONDS", help="The time for the short run.")] = 120,
    gpu: Annotated[str | None, Option(metavar="ID", help="Give the short run this GPU.")] = None,
    no_run: Annotated[bool, Option("--no-run", help="Skip the run. An archive then needs no engine.")] = False,
    keep_as: Annotated[
        str | None, Option(metavar="NAME", help="Leave an archive's image loaded, by this name.")
    ] = None,
    model_folder: ModelFolder = None,
    container_command: ContainerCommand = None,
) -> None:
    """Tell whether Grand Challenge would accept an image and run it."""
    _refuse_on_windows()
    _check_range("--time-limit", time_limit, 5, LONGEST_SECONDS)
    seconds, failed = None if no_run else time_limit, []
    for check in checks.check_image(
        image, seconds=seconds, gpu=gpu, keep_as=keep_as, model_folder=model_folder, command=container_command
    ):
        print_lines(f"{check.name:<14}{check.status:<9}{check.finding}")
        if check.remedy:
            print(f"{'':<23}{check.remedy}.")
        for line in check.log:
            print(f"{'':<23}| {line}")
        if check.status == "failed":
            failed.append(check.name)
    if failed:
        print(f"\nThe platform would refuse this image or fail its jobs. Mend: {', '.join(failed)}.")
        raise Exit(1)
    print("\nThe platform should accept this image, but it has not been run." if no_run else "\nThe image is ready.")


def _refuse_on_windows() -> None:
    if os.name == "nt":
        raise InputError("This needs Linux or macOS; on Windows, use WSL")


def _check_range(flag: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:  # unlike typer's check, this one refuses NaN
        raise InputError(f"{flag} must be between {least:g} and {most:,}")


def _only_with(what: str, is_given: object, **flags: object) -> None:
    if not is_given and (name := next((name for name, value in flags.items() if value is not None), None)):
        raise InputError(f"--{name.replace('_', '-')} works only with {what}")


def _as_variables(values: dict[str, Any]) -> dict[str, str]:
    """An image built from this kit follows these. Another one ignores them."""
    given = {f"DRAGON_{name.upper()}": value for name, value in values.items() if value is not None}
    return {name: ",".join(value) if isinstance(value, list) else str(value) for name, value in given.items()}
