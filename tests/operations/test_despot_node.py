import json
import re

import py_trees
import pytest
from ruamel.yaml import YAML

import bt_stretch
from bt_stretch import BadInput, Context, Failed, behaviour
from bt_stretch.engine.events import NodeProgressed
from bt_stretch.testing import Bench

TREE = """do:
  - despot:
      model: tiger.pomdpx
      observation: sound
      max_steps: 6
      until: {open_right: success, open_left: failure}
      actions:
        listen: [hear: {into: sound}]
        open_left: [say: left]
        open_right: [say: right $belief.left]
"""


def hearing(*sounds):
    left = list(sounds)

    @behaviour
    def hear(ctx: Context) -> object:
        if (sound := left.pop(0)) is None:
            raise Failed("deaf")
        return sound

    return hear


@pytest.mark.parametrize(
    ("sounds", "reason", "said"),
    [
        (["growl_left", 0], "", ["right 0.9697986577"]),
        (["growl_left", 1, "1", "growl_right"], "open_left", ["left"]),
        ([0, 1] * 3, "max_steps", []),
        ([0, None], "deaf", []),
        (["purr"], "bad_observation", []),
    ],
)
def test_how_it_ends(sounds, reason, said):
    report = Bench(behaviours=[hearing(*sounds)]).run(TREE)
    assert (report.reason, report.said) == (reason, said)


DOOMED = """states: waiting gone
actions: listen open_left open_right
observations: here away
discount: 0.9
start: {start}
T: * : * : gone 1
T: listen : waiting 0.5 0.5
O: * identity
R: listen : waiting : * : * 1
"""


@pytest.mark.parametrize(("start", "sounds"), [("waiting", ["here", "away"]), ("uniform", ["away"]), ("gone", [])])
def test_it_fails_once_every_state_that_it_believes_in_is_terminal(write, start, sounds):
    model = write(DOOMED.format(start=start), "model.pomdp")
    report = Bench(behaviours=[hearing(*sounds)]).run(TREE.replace("tiger.pomdpx", str(model)))
    assert (report.reason, report.said) == ("terminal", [])
    assert "gone 100%" in report.message


def test_a_failed_branch_can_count_as_an_observation():
    tree = TREE.replace("max_steps: 6", "on_failure: growl_left")
    assert Bench(behaviours=[hearing(None, None)]).run(tree).status == "success"


def test_an_ending_succeeds_only_if_its_branch_does():
    tree = TREE.replace("max_steps: 6", "on_failure: 0").replace("say: right $belief.left", "fail: jammed")
    assert Bench(behaviours=[hearing(0, 0)]).run(tree).reason == "jammed"


def test_it_starts_afresh_after_an_interruption_and_shows_its_belief():
    bench, shown = Bench(behaviours=[hearing(0, 1, 1)]), []
    bench.ctx.events.subscribe(lambda _, event: isinstance(event, NodeProgressed) and shown.append(event.message))
    planning = YAML(typ="safe").load(TREE.replace("max_steps: 6", "seconds: 2"))
    limited = {"not": [{"timeout": {"seconds": "$item", **planning}}]}
    tree = json.dumps({"do": [{"for_each": {"items": [3, 99], "do": [limited]}}]})
    assert bench.run(tree).said == ["left"]
    assert shown.count("listen: left 50%, right 50%") == 2


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("listen:", "lisen:", 8, "did you mean 'listen'"),
        ("        open_left: [say: left]\n", "", 2, "no branch for the action 'open_left'"),
        ("open_right: success", "open: success", 6, "no action 'open'"),
        ("hear: {into: sound}", "hear", 8, "into: sound"),
        ("say: left", "say: $sound", 9, "$sound is not set"),
        ("max_steps: 6", "on_failure: purr", 5, "no observation 'purr'"),
        ("tiger.pomdpx", "tigre.pomdpx", 3, "no such model file"),
    ],
)
def test_a_mismatch_is_found_at_load_time(write, old, new, line, cause):
    with pytest.raises(BadInput) as refusal:
        bt_stretch.load(write(TREE.replace(old, new)), behaviours=[hearing()])
    assert any(f"tree.yaml:{line}: " in problem and cause in problem for problem in refusal.value.problems)


def test_it_is_a_decorator_over_a_switch_of_every_branch(write):
    (node,) = bt_stretch.load(write(TREE), behaviours=[hearing()]).children
    assert isinstance(node, py_trees.decorators.Decorator)
    assert [child.name for child in node.decorated.children] == ["listen", "open_left", "open_right"]


def test_sense_hand_reads_touch_and_sight():
    bench = Bench(holding=True)
    bench.run("do: [move_arm: {lift: 0.9, extension: 0.2, pitch: 0.2}, wait: 1]")
    assert bench.call("sense_hand").result == "none nobody"
    bench.mock.add("person", 0, -1.0)
    assert bench.call("sense_hand").result == "none person"
    bench.mock.add("person", -0.025, -0.68, size=(0.08, 0.08, 0.08), bottom=1.02)
    bench.mock.pull = 4
    assert bench.call("sense_hand").result == "strong hand"


def test_feel_hand_tells_a_pull_that_builds_up_from_a_jolt():
    bench = Bench(holding=True)
    bench.run("do: [move_arm: {lift: 0.9, extension: 0.2, pitch: 0.2}, wait: 1]")
    bench.mock.add("person", 0, -1.0)
    assert bench.call("feel_hand").result == "none clear person"
    bench.mock.add("person", -0.025, -0.68, size=(0.08, 0.08, 0.08), bottom=1.02)
    felt = []
    for pull in (2.5, 4.5, 0, 0, 8, 8):
        bench.mock.pull = pull
        felt.append(bench.run("do: [wait: 0.2, feel_hand: {into: cue}]\nreturns: $cue").result)
    assert felt[1::2] == ["pull clear hand", "none clear hand", "push clear hand"]


def test_it_starts_from_a_belief_that_a_variable_holds():
    sure = TREE.replace("max_steps: 6", "start: {left: $chance, right: 1}")
    tree = sure.replace("do:\n", "do:\n  - set: {value: 999, into: chance}\n")
    assert Bench(behaviours=[hearing()]).run(tree).said == ["right 0.999"]
    with pytest.raises(BadInput, match=r"5: there is no state 'lft'"):
        Bench(behaviours=[hearing()]).run(TREE.replace("max_steps: 6", "start: {lft: 1}"))


@pytest.mark.parametrize(("holding", "reason"), [(True, ""), (False, "max_steps")])
def test_an_action_whose_needs_are_not_met_is_not_chosen(holding, reason):
    tree = TREE.replace("say: right $belief.left", "say: right, sense_hand")
    report = Bench(behaviours=[hearing(*[0] * 6)], holding=holding).run(tree)
    assert (report.reason, report.said) == (reason, ["right"] * holding)


def test_if_it_can_no_longer_observe_it_fails_and_does_not_guess():
    report = Bench().run(TREE.replace("hear: {into: sound}", "sense_hand: {into: sound}"))
    assert (report.reason, report.said) == ("empty_gripper", [])


IN_PYTHON = """
actions, observations, discount = ["listen", "open_left", "open_right"], ["left", "right", "purr"], 0.95
def start(random): return "left" if random < 0.5 else "right"
def step(side, action, random):
    return (side, side, -1, False) if action == 0 else (side, side, -100 if side in actions[action] else 10, True)
def likelihood(heard, action, side): return {"left": side == "left", "right": side == "right"}[heard]
"""


@pytest.mark.parametrize(("sound", "reason"), [("left", ""), ("purr", "bad_model"), ("roar", "bad_observation")])
def test_it_plans_with_a_model_in_python_which_is_recorded_with_it(write, tmp_path, sound, reason):
    write(IN_PYTHON + "import types; tiger = types.SimpleNamespace(**globals())", "tiger.py")
    tree, record = write(TREE.replace("tiger.pomdpx", "tiger.py:tiger")), tmp_path / "record"
    report = bt_stretch.run(tree, behaviours=[hearing(sound)], record=record)
    assert report.reason == reason
    assert reason != "bad_model" or "tiger.py:6: in likelihood: KeyError" in report.message
    assert (record / "files/own/tiger.py").is_file()


def test_replay_tells_the_belief_and_the_values(write, tmp_path, cli):
    bt_stretch.run(write(TREE), behaviours=[hearing(0, 0)], record=tmp_path / "record")
    told = cli("replay", "record").stdout
    assert re.search(r"decides open_right, believing left 97%, right 3%; worth: open_right 2\d\.\d to", told)
