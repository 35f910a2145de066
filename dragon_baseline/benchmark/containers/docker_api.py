"""Containers through the Docker SDK, on Docker or on Podman's service."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit

from dragon_baseline.benchmark.containers import engine
from dragon_baseline.benchmark.containers.engine import Container, ContainerEngine, EngineError, ImageFacts
from dragon_baseline.benchmark.run.worker import BenchmarkWorker, WorkerSlot

REQUEST_SECONDS = 600  # loading an image takes minutes


class DockerApi(ContainerEngine):
    def __init__(self, *, with_gpus: bool) -> None:
        with _connect("auto") as api:
            self._version = api.api_version  # asking takes Podman up to a second, so that is done once
            self._is_podman = any("Podman" in part["Name"] for part in api.version().get("Components", []))
            facts = api.info()
        if with_gpus and self._is_podman:  # it would ignore the request, and the jobs would run on the CPU
            raise EngineError("Podman's socket cannot be relied on for GPUs; use --container-command podman")
        # Docker Desktop's cores are those of a virtual machine, and not ours.
        self._can_pin = bool(facts.get("CPUSet")) and "Desktop" not in facts.get("OperatingSystem", "")
        if not facts.get("MemoryLimit"):
            raise EngineError("The container engine cannot limit memory; without root, that takes cgroups v2")

    def inspect(self, image: str) -> ImageFacts | None:
        with _connect(self._version) as api, contextlib.suppress(NotFound):
            return ImageFacts.from_inspection(api.inspect_image(image))
        return None

    def run(self, container: Container, worker: BenchmarkWorker) -> int:
        name = container.folder.name

        def poll() -> int | None:
            state = api.inspect_container(name)["State"]
            return state["ExitCode"] if state["Status"] in ("exited", "stopped", "dead") else None

        removal = [sys.executable, "-m", __name__, name, self._version]
        with worker.cleanup.if_killed(removal), _connect(self._version) as api:
            try:
                api.create_container(
                    container.image.reference,
                    name=name,
                    entrypoint=list(container.entrypoint) or None,
                    environment=container.variables(worker.slot),
                    use_config_proxy=False,
                    host_config=api.create_host_config(**self._host_options(container, worker.slot)),
                )
                api.start(name)
                return worker.wait(poll, container.limits.timeout, container.watch)
            finally:
                with contextlib.suppress(APIError):  # it has ended already, or never began
                    api.kill(name)
                with contextlib.suppress(APIError):
                    container.stdout.take(api.logs(name, stderr=False, stream=True, follow=False))
                    container.stderr.take(api.logs(name, stdout=False, stream=True, follow=False))
                remove_container(name, self._version)

    def _host_options(self, container: Container, slot: WorkerSlot) -> dict[str, Any]:
        limits = container.limits
        options = {
            "mounts": [Mount(target, str(source), "bind", read_only) for source, target, read_only in container.mounts],
            "tmpfs": {"/tmp": engine.tmp_options(is_podman=self._is_podman)},
            "network_mode": "none",
            "ipc_mode": "private",
            "cap_drop": ["ALL"],
            "security_opt": list(engine.SECURITY_OPTIONS),
            "mem_limit": limits.memory_bytes,
            "memswap_limit": limits.memory_bytes,
            "shm_size": limits.memory_bytes // 2,
            "pids_limit": limits.processes,
            "ulimits": [Ulimit(name=name, soft=most, hard=most) for name, most in limits.ulimits.items()],
            "log_config": LogConfig(type="json-file", config={"max-size": "8m"}),
        }
        if slot.cores and self._can_pin:
            options["cpuset_cpus"] = ",".join(map(str, slot.cores))
        if slot.gpu:
            options["device_requests"] = [DeviceRequest(device_ids=[slot.gpu], capabilities=[["gpu"]])]
        return options

    def remove(self, name: str) -> None:
        remove_container(name, self._version)

    def load(self, archive: Path) -> None:
        with _connect(self._version) as api, archive.open("rb") as content:
            for message in api.load_image(content):
                if "error" in message:
                    raise EngineError(message["error"])

    def untag(self, name: str) -> None:
        with _connect(self._version) as api, contextlib.suppress(NotFound):
            api.remove_image(name)


def remove_container(name: str, version: str) -> None:
    with _connect(version) as api, contextlib.suppress(NotFound):
        with contextlib.suppress(APIError):  # or Podman would wait ten seconds for it to stop
            api.kill(name)
        api.remove_container(name, v=True, force=True)


@contextlib.contextmanager
def _connect(version: str) -> Iterator[Any]:
    """Each use gets a connection of its own, because jobs run in threads."""
    try:
        with contextlib.closing(docker.from_env(version=version, timeout=REQUEST_SECONDS)) as client:
            yield client.api
    except APIError as error:
        raise EngineError(f"The container engine says: {error.explanation}") from None
    except (DockerException, OSError):
        raise EngineError(
            "No container engine answers. Start Docker and check that you may use it, "
            "name an engine's socket in DOCKER_HOST, or use --container-command podman"
        ) from None


if __name__ == "__main__":  # The cleanup process removes a container this way.
    remove_container(*sys.argv[1:])
