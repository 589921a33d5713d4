"""One piece of work for each seed: in local processes, or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, ProcessPoolExecutor, as_completed
from typing import Any, TypeVar

from bt_stretch.errors import BadInput, Unavailable, missing_extra

K = TypeVar("K")
T = TypeVar("T")
CONNECT_SECONDS, WORKER_SECONDS = 10, 60
_work: list[Callable[[Any], Any]] = []  # of a local worker process, which gets it only once


def over_seeds(
    work: Callable[[K], T], seeds: Sequence[K], jobs: int, cluster: str | None = None
) -> Generator[tuple[K, T], None, None]:
    """Results in the order in which they finish. `work` must carry all that it needs."""
    return _locally(work, seeds, jobs) if cluster is None else _on_cluster(work, seeds, cluster)


def _locally(work: Callable[[K], T], seeds: Sequence[K], jobs: int) -> Generator[tuple[K, T], None, None]:
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the processes already fill the cores
        os.environ.setdefault(variable, "1")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(min(jobs, len(seeds)), multiprocessing.get_context("spawn"), _start, (work,)) as pool:
        try:
            futures = {pool.submit(_do, seed): seed for seed in seeds}
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # they move only simulated robots
            if isinstance(error, BrokenExecutor):
                raise Unavailable("a worker process died; it may have run out of memory") from None
            raise


def _start(work: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    sys.stdout = sys.stderr  # and owns standard output
    _work.append(work)


def _do(seed: object) -> Any:
    return _work[0](seed)


def _on_cluster(work: Callable[[K], T], seeds: Sequence[K], address: str) -> Generator[tuple[K, T], None, None]:
    try:
        import distributed
    except ImportError:
        raise missing_extra("distributed", "cluster") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise BadInput(f"--cluster {address}: {error}") from None
    except OSError:
        raise Unavailable(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            _require_same_version(client)
            shared = client.submit(lambda: work, pure=False)  # sent once, and made anew if its worker dies
            submitted = client.map(_do_remotely, [shared] * len(seeds), seeds, pure=False)
            futures = dict(zip(submitted, seeds, strict=True))
            del submitted  # so that the cluster can drop each result once we have it
            for future in distributed.as_completed(futures, loop=client.loop):
                yield futures.pop(future), future.result()
        except TimeoutError:
            raise Unavailable(f"the cluster at {address} has had no worker for {WORKER_SECONDS} s") from None
        except distributed.KilledWorker:
            raise Unavailable("one run has killed several workers; they may be short of memory") from None
        except (CancelledError, OSError) as error:
            raise Unavailable(f"the cluster at {address} was lost: {error}") from None


def _require_same_version(client: Any) -> None:
    def version() -> str:  # a local function travels whole, so it runs where bt-stretch is missing
        import importlib.metadata

        return next((found.version for found in importlib.metadata.distributions(name="bt-stretch")), "none")

    for worker, theirs in client.run(version, on_error="ignore").items():
        if theirs != version():
            raise Unavailable(f"the worker {worker} needs bt-stretch {version()}, and has {theirs}")


def _do_remotely(work: Callable[[K], T], seed: K) -> T:
    try:
        return work(seed)
    except BadInput as error:
        hint = "Trees, models and worlds travel to the workers; plug-ins do not, and must be there under the same path"
        raise BadInput(
            *(f"on the worker {socket.gethostname()}: {problem}" for problem in error.problems), hint
        ) from None
