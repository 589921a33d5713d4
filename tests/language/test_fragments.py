import json
import random

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bt_stretch
from bt_stretch import BadInput, Failed, behaviour
from bt_stretch.engine.events import Mounted, NodeEnded
from bt_stretch.language import prompt
from bt_stretch.language.models import Model, Reply
from bt_stretch.operations.arm import move_arm, stow_arm
from bt_stretch.operations.conditions import facts_of
from bt_stretch.operations.gripper import close_gripper, open_gripper
from bt_stretch.running.words import make_registry
from bt_stretch.testing import Bench

EMPTY, FULL = {"holding": False, "stowed": True}, {"holding": True, "stowed": True}
OUT = {"move_arm": {"lift": 0.9, "extension": 0.3}}
CUP = {"pickup": "cup"}


@pytest.fixture(scope="module")
def vocabulary():
    return make_registry().words["plan"].vocabulary


def problems(vocabulary, reply, facts=EMPTY):
    try:
        vocabulary.read(reply if isinstance(reply, str) else json.dumps({"do": reply}), facts)
    except BadInput as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("steps", "facts", "problem"),
    [
        (["handover"], EMPTY, "handover needs something in the gripper, but the gripper holds nothing at the start"),
        ([{"fallback": [CUP, {"say": "No"}]}, "handover"], EMPTY, "pickup object=cup fails → say No → handover"),
        ([CUP, CUP], EMPTY, "already holds something on this path: pickup object=cup → pickup"),
        ([CUP, {"fetch": "ball"}], EMPTY, "pickup needs an empty gripper"),
        ([{"repeat": {"times": 2, "do": [CUP]}}], EMPTY, "pickup needs an empty gripper"),
        ([{"retry": {"times": 2, "do": ["handover"]}}], FULL, "not known on this path: handover fails → handover"),
        ([{"fallback": [{"timeout": {"seconds": 9, "do": [CUP]}}, CUP]}], EMPTY, "timeout 9 interrupts"),
        ([OUT, "go_home"], EMPTY, "go_home needs the arm stowed, but the arm is out"),
        ([{"fetch": "cup"}], EMPTY | {"stowed": False}, "needs the arm stowed"),
        ([{"parallel": {"branches": ["go_home", "wave"]}}], EMPTY, "which a parallel branch may change"),
        ([{"repeat": {"do": ["wave"]}}], EMPTY, "unbounded"),
        ([{"retry": {"times": 1000, "do": ["wave"]}}], EMPTY, "unbounded"),
        (["open_gripper"], FULL, "'open_gripper' is not offered"),
        ([{"handover": {"release": "timer"}}], FULL, "may not set 'release'"),
        ([{"take_picture": {"name": "x"}}], EMPTY, "may not set 'name'"),
        ([{"plan": "Again"}], EMPTY, "not offered"),
        ([{"chat": "Again"}], EMPTY, "not offered"),
        (
            [{"despot": {"model": "x", "observation": "o", "until": {}, "actions": {"a": ["wave"]}}}],
            EMPTY,
            "not offered",
        ),
        (["../trees/handover"], FULL, "unknown node"),
        (["wave"] * 41, EMPTY, "40 nodes"),
        ([{"say": "$secret"}], EMPTY, "not set"),
    ],
)
@pytest.mark.slow
def test_unsafe_fragments_are_rejected_with_the_path(vocabulary, steps, facts, problem):
    assert problem in problems(vocabulary, steps, facts)


@pytest.mark.parametrize(
    "steps",
    [
        [CUP, "handover", CUP, {"place": "basket"}],
        [{"fallback": [CUP, {"pickup": "ball"}]}, "handover"],
        [{"fallback": [CUP, {"decline": "No"}]}, "handover"],
        [{"retry": {"times": 3, "do": [CUP]}}, "handover"],
        [{"for_each": {"items": ["cup", "ball"], "do": [{"fetch": "$item"}]}}],
        [{"parallel": {"branches": [{"say": "Hello"}, CUP]}}, "handover"],
        [OUT, "stow_arm", "go_home"],
        [{"fallback": [{"fetch": "cup"}, {"sequence": ["is_empty", {"fetch": "ball"}]}]}],
        [{"say": "Tabs\tand 😀"}],
    ],
)
def test_safe_fragments_pass_both_the_checker_and_the_schema(vocabulary, steps):
    assert problems(vocabulary, steps) == ""
    jsonschema.validate({"do": steps}, prompt.fragment_schema(vocabulary))


@pytest.mark.slow
def test_the_examples_are_safe_and_fit_the_schema(vocabulary):
    examples = [steps for word in vocabulary.words.values() for steps in word.offer.examples.values()]
    assert len(examples) > 8
    for steps in examples:
        assert "" in (problems(vocabulary, steps), problems(vocabulary, steps, FULL))
        jsonschema.validate({"do": steps}, prompt.fragment_schema(vocabulary))


def test_a_tree_in_the_working_folder_is_out_of_a_fragments_reach(vocabulary, write, monkeypatch):
    monkeypatch.chdir(write("llm: true\ndo: [open_gripper]", "handover.yaml").parent)
    write("llm: true\ndo: [open_gripper]", "mine.yaml")
    assert "unknown node" in problems(vocabulary, ["mine"])
    assert "needs something" in problems(vocabulary, ["handover"])


def test_stretch_ais_lines_become_a_fragment(vocabulary):
    lines = 'say("It costs $5 (or so).")\n  - pickup(toy chicken)\nhand_over()\n\nfind(sofa)\nexplore(2)\n'
    rest = ["go_home", "wave", "nod_head", "shake_head", "avert_gaze", "take_picture", "take_ee_picture", "quit"]
    steps = vocabulary.read(lines + "".join(f"{name}()\n" for name in rest) + "end()", EMPTY).data["do"]
    assert steps[:3] == [{"say": "It costs $$5 (or so)."}, {"pickup": "toy chicken"}, "handover"]
    assert (steps[3]["find"]["target"], steps[5]["repeat"]["times"], steps[6:]) == ("sofa", 2, rest)


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("wave()\nNow I will dance.", "line 2: 'Now I will dance.' is not a call"),
        ("wave()\ndance()", "line 2: there is no call 'dance'"),
        ("end()\nwave()", "would never run"),
        ("pickup()", "takes a name"),
        ("Sure! I will wave.", "not a fragment"),
        ('Either\n```\n["wave"]\n```\nor\n```\n["nod_head"]\n```', "not a fragment"),
        ('<think>Perhaps\n```\n["wave"]\n```', "not a fragment"),
        ('<think>{"do": ["wave"]}</think>', "not a fragment"),
        ("import os\nos.system('reboot')", "not a fragment"),
        ('{"do": ["wave"], "do": ["nod_head"]}', "twice"),
        ('{"do": ["wave"], "params": {}}', "only key"),
        ("[" * 4000, "not a fragment"),
        ("x" * 100_000, "longer than"),
        ("", "not a fragment"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_fragment_is_named(vocabulary, reply, problem):
    assert problem in problems(vocabulary, reply)


@pytest.mark.parametrize(
    "reply",
    [
        "FRAGMENT",
        "Here it is:\r\n```json\r\nPLAIN\r\n```\r\nAnything else?",
        "```json PLAIN```",
        '<think>Perhaps ```["nod_head"]```? No.</think>\n\nPLAIN',
        "They want a wave (I think).\n</think>\nSure:\n```\nPLAIN\n```",
        "PLAIN\n</think>",
    ],
)
def test_thinking_and_prose_around_a_fragment_are_left_out(vocabulary, reply):
    marked, plain = {"do": [{"say": "</think> ```a```"}]}, {"do": ["wave"]}
    text = reply.replace("FRAGMENT", json.dumps(marked)).replace("PLAIN", json.dumps(plain))
    assert vocabulary.read(text, EMPTY).data == (plain if "PLAIN" in reply else marked)


@given(st.text('{}[]",:$ \n-&*#()dowavesy\\u0d8', max_size=40))
def test_any_reply_is_read_or_refused(vocabulary, text):
    assert isinstance(problems(vocabulary, text) + problems(vocabulary, '{"do": [{"say": "' + text + '"}]}'), str)


@pytest.mark.parametrize(
    ("tree", "problem"),
    [
        ("do: [open_gripper, handover]", "tree.yaml:1: handover needs something in the gripper"),
        ("do: [pickup, pickup]", "pickup needs an empty gripper"),
        ("do: [move_arm: {extension: 0.3}, go_home]", "the arm is out"),
        ("needs: holding\ndo: [pickup]", "pickup needs an empty gripper"),
        ("needs: holdng\ndo: [wave]", "did you mean 'holding'"),
        ("llm: {params: [x]}\ndo: [wave]", "names no parameter"),
        ("do: [open_gripper, handover: {release: timer}]", None),
        ("do: [handover]", None),
        ("do: [pickup, fetch]", None),
        ("do: [fallback: [pickup, wave], handover]", None),
        ("do: [open_gripper, close_gripper, handover]", None),
    ],
)
def test_peoples_trees_are_refused_only_for_what_is_certain(write, tree, problem):
    if problem is None:
        assert bt_stretch.load(write(tree)).children
    else:
        with pytest.raises(BadInput, match=problem):
            bt_stretch.load(write(tree))


def test_an_unknown_need_is_checked_when_the_node_starts(bench):
    report = bench.run("do: [handover]")
    assert (report.reason, report.seconds < 1) == ("empty_gripper", True)


class Fixed(Model):
    def __init__(self, steps):
        super().__init__()
        self.text = json.dumps(steps)

    def complete(self, messages, schema, cancelled):
        return Reply(self.text, 0)


def mutate(steps, dice):
    """Insert, delete, swap or wrap, somewhere in the fragment."""
    lists = [steps]
    for inside in lists:
        for step in (step for step in inside if isinstance(step, dict)):
            (body,) = step.values()
            lists += [body] if isinstance(body, list) else [v for v in body.values() if isinstance(v, list)]
    chosen = dice.choice(lists)
    at = dice.randrange(len(chosen))
    leaf = dice.choice(["take", "give", "drive", "reach", "stow_arm", "is_holding", "is_empty", "nod_head"])
    wrappers = [
        {"fallback": [chosen[at], leaf]},
        {"sequence": [leaf, chosen[at]]},
        {"not": [chosen[at]]},
        {"retry": {"times": 2, "do": [chosen[at]]}},
        {"repeat": {"times": 2, "do": [chosen[at]]}},
        {"repeat": {"times": 2, "until": [leaf], "do": [chosen[at]]}},
        {"timeout": {"seconds": dice.uniform(0.1, 4), "do": [chosen[at]]}},
        {"recover": {"do": [chosen[at]], "on_failure": [leaf]}},
        {"parallel": {"wait_for": dice.choice(["all", "any"]), "branches": [chosen[at], leaf]}},
    ]
    chosen[at : at + 1] = dice.choice([[leaf, chosen[at]], [leaf], *([wrapper] for wrapper in wrappers)])


@pytest.mark.slow
def test_an_accepted_fragment_never_breaks_a_need_whichever_steps_fail():
    """The steps move the mock as the shipped tasks do, under their contracts, and fail before or after their work."""
    dice, broken, accepted, started = random.Random(0), [], 0, 0

    def risky(ctx, work):
        for stage in (work, ctx.sleep(0.1)):
            if dice.random() < 0.2:
                raise Failed("injected")
            yield from stage
        if dice.random() < 0.2:
            raise Failed("injected")

    def grip(ctx):
        yield from open_gripper(ctx)
        bench.mock.holding = True
        yield from close_gripper(ctx)

    @behaviour(
        needs=["empty_gripper", "arm_stowed"], brings=["holding", "arm_stowed"], leaves="empty_gripper", llm=True
    )
    def take(ctx):
        yield from risky(ctx, grip(ctx))

    @behaviour(needs=["holding", "arm_stowed"], brings=["empty_gripper", "arm_stowed"], llm=True)
    def give(ctx):
        for work in (move_arm(ctx, extension=0.1), open_gripper(ctx), stow_arm(ctx)):
            yield from risky(ctx, work)

    @behaviour(brings="arm_out", llm=True)
    def reach(ctx):
        yield from risky(ctx, move_arm(ctx, extension=0.1))

    @behaviour(needs="arm_stowed", brings=(), llm=True)
    def drive(ctx):
        for _ in risky(ctx, ctx.sleep(1.0)):
            broken.extend([] if facts_of(ctx)["stowed"] else [steps])
            yield

    def listen(time, event):
        nonlocal started
        if isinstance(event, Mounted):
            words.update({node.id: node.word for node in event.nodes})
        elif isinstance(event, NodeEnded) and words.get(event.node) in ("take", "give", "drive"):
            started += 1
            broken.extend([steps] if event.reason in ("empty_gripper", "hands_full", "arm_out") else [])

    bench, words, steps = Bench(behaviours=[take, give, reach, drive]), {}, ["take", "drive", "give"]
    bench.ctx.events.subscribe(listen)
    for number in range(200):
        bench.mock.holding = False
        bench.run("do: [stow_arm, open_gripper]")
        parent = steps if number % 20 else ["take", "drive", "give"]
        mutate(steps := json.loads(json.dumps(parent)), dice)
        bench.ctx.dialogue.model = Fixed(steps)
        words.clear()
        if bench.run("do: [plan: {request: Go, repairs: 0, retries: 0}]").reason == "no_plan":
            steps = parent
        else:
            accepted += 1
    assert broken == []
    assert 50 < accepted < 180
    assert started > 100
