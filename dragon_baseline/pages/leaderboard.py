"""The leaderboard as a page, and the wording that it shares with the terminal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dragon_baseline.benchmark.scoring.leaderboard import Gap, Leaderboard, LeaderboardEntry
from dragon_baseline.metrics.intervals import Estimate
from dragon_baseline.pages.page import write_page


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def covering(cls, estimates: Iterable[Estimate | None], *also: float) -> Self:
        """An axis of at most six round steps that holds every interval."""
        values = [*also, *(v for own in estimates if own for v in (own.low, own.value, own.high))] or [0, 1]
        low, high = min(values), max(values)
        sizes = (factor * 10.0**power for power in range(-3, 3) for factor in (1, 2, 5))
        step = next(size for size in sizes if math.ceil(high / size) - math.floor(low / size) <= 6)
        last = math.ceil(high / step - 1e-9)
        first = min(math.floor(low / step + 1e-9), last - 1)
        return cls([round(index * step, 3) for index in range(first, last + 1)])

    def place(self, value: float, left: float, width: float) -> float:
        return round(left + width * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)


def write_leaderboard(path: Path, board: Leaderboard, suite_name: str) -> None:
    by_task = {task.name: [e.tasks[task.name] for e in board.entries if task.name in e.tasks] for task in board.tasks}
    write_page(
        path,
        "leaderboard.html",
        private=False,  # it is made to be published
        board=board,
        suite=suite_name,
        conclusion=conclusion(board),
        score_axis=Axis.covering(entry.overall for entry in board.ranked),
        gap_axis=Axis.covering((entry.gap for entry in board.ranked), 0),
        task_axis=Axis.covering((own for estimates in by_task.values() for own in estimates), 0, 1),
        best={task: max((own.value for own in estimates), default=None) for task, estimates in by_task.items()},
        interval=interval,
        p_value=p_value,
        loss_note=loss_note,
    )


def conclusion(board: Leaderboard) -> str:
    if not board.ranked:
        return "No entry has a score for every job, so none is ranked."
    leader, *others = board.ranked
    if not others:
        return f"{leader.name} is the only entry with a score for every job."
    if close := [entry.name for entry in others if entry.gap and not entry.gap.is_clear]:
        return f"These test cases cannot tell {leader.name} from {' or '.join(close)} (p is 0.05 or more)."
    return f"{leader.name} is ahead of every other ranked entry by more than chance explains (p is below 0.05)."


def loss_note(entry: LeaderboardEntry, board: Leaderboard) -> str:
    return f"lost a learner in {len(entry.lost_learners)} of {board.job_count} jobs" if entry.lost_learners else ""


def interval(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.low:{sign}.3f} to {estimate.high:{sign}.3f}"


def p_value(gap: Gap) -> str:
    return "<0.001" if gap.p_value < 0.001 else f"{gap.p_value:.3f}"
