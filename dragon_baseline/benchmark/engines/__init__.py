"""The ways to start a container: the Docker API, or the command of Podman, Docker or Apptainer."""

import shlex
from pathlib import Path

from dragon_baseline.benchmark.engines.apptainer import Apptainer
from dragon_baseline.benchmark.engines.base import Engine
from dragon_baseline.benchmark.engines.command import DockerLikeCommand
from dragon_baseline.errors import InputError, needs_extra


def choose_engine(command: str | None, *, with_gpus: bool) -> Engine:
    """`command` is such as `podman`, or `sudo podman run --cgroups=disabled`. Without one, the Docker API is used."""
    if command is None:
        with needs_extra("organiser"):
            from dragon_baseline.benchmark.engines.api import DockerApi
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
