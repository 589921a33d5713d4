"""One tree over many seeds."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bt_stretch.engine.source import Value
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput
from bt_stretch.session import Options, Report, Session, check, make_registry


@dataclass(frozen=True)
class Trial:
    """What each process needs in order to load the tree for itself."""

    tree: str
    arguments: Mapping[str, Value]
    behaviours: Sequence[Path]
    options: Options

    def checked(self) -> Call:
        return check(self.tree, make_registry(self.behaviours), self.arguments)

    def run(self, seed: int) -> Report:
        try:
            report = Session(self.checked(), replace(self.options, seed=seed)).run()
        except BadInput as error:
            raise BadInput(*(f"seed {seed}: {problem}" for problem in error.problems)) from None
        return replace(report, result=None, error=None)  # a plug-in's objects may not survive the trip back


@dataclass(frozen=True)
class Summary:
    runs: int
    succeeded: int
    interval: tuple[float, float]  # 95%, Wilson's
    false_successes: int
    drops: int
    collisions: int
    median_seconds: float
    failed: dict[str, list[int]]
    dropped: list[int]
    collided: list[int]


def summarise(reports: Mapping[int, Report]) -> Summary:
    from scipy.stats import binomtest  # slow to import

    verdicts = {seed: report.sim for seed, report in sorted(reports.items()) if report.sim}
    failed: dict[str, list[int]] = {}
    for seed, verdict in verdicts.items():
        if reports[seed].status != "success":
            failed.setdefault(reports[seed].reason, []).append(seed)
        elif verdict.expected is False:
            failed.setdefault("false_success", []).append(seed)
    succeeded = len(reports) - sum(map(len, failed.values()))
    low, high = binomtest(succeeded, len(reports)).proportion_ci(method="wilson")
    return Summary(
        runs=len(reports),
        succeeded=succeeded,
        interval=(round(float(low), 4), round(float(high), 4)),
        false_successes=len(failed.get("false_success", [])),
        drops=sum(verdict.drops for verdict in verdicts.values()),
        collisions=sum(verdict.collisions for verdict in verdicts.values()),
        median_seconds=round(statistics.median(report.seconds for report in reports.values()), 1),
        failed=failed,
        dropped=[seed for seed, verdict in verdicts.items() if verdict.drops],
        collided=[seed for seed, verdict in verdicts.items() if verdict.collisions],
    )
