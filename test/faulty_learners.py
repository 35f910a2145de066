"""Learners with faults that a real one cannot be made to have on demand."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

from dragon_baseline.errors import MissingDevice
from dragon_baseline.learners.base import Attempt, Skipped
from dragon_baseline.learners.sparse.learner import SparseLearner
from dragon_baseline.log import logger
from dragon_baseline.runtime.clock import Clock
from dragon_baseline.task.cases import count_characters


class Faulty(SparseLearner):
    def attempts(self, clock):
        yield Attempt("faulty", self.fault)


class Hangs(Faulty):
    def fault(self):
        time.sleep(3600)


class IsKilled(Faulty):
    def fault(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Segfaults(Faulty):
    def fault(self):
        ctypes.string_at(0)


class PredictsSlowly(SparseLearner):
    """The first chunk of the test split takes most of the time that is left."""

    def attempts(self, clock):
        trained = next(super().attempts(clock)).train()
        predict_proba = trained.model.predict_proba
        trained.model.predict_proba = lambda cases: time.sleep(0.7 * clock.left) or predict_proba(cases)
        yield Attempt("slow", lambda: trained)


class DiesOfLongReports(SparseLearner):
    def attempts(self, clock):
        trained = next(super().attempts(clock)).train()
        predict = trained.model.predict_proba
        trained.model.predict_proba = lambda cases: os._exit(1) if count_characters(cases) > 1e6 else predict(cases)
        yield Attempt("sparse", lambda: trained)


class QuotesAReport(Faulty):
    def fault(self):
        text = self.setup.train[0].parts[0]
        print(text)
        print(text, file=sys.stderr)
        raise KeyError(text)


class TellsItsTime(SparseLearner):
    def attempts(self, clock):
        def give_up():
            raise Skipped(round(clock.left))

        yield Attempt("timed", give_up)


def signal_file(name):
    return Path(os.environ["SIGNALS"], name)


class WaitsForTheEncoder(SparseLearner):
    def attempts(self, clock):
        while not signal_file("trained").exists():
            time.sleep(0.1)
        yield from super().attempts(clock)


def end_when_told(supervisor):
    """Bring the deadline forward to when a learner says that it hangs, so that a test need not wait for it."""
    wait_for_news, hangs = supervisor._wait_for_news, []
    logger.addFilter(lambda record: record.getMessage() != "Hanging" or hangs.append(True))

    def impatiently(active, inbox, clock):
        wait_for_news(active, inbox, Clock.starting_now(0) if hangs and len(active) == 1 else clock)

    supervisor._wait_for_news = impatiently


class LacksItsGpu(SparseLearner):
    """Says what the encoder says on a machine with no GPU, without the seconds that importing torch takes."""

    def __init__(self, setup, recorded):
        raise MissingDevice("Choose a GPU")


class LosesItsGpu(SparseLearner):
    def attempts(self, clock):
        raise MissingDevice("Choose a GPU")
