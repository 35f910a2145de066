import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dragon_baseline.cli import app
from dragon_baseline.errors import InputError


class Desk:
    """A folder to work in, and the `dragon` command in this process."""

    def write(self, name, rows):
        if isinstance(rows, str):
            Path(name).write_text(rows, encoding="utf-8")
            return
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list({column: 0 for row in rows for column in row}))
            writer.writeheader()
            writer.writerows(rows)

    def read(self, name):
        with Path(name).open(encoding="utf-8-sig", newline="") as file:
            return list(map(json.loads, file) if name.endswith(".jsonl") else csv.DictReader(file))

    def run(self, command, exit_code=0):
        outcome = CliRunner().invoke(app, command, catch_exceptions=False)
        assert outcome.exit_code == exit_code, outcome.output
        return outcome.output

    def refusal(self, command):
        with pytest.raises(InputError) as error:
            self.run(command)
        assert "\n" not in str(error.value)
        return str(error.value)

    def scores(self, arguments):
        self.run(f"evaluate {arguments} --json scores.json")
        return json.loads(Path("scores.json").read_text())


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Desk()
