"""Many seeds behind a progress bar."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from bt_stretch.cli import common
from bt_stretch.errors import Unavailable
from bt_stretch.evaluation.processes import over_seeds

K = TypeVar("K")
T = TypeVar("T")


def gather(
    work: Callable[[K], T], seeds: Sequence[K], jobs: int | None, cluster: str | None, take: Callable[[K, T], None]
) -> int:
    """Hand each result to `take`, and return an exit status: what has come before Ctrl-C or a lost cluster counts."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("runs", total=len(seeds))
        results = over_seeds(work, seeds, jobs or os.cpu_count() or 1, cluster)
        try:
            with contextlib.closing(results):
                for seed, result in results:
                    take(seed, result)
                    progress.advance(task)
        except KeyboardInterrupt:
            return common.INTERRUPTED
        except Unavailable as error:
            common.warn(str(error))
            return common.UNAVAILABLE
    return 0
