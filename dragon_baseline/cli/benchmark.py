"""The command that runs a suite: with the installed kit or an image, on this machine or on a cluster."""

import math
import os
import signal
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from dragon_baseline.benchmark.algorithm import Algorithm
from dragon_baseline.benchmark.audit import audit_suite
from dragon_baseline.benchmark.engines import choose_engine
from dragon_baseline.benchmark.engines.base import GIB, PLATFORM_GIB, PLATFORM_PROCESSES, PLATFORM_SECONDS, Limits
from dragon_baseline.benchmark.image import Image
from dragon_baseline.benchmark.kit import InstalledKit
from dragon_baseline.benchmark.orders import Order
from dragon_baseline.benchmark.runner import claim, on_termination, run_here
from dragon_baseline.benchmark.scoring import score_jobs
from dragon_baseline.benchmark.seats import make_seats
from dragon_baseline.benchmark.slurm import Cluster, Request, refuse_if_queued
from dragon_baseline.benchmark.stage import check_model_folder, check_mountable
from dragon_baseline.cli import options
from dragon_baseline.cli.display import show_messages
from dragon_baseline.cli.suites import report
from dragon_baseline.errors import InputError
from dragon_baseline.files import prepare_output
from dragon_baseline.log import logger
from dragon_baseline.pipeline.preparation import check_learners
from dragon_baseline.settings import load_settings
from dragon_baseline.task.suite import Suite

METRICS_FILE = "metrics.json"
SLURM_CPUS, SLURM_SPARE_MINUTES, SLURM_SPARE_MIB = 4, 5, 1024
INTERRUPTED = 130
LONGEST_SECONDS = 30 * 24 * 3600

ContainerCommand = Annotated[
    str | None,
    Option(
        metavar="COMMAND", help="Start containers with podman, docker or apptainer, and not through the Docker API."
    ),
]
ModelFolder = Annotated[
    Path | None, Option(metavar="FOLDER", help="The image's unpacked model archive, to mount at /opt/ml/model.")
]
Gpus = Annotated[list[str] | None, Option(metavar="IDS", help="Such as 0,1, or all. Each parallel job gets its own.")]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="End a job then, unannounced.  [default for an image: --time-limit, else 1200]"),
]

commands = Typer()


@commands.command()
def benchmark(
    folder: options.SuiteFolder,
    output: Annotated[Path, Argument(help="Gets a folder for each job.")],
    tasks: options.Tasks = None,
    folds: options.Folds = None,
    time_limit: options.TimeLimit = None,
    model: options.Models = None,
    learners: options.Learners = None,
    metric: options.MetricName = None,
    epsilon: options.Epsilon = None,
    llm: options.Llm = None,
    llm_url: options.LlmUrl = None,
    guideline: options.Guideline = None,
    settings: options.SettingsFile = None,
    plan: options.PlanFile = None,
    jobs: Annotated[
        int | None, Option(min=1, max=10_000, metavar="N", help="How many at once.  [default: 1, or one for each GPU]")
    ] = None,
    gpus: Gpus = None,
    cpus: Annotated[
        int | None, Option(min=1, metavar="N", help="Cores for each job.  [default: an equal share; 4 on Slurm]")
    ] = None,
    timeout: Timeout = None,
    again: Annotated[bool, Option("--again", help="Repeat finished jobs too.")] = False,
    image: Annotated[str | None, Option(metavar="NAME", help="Run this image, blind, and not the kit.")] = None,
    memory: Annotated[
        float | None, Option(metavar="GIB", help="For each job of an image or on Slurm.  [default: 15]")
    ] = None,
    processes: Annotated[
        int | None, Option(min=1, metavar="N", help="Processes and threads for each job of an image.  [default: 256]")
    ] = None,
    model_folder: ModelFolder = None,
    container_command: ContainerCommand = None,
    slurm: Annotated[bool, Option("--slurm", help="Send the jobs to a Slurm cluster, as an array.")] = False,
    slurm_partition: Annotated[str | None, Option(metavar="NAME", help="[default: the cluster's]")] = None,
    slurm_gpus: Annotated[int | None, Option(min=0, metavar="N", help="For each job.  [default: 0]")] = None,
    slurm_time: Annotated[
        int | None, Option(min=1, metavar="MINUTES", help="For each job.  [default: its limit and 5 more]")
    ] = None,
    slurm_option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Any other option of sbatch. Can repeat.")
    ] = None,
) -> None:
    """Run each job of a suite, then score them. The same command resumes a run that was cut short."""
    refuse_on_windows()
    _only_with("--image", image, processes=processes, model_folder=model_folder, container_command=container_command)
    _only_with("--image or --slurm", image or slurm, memory=memory)
    _only_with("--slurm", slurm, slurm_partition=slurm_partition, slurm_gpus=slurm_gpus, slurm_time=slurm_time)
    _only_with("--slurm", slurm, slurm_option=slurm_option)
    if slurm and gpus:
        raise InputError("--gpus names this machine's GPUs; ask a cluster for them with --slurm-gpus")
    check_range("--timeout", timeout, 1, LONGEST_SECONDS)
    check_range("--memory", memory, 0.01, 100_000)
    training: dict[str, Any] = {"time_limit": time_limit, "model": model, "learners": learners, "metric": metric}
    training |= {"epsilon": epsilon, "llm": llm, "llm_url": llm_url, "guideline": guideline}
    memory_bytes = round((memory or PLATFORM_GIB) * GIB)

    algorithm: Algorithm
    if image is not None:
        _only_with("the installed kit", False, settings=settings, plan=plan, llm_url=llm_url, guideline=guideline)
        check_range("--time-limit", time_limit, 1, LONGEST_SECONDS)
        check_mountable(output)
        if model_folder:
            check_model_folder(model_folder, folder / "input", folder / "ground-truth", output)
        limits = Limits(float(timeout or time_limit or PLATFORM_SECONDS), memory_bytes, processes or PLATFORM_PROCESSES)
        engine = choose_engine(container_command or ("podman" if slurm else None), with_gpus=bool(gpus))
        algorithm = Image.named(image, engine, limits, _as_variables(training), model_folder)
        seconds = limits.timeout
    else:
        chosen = load_settings(settings, **training)
        check_learners(chosen)  # a wrong setting should not fail every job in turn
        flags = _as_flags({**training, "settings": settings, "plan": plan})
        algorithm, seconds = InstalledKit.configured(flags, chosen, plan, timeout), timeout or chosen.time_limit

    suite = Suite(folder)
    names = suite.jobs(tasks=options.listed(tasks), folds=options.listed_folds(folds))
    with show_messages():
        if slurm:
            minutes = slurm_time or math.ceil(seconds / 60) + SLURM_SPARE_MINUTES
            mib = math.ceil(memory_bytes / 2**20) + (SLURM_SPARE_MIB if image else 0)
            request = Request(minutes, cpus or SLURM_CPUS, mib, slurm_gpus, slurm_partition, jobs, slurm_option or [])
            cluster = Cluster(output, request)
        else:
            seats = make_seats(jobs, options.listed(gpus), cpus)
        for warning in algorithm.warnings:
            logger.warning(warning)
        inputs = audit_suite(suite, names)
        orders = [Order(suite, name, inputs[name], algorithm, output) for name in names]
        prepare_output(output)
        try:
            with on_termination(signal.default_int_handler), claim(output) as janitor:
                (output / METRICS_FILE).unlink(missing_ok=True)
                if slurm:
                    cluster.run(orders, again=again)
                else:
                    refuse_if_queued(output)
                    algorithm.sweep(output)
                    run_here(orders, seats, janitor, again=again)
        except KeyboardInterrupt:
            logger.info(f"Stopped. The same command{' without --again' if again else ''} resumes this run.")
            raise Exit(INTERRUPTED) from None
    records = {order.job: record for order in orders if (record := order.record())}
    report(score_jobs(suite, output, names), output / METRICS_FILE, records)


def refuse_on_windows() -> None:
    if os.name == "nt":
        raise InputError("This needs Linux or macOS; on Windows, use WSL")


def check_range(flag: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:  # unlike typer's check, this one refuses NaN
        raise InputError(f"{flag} must be between {least:g} and {most:,}")


def _only_with(what: str, is_given: object, **flags: object) -> None:
    if not is_given and (name := next((name for name, value in flags.items() if value is not None), None)):
        raise InputError(f"--{name.replace('_', '-')} works only with {what}")


def _as_flags(values: dict[str, Any]) -> list[str]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items() if value is not None}
    return [f"--{name.replace('_', '-')}={item}" for name, items in lists.items() for item in items]


def _as_variables(values: dict[str, Any]) -> dict[str, str]:
    """An image built from this kit follows these. Another one ignores them."""
    given = {f"DRAGON_{name.upper()}": value for name, value in values.items() if value is not None}
    return {name: ",".join(value) if isinstance(value, list) else str(value) for name, value in given.items()}
