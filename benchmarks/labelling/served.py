"""Start `dragon label` as a user would, and talk to it as the page does."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Client:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        links = (re.search(r"http://(127\.0\.0\.1:\d+)/#\w+\.(\S+)", line) for line in process.stdout)
        address, token = next(filter(None, links)).groups()
        self.process, self._connection = process, http.client.HTTPConnection(address)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def ask(self, path: str, **body: Any) -> Any:
        self._connection.request(
            "POST" if body else "GET", f"/api/{path}", json.dumps(body) if body else None, self._headers
        )
        response = self._connection.getresponse()
        content = json.load(response)
        if response.status != 200:
            raise RuntimeError(content["error"])
        return content


@contextmanager
def serve(*arguments: object) -> Iterator[Client]:
    command = [sys.executable, "-m", "dragon_baseline", "label", *map(str, arguments), "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield Client(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)  # with its trainer
