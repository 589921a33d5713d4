"""One connection and many runs, and py_trees' own ways of building and ticking a tree."""

import gc
import signal
import threading
import tracemalloc

import py_trees
import pytest
from py_trees.blackboard import Blackboard
from py_trees.common import Status
from py_trees.composites import Parallel, Selector, Sequence
from py_trees.trees import BehaviourTree

import bt_stretch
from bt_stretch import BadInput, Context, Steps, Unavailable, behaviour, node
from served import BESIDE, served, until


@pytest.fixture
def stretch():
    with bt_stretch.connect(world=BESIDE) as stretch:
        yield stretch


class Read(py_trees.behaviour.Behaviour):
    def update(self):
        self.seen = Blackboard.get("/person")
        return Status.SUCCESS


@behaviour
def labels_in_view(ctx: Context) -> Steps[list[str]]:
    while not ctx.robot.is_still():
        yield
    frame = ctx.robot.frame()
    found = yield from ctx.background(lambda: ctx.perception.detect(frame))
    return [detection.label for detection in found]


def tick_to_end(tree):
    tree.tick()
    while tree.root.status == Status.RUNNING:
        tree.tick()
    return tree.root.status


def test_our_nodes_and_plain_behaviours_share_the_blackboard(stretch):
    read = Read("read")
    looking = py_trees.decorators.Retry("again", node("look_at", target="$person"), num_failures=2)
    visit = Sequence("visit", True, [node("find", target="person", into="person"), looking, read])
    assert stretch.run(visit).status == "success"
    assert read.seen.label == "person"
    assert "/person" not in Blackboard.storage
    assert stretch.run(node("look_at", target=read.seen)).status == "success"
    assert stretch.run(visit).status == "success"


def test_a_value_that_the_user_put_on_the_blackboard_is_read_and_left(stretch):
    Blackboard.set("/words", "Hello.")
    assert stretch.run(node("say", text="$words")).said == ["Hello."]
    assert Blackboard.storage.pop("/words") == "Hello."


def test_a_stock_composite_fails_with_the_reason_of_our_node():
    inner = Sequence("inner", True, [node("succeed"), node("fail", reason="why", message="because")])
    report = bt_stretch.run(Selector("root", True, [node("is_holding"), inner]), world=BESIDE)
    assert (report.reason, report.message, "test_stretch.py" in report.where) == ("why", "because", True)


def test_a_stock_parallel_interrupts_a_motion(stretch):
    policy = py_trees.common.ParallelPolicy.SuccessOnOne()
    root = Parallel("race", policy, [node("move_arm", lift=1.1), node("wait", seconds=3)])
    assert stretch.run(root).status == "success"
    assert (stretch.simulation.motors.moving, 0.6 < stretch.ctx.robot.joints.lift < 1.0) == (False, True)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [("sya", {}, "say"), ("say", {}, "text"), ("wait", {"seconds": -1}, "from 0"), ("go_to", {"target": 3}, "target")],
)
def test_a_node_is_checked_when_it_is_made(name, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        node(name, **arguments)


@pytest.mark.parametrize("setup_first", [True, False])
def test_py_trees_own_loop_serves_the_robot(stretch, write, setup_first):
    tree = BehaviourTree(bt_stretch.load(write("do: [move_arm: {lift: 0.7}, odometer: {into: metres}]")))
    snapshot = py_trees.visitors.SnapshotVisitor()
    tree.add_visitor(snapshot)
    steps = [tree.setup, lambda: stretch.attach(tree)]
    for step in steps if setup_first else reversed(steps):
        step()
    assert tick_to_end(tree) == Status.SUCCESS
    assert stretch.simulation.motors.joints.lift == pytest.approx(0.7)
    assert "odometer" in py_trees.display.unicode_tree(tree.root, visited=snapshot.visited)
    assert any(key.endswith("/metres") for key in Blackboard.storage)
    tree.shutdown()
    assert not any(key.endswith("/metres") for key in Blackboard.storage)


def test_ticking_without_a_robot_says_what_to_do():
    tree = BehaviourTree(node("nod_head"))
    tree.setup()
    with pytest.raises(BadInput, match="attach"):
        tree.tick()


@pytest.mark.parametrize("ending", ["stop", "shutdown", "close"])
def test_an_attached_tree_is_halted_and_does_not_start_again(stretch, ending):
    tree, motors = BehaviourTree(Sequence("up", True, [node("move_arm", lift=1.1)])), stretch.simulation.motors
    stretch.attach(tree)
    while motors.joints.lift < 0.7:
        tree.tick()
    with pytest.raises(BadInput, match="another run"):
        stretch.run("nod_head")
    {"stop": stretch.stop, "shutdown": tree.shutdown, "close": stretch.close}[ending]()
    lift = motors.joints.lift
    assert (motors.moving, lift < 0.8) == (False, True)
    for _ in range(30):
        tree.tick()
    assert (motors.joints.lift, tree.root.status) == (lift, Status.FAILURE)


def test_an_exception_in_an_attached_tree_is_raised_at_rest(stretch):
    class Breaks(py_trees.behaviour.Behaviour):
        def update(self):
            return Status.RUNNING if stretch.ctx.robot.joints.lift < 0.7 else 1 / 0

    policy = py_trees.common.ParallelPolicy.SuccessOnAll()
    stretch.attach(tree := BehaviourTree(Parallel("both", policy, [node("move_arm", lift=1.1), Breaks("breaks")])))
    with pytest.raises(ZeroDivisionError):
        tick_to_end(tree)
    assert not stretch.simulation.motors.moving


def test_stop_works_from_another_thread_and_spares_the_next_run():
    with bt_stretch.connect(world=BESIDE, speed=10) as stretch:
        stopper = threading.Thread(target=lambda: (until(lambda: stretch.simulation.motors.moving), stretch.stop()))
        stopper.start()
        assert stretch.run("turn", params={"angle": 6}).status == "interrupted"
        stopper.join()
        assert not stretch.simulation.motors.moving
        assert stretch.run("nod_head").status == "success"
    with pytest.raises(BadInput, match="closed"):
        stretch.run("nod_head")


def test_a_fault_that_lasts_ends_each_run_and_one_that_is_over_ends_none():
    with served() as server, bt_stretch.connect(**server.address) as stretch:
        server.bridge.runstopped = True
        for _ in range(2):
            assert isinstance(stretch.run("wait", params={"seconds": 5}).error, Unavailable)
        server.bridge.runstopped = False
        until(lambda: stretch.run("wait", params={"seconds": 0.2}).status == "success")


@pytest.mark.slow
def test_what_one_run_saw_answers_a_later_question(stretch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stretch.run("look_around")
    assert stretch.ask("Is there a person?").answer == "yes"
    assert stretch.ask("Why is the sky blue?").answer == "unknown"
    assert stretch.chat("Nod your head").status == "success"


def test_a_plug_in_sees_with_the_configured_detector(write):
    tree = write("do: [move_head: {pan: -1.57, tilt: -0.3}, labels_in_view: {into: seen}]\nreturns: $seen")
    assert bt_stretch.run(tree, behaviours=[labels_in_view], world=BESIDE).result == ["person"]
    assert bt_stretch.run(tree, behaviours=[labels_in_view], world=BESIDE, perception="none").result == []


@pytest.mark.slow
def test_two_hundred_runs_leave_nothing_behind(stretch):
    def twenty_runs():
        for _ in range(10):
            steps = [node("odometer", into="metres"), node("recall", target="banana")]
            assert stretch.run(Sequence("fails", True, steps)).reason == "not_found"
            assert stretch.run("look_at_held").status == "success"
        gc.collect()
        return threading.active_count(), len(Blackboard.storage), len(Blackboard.metadata), len(Blackboard.clients)

    tracemalloc.start()
    try:
        first, memory = twenty_runs(), tracemalloc.get_traced_memory()[0]
        assert [twenty_runs() for _ in range(9)] == [first] * 9
        assert tracemalloc.get_traced_memory()[0] - memory < 200_000
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_one_node_runs_from_the_command_line(cli):
    assert "Hello" in cli("run", "say", "--set", "text=Hello", "--world", BESIDE).stdout
    assert (refused := cli("run", "say")).returncode == 2
    assert "--set text=" in refused.stderr


@pytest.mark.slow
def test_render_folds_subtrees(cli):
    alone, one_deep = (cli("render", "handover", "--depth", depth).stdout for depth in (0, 1))
    assert ("go_to $person …" in alone, "travel" in alone) == (True, False)
    assert ("travel $goal, detours=60 …" in one_deep, "plan_route" in one_deep) == (True, False)


@pytest.mark.parametrize(("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
@pytest.mark.parametrize("is_attached", [False, True])
def test_a_signal_reaches_the_program_once_the_robot_is_at_rest(stretch, number, raised, is_attached):
    class Signals(py_trees.behaviour.Behaviour):
        def update(self):
            if stretch.ctx.robot.joints.lift > 0.7:
                signal.raise_signal(number)
            return Status.RUNNING

    root = Parallel("both", py_trees.common.ParallelPolicy.SuccessOnAll(), [node("move_arm", lift=1.1), Signals("s")])
    if is_attached:
        stretch.attach(tree := BehaviourTree(root))
    with pytest.raises(raised):
        tick_to_end(tree) if is_attached else stretch.run(root)
    assert (stretch.simulation.motors.moving, stretch.simulation.motors.joints.lift < 0.8) == (False, True)


@pytest.mark.parametrize("is_attached", [False, True])
def test_a_behaviour_may_close_the_connection(stretch, is_attached):
    class Closes(py_trees.behaviour.Behaviour):
        def update(self):
            stretch.close()
            return Status.RUNNING

    if is_attached:
        stretch.attach(tree := BehaviourTree(Closes("closes")))
        assert tick_to_end(tree) == Status.FAILURE
    else:
        assert stretch.run(Closes("closes")).status == "interrupted"
    with pytest.raises(BadInput, match="closed"):
        stretch.run("nod_head")


def test_a_stop_during_a_slow_setup_is_not_lost(stretch):
    class StoppedMeanwhile(py_trees.behaviours.Success):
        def setup(self, **kwargs):
            stretch.stop()

    stretch.attach(tree := BehaviourTree(Sequence("up", True, [StoppedMeanwhile("s"), node("move_arm", lift=1.1)])))
    assert (tick_to_end(tree), stretch.simulation.motors.joints.lift) == (Status.FAILURE, 0.6)
