"""A pause brings the robot to rest with its grip kept, and it goes on from there."""

import threading

import numpy as np
import pytest

from bt_stretch.engine.events import Paused, Resumed
from bt_stretch.frontends.inbox import Inbox, Request
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.telemetry.events import Commanded, Said
from served import BESIDE

BRAKING_SECONDS = 3.0


class Unhurried(threading.Event):
    """A stop that never comes, and that a paused run does not wait for by the wall's clock."""

    def wait(self, timeout=None):
        return False


def run_with_pause(tree, is_time, seconds=20, stop_in_it=False, params=None, **options):
    """It asserts that nothing moves, and nothing is sent, once the robot has had time to brake."""
    run = SingleRun(
        check(tree, make_registry(), python_arguments(params)),
        Options(**{"world": BESIDE, "holding": "red cup"} | options),
    )
    stop, pause, ctx, events, samples = Unhurried(), threading.Event(), run.ctx, [], []

    def script():
        while not is_time(run, events):
            yield
        pause.set()
        began = ctx.now()
        yield
        while ctx.now() < began + seconds:
            if ctx.now() > began + BRAKING_SECONDS:
                motors = run.simulation.motors
                samples.append((*motors.pose, *motors.joints._replace(gripper=0), len(events)))
            yield
        if stop_in_it:
            stop.set()
        pause.clear()

    ctx.jobs.add_chore(script())
    kept = (Commanded, Said, Paused, Resumed)
    report = run.run(stop, [lambda time, event: events.append(event) if isinstance(event, kept) else None], pause)
    assert np.ptp(samples, axis=0).max() < 0.005  # a loaded wrist sags a little
    return report, events, run


@pytest.mark.parametrize("at", [0.2, 1.4, 2.5, 6, 9, 12, 15, 18, 21])
@pytest.mark.slow
def test_it_rests_at_any_moment_and_then_ends_as_it_would_have(write, at):
    steps = "move_arm: {lift: 0.9, extension: 0.1}, say: Hello, stow_arm, turn: 1, drive: 0.6"
    tree = write(f"do: [timeout: {{seconds: 60, do: [{steps}]}}]")
    report, events, run = run_with_pause(tree, lambda run, events: run.ctx.now() >= at, seconds=70, person="none")
    assert (report.status, report.said, report.sim.holding) == ("success", ["Hello"], "red cup"), report.message
    assert run.simulation.motors.pose == pytest.approx((2 + 0.6 * np.cos(1), 2.2 + 0.6 * np.sin(1), 1), abs=0.1)
    assert [type(event) for event in events if isinstance(event, Paused | Resumed)] == [Paused, Resumed]


def test_a_stop_in_a_pause_sets_nothing_moving_again(write):
    tree = write("do: [move_arm: {lift: 1.0}]")
    report, events, run = run_with_pause(tree, lambda run, events: run.ctx.now() >= 2.5, stop_in_it=True)
    assert (report.status, run.simulation.motors.joints.lift < 0.9) == ("interrupted", True)
    assert Resumed() not in events


@pytest.mark.slow
def test_the_handover_does_not_let_go_on_what_it_knew_before_a_pause():
    warning = Said("I am about to let go.")
    _, events, _ = run_with_pause("handover", lambda run, events: warning in events, params={"release": "timer"})
    assert warning in events[events.index(Resumed()) :]


def test_the_words_in_chat():
    inbox, replies = Inbox(), []

    def say(words):
        inbox.put(Request(words, None, replies.append))
        return inbox.pause.is_set(), stop.is_set()

    inbox.add("Explore")
    _, stop = inbox.take(0)
    assert [say("Pause a moment, please"), say("Go on.")] == [(True, False), (False, False)]
    assert [say("pause"), say("go on to the kitchen"), say("stop")] == [(True, False), (True, False), (False, True)]
    inbox.add("Explore")
    _, stop = inbox.take(0)
    assert say("pause") == (True, False)
    inbox.end_of_typing(close=True)  # nobody can say "go on" now
    assert stop.is_set()
