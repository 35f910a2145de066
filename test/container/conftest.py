import subprocess
import tempfile
from pathlib import Path

import pytest
from suites import build_constant_image, wait_until


@pytest.fixture(scope="session")
def constant_image():
    return build_constant_image()


@pytest.fixture(scope="session")
def podman_service():
    """The Docker API, on a socket of our own."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "podman.sock")
        with subprocess.Popen(["podman", "system", "service", "--time=0", f"unix://{socket}"], cwd=folder) as service:
            try:
                wait_until(socket.exists)
                yield f"unix://{socket}"
            finally:
                service.kill()


@pytest.fixture(params=["api", "command"])
def engine(request, podman_service, monkeypatch):
    """The options for each way to reach Podman."""
    monkeypatch.setenv("DOCKER_HOST", podman_service)
    return [] if request.param == "api" else ["--container-command", "podman"]
