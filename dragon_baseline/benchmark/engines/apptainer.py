"""Containers through Apptainer. An image is a SIF file, and runs as the user who starts it."""

import os
from dataclasses import dataclass
from pathlib import Path

from dragon_baseline.benchmark.algorithm import Turn
from dragon_baseline.benchmark.digests import file_digest
from dragon_baseline.benchmark.engines.attached import run_attached
from dragon_baseline.benchmark.engines.base import Container, Engine, EngineError, ImageFacts

# Through these, a site or a user mounts folders into every container, and hands it variables.
LEAKY_VARIABLES = tuple(
    f"{program}{suffix}"
    for program in ("APPTAINER", "SINGULARITY")
    for suffix in ("_BIND", "_MOUNT", "_HOME", "_OVERLAY", "_FUSESPEC", "ENV_")
)


@dataclass(frozen=True)
class Apptainer(Engine):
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

    def run(self, container: Container, turn: Turn) -> int:
        limits, scratch = container.limits, container.stage / "scratch"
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
            *container.mount_options,
            *(["--nv"] if turn.seat.gpu else []),
        ]
        environment = {name: value for name, value in os.environ.items() if not name.startswith(LEAKY_VARIABLES)}
        inside = {**container.environment, "CUDA_VISIBLE_DEVICES": turn.seat.gpu or ""}
        for prefix in ("APPTAINERENV_", "SINGULARITYENV_"):
            environment |= {prefix + name: value for name, value in inside.items()}
        # Apptainer's own limits need cgroups that a cluster's users seldom have. Slurm limits the job as a whole.
        limited = ["sh", "-c", f'ulimit -d {limits.memory_bytes // 1024} && exec "$@"', "sh"]
        action = "exec" if container.entrypoint else "run"
        command = [*self.program, "--silent", action, *options, *self.options, container.image.reference]
        return run_attached([*limited, *command, *container.entrypoint], container, turn, env=environment)

    def remove(self, name: str) -> None:
        """A container is only its processes."""

    def load(self, archive: Path) -> None:
        raise EngineError("Apptainer cannot load an archive as the platform does; use Docker or Podman, or --no-run")

    def untag(self, name: str) -> None:
        """Nothing was loaded."""
