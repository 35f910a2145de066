"""What every engine does: describe an image, and run it cut off from all but its own folders."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from dragon_baseline.benchmark.run.worker import BenchmarkWorker, WorkerSlot
from dragon_baseline.errors import InputError

GIB = 2**30
LOG_BYTES = 2**20  # the end of each stream is kept
PLATFORM_SECONDS, PLATFORM_GIB, PLATFORM_PROCESSES = 1200, 15, 256
LARGEST_ULIMIT = 32768  # Podman lowers its own limit on processes to the number of pids, which can be this low.
SECURITY_OPTIONS = ("no-new-privileges", "label=disable")  # SELinux would bar the mounts


class EngineError(InputError):
    """The engine failed, or could not start the image. The message is the engine's and not the image's."""


@dataclass(frozen=True)
class ContainerLimits:
    timeout: float = PLATFORM_SECONDS
    memory_bytes: int = PLATFORM_GIB * GIB
    processes: int = PLATFORM_PROCESSES

    @property
    def ulimits(self) -> dict[str, int]:
        """The platform limits `data`. Podman forgets its own values of the others as soon as one is given."""
        import resource  # Windows lacks this module, and the other commands must still start there.

        kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
        ours = {name: resource.getrlimit(kind)[1] for name, kind in kinds.items()}
        allowed = {name: most if 0 < most < LARGEST_ULIMIT else LARGEST_ULIMIT for name, most in ours.items()}
        return {"data": self.memory_bytes, **allowed}


@dataclass(frozen=True)
class ImageFacts:
    digest: str
    reference: str  # starts this very image, even if its name is given to another meanwhile
    size_bytes: int
    user: str | None = None  # None where the format has no user
    platform: str | None = None
    has_command: bool = True

    @classmethod
    def from_inspection(cls, found: dict[str, Any]) -> Self:
        config, digest = found.get("Config") or {}, f"sha256:{found['Id'].removeprefix('sha256:')}"
        platform = f"{found.get('Os')}/{found.get('Architecture')}"
        has_command = bool(config.get("Entrypoint") or config.get("Cmd"))
        return cls(digest, digest, found.get("Size") or 0, (config.get("User") or "").strip(), platform, has_command)

    @property
    def runs_as_root(self) -> bool:
        name = None if self.user is None else self.user.partition(":")[0]
        return name is not None and (name == "root" or not name.strip("+0"))


class LogTail:
    """The end of a stream, however long that is."""

    def __init__(self) -> None:
        self.content = bytearray()

    def take(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.content += chunk
            del self.content[:-LOG_BYTES]

    @property
    def last_line(self) -> str:
        return self.content.decode(errors="replace").strip().rpartition("\n")[2]


@dataclass(frozen=True)
class Container:
    folder: Path  # holds `input` and `output`, and gives the container its name
    image: ImageFacts
    model_folder: Path | None
    limits: ContainerLimits
    environment: dict[str, str]
    watch: Callable[[], None]  # is called while it runs, and raises to end it
    entrypoint: tuple[str, ...] = ()  # in place of the image's own command
    stdout: LogTail = field(default_factory=LogTail)
    stderr: LogTail = field(default_factory=LogTail)

    @property
    def mounts(self) -> list[tuple[Path, str, bool]]:
        """For each mount, its source, its target, and whether it is read-only."""
        model = [(self.model_folder, "/opt/ml/model", True)] if self.model_folder else []
        return [(self.folder / "input", "/input", True), (self.folder / "output", "/output", False), *model]

    def variables(self, slot: WorkerSlot) -> dict[str, str]:
        # Where NVIDIA's runtime is the default, an image could otherwise ask for every GPU.
        return {**self.environment, "NVIDIA_VISIBLE_DEVICES": slot.host_gpu or "void"}


class ContainerEngine(ABC):
    caveat: ClassVar[str | None] = None  # where it falls short of the limits

    @abstractmethod
    def inspect(self, image: str) -> ImageFacts | None:
        """None if there is no such image. Nothing is ever pulled."""

    @abstractmethod
    def run(self, container: Container, worker: BenchmarkWorker) -> int:
        """Give the exit code. However this ends, the container is gone and its streams are filled."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """End and remove a container, if it exists."""

    @abstractmethod
    def load(self, archive: Path) -> None:
        """Load an uncompressed image archive."""

    @abstractmethod
    def untag(self, name: str) -> None:
        """Remove an image's name, and the image if it has no other."""


def tmp_options(*, is_podman: bool) -> str:
    """On the platform `/tmp` starts empty, but Podman would copy in what the image has there."""
    return "rw,exec,mode=1777" + (",notmpcopyup" if is_podman else "")
