import json
import subprocess
import sys

import pytest

import bt_stretch
from bt_stretch import BadInput
from bt_stretch.frontends.inbox import Inbox, Request
from bt_stretch.language.answers import OpenQuestion
from served import BESIDE

DRINK = "do: [ask_person: {text: Tea or coffee?, choices: [tea, coffee], seconds: 60, into: drink}]\nreturns: $drink"


@pytest.mark.parametrize(
    ("choices", "reply", "answer"),
    [
        (["tea", "coffee"], "Tea, please!", "tea"),
        (["tea", "Green tea"], "I'd like green tea", "Green tea"),
        (["tea", "coffee"], "not tea", None),
        (["tea", "coffee"], "tea or coffee", None),
        (["tea", "coffee"], "a steak", None),
        (["tea", "coffee"], "Anything but tea", None),
        (["yes", "no"], "Sure, no problem", None),
        (["yes", "no"], "Nope.", "no"),
        (["yes", "no"], "no, thanks", "no"),
        ([], " The $blue one ", "The $blue one"),
    ],
)
def test_a_reply_is_the_one_choice_that_it_names(choices, reply, answer):
    assert OpenQuestion("?", choices).answer_in(reply) == answer


def test_other_words_are_asked_about_again_and_silence_ends_in_time(bench):
    bench.ctx.dialogue.answers.extend(["juice", "coffee"])
    report = bench.run(DRINK)
    assert (report.result, report.said) == ("coffee", ["Tea or coffee?", "Please answer tea or coffee."])
    report = bench.run(DRINK)
    assert (report.reason, 60 <= report.seconds < 65, bench.ctx.dialogue.question) == ("no_answer", True, None)


@pytest.mark.parametrize(
    ("text", "sender", "outcome"),
    [
        ("tea", "anna", "answer"),
        ("No!", "anna", "stop"),
        ("wait", "anna", "answer"),
        ("ow", "anna", "stop"),
        ("cancel", "anna", "stop"),
        ("stop, no tea", "anna", "stop"),
        ("no", "ben", "stop"),
        ("tea", "ben", "request"),
    ],
)
def test_a_stop_still_stops_while_a_question_is_open(text, sender, outcome):
    inbox, question = Inbox(), OpenQuestion("?", ["tea", "wait", "cancel"])
    inbox.put(Request("Ask", "anna"))
    _, stop = inbox.take(0)
    inbox.open_question = lambda: question
    inbox.put(Request(text, sender))
    happened = {"answer": not question.replies.empty(), "stop": stop.is_set(), "request": not inbox.is_empty}
    assert [name for name, did in happened.items() if did] == [outcome]


@pytest.mark.slow
def test_answers_come_from_the_flag_and_from_a_pipe(cli, write):
    run = ("run", write(DRINK), "--world", BESIDE, "--json")
    assert json.loads(cli(*run, "--answer", "tea", input="").stdout)["result"] == "tea"
    assert json.loads(cli(*run, input="no\ncoffee\n").stdout)["result"] == "coffee"
    assert json.loads(cli(*run, input="").stdout)["reason"] == "no_answer"


def test_the_simulator_waits_for_someone_who_types(write):
    command = [sys.executable, "-m", "bt_stretch", "run", write(DRINK), "--world", BESIDE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert any("says" in line for line in process.stdout)
        assert "Result: 'tea'" in process.communicate("Tea, please\n", timeout=120)[0]


@pytest.mark.parametrize(
    ("comparison", "reason"),
    [
        ("left: $n, is: <, right: 5", ""),
        ("left: '10', is: '>', right: $n", ""),
        ("left: $list.count, is: '==', right: 2", ""),
        ("left: Tea, is: '==', right: tea", ""),
        ("left: true, is: '==', right: 1", "untrue"),
        ("left: $n, is: '!=', right: 3.0", "untrue"),
        ("left: tea, is: <, right: 5", "bad_value"),
    ],
)
def test_set_and_compare(bench, comparison, reason):
    steps = f"set: {{value: 3, into: n}}, set: {{value: [a, b], into: list}}, compare: {{{comparison}}}"
    assert bench.run(f"do: [{steps}]").reason == reason


def test_log_writes_a_line_and_says_nothing(cli, write):
    out = cli("run", write("do: [set: {value: [a], into: x}, log: There is $x.count.]"), "--world", BESIDE).stdout
    assert ("log         There is 1." in out, "says" in out) == (True, False)


def test_a_list_has_only_a_count(write):
    with pytest.raises(BadInput, match="has no field 'length'"):
        bt_stretch.load(write("do: [find_all: {target: cup, into: cups}, say: $cups.length]"))
