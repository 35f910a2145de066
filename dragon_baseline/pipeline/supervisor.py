"""Run the learners in child processes, one after the other, and end them at the deadline.

A segfault, an out-of-memory kill or a hang cannot be caught from inside. This process loads no torch, and keeps
whatever a child has sent.
"""

import contextlib
import queue
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dragon_baseline.pipeline.child import Child, Inbox
from dragon_baseline.pipeline.worker import TrainRequest, Turn
from dragon_baseline.runtime.clock import Clock

# A learner that another waits for is given up when it has been silent for this share of its time.
PATIENCE_SHARE = 0.55
GRACE_SECONDS, GRACE_SHARE, LONGEST_GRACE = 1.5, 0.01, 30  # between a learner's own deadline and its end


def supervise(requests: Sequence[TrainRequest], clock: Clock) -> list[Child]:
    """All children start at once, so that a later one imports and loads while an earlier one trains."""
    inbox: Inbox = queue.SimpleQueue()
    children: list[Child] = []
    with contextlib.ExitStack() as stack:
        for request in requests:
            if request.learner == "encoder":
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dragon-", ignore_cleanup_errors=True))
                request = replace(request, setup=replace(request.setup, checkpoint_folder=Path(folder)))
            children.append(Child(request, inbox))
            stack.callback(lambda child: child.process.close(), children[-1])
        while active := [child for child in children if not child.has_ended]:
            for child in _due(active):
                _give_turn(child, children, clock)
            _wait_for_news(active, inbox, clock)
    return children


def _due(active: list[Child]) -> list[Child]:
    """The sparse learner only needs a core, so a learner on a GPU does not wait for it."""
    side_by_side = active[0].request.learner == "sparse" and len(active) > 1 and active[1].uses_gpu
    return [child for child in active[: 2 if side_by_side else 1] if not child.turn]


def _give_turn(child: Child, children: list[Child], clock: Clock) -> None:
    # A learner's memory, on a GPU too, is only free once its process is gone.
    for ended in (other for other in children if other.has_ended):
        ended.process.kill(wait=min(max(clock.left, 0), LONGEST_GRACE))
    finished = [c for other in children for c in other.candidates.values() if c.status == "finished"]
    seconds = clock.left - min(GRACE_SECONDS + GRACE_SHARE * clock.left, LONGEST_GRACE)
    own_clock = Clock.starting_now(child.request.time_share * seconds)
    child.give_turn(Turn(own_clock, [candidate.validation_probabilities for candidate in finished]))


def _wait_for_news(active: list[Child], inbox: Inbox, clock: Clock) -> None:
    """Handle the next message, or end the first learner if its time is up."""
    first, wait = active[0], clock.left
    if not active[-1].turn:
        wait = min(wait, first.last_heard + PATIENCE_SHARE * (clock.end - first.turn_began) - time.monotonic())
    try:
        if wait <= 0:
            raise queue.Empty
        sender, kind, content = inbox.get(timeout=min(wait, threading.TIMEOUT_MAX))
    except queue.Empty:
        first.end("timed out", "it did not finish in time")
    else:
        if not sender.has_ended:
            sender.receive(kind, content)
