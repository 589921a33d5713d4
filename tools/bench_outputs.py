#!/usr/bin/env python
"""What --record adds to a simulated run, and what a second job gains `eval`. Run it on an idle machine."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time


def timed(*arguments: str) -> tuple[float, float]:
    """Wall and CPU seconds."""
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "bt_stretch", *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - began, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pairs = [(timed("run", "fetch"), timed("run", "fetch", "--record", f"{folder}/{n}")) for n in range(7)]
    for index, clock in enumerate(("wall", "CPU")):
        plain, recorded = (statistics.median(pair[side][index] for pair in pairs) for side in (0, 1))
        print(f"fetch, {clock} time: {plain:.2f} s, and {recorded:.2f} s recorded: {recorded / plain - 1:+.1%}")
    one, two = (timed("eval", "handover", "--world", "random", "--runs", "20", "--jobs", n)[0] for n in "12")
    print(f"20 handovers: {one:.1f} s with one job, {two:.1f} s with two: {one / two:.2f} times as fast")


if __name__ == "__main__":
    main()
