"""Learners with faults that a real one cannot be made to have on demand."""

import ctypes
import os
import signal
import sys
import time

from dragon_baseline.learners.base import Attempt, Skipped
from dragon_baseline.learners.sparse.learner import SparseLearner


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
