"""Many seeds behind a progress bar."""

import os
import signal
import sys
from collections.abc import Callable
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bt_stretch.processes import over_seeds

T = TypeVar("T")


def gather(work: Callable[[int], T], seeds: range, jobs: int | None) -> dict[int, T]:
    """After Ctrl-C, the results so far."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = {}
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("runs", total=len(seeds))
        try:
            for seed, result in over_seeds(work, seeds, jobs or os.cpu_count() or 1):
                results[seed] = result
                progress.advance(task)
        except KeyboardInterrupt:
            pass
    return dict(sorted(results.items()))
