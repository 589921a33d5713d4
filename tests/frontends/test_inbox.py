import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bt_stretch.frontends.inbox import Inbox, Request

CRIES = ["wait", "No!", "ow", "Owww", "HELP", "help me", "Oh no, wait - no", "Hold on a sec…", "Don’t!", "**nooo**"]
CRIES += ["Robot, watch out!", "that hurts", "Let go.", "_stop_", "I said stoooop"]


def running(sender=None, **options):
    inbox = Inbox(**options)
    inbox.put(Request("Wave", sender))
    return inbox, inbox.take(0)[1]


def answered(inbox, *messages, scripted=False):
    asked, withdrawn = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(inbox.wait_for_yes, withdrawn, asked.set, scripted=scripted)
        asked.wait()
        for message in messages:
            inbox.put(message)
        try:
            return answer.result(30)
        finally:
            withdrawn.set()


@pytest.mark.parametrize("text", CRIES)
@pytest.mark.parametrize("how", [{}, {"scripted": True}, {"scripted": True, "takes_requests": False}])
def test_a_cry_from_anyone_stops_a_request(text, how):
    inbox, stop = running("someone")
    inbox.put(Request(text), **how)
    assert (stop.is_set(), inbox.is_empty) == (True, True)


@pytest.mark.parametrize("text", ["Wait by the sofa", "wait 5", "Help me find my keys", "nod", "now", "wow", "it"])
def test_other_words_wait_their_turn(text):
    inbox, stop = running()
    inbox.put(Request(text))
    assert (stop.is_set(), inbox.take(0)[0].text) == (False, text)


def test_at_rest_only_a_plain_stop_is_no_request():
    inbox = Inbox()
    for text in ("No, stop it now!", "help", "no", "Find the stop sign"):
        inbox.put(Request(text))
    assert [inbox.take(0)[0].text for _ in range(3)] == ["help", "no", "Find the stop sign"]


def test_no_answers_an_open_question_and_stops_the_robot_after_a_yes():
    inbox, stop = running(asks_first=True)
    assert (answered(inbox, Request("No.")), stop.is_set()) == (False, False)
    assert answered(inbox, Request("yes"))
    inbox.put(Request("No."))
    assert stop.is_set()


def test_a_scripts_no_waits_for_its_question():
    inbox, stop = running(asks_first=True)
    for line in ("yes", "Nod", "no"):
        inbox.put(Request(line), scripted=True)
    assert (answered(inbox, scripted=True), stop.is_set()) == (True, False)
    assert (inbox.take(0)[0].text, answered(inbox, scripted=True)) == ("Nod", False)


def test_a_piped_yes_approves_nobody_elses_plan():
    (inbox, _), withdrawn = running("someone", asks_first=True), threading.Event()
    inbox.put(Request("yes"), scripted=True, takes_requests=False)
    threading.Timer(0.2, withdrawn.set).start()
    assert not inbox.wait_for_yes(withdrawn, lambda: None)
