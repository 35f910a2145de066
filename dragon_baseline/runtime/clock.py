"""Time that is left."""

import time
from dataclasses import dataclass
from typing import Self

import psutil


@dataclass(frozen=True)
class Clock:
    end: float  # on the monotonic clock; infinite when a recorded plan is followed

    @classmethod
    def starting_now(cls, seconds: float) -> Self:
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    def minus(self, seconds: float) -> "Clock":
        return Clock(self.end - seconds)


def process_start() -> float:
    """When this process began, on the monotonic clock, so that its imports count against the limit."""
    age = time.time() - psutil.Process().create_time()
    # Some sandboxes misreport the boot time that the age is derived from.
    return time.monotonic() - (age if 0 <= age <= 60 else 5)
