"""The three ways of letting go in trees/handover.yaml, over the same people, starting beside them.

With --tune, it records the load without ever letting go, and ranks the settings of `pull` on those recordings.
`--release never --record DIR` does likewise with `despot`, for `bt-stretch pomdp learn`.
"""

import argparse
import itertools
import statistics
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bt_stretch.engine.arguments import literal
from bt_stretch.engine.events import Event, NodeStarted, RunStarted
from bt_stretch.engine.loader import check_word
from bt_stretch.engine.syntax import Call
from bt_stretch.evaluation.processes import over_seeds
from bt_stretch.operations.offering import USUAL_LIFT
from bt_stretch.robot.touch import Touch
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments

UNWILLING = ("leaves", "refuses")
WATCHED_STEPS = 80
WORLD = Path(__file__).with_name("beside.yaml")
Recording = list[tuple[float, float, bool, bool]]  # time, load, whether the person holds, whether pull is listening


@dataclass
class Run:
    willing: bool
    delivered: bool
    dropped: bool
    reported: bool
    said_dropped: bool
    delay: float | None  # from the person's first hold to the command to open
    recording: Recording


def set_pull(call: Call, settings: dict[str, float]) -> None:
    if call.word.name == "wait_until_taken":
        call.arguments |= {name: literal(value, call.where) for name, value in settings.items()}
    for child in call.word.below(call):
        set_pull(child, settings)


def skip_the_approach(call: Call) -> None:
    """Hold the cup out at once, as to someone who stands, and end once it is known who has it."""
    (steps,) = vars(call.word)["body"].slots.values()
    (offer,) = steps[4].slots["do"]
    (inside,) = offer.slots.values()
    pose = {"lift": USUAL_LIFT, "extension": 0.2, "pitch": 0.0}
    inside[:2] = [check_word(make_registry().words["move_arm"], make_registry(), python_arguments(pose))]
    del inside[1].arguments["around"]
    steps[:] = [steps[4]]


def never_end(call: Call) -> None:
    """Give the branches that end the `despot` node a need that is not met, so that it only watches and prompts."""
    for node in (each for each in call.walk() if each.word.name == "despot"):
        node.arguments |= {"max_steps": literal(WATCHED_STEPS, node.where), "trials": literal(1, node.where)}
        for branch in (each for each in node.children if each.title in ("release", "give_up")):
            (steps,) = branch.slots.values()
            steps[:] = [check("pickup", make_registry(), {})]


def run(release: str, options: Options, pull: dict[str, float], seed: int) -> Run:
    call = check("handover", make_registry(), python_arguments({"release": release.replace("never", "despot")}))
    if release == "never":
        never_end(call)
    if options.world == WORLD:
        skip_the_approach(call)
    set_pull(call, pull)
    folder = Path(options.record, f"{options.person}-{seed}") if options.record else None
    single_run = SingleRun(call, replace(options, seed=seed, record=folder))
    assert single_run.simulation
    person, touch, clock = single_run.simulation.people[0], single_run.ctx.robot.touch, single_run.ctx.clock
    words, started, recording = dict[int, str](), dict[str, float](), Recording()

    def listen(time: float, event: Event) -> None:
        if isinstance(event, RunStarted):
            words.update({node.id: node.word for node in event.nodes})
        elif isinstance(event, NodeStarted):
            started[words[event.node]] = time

    def tick() -> None:
        listening = bool(started) and max(started, key=started.__getitem__) == "wait_until_taken"
        recording.append((clock.now(), touch.load, person.hand.holds is not None, listening))
        type(clock).next_tick(clock)

    vars(clock)["next_tick"] = tick
    report = single_run.run(listeners=[listen])
    assert report.sim
    held, opened = person.took_hold_at, started.get("open_gripper")
    delay = opened - held if report.sim.expected and held and opened else None
    return Run(
        person.manner not in UNWILLING,
        bool(report.sim.expected),
        report.sim.drops > 0,
        report.status == "success",
        report.reason == "dropped",
        delay,
        recording,
    )


def replay(recording: Recording, threshold: float, steady_for: float) -> tuple[int, int, float]:
    """Delivered, dropped, and when."""
    touch = Touch()
    for (time, load, _, listening), (_, _, holds, _) in zip(recording, recording[2:], strict=False):
        touch.history.append((time, load))
        if listening and load > threshold and touch.is_pulled(threshold, steady_for):
            return holds, not holds, time
    return 0, 0, 0.0


def tune(seeds: range, options: Options, jobs: int) -> None:
    runs = [run for _, run in over_seeds(partial(run, "pull", options, {"threshold": 100.0}), seeds, jobs)]
    rows = []
    for threshold, steady_for in itertools.product(
        (1, 1.25, 1.5, 1.75, 2, 2.25, 2.5, 3, 3.5, 4), (0.5, 0.7, 0.8, 0.9, 1, 1.2, 1.5, 2)
    ):
        delivered, dropped, times = map(
            sum, zip(*(replay(r.recording, threshold, steady_for) for r in runs), strict=True)
        )
        rows.append(
            (
                10 * dropped - delivered,
                times,
                f"threshold {threshold}, steady_for {steady_for}: {delivered} delivered, {dropped} dropped",
            )
        )
    print(f"{sum(r.willing for r in runs)} willing; a drop costs ten deliveries, as in the POMDP; then by speed")
    print("\n".join(row[2] for row in sorted(rows)[:8]))


def compare(seeds: range, options: Options, pull: dict[str, float], jobs: int, releases: list[str]) -> None:
    print("| release | delivered, of the willing | dropped | false successes | false drops | median time to release |")
    print("|---|---|---|---|---|---|")
    for release in releases:
        runs = [run for _, run in over_seeds(partial(run, release, options, pull), seeds, jobs)]
        delivered = f"{sum(r.delivered for r in runs)} of {sum(r.willing for r in runs)}"
        delay = statistics.median([r.delay for r in runs if r.delay is not None] or [float("nan")])
        false = sum(r.reported and not r.delivered for r in runs)
        dropped, false_drops = sum(r.dropped for r in runs), sum(r.said_dropped and r.delivered for r in runs)
        print(f"| `{release}` | {delivered} | {dropped} | {false} | {false_drops} | {delay:.1f} s |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--noise", type=float, default=1.0, help="times the simulator's effort noise")
    parser.add_argument("--pull", type=float, nargs=2, metavar=("THRESHOLD", "STEADY_FOR"))
    parser.add_argument("--release", nargs="+", default=["timer", "pull", "despot"])
    parser.add_argument("--person", default="mixed", help="or rough")
    parser.add_argument("--robot-condition", default="typical")
    parser.add_argument("--world", type=Path, default=WORLD, help="in any other, the whole tree runs")
    parser.add_argument("--record", type=Path, help="a folder for a recording of each run, to give to `pomdp learn`")
    parser.add_argument("--tune", action="store_true")
    given = parser.parse_args()
    numbers = range(given.seed, given.seed + given.runs)
    setting = Options(world=given.world, person=given.person, robot_condition=given.robot_condition)
    setting = replace(setting, effort_noise=given.noise, record=given.record)
    if given.tune:
        tune(numbers, setting, given.jobs)
    else:
        compare(
            numbers,
            setting,
            dict(zip(("threshold", "steady_for"), given.pull or (), strict=False)),
            given.jobs,
            given.release,
        )
