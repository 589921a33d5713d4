import contextlib
import json

import py_trees
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bt_stretch
from bt_stretch import BadInput, Context, Steps, behaviour
from bt_stretch.testing import Bench

BOMB = "do:\n  - &a0 {sequence: [nod_head, nod_head]}\n" + "".join(
    f"  - &a{n} {{sequence: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, 12)
)


def problems(path, **options):
    with pytest.raises(BadInput) as refusal:
        bt_stretch.load(path, **options)
    return str(refusal.value)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("do:\n  - nod_head\n  - stow_amr\n", 3, "did you mean 'stow_arm'"),
        ("do:\n  - move_arm:\n      lift: 0.5\n      lift: 0.6\n", 4, "lift"),
        ("do:\n  - nod_head\n  - go_to: $persn\n", 3, "$persn"),
        ("do:\n  - move_arm: {lift: 90}\n", 2, "from 0 to 1.1"),
        ("do:\n  - move_arm: {lift: .nan}\n", 2, "from 0 to 1.1"),
        ("do:\n  - move_arm: {lift: 0,9}\n", 2, "decimal point"),
        ("do:\n  - {say: Hi, you}\n", 2, "quotes"),
        ("do:\n  - tree\n", 2, "tree"),
        ("do:\n  - say\n", 2, "text"),
        ("do:\n\t- nod_head\n", 2, "tab"),
        ("do:\n  - say: !!python/name:os.system x\n", 2, "tag"),
        ("params: {h: {type: float, default: 7}}\ndo:\n  - move_arm: {lift: $h}\n", 3, "from 0 to 1.1"),
        ("do:\n  - recall: {target: cup, into: c}\n  - say: $c.color\n", 3, "colour"),
        ("do:\n  - fallback:\n    - recall: {target: cup, into: c}\n    - nod_head\n  - go_to: $c\n", 5, "$c"),
        ("do:\n  - take_picture: {into: p}\n  - look_at: $p\n", 3, "target"),
        ("do:\n  - guard: {condition: [nod_head], do: [nod_head]}\n", 2, "instant"),
        ("do: [nod_head]\nsim: {expect: {person_hold: cup}}\n", 2, "person_holds"),
        ("do: [nod_head]\nsim: {holding: $thing}\n", 2, "$thing"),
        ("version: 2\ndo: [nod_head]\n", 1, "version"),
    ],
)
def test_a_mistake_is_named_with_its_line(write, text, line, cause):
    message = problems(write(text))
    assert f"tree.yaml:{line}: " in message
    assert cause in message


def test_all_mistakes_are_listed_at_once(write):
    assert len(problems(write("do:\n  - nood\n  - wait: -1\n  - say: $x\n")).splitlines()) == 3


def test_a_cycle_is_spelled_out(write):
    write("do: [one]", "two.yaml")
    assert "one → two → one" in problems(write("do: [two]", "one.yaml")).replace(".yaml", "")


@pytest.mark.parametrize(
    "text",
    [
        BOMB,
        "do: [" + "nod_head, " * 10_001 + "]",
        "do: " + "[{not: " * 150 + "[nod_head]" + "}]" * 150,
        "#" * 1_000_001,
        "[" * 9999,
    ],
    ids=["aliases", "nodes", "levels", "bytes", "brackets"],
)
def test_a_tree_past_a_limit_is_refused(write, text):
    assert "tree.yaml" in problems(write(text))


def test_a_bomb_of_subtrees_is_refused(write):
    write("do: [nod_head]", "level0.yaml")
    for n in range(1, 30):
        path = write(f"do: [level{n - 1}, level{n - 1}]", f"level{n}.yaml")
    assert "10,000" in problems(path)


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfdo:\r\n  - say: caf\xc3\xa9\r\n",
        "do:\n  - say: café".encode("utf-16"),
        json.dumps({"do": [{"say": "café"}]}, indent="\t").encode(),
    ],
    ids=["bom-crlf", "utf-16", "json"],
)
def test_files_as_editors_save_them(bench, write, content):
    assert bench.run(write(content)).said == ["café"]


def test_text_is_kept_as_typed(bench):
    report = bench.run("do: [say: 1.50, say: no, say: $$5, say: true]")
    assert report.said == ["1.50", "no", "$5", "true"]


def test_a_parameter_is_never_expanded_again(bench):
    tree = "params: {a: {type: str}, b: {default: secret}}\ndo: [say: I heard $a.]"
    assert bench.run(tree, {"a": "$b $$"}).said == ["I heard $b $$."]


def test_a_subtree_has_its_own_variables_and_a_result(bench, write):
    write("params: {word: {type: str}}\ndo: [say: $word]\nreturns: $word again", "echo.yaml")
    tree = write("params: {word: {default: outer}}\ndo: [echo: {word: inner, into: got}, say: $word $got]")
    assert bench.run(tree).said == ["inner", "outer inner again"]


def test_a_loaded_tree_is_a_py_trees_tree():
    root = bt_stretch.load("trees/handover.yaml")
    assert "open_gripper" in py_trees.display.ascii_tree(root)


def test_a_run_leaves_nothing_on_the_blackboard(bench):
    before = py_trees.blackboard.Blackboard.keys()
    bench.run("params: {a: {default: 1}}\ndo: [say: $a]")
    assert py_trees.blackboard.Blackboard.keys() == before


def test_a_py_trees_class_is_a_node():
    @behaviour
    class CountDown(py_trees.behaviour.Behaviour):
        def __init__(self, name: str, ticks: int = 1):
            super().__init__(name)
            self.left = ticks

        def update(self):
            self.left -= 1
            return py_trees.common.Status.RUNNING if self.left else py_trees.common.Status.SUCCESS

    assert Bench(behaviours=[CountDown]).run("do: [count_down: {ticks: 6}]").seconds == 0.5


def test_a_broken_plug_in_is_named(write):
    assert "mine.py:2: ZeroDivisionError" in problems("explore", behaviours=[write("\n1 / 0", "mine.py")])


def test_a_background_job_takes_its_declared_time(bench):
    @behaviour
    def think(ctx: Context) -> Steps[int]:
        return (yield from ctx.background(lambda: 42, seconds=3))

    report = bench.call(think)
    assert (report.result, report.seconds) == (42, 3.0)


VOCABULARY = """
    do say wait nod_head retry times sequence parallel branches switch on cases default into x $x $x.y $ params type
    for_each items as not repeat until guard condition recover on_failure returns sim expect find choices
"""
WORDS = st.sampled_from(VOCABULARY.split())
DOCUMENTS = st.recursive(
    WORDS | st.integers(-2, 3) | st.none() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=12,
)


@given(DOCUMENTS, DOCUMENTS, st.binary(max_size=3), st.integers(0, 60))
def test_any_file_loads_or_is_refused(tmp_path_factory, node, params, junk, place):
    path = tmp_path_factory.getbasetemp() / "fuzzed.yaml"
    text = json.dumps({"do": [node], "params": params and {"x": params}}).encode()
    for content in (text, text[:place] + junk + text[place:]):
        path.write_bytes(content)
        with contextlib.suppress(BadInput):
            assert bt_stretch.load(path).children


def test_one_path_of_behaviours_is_not_read_letter_by_letter(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("1 / 0", "other.py")
    write("from bt_stretch import behaviour\n@behaviour\ndef bow(ctx): pass", "mine.py")
    assert bt_stretch.load(write("do: [bow]"), behaviours="./mine.py").children


def test_speech_past_the_limit_is_refused_before_the_run(write):
    assert bt_stretch.load(write(f"do: [say: {'a' * 1000}]"))
    write("params: {words: {type: str}}\ndo: [say: Well $words]", "tell.yaml")
    for steps in (f"[say: {'a' * 1001}]", f"[tell: {'a' * 996}]"):
        with pytest.raises(BadInput, match="up to 1,000 characters"):
            bt_stretch.load(write(f"do: {steps}"))


PLUGIN = "from bt_stretch import behaviour\n\n@behaviour\ndef beep(ctx) -> None:\n    pass\n"


@pytest.mark.parametrize("by_folder", [True, False])
def test_a_plug_in_as_windows_saves_it_loads_or_is_named(write, tmp_path, by_folder):
    tree = write("do: [beep]", "beeping.yaml")
    plugin = write(PLUGIN.replace("\n", "\r\n").encode("utf-8-sig"), "BEEP.PY")
    behaviours = [tmp_path if by_folder else plugin]
    assert bt_stretch.load(tree, behaviours=behaviours)
    for encoding in ("utf-16", "utf-16-be"):
        plugin.write_bytes(PLUGIN.encode(encoding))
        with pytest.raises(BadInput, match=r"BEEP\.PY: .*save it as UTF-8"):
            bt_stretch.load(tree, behaviours=behaviours)


def test_a_variable_that_a_despot_node_clears_is_not_set_after_it(write):
    actions = "{listen: [odometer: {into: sound}], open_left: [wait: 0], open_right: [wait: 0]}"
    keys = "model: tiger.pomdpx, observation: sound, until: {open_left: success, open_right: success}"
    steps = f"odometer: {{into: sound}}, sequence: [despot: {{{keys}, actions: {actions}}}], say: $sound"
    with pytest.raises(BadInput, match=r"\$sound is not set here"):
        bt_stretch.load(write(f"do: [{steps}]"))


def nested(inner):
    word = st.sampled_from(["sequence", "fallback", "parallel", "not"])
    return st.tuples(word, st.lists(inner, min_size=1, max_size=3))


def as_written(node):
    if isinstance(node, str):
        return f"{{odometer: {{into: {node}}}}}"
    return f"{{{node[0]}: [{', '.join(map(as_written, node[1]))}]}}"


def surely_set(node):
    if isinstance(node, str):
        return {node}
    word, children = node
    sets = [surely_set(child) for child in children]
    return {"fallback": set.intersection(*sets), "not": set()}.get(word, set.union(*sets))


@given(st.recursive(st.sampled_from("abc"), nested, max_leaves=12))
def test_a_variable_counts_as_set_only_if_every_path_sets_it(tmp_path_factory, node):
    tree = tmp_path_factory.mktemp("tree") / "tree.yaml"
    tree.write_text(f"do: [{as_written(node)}, say: $a $b $c $d]")
    with pytest.raises(BadInput) as refusal:
        bt_stretch.load(tree)
    assert {name for name in "abc" if f"${name} is not set" not in str(refusal.value)} == surely_set(node)


@pytest.mark.parametrize(
    ("on", "case", "problem"),
    [("reply", "nod", "for the variable, write [$]reply"), ("$reply", "nodd", "never 'nodd'; did you mean 'nod'")],
)
def test_a_switch_that_would_ignore_an_answer_is_refused(write, on, case, problem):
    asking = "ask_person: {text: Which one, choices: [nod, wave], into: reply}"
    tree = f"do:\n- {asking}\n- switch: {{on: {on}, cases: {{{case}: [nod_head]}}, default: [wave]}}"
    with pytest.raises(BadInput, match=problem):
        bt_stretch.load(write(tree))


def test_a_name_without_its_ending_is_pointed_to_the_file(write):
    with pytest.raises(BadInput, match=r"did you mean '.*tea[.]yaml'"):
        bt_stretch.load(write("do: [wave]", "tea.yaml").with_suffix(""))
