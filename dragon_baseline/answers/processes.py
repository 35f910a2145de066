"""Work through a long archive with a process on each core, as reading with rules is bound to one."""

import pickle
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from joblib import Parallel, delayed, parallel_config

from dragon_baseline.log import collect_warnings, collected_warnings, logger

IDLE_SECONDS = 30  # after which a process ends, also if its parent was killed


def work_in_processes(worker: Any, chunks: Iterable[dict[int, Any]], count: int) -> Iterator[tuple[dict, list]]:
    """Each chunk with its records, in order. Only a few are under way at a time, so memory stays steady."""
    stored, under_way = pickle.dumps(worker), list[dict]()

    def tasks() -> Iterator[Any]:
        for chunk in chunks:
            under_way.append(chunk)
            yield delayed(_work)(stored, list(chunk.values()))

    with parallel_config("loky", inner_max_num_threads=1, idle_worker_timeout=IDLE_SECONDS):
        for records, warnings in Parallel(count, return_as="generator", batch_size=1)(tasks()):
            for warning in warnings:
                logger.warning(warning)
            yield under_way.pop(0), records


@collect_warnings()
def _work(stored: bytes, units: list[Any]) -> tuple[list[Any], list[str]]:
    return _restore(stored).work(units), collected_warnings()


@lru_cache(maxsize=1)
def _restore(stored: bytes) -> Any:
    """Once in each process, which then keeps its models."""
    return pickle.loads(stored)
