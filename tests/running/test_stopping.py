"""However a run ends, nothing is left running, the robot is at rest, and the grip is kept."""

import json
import signal
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from py_trees.common import Status

from bt_stretch import Context, Steps, behaviour
from bt_stretch.engine.events import NodeEnded, NodeStarted, RunStarted
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry
from bt_stretch.testing import Bench

SHARDS = 4


class Watcher:
    """Follows which nodes run, and interrupts at a given time."""

    def __init__(self):
        self.running, self.names, self.started = set(), {}, {}

    def __call__(self, time, event):
        if isinstance(event, RunStarted):
            self.names = {node.id: node.word for node in event.nodes}
        elif isinstance(event, NodeStarted):
            self.running.add(event.node)
            self.started.setdefault(self.names[event.node], time)
        elif isinstance(event, NodeEnded):
            self.running.remove(event.node)


def handover_on_the_mock(stop_at):
    bench, watcher = Bench(holding=True, room=3.2), Watcher()
    aim = bench.mock.aim
    bench.mock.aim = lambda camera, full_size: aim(camera, False)  # small pictures, for hundreds of runs
    bench.mock.add("person", 0.5, -1.3)
    bench.ctx.events.subscribe(watcher)

    def hand():
        return bench.mock.pose.to_world(np.array([-0.025, -0.68]))

    def take():
        if bench.mock.joints.arm > 0.19 and not bench.mock.moving:
            for seconds, pull in ((2.5, 2), (2.7, 4), (2.9, 6)):  # all at once, it would feel like a knock
                bench.after(seconds, partial(setattr, bench.mock, "pull", pull))
            bench.after(2.2, lambda: bench.mock.add("person", *hand(), size=(0.08, 0.08, 0.08), bottom=1.02))
        else:
            bench.after(0.1, take)

    take()
    bench.after(stop_at, bench.interrupt)
    return bench, watcher, bench.call("handover")


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.slow
def test_the_handover_can_be_stopped_at_every_tick(shard):
    _, watched, whole = handover_on_the_mock(1000)
    assert whole.status == "success"
    # The first look is one short cycle over and over, so its two ends stand for the rest.
    look_ends, end = round(watched.started["say"] * 10) - 20, round(whole.seconds * 10)
    for tick in [*range(1, 40), *range(look_ends, end)][shard::SHARDS]:
        bench, watcher, report = handover_on_the_mock(tick / 10)
        assert report.status == "interrupted"
        assert report.seconds < tick / 10 + 3
        assert not watcher.running
        stopped = (*bench.mock.pose, *bench.mock.joints)
        bench.call("wait", seconds=1.5)
        assert (*bench.mock.pose, *bench.mock.joints) == pytest.approx(stopped, abs=0.003), tick
        assert not bench.mock.moving
        assert bench.mock.holding or "open_gripper" in watcher.started, tick


@pytest.mark.parametrize("seconds", [0.3, 7.7, 21.5, 27.0, 38.5, 43.0, 46.0])
@pytest.mark.slow
def test_the_handover_can_be_stopped_in_the_simulator(write, seconds):
    world = """
        rooms: [{name: room, x: [0, 4], y: [0, 3]}]
        things: [{kind: cup, name: red cup, at: [0.3, 0.3]}]
        people: [{at: [3.4, 2]}]
        robot: {at: [1, 1]}
    """
    session = SingleRun(
        check("handover", make_registry(), {}), Options(world=write(world, "world.yaml"), person="refuses")
    )
    stop, tick = threading.Event(), session.ctx.clock.next_tick
    session.ctx.clock.next_tick = lambda: (tick(), session.ctx.now() >= seconds and stop.set())
    report = session.run(stop)
    assert (report.status, report.sim.holding, report.sim.collisions) == ("interrupted", "red cup", 0)
    assert all(node.status != Status.RUNNING for node in session.root.iterate())
    assert not session.simulation.motors.moving


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_stops_the_run(write, number):
    tree = write("sim: {holding: red cup}\ndo: [repeat: {do: [turn: 3]}]")
    command = [sys.executable, "-m", "bt_stretch", "run", tree, "--json", "--speed", "5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "success" in line)
        process.send_signal(number)
        output, errors = process.communicate(timeout=60)
    report = json.loads(output)
    assert (process.returncode, report["status"], report["sim"]["holding"]) == (130, "interrupted", "red cup")
    assert "Traceback" not in errors


@pytest.mark.parametrize("place", ["work", "cleanup"])
@pytest.mark.parametrize("motion", ["turn: 3", "move_arm: {lift: 1.1}"])
def test_an_exception_stops_the_robot(place, motion):
    @behaviour
    def crash(ctx: Context) -> Steps[None]:
        try:
            yield from ctx.sleep(2.5 if place == "work" else 99)
        finally:
            raise RuntimeError("boom")

    bench, watcher = Bench(holding=True, behaviours=[crash]), Watcher()
    bench.ctx.events.subscribe(watcher)
    with pytest.raises(RuntimeError, match="boom"):
        bench.run(f"do: [timeout: {{seconds: 3, do: [parallel: {{branches: [crash, {motion}]}}]}}]")
    assert not watcher.running
    assert not bench.mock.moving
    assert bench.mock.holding
    assert bench.mock.joints.lift < 1.0


def test_a_branch_that_pre_empts_another_keeps_its_own_motion(bench):
    tree = "do: [fallback: [timeout: {seconds: 2.5, do: [move_arm: {lift: 1.1}]}, move_arm: {lift: 0.5}]]"
    assert bench.run(tree).status == "success"
    assert bench.mock.joints.lift == pytest.approx(0.5)


def test_the_late_cleanup_of_a_pre_empted_node_spares_the_new_owner(bench):
    tree = """
    do:
      - parallel:
          branches:
            - not: [move_arm: {lift: 1.1}]
            - sequence: [wait: 2.5, move_arm: {lift: 0.5}]
    """
    assert bench.run(tree).status == "success"
    assert bench.mock.joints.lift == pytest.approx(0.5)


def test_a_stop_does_not_wait_for_a_background_job():
    bench, never = Bench(), threading.Event()

    @behaviour
    def hang(ctx: Context) -> Steps[None]:
        yield from ctx.background(lambda: (bench.interrupt(), never.wait()))

    assert bench.call(hang).status == "interrupted"
    never.set()


def test_a_command_that_nobody_waits_for_is_no_success(bench):
    @behaviour
    def hasty(ctx: Context) -> None:
        ctx.robot.move_joints(lift=0.9)

    assert bench.call(hasty).reason == "abandoned"


def test_steps_that_are_yielded_and_not_run_are_an_error(bench):
    @behaviour
    def forgetful(ctx: Context) -> Steps[None]:
        yield ctx.sleep(5)

    with pytest.raises(TypeError, match="yield from"):
        bench.call(forgetful)


def test_a_timeout_fires_during_a_job_that_really_takes_too_long():
    let_go = threading.Event()

    @behaviour
    def hang(ctx: Context) -> Steps[None]:
        yield from ctx.background(lambda: let_go.wait(60))

    bench = Bench(behaviours=[hang])
    report = bench.run("do: [timeout: {seconds: 600, do: [timeout: {seconds: 0.3, do: [hang]}]}]")
    let_go.set()
    assert (report.reason, report.message) == ("timeout", "not finished after 0.3 s")


def test_a_job_just_before_a_deadline_takes_only_its_declared_time():
    @behaviour
    def think(ctx: Context) -> Steps[None]:
        yield from ctx.background(lambda: threading.Event().wait(0.4))

    tree = "do: [timeout: {seconds: 10, do: [wait: 9.7, think]}, timeout: {seconds: 9, do: [think]}, think]"
    report = Bench(behaviours=[think]).run(tree)
    assert (report.status, report.seconds) == ("success", 10.0)
