"""bt-stretch eval"""

from typing import TYPE_CHECKING, Annotated

import typer

from bt_stretch.cli import common
from bt_stretch.views.text import printable

if TYPE_CHECKING:
    from bt_stretch.evaluation import Summary


def evaluate(
    tree: common.Tree,
    runs: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="How many seeds, from --seed on.")] = 20,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes; by default one a core.")] = None,
    settings: common.Settings = None,
    world: common.World = "apartment",
    seed: common.Seed = 0,
    person: common.Person = "attentive",
    holding: common.Holding = None,
    perception: common.Perception = None,
    device: common.Device = None,
    behaviours: common.Behaviours = None,
    json: common.Json = False,
) -> None:
    """Run a tree in the simulator over many seeds, and count what the judge saw."""
    from bt_stretch.cli.progress import gather
    from bt_stretch.evaluation import Trial, summarise
    from bt_stretch.session import Options, Session

    options = Options(world, seed, person, None, holding, perception, device)
    trial = Trial(tree, common.arguments_from(settings), behaviours or [], options)
    with common.stdout_kept_for(json):
        Session(trial.checked(), options)
    reports = gather(trial.run, range(seed, seed + runs), jobs)
    if reports:
        (common.print_json if json else _print)(summarise(reports))
    raise typer.Exit(0 if len(reports) == runs else common.INTERRUPTED)


def _print(summary: "Summary") -> None:
    low, high = summary.interval
    share = summary.succeeded / summary.runs
    print(f"{summary.succeeded} of {summary.runs} succeeded: {share:.1%} (95% interval {low:.1%} to {high:.1%})")
    print(f"False successes {summary.false_successes}, drops {summary.drops}, collisions {summary.collisions}")
    print(f"Median {summary.median_seconds:g} s on the robot's clock")
    seeds = {f"failed with {reason}": seeds for reason, seeds in summary.failed.items()}
    for what, numbers in (seeds | {"dropped": summary.dropped, "collided": summary.collided}).items():
        if numbers:
            print(printable(f"Seeds that {what}: {' '.join(map(str, numbers))}"))
