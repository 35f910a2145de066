"""A long run goes on where it stopped."""

import pytest

from dragon_baseline.answers.progress import Progress, Worker
from dragon_baseline.errors import InputError


class Capitals(Worker):
    chunk_size = 2

    def __init__(self):
        self.seen = []

    def work(self, units):
        self.seen += units
        return [unit.upper() for unit in units]


@pytest.fixture
def result(tmp_path):
    """Its run was killed after two reports, while it wrote the third."""
    with pytest.raises(KeyboardInterrupt), Progress(tmp_path / "result.csv", "key") as progress:
        progress.work_through(Capitals(), "ab", total=3)
        raise KeyboardInterrupt
    progress.path.write_bytes(progress.path.read_bytes() + b'[2, "')
    return tmp_path / "result.csv"


@pytest.mark.parametrize(("key", "left"), [("key", ["c"]), ("another key", ["a", "b", "c"])])
def test_only_the_same_request_goes_on_after_a_kill(result, key, left):
    with Progress(result, key) as progress:
        progress.work_through(worker := Capitals(), "abc", total=3)
        assert list(progress.records()) == ["A", "B", "C"]
    assert worker.seen == left
    assert list(result.parent.iterdir()) == []


def test_two_runs_cannot_write_one_result(result):
    with Progress(result, "key"), pytest.raises(InputError, match="another run"), Progress(result, "key"):
        pass


def test_the_time_left_is_told(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("dragon_baseline.answers.progress.FIRST_NOTE_SECONDS", 0)
    with caplog.at_level("INFO", "dragon_baseline"), Progress(tmp_path / "result.csv", "key") as progress:
        progress.work_through(Capitals(), "abcdefgh", total=8)
    assert caplog.messages == ["Done: 4 of 8 reports, with about 1 min to go"]
