"""One piece of work for each seed, in local processes."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import TypeVar

T = TypeVar("T")


def over_seeds(work: Callable[[int], T], seeds: range, jobs: int) -> Iterator[tuple[int, T]]:
    """Results in the order in which they finish."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the processes already fill the cores
        os.environ.setdefault(variable, "1")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(min(jobs, len(seeds)), multiprocessing.get_context("spawn"), _start_worker) as pool:
        try:
            futures = {pool.submit(work, seed): seed for seed in seeds}
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # they move only simulated robots
            raise


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    sys.stdout = sys.stderr  # and owns standard output
