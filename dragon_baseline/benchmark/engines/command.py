"""Containers through the `podman` or `docker` command, for machines with no socket, such as a cluster's nodes."""

import json
import math
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from dragon_baseline.benchmark.algorithm import Turn
from dragon_baseline.benchmark.engines.attached import run_attached
from dragon_baseline.benchmark.engines.base import (
    SECURITY_OPTIONS,
    Container,
    Engine,
    EngineError,
    ImageFacts,
    tmp_options,
    variables,
)

LAST_RESORT_SECONDS = 60  # after the time limit, Podman ends a container even if we and the janitor are gone


@dataclass(frozen=True)
class DockerLikeCommand(Engine):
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

    def run(self, container: Container, turn: Turn) -> int:
        name, image = container.name, container.image.reference
        with turn.janitor.if_killed([*self.program, *self._removal(name)]):
            try:
                # In two steps, so that making the container does not count against the job's time.
                self._call(
                    "create", *self.run_options(container, turn), *self.options, image, *container.entrypoint[1:]
                )
                # When memory runs out, Podman leaves a file `oom` in the folder that it was started in.
                code = run_attached([*self.program, "start", "--attach", name], container, turn, cwd=container.stage)
                if code and self._call("container", "inspect", "--format={{.State.Status}}", name).strip() == "created":
                    # It never ran, so these are the engine's words.
                    raise EngineError(f"The container engine says: {container.stderr.last_line}")
                return code
            finally:
                self.remove(name)

    def run_options(self, container: Container, turn: Turn) -> list[str]:
        limits, seat, gpus = container.limits, turn.seat, turn.seat.gpu_of_machine
        options = [
            f"--name={container.name}",
            "--pull=never",
            *container.mount_options,
            f"--tmpfs=/tmp:{tmp_options(is_podman=self.is_podman)}",
            "--network=none",
            "--ipc=private",
            "--cap-drop=ALL",
            *(f"--security-opt={option}" for option in SECURITY_OPTIONS),
            f"--memory={limits.memory_bytes}",
            f"--memory-swap={limits.memory_bytes}",
            f"--shm-size={limits.memory_bytes // 2}",
            f"--pids-limit={limits.processes}",
            *(f"--ulimit={name}={most}:{most}" for name, most in limits.ulimits.items()),
            *(f"--env={name}={value}" for name, value in variables(container, turn).items()),
            *(f"--entrypoint={program}" for program in container.entrypoint[:1]),
            "--log-driver=none",
        ]
        if self.is_podman:
            options += ["--http-proxy=false", f"--timeout={math.ceil(limits.timeout) + LAST_RESORT_SECONDS}"]
            options += [f"--device=nvidia.com/gpu={gpu}" for gpu in (gpus.split(",") if gpus else [])]
        elif gpus:
            options.append(f'--gpus="device={gpus}"')
        if seat.cores and (not self.is_podman or os.geteuid() == 0):  # without root, Podman can seldom set them
            options.append(f"--cpuset-cpus={','.join(map(str, seat.cores))}")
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
            # In a session of its own, so that Ctrl-C does not end it halfway.
            result = subprocess.run(
                [*self.program, *arguments], capture_output=True, text=True, errors="replace", start_new_session=True
            )
        except OSError as error:
            raise EngineError(f"{self.program[0]}: {error.strerror}; check --container-command") from None
        if result.returncode:
            raise EngineError(f"The container engine says: {' '.join(result.stderr.split())}")
        return result.stdout
