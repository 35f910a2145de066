"""Containers through the command of Podman, Docker or Apptainer, for machines with no socket, such as a cluster's."""

import json
import math
import os
import shlex
import subprocess
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dragon_baseline.benchmark.containers import engine
from dragon_baseline.benchmark.containers.engine import Container, ContainerEngine, EngineError, ImageFacts, LogTail
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, WorkerSlot
from dragon_baseline.drafts import file_digest
from dragon_baseline.errors import InputError, needs_extra

# Through these, a site or a user mounts folders into every container, and hands it variables.
LEAKY_VARIABLES = tuple(
    f"{program}{suffix}"
    for program in ("APPTAINER", "SINGULARITY")
    for suffix in ("_BIND", "_MOUNT", "_HOME", "_OVERLAY", "_FUSESPEC", "ENV_")
)
LAST_RESORT_SECONDS = 60  # This long after the time limit, Podman ends a container even if we are gone.


def choose_engine(command: str | None, *, with_gpus: bool) -> ContainerEngine:
    """`command` is such as `podman`, or `sudo podman run --cgroups=disabled`. Without one, the Docker API is used."""
    if command is None:
        with needs_extra("organiser"):
            from dragon_baseline.benchmark.containers.docker_api import DockerApi
        return DockerApi(with_gpus=with_gpus)
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--container-command: {error}") from None
    border = words.index("run") if "run" in words else len(words)
    program, options = words[:border], words[border + 1 :]
    program[:1] = [str(Path(word).absolute()) if "/" in word else word for word in program[:1]]
    for name in (Path(word).name for word in program):
        if name.startswith(("apptainer", "singularity")):
            return Apptainer(program, options)
        if name.startswith(("podman", "docker")):
            return DockerLikeCommand(program, options, is_podman=name.startswith("podman"))
    raise InputError("--container-command must name podman, docker or apptainer")


@dataclass(frozen=True)
class DockerLikeCommand(ContainerEngine):
    program: list[str]
    options: list[str]  # the user's own, of `run`
    is_podman: bool

    def inspect(self, image: str) -> ImageFacts | None:
        try:
            return ImageFacts.from_inspection(json.loads(self._call("image", "inspect", "--", image))[0])
        except EngineError as error:
            if any(phrase in str(error).lower() for phrase in ("no such image", "image not known")):
                return None
            raise

    def run(self, container: Container, worker: BenchmarkWorker) -> int:
        name, image = container.folder.name, container.image.reference
        with worker.cleanup.if_killed([*self.program, *self._removal(name)]):
            try:
                # The container is made first, so that this does not count against the job's time.
                options = [*self._run_options(container, worker.slot), *self.options]
                self._call("create", *options, image, *container.entrypoint[1:])
                # When memory runs out, Podman leaves a file `oom` in the folder that it was started in.
                code = _run_attached(
                    [*self.program, "start", "--attach", name], container, worker, cwd=container.folder
                )
                if code and self._call("container", "inspect", "--format={{.State.Status}}", name).strip() == "created":
                    # It never ran, so these are the engine's words.
                    raise EngineError(f"The container engine says: {container.stderr.last_line}")
                return code
            finally:
                self.remove(name)

    def _run_options(self, container: Container, slot: WorkerSlot) -> list[str]:
        limits, gpus = container.limits, slot.host_gpu
        options = [
            f"--name={container.folder.name}",
            "--pull=never",
            *_mount_options(container),
            f"--tmpfs=/tmp:{engine.tmp_options(is_podman=self.is_podman)}",
            "--network=none",
            "--ipc=private",
            "--cap-drop=ALL",
            *(f"--security-opt={option}" for option in engine.SECURITY_OPTIONS),
            f"--memory={limits.memory_bytes}",
            f"--memory-swap={limits.memory_bytes}",
            f"--shm-size={limits.memory_bytes // 2}",
            f"--pids-limit={limits.processes}",
            *(f"--ulimit={name}={most}:{most}" for name, most in limits.ulimits.items()),
            *(f"--env={name}={value}" for name, value in container.variables(slot).items()),
            *(f"--entrypoint={program}" for program in container.entrypoint[:1]),
            "--log-driver=none",
        ]
        if self.is_podman:
            options += ["--http-proxy=false", f"--timeout={math.ceil(limits.timeout) + LAST_RESORT_SECONDS}"]
            options += [f"--device=nvidia.com/gpu={gpu}" for gpu in (gpus.split(",") if gpus else [])]
        elif gpus:
            options.append(f'--gpus="device={gpus}"')
        if slot.cores and (not self.is_podman or os.geteuid() == 0):  # without root, Podman can seldom set them
            options.append(f"--cpuset-cpus={','.join(map(str, slot.cores))}")
        return options

    def remove(self, name: str) -> None:
        subprocess.run([*self.program, *self._removal(name)], capture_output=True, start_new_session=True)

    def load(self, archive: Path) -> None:
        self._call("load", "--quiet", f"--input={archive}")

    def untag(self, name: str) -> None:
        if self.inspect(name):
            self._call("image", "rm", "--", name)

    def _removal(self, name: str) -> list[str]:
        return ["rm", "--force", "--volumes", *(["--time=0"] if self.is_podman else []), name]

    def _call(self, *arguments: str) -> str:
        try:
            # It gets a session of its own, so that Ctrl-C does not end it halfway.
            result = subprocess.run(
                [*self.program, *arguments], capture_output=True, text=True, errors="replace", start_new_session=True
            )
        except OSError as error:
            raise EngineError(f"{self.program[0]}: {error.strerror}; check --container-command") from None
        if result.returncode:
            raise EngineError(f"The container engine says: {' '.join(result.stderr.split())}")
        return result.stdout


@dataclass(frozen=True)
class Apptainer(ContainerEngine):
    """Its image is a SIF file, and runs as the user who starts it."""

    program: list[str]
    options: list[str]  # the user's own, of `run`
    caveat = (
        "Apptainer limits only each process's memory, and not the number of processes. Slurm can limit a whole job."
    )

    def inspect(self, image: str) -> ImageFacts | None:
        path = Path(image).resolve()
        if not path.is_file():
            raise EngineError(f"{image}: no such file; make one with: apptainer build NAME.sif docker-archive:NAME.tar")
        return ImageFacts(f"sha256:{file_digest(path)}", str(path), path.stat().st_size)

    def run(self, container: Container, worker: BenchmarkWorker) -> int:
        limits, scratch = container.limits, container.folder / "scratch"
        scratch.mkdir(exist_ok=True)
        options = [
            "--containall",
            "--no-mount=hostfs,bind-paths,cwd",
            "--no-privs",
            "--no-eval",
            "--net",
            "--network=none",
            "--writable-tmpfs",
            f"--workdir={scratch}",
            *_mount_options(container),
            *(["--nv"] if worker.slot.gpu else []),
        ]
        environment = {name: value for name, value in os.environ.items() if not name.startswith(LEAKY_VARIABLES)}
        inside = {**container.environment, "CUDA_VISIBLE_DEVICES": worker.slot.gpu or ""}
        for prefix in ("APPTAINERENV_", "SINGULARITYENV_"):
            environment |= {prefix + name: value for name, value in inside.items()}
        # Apptainer's own limits need cgroups that a cluster's users seldom have. Slurm limits the job as a whole.
        limited = ["sh", "-c", f'ulimit -d {limits.memory_bytes // 1024} && exec "$@"', "sh"]
        action = "exec" if container.entrypoint else "run"
        command = [*self.program, "--silent", action, *options, *self.options, container.image.reference]
        return _run_attached([*limited, *command, *container.entrypoint], container, worker, env=environment)

    def remove(self, name: str) -> None:
        """A container is only its processes."""

    def load(self, archive: Path) -> None:
        raise EngineError("Apptainer cannot load an archive as the platform does; use Docker or Podman, or --no-run")

    def untag(self, name: str) -> None:
        """Nothing was loaded."""


def _mount_options(container: Container) -> list[str]:
    return [
        f"--mount=type=bind,source={source},destination={target}{',readonly' if read_only else ''}"
        for source, target, read_only in container.mounts
    ]


def _run_attached(command: Sequence[str], container: Container, worker: BenchmarkWorker, **options: Any) -> int:
    """Run an engine's command, and keep the end of what the container writes."""
    readers = []
    try:
        with worker.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
            for pipe, tail in ((process.stdout, container.stdout), (process.stderr, container.stderr)):
                readers.append(threading.Thread(target=_drain, args=(pipe, tail), daemon=True))
                readers[-1].start()
            return worker.wait(process.poll, container.limits.timeout, container.watch)
    except FileNotFoundError:
        raise EngineError(f"There is no command {command[0]!r} here; check --container-command") from None
    finally:
        for reader in readers:
            reader.join(2)


def _drain(pipe: IO[bytes], tail: LogTail) -> None:
    with pipe:
        tail.take(iter(lambda: pipe.read1(2**16), b""))  # type: ignore[attr-defined]
