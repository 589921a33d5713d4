import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bt_stretch import behaviour
from bt_stretch.language import rules
from bt_stretch.language.dialogue import Situation
from bt_stretch.language.names import plural_of
from bt_stretch.perception.words import HOUSEHOLD
from bt_stretch.running.words import make_registry
from bt_stretch.testing import Bench

VOCABULARY = make_registry().words["plan"].vocabulary
CUP, FOUND = {"pickup": "cup"}, {"pickup": "$found"}


def find(target, **limits):
    return {"find": {"target": target, **{key.strip("_"): word for key, word in limits.items()}, "into": "found"}}


def by_rules(request, held=None, subject=None, stowed=True):
    steps = rules.steps_for(request, Situation(held, stowed, (), HOUSEHOLD, subject, places=("dock", "a $5 seat")), {})
    if "decline" not in steps[0]:
        VOCABULARY.read(json.dumps(steps), {"holding": held is not None, "stowed": stowed})
    return "declined" if "decline" in steps[0] else [step for step in steps if "say" not in step]


@pytest.mark.parametrize(
    "request_",
    [
        "Bring me the red cup",
        "  bring me the RED cup!!",
        "Robot, could you please fetch my red mug?",
        "“Get me the red cup.”",
        "Get the red cup for me",
        "Can you pick the red cup up for me, please?",
        "Grab the red cup for me and bring it here",
    ],
)
def test_rules_read_a_request_as_people_type_it(request_):
    assert by_rules(request_) == [{"pickup": "red cup"}, "handover"]


@pytest.mark.parametrize(
    "request_",
    [
        "Don’t bring me the cup",
        "dont pick up the cup",
        "Bring me anything but the cup",
        "Bring me the cup later",
        "Bring me the big cup",
        "Bring the cup to Anna",
        "Take a break",
        "Put the cup in the fridge",
        "Put the cup under the table",
        "Pick up the sofa",
        "Pick up the cup, then open the oven",
        "Give it to me",
        "Take the cup for me",
        "Get the cup for Anna",
        "Bring me the cup and put it on the table",
        "Go to the garden",
        "Take the stairs",
        "Bring me some water",
        "Bring me the cups",
        "Bring me the cup from the fridge",
        "Take the book on the bed in the kitchen",
        "Put the cup on the table in the basket",
        "Grab the box and inspect it",
        "Follow me to the kitchen",
        "Bring me the cup on the table on the shelf",
        "Put the baby in the bin",
        "Get me an ambulance",
        "Give me a minute",
        "Take a photo of dad",
        "Take the laundry upstairs",
        "Leave my phone on the table",
        "Bring the cup and follow me",
        "Remember this place for later",
        "I need the cup, go to the kitchen",
        "?",
    ],
)
def test_rules_decline_what_they_do_not_wholly_understand(request_):
    assert by_rules(request_) == "declined"


def test_a_question_about_a_place_with_a_dollar_sign_stays_text():
    assert by_rules("is there a cup near a $5 seat") == [{"eqa": {"question": "is there a cup near a $$5 seat?"}}]


@pytest.mark.parametrize(("word", "plural"), [("battery", "batteries"), ("toy", "toys"), ("cloth", "cloths")])
def test_it_says_the_right_plural(word, plural):
    assert plural_of(word) == plural


def test_rules_bring_a_thing_unless_told_where_it_goes():
    assert by_rules("Get the cup for me and go home") == [CUP, "handover", "go_home"]
    assert by_rules("Fetch the cup and put it in the basket") == [CUP, {"place": "basket"}]
    assert by_rules("Put the cup in the basket for me") == [CUP, {"place": "basket"}]


@pytest.mark.parametrize(
    "request_", ["Get the red cup for me", "Put the cup in the bin, then go home", "Is there a cup near the sink"]
)
@pytest.mark.parametrize("extra", ["slowly", "tomorrow", "for Anna", "twice", "2", "🚫"])
def test_rules_pass_over_no_word(request_, extra):
    words = request_.split()
    assert by_rules(request_) != "declined"
    for at in range(len(words) + 1):
        assert by_rules(" ".join([*words[:at], extra, *words[at:]])) == "declined"


def test_rules_know_the_robots_state():
    assert by_rules("Give it to me", held=("cup",), subject="sofa") == ["handover"]
    assert by_rules("Bring me the cup", held=("cup", "red cup")) == ["handover"]
    assert by_rules("Bring me the apple", held=("cup",)) == "declined"
    assert by_rules("Bring it to me", subject="apple") == [{"pickup": "apple"}, "handover"]
    assert by_rules("Find the apple and put it in the basket", held=()) == "declined"
    placing = [{"go_to": "kitchen"}, find("table", in_="kitchen"), {"place": "$found"}]
    assert by_rules("Go to the kitchen and put it on the table", held=("cup",)) == placing
    assert by_rules("Put it on the table", held=("cup",), subject="basket") == [{"place": "table"}]
    assert by_rules("Bring it to me", held=("cup",), subject="apple") == "declined"
    assert by_rules("Go home", stowed=False) == ["stow_arm", "go_home"]


@pytest.mark.parametrize(
    ("request_", "steps"),
    [
        ("Go to the lounge", [{"go_to": "living room"}]),
        ("Go back to the dock, then to the hall", [{"go_to": "dock"}, {"go_to": "hall"}]),
        ("Go to a $5 seat", [{"go_to": "a $$5 seat"}]),
        ("Call this spot the reading chair", [{"name_place": "reading chair"}]),
        ("Take the cup to the bedroom", [CUP, {"deliver": "bedroom"}]),
        ("Get me the cup from the kitchen table", [find("cup", in_="kitchen", on="table"), FOUND, "handover"]),
        ("Go to the study and grab the pen", [{"go_to": "study"}, find("pen", in_="study"), FOUND]),
        ("My hat is on the bed, bring it to me", [find("hat", on="bed"), FOUND, "handover"]),
        ("Bring me the cup and the saxophone", [CUP, "handover", {"pickup": "saxophone"}, "handover"]),
        ("Look at the table and put the cup on it", [find("table"), {"look_at": "$found"}, CUP, {"place": "table"}]),
        ("Put all the socks in the bin", [{"tidy": {"object": "sock", "receptacle": "bin"}}]),
        ("The cup is in the hall, bring me the cup", [find("cup", in_="hall"), FOUND, "handover"]),
        ("Follow me for 2 minutes", [{"follow": {"seconds": 120}}]),
        ("Check whether the cup is in the hall", [{"eqa": {"question": "is the cup in the hall?"}}]),
    ],
)
def test_rules_read_rooms_places_and_new_names(request_, steps):
    assert by_rules(request_) == steps


def test_rules_do_not_call_a_users_node_that_only_has_the_name_of_ours():
    @behaviour(llm=True)
    def deliver(ctx, parcel: str):
        raise AssertionError

    report = Bench(holding=True, behaviours=[deliver]).run("do: [plan: Take it to the kitchen]")
    assert (report.reason, "a node of your own" in report.message) == ("declined", True)


PIECES = "bring me|take|put|go to|find|all|the cup|the cups|it|on|in|to|the table|the kitchen|the dock|and|or|a flute"


@given(st.lists(st.sampled_from(PIECES.split("|")), min_size=1, max_size=7), st.sampled_from([None, ("cup",)]))
def test_whatever_the_rules_write_passes_the_checker(pieces, held):
    steps = by_rules(" ".join(pieces), held)
    assert steps == "declined" or isinstance(steps, list)


def test_on_peoples_commands_the_rules_act_rightly_or_decline(data):
    """Rightly: by the frames that the corpus's authors labelled, with every named thing and place in the sentence."""
    moving, taking = {"find", "go_to", "go_home", "drive"}, {"find", "pickup"}
    allowed = {
        "Bringing": taking | {"handover", "place", "deliver", "fallback"},
        "Giving": taking | {"handover"},
        "Taking": taking,
        "Manipulation": taking,
        "Placing": taking | {"place", "set_down"},
        "Releasing": taking | {"place", "set_down"},
        "Locating": {"find", "go_to"},
        "Motion": moving,
        "Arriving": moving,
        "Change_direction": {"turn"},
        "Perception_active": {"find", "look_at"},
        "Inspecting": {"find", "go_to", "look_at", "take_picture", "patrol", "eqa"},
        "Cotheme": {"follow"},
    }
    same = {"mug": "cup", "couch": "sofa", "tv": "television", "mobile": "phone", "lounge": "living room"}
    same |= {"corridor": "hall", "restroom": "bathroom", "me": "person", "refrigerator": "fridge"}
    acted = 0
    for row in csv.DictReader((data / "commands/huric.tsv").read_text().splitlines(), delimiter="\t"):
        if (steps := by_rules(row["sentence"])) != "declined":
            acted += 1
            words = {step if isinstance(step, str) else next(iter(step)) for step in steps}
            assert words <= set().union(*(allowed.get(frame, set()) for frame in row["frames"].split())), row
            spoken = " ".join([row["sentence"], *(same.get(word, "") for word in row["sentence"].split())])
            names = re.findall(r"'(?:pickup|place|target|go_to|deliver|in|on|near)': '(\w[\w ]*)", str(steps))
            assert all(name in spoken for name in names), row
    assert acted >= 100
