"""bt-stretch eval"""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bt_stretch.cli import common
from bt_stretch.errors import BadInput
from bt_stretch.running.options import Options
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.evaluation.trials import Key, Result, Summary
    from bt_stretch.running.report import Report


def evaluate(
    tree: common.Tree,
    runs: Annotated[int, Option(min=1, max=100_000, metavar="N", help="How many seeds, from --seed on.")] = 20,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Processes; by default one a core.")] = None,
    cluster: common.Cluster = None,
    compare: Annotated[
        str | None, Option(metavar="NAME=A,B", help="Run each of these values of a parameter on the same seeds.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for each run.")] = None,
    record: Annotated[Path | None, Option(metavar="DIR", help="Keep recordings of the runs that go wrong.")] = None,
    min_success: Annotated[
        float, Option(metavar="SHARE", help="Exit with 1 if a smaller share succeeds, such as 0.95.")
    ] = 0.0,
    settings: common.Settings = None,
    world: common.World = "apartment",
    assets: common.Assets = None,
    seed: common.Seed = 0,
    person: common.Person = "attentive",
    robot_condition: common.RobotCondition = "typical",
    start: common.Start = None,
    holding: common.Holding = None,
    answer: common.Answer = None,
    perception: common.Perception = None,
    device: common.Device = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Run a tree in the simulator over many seeds, and count what the judge saw."""
    from bt_stretch.cli.progress import gather
    from bt_stretch.evaluation.trials import Trial, summarise
    from bt_stretch.running.single_run import SingleRun
    from bt_stretch.running.words import check, make_registry
    from bt_stretch.views.recording import require_empty
    from bt_stretch.views.table import Table

    if not 0 <= min_success <= 1:
        raise BadInput("--min-success is a share from 0 to 1, such as 0.95")
    name, values = _comparison(compare)
    options = Options(
        world=world,
        assets=assets and assets.absolute(),  # a worker may be in another folder
        seed=seed,
        person=person,
        robot_condition=robot_condition,
        start=start,
        holding=holding,
        answer=answer,
        perception=perception,
        device=device,
    )
    with common.stdout_kept_for(json):
        registry = make_registry(behaviours or [])
        variants = [[*(settings or []), *([f"{name}={value}"] if name else [])] for value in values]
        calls = [check(tree, registry, common.arguments_from(variant)) for variant in variants]
        first = SingleRun(calls[0], replace(options, perception="none", device=None) if cluster else options)
        first.close()
    common.warn(*(first.simulation.physics.world.notes if first.simulation else ()))
    if record:
        require_empty(record)
    reports: list[dict[int, Report]] = [{} for _ in values]

    def take(key: "Key", result: "Result") -> None:
        index, run_seed = key
        reports[index][run_seed] = result.report
        if table:
            table.add(key, values[index], result.report.as_dict())
        if record and result.recording:
            folder = record / (f"value-{index + 1}-seed-{run_seed}" if name else f"seed-{run_seed}")
            with common.writing(folder):
                result.recording.unpack(folder)

    keys = [(index, number) for number in range(seed, seed + runs) for index in range(len(values))]
    with contextlib.closing(Table(csv)) if csv else contextlib.nullcontext() as table:
        status = gather(Trial(calls, replace(options, record=record)), keys, jobs, cluster, take)
    for value, by_seed in zip(values, reports, strict=True):
        if not by_seed:  # it was cut short before any of these runs ended
            continue
        summary = summarise(by_seed)
        if json:
            common.print_json(({"parameter": name, "value": value} if name else {}) | vars(summary))
        else:
            _print(summary, f"{name}={value}: " if name else "")
        if not status and summary.succeeded / summary.runs < min_success:
            common.warn(f"{summary.succeeded} of {summary.runs} is under --min-success {min_success:g}")
            status = common.FAILED
    raise typer.Exit(status)


def _comparison(compare: str | None) -> tuple[str, list[str]]:
    if compare is None:
        return "", [""]
    name, _, listed = compare.partition("=")
    values = [value.strip() for value in listed.split(",")]
    if not name.strip() or not all(values) or len(set(values)) < max(len(values), 2):
        raise BadInput("--compare takes a name and two or more different values, such as release=despot,pull")
    return name.strip(), values


def _print(summary: "Summary", heading: str) -> None:
    (low, high), share = summary.interval, summary.succeeded / summary.runs
    count = f"{summary.succeeded} of {summary.runs} succeeded: {share:.1%} (95% interval {low:.1%} to {high:.1%})"
    print(printable(heading + count))
    print(f"False successes {summary.false_successes}, drops {summary.drops}, collisions {summary.collisions}")
    print(f"Median {summary.median_seconds:g} s on the robot's clock")
    seeds = {f"failed with {reason}": seeds for reason, seeds in summary.failed.items()}
    for what, numbers in (seeds | {"dropped": summary.dropped, "collided": summary.collided}).items():
        if numbers:
            print(printable(f"Seeds that {what}: {' '.join(map(str, numbers))}"))
