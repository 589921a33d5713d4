"""One tree over many seeds."""

import statistics
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bt_stretch.engine.source import Value
from bt_stretch.engine.subtree import TreeFile
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput
from bt_stretch.perception.loading import resolve
from bt_stretch.running.bundle import SHIPPED_COPIES, Bundle, pack
from bt_stretch.running.options import Options
from bt_stretch.running.report import Report
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.wiring import files_beside_world
from bt_stretch.running.words import check, make_registry

Key = tuple[int, int]  # which of the calls, and the seed
_RECORDING = "recording"  # a folder inside the worker's temporary one


@dataclass(frozen=True)
class Result:
    report: Report
    recording: Bundle | None = None  # of a run that went wrong, if that was asked for


class Trial:
    """Calls of one tree that differ in their arguments, with all that a worker needs in order to run them."""

    def __init__(self, calls: Sequence[Call], options: Options) -> None:
        tree = calls[0].word
        assert isinstance(tree, TreeFile)
        self._tree, self._plugins = str(tree.path), tree.plugins
        self._bundle = pack(calls[0], options.files, files_beside_world(options))
        self._arguments: list[Mapping[str, Value]] = [call.arguments for call in calls]
        self._options = options
        if options.perception is not None:  # it may name a folder beside itself
            self._options = replace(options, perception=resolve(options.perception))

    def __call__(self, key: Key) -> Result:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            self._bundle.unpack(folder)
            copies = {original: str(folder / copy) for original, copy in self._bundle.copies.items()}

            def named_as_at_home(text: str) -> str:
                for original, copy in copies.items():
                    text = text.replace(copy, original)
                return text

            try:
                report = self._run(key, folder, copies)
            except BadInput as error:
                raise BadInput(*(f"seed {key[1]}: {named_as_at_home(text)}" for text in error.problems)) from None
            # A plug-in's objects may not survive the trip back.
            report = replace(report, where=named_as_at_home(report.where), result=None, error=None)
            if self._options.record is None or not went_wrong(report):
                return Result(report)
            recording = folder / _RECORDING
            files = {
                str(path.relative_to(recording)): path.read_bytes() for path in recording.rglob("*") if path.is_file()
            }
            return Result(report, Bundle(files, {}))

    def _run(self, key: Key, folder: Path, copies: Mapping[str, str]) -> Report:
        index, seed = key
        given = self._options
        options = replace(
            given,
            seed=seed,
            world=copies.get(str(Path(given.world)), given.world),
            record=given.record and folder / _RECORDING,
        )
        registry = make_registry(self._plugins, folder / SHIPPED_COPIES)
        call = check(copies.get(self._tree, self._tree), registry, self._arguments[index])
        return SingleRun(call, options, {copy: original for original, copy in copies.items()}).run()


def went_wrong(report: Report) -> bool:
    sim = report.sim
    return report.status != "success" or bool(sim and (sim.expected is False or sim.drops or sim.collisions))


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
