import pytest


@pytest.mark.parametrize(
    ("nodes", "reason", "said"),
    [
        ("sequence: [say: a, fail: oops, say: b]", "oops", "a"),
        ("fallback: [fail, say: a, say: b]", "", "a"),
        ("fallback: [fail: one, fail: two]", "two", ""),
        ("retry: {times: 3, do: [say: a, fail: oops]}", "oops", "aaa"),
        ("retry: {times: 3, unless: oops, do: [say: a, fail: oops]}", "oops", "a"),
        ("repeat: {times: 2, do: [say: a]}", "", "aa"),
        ("repeat: {until: [say: u], do: [say: a]}", "", "u"),
        ("repeat: {times: 2, until: [fail: never], do: [say: a]}", "never", "aa"),
        ("for_each: {items: [a, b], as: it, do: [say: $it]}", "", "ab"),
        ("timeout: {seconds: 1, do: [wait: 2, say: a]}", "timeout", ""),
        ("timeout: {seconds: 3, do: [wait: 2, say: a]}", "", "a"),
        ("not: [fail]", "", ""),
        ("switch: {on: y, cases: {x: [say: a], y: [say: b]}}", "", "b"),
        ("switch: {on: z, cases: {x: [say: a]}, default: [say: d]}", "", "d"),
        ("recover: {do: [fail: oops], on_failure: [say: r]}", "oops", "r"),
        ("recover: {do: [say: a], on_failure: [say: r]}", "", "a"),
        ("timeout: {seconds: 1, do: [recover: {do: [wait: 5], on_failure: [say: r]}]}", "timeout", ""),
        ("parallel: {branches: [say: a, say: b]}", "", "ab"),
        ("parallel: {branches: [sequence: [wait: 1, say: a], fail: oops]}", "oops", ""),
        ("parallel: {wait_for: any, branches: [sequence: [wait: 9, say: a], wait: 1]}", "", ""),
        ("guard: {condition: [is_holding], do: [say: a]}", "empty_gripper", ""),
    ],
)
def test_control_word(bench, nodes, reason, said):
    report = bench.run(f"do: [{nodes}]")
    assert (report.status, report.reason) == ("failure" if reason else "success", reason)
    assert "".join(report.said) == said


def test_not_fails_when_its_steps_succeed(bench):
    assert bench.run("do: [not: [wait: 0]]").status == "failure"


def test_a_guard_pre_empts_on_the_tick_that_its_condition_fails(bench):
    bench.mock.holding = True
    bench.call("close_gripper")
    bench.after(2, lambda: setattr(bench.mock, "holding", False))
    report = bench.run("do: [guard: {condition: [is_holding], do: [wait: 60]}]")
    assert report.reason == "empty_gripper"
    assert report.seconds < 4


def test_a_loop_of_instant_nodes_can_be_stopped(bench):
    bench.after(1, bench.interrupt)
    assert bench.run("do: [repeat: {do: [not: [is_holding]]}]").status == "interrupted"
