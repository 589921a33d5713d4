"""Recovery words, names, classes with variables, and who wins when a user's name is also ours."""

import shutil

import py_trees
import pytest
from py_trees.common import Status

import bt_stretch
from bt_stretch import BadInput, Context, behaviour
from bt_stretch.running.bundle import SHIPPED
from bt_stretch.testing import Bench


@pytest.mark.parametrize(("when", "said"), [("[lost, late]", ["late: too slow"]), ("lost", [])])
def test_recover_runs_only_for_its_reasons_and_reads_the_failure(bench, when, said):
    steps = "[fail: {reason: late, message: too slow}]"
    report = bench.run(
        f'do: [recover: {{do: {steps}, when: {when}, on_failure: [say: "$failure.reason: $failure.message"]}}]'
    )
    assert (report.reason, report.said) == ("late", said)


def test_an_inner_recovery_does_not_change_the_outer_failure(bench):
    inner = "not: [recover: {do: [fail: inner], on_failure: [say: $failure.reason]}]"
    report = bench.run(f"do: [recover: {{do: [fail: outer], on_failure: [{inner}, say: $failure.reason]}}]")
    assert report.said == ["inner", "outer"]


def test_a_trees_own_variable_named_failure_is_left_alone(bench):
    tree = "params: {failure: {default: mine}}\ndo: [recover: {do: [fail], on_failure: [say: $failure]}]"
    assert bench.run(tree).said == ["mine"]


@pytest.mark.parametrize("steps", ["say: $failure", "recover: {do: [fail], on_failure: [say: $failure.mesage]}"])
def test_the_failure_is_checked_like_any_variable(bench, steps):
    with pytest.raises(BadInput, match="failure"):
        bench.run(f"do: [{steps}]")


@pytest.mark.parametrize(("when", "tries"), [("late", 3), ("lost", 1)])
def test_retry_when(bench, when, tries):
    assert len(bench.run(f"do: [retry: {{times: 3, when: {when}, do: [say: Try., fail: late]}}]").said) == tries


def test_round_robin_goes_on_where_it_left_off(bench):
    branches = "[say: A, sequence: [say: B, fail], say: C]"
    assert bench.run(f"do: [repeat: {{times: 3, do: [round_robin: {branches}]}}]").said == list("ABCA")
    assert bench.run("do: [round_robin: [fail: first, fail: last]]").reason == "last"


@pytest.mark.parametrize(
    ("branches", "reason", "seconds"),
    [("wait: 1, wait: 2, wait: 9", "", 2), ("fail, wait: 1, wait: 3", "", 3), ("fail, fail: b, wait: 9", "b", 0)],
)
def test_parallel_waits_for_a_number(bench, branches, reason, seconds):
    report = bench.run(f"do: [parallel: {{wait_for: 2, branches: [{branches}]}}]")
    assert (report.reason, report.seconds) == (reason, seconds)


def test_parallel_cannot_wait_for_more_than_it_has(bench):
    with pytest.raises(BadInput, match="3 of 2"):
        bench.run("do: [parallel: {wait_for: 3, branches: [succeed, succeed]}]")


def test_a_name_is_drawn(cli, write):
    assert (
        "fallback “either way”"
        in cli("render", write("do: [fallback: {name: either way, branches: [succeed]}]")).stdout
    )


def test_drive_backs_up_and_brakes_for_what_is_behind(bench):
    assert bench.call("drive", distance=-0.3).status == "success"
    assert bench.mock.pose == pytest.approx((-0.3, 0, 0), abs=0.03)
    bench.mock.add(None, -1.3, 0)
    assert bench.call("drive", distance=-1).reason == "blocked"
    assert bench.mock.pose.x > -0.85


@behaviour
class Double(py_trees.behaviour.Behaviour):
    def __init__(self, name: str, number: int):
        super().__init__(name)
        self.number = number

    def update(self):
        self.result = 2 * self.number
        return Status.SUCCESS


def test_a_class_reads_and_writes_variables():
    tree = "do: [for_each: {items: [1, 2], do: [double: {number: $item, into: twice}, say: $twice]}]"
    assert Bench(behaviours=[Double]).run(tree).said == ["2", "4"]


@behaviour
def plan_route(ctx: Context) -> str:
    return "mine"


def test_a_users_plug_in_wins_over_a_newer_node_but_not_in_shipped_trees():
    report = Bench(behaviours=[plan_route]).run(
        "do: [go_to: {target: {x: 0.8, y: 0}}, plan_route: {into: whose}]\nreturns: $whose"
    )
    assert (report.status, report.result) == ("success", "mine")


@pytest.mark.parametrize("name", ["succeed", "round_robin", "travel", "drive"])
@pytest.mark.parametrize("is_beside", [True, False])
@pytest.mark.slow
def test_a_users_tree_wins_over_a_newer_node(write, name, is_beside):
    own, text = write("do: [say: Mine.]", f"{name}.yaml"), f"do: [{name}, go_to: {{target: {{x: 0.8, y: 0}}}}]"
    report = Bench().run(write(text)) if is_beside else Bench(behaviours=[own]).run(text)
    assert (report.status, report.said) == ("success", ["Mine."])


def test_only_an_edited_copy_replaces_go_to(write, tmp_path):
    caller = write("do: [go_to: {target: {x: 0.8, y: 0}}]")
    unrelated = write("do: [say: Mine., go_to: {target: {x: 0.8, y: 0}}]", "go_to.yaml")
    assert (Bench().run(caller).said, Bench().run(unrelated).said) == ([], ["Mine."])
    write((SHIPPED / "go_to.yaml").read_text() + "  - say: Edited.\n", "go_to.yaml")
    assert Bench().run(caller).said == ["Edited."]


@pytest.mark.parametrize(("name", "text"), [("go_home.yaml", "do: [say: Mine.]"), ("go_home.json", '{"x": 1}')])
def test_an_unrelated_file_does_not_replace_go_home(write, name, text):
    write(text, name)
    report = Bench().run(write("do: [go_home]"))
    assert (report.status, report.said) == ("success", [])


def test_a_copy_of_every_shipped_tree_loads(tmp_path):
    for path in SHIPPED.glob("*.yaml"):
        shutil.copy(path, tmp_path)
    for path in tmp_path.glob("*.yaml"):
        assert bt_stretch.load(path).children
