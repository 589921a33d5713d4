import base64
import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bt_stretch import Unavailable
from bt_stretch.language.loading import load_model
from bt_stretch.language.names import Names
from bt_stretch.language.phrases import NotUnderstood
from bt_stretch.language.questions import Question, read_question
from bt_stretch.perception.words import HOUSEHOLD
from bt_stretch.questions.rooms import likelihood
from bt_stretch.telemetry.events import Answered
from bt_stretch.testing import Bench
from model_server import scripted
from served import BESIDE

RED, BLUE = (205, 35, 35), (50, 100, 210)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A table with a red cup, and a blue cup behind a wall."""
    monkeypatch.chdir(tmp_path)
    bench, answers = Bench(room=5), []
    bench.mock.add("table", 1.3, 0, size=(0.6, 1.0, 0.7))
    bench.mock.add("cup", 1.15, 0, size=(0.1, 0.1, 0.12), bottom=0.7, rgb=RED)
    bench.mock.add(None, -0.9, 1.0, size=(0.1, 3.0, 2.4))
    bench.mock.add("cup", -1.8, 1.5, size=(0.12, 0.12, 0.14), rgb=BLUE)
    bench.ctx.events.subscribe(lambda time, event: isinstance(event, Answered) and answers.append(event.answer))

    def ask(question, server=None, **params):
        if server and not bench.ctx.dialogue.model:
            bench.ctx.dialogue.model = load_model("openai:test", server.url, 60, None)
        report = bench.call("eqa", question=question, scan=False, **params)
        return answers[-1] | {"report": report}

    bench.ask = ask
    return bench


def says(answer, confidence, evidence=None, go_to=None, unseen=False):
    def reply(body):
        attached = json.loads(body["messages"][1]["content"][-1]["text"])["attached"]
        cited = attached[-1:] if evidence is None else evidence
        return {
            "reasoning": "So it looks.",
            "answer": answer,
            "unseen": unseen,
            "confidence": confidence,
            "evidence": cited,
            "go_to": go_to,
        }

    return reply


def test_what_is_in_sight_is_answered_at_once_with_its_picture(home):
    answer = home.ask("Is there a cup on the table?")
    assert (answer["answer"], answer["confident"], answer["rounds"], home.mock.pose[:2]) == ("yes", True, 1, (0, 0))
    assert (answer["search"]["more_to_explore"], answer["report"].said) == (True, [answer["sentence"]])
    shown = answer["evidence"][0]
    assert (shown["shows"].startswith("red cup"), abs(shown["heading"]) < 0.7, shown["seconds"] > 0) == (True,) * 3
    red, green, blue = np.asarray(Image.open(shown["picture"]), int).transpose(2, 0, 1)
    assert ((red > 2 * green) & (red > 2 * blue)).sum() > 10


@pytest.mark.slow
def test_no_and_counts_wait_for_the_whole_search_which_then_lasts(home):
    count = home.ask("How many cups are there?")
    assert (count["answer"], count["search"]["more_to_explore"], count["rounds"] > 2) == ("2", False, True)
    absent = home.ask("Do we have any bananas?")
    assert (absent["answer"], absent["confident"], absent["rounds"], bool(absent["evidence"])) == ("no", True, 1, True)
    assert home.ask("Where is the blue cup?")["answer"].startswith("on the floor")
    assert home.ask("What colour is the cup on the table?")["answer"] == "red"
    assert home.ask("Is the blue cup near the table?")["answer"] == "no"


@pytest.mark.parametrize(
    ("budget", "cause"), [({"rounds": 1}, "all of my 1 rounds"), ({"metres": 0.3}, "as far as I may")]
)
@pytest.mark.slow
def test_out_of_budget_it_does_not_know_and_says_why(home, budget, cause):
    answer = home.ask("Is there a banana?", **budget)
    assert (answer["answer"], answer["confident"], answer["report"].reason) == ("unknown", False, "unsure")
    assert (cause in answer["report"].said[0], home.ctx.robot.odometer < 0.6) == (True, True)


@pytest.mark.slow
def test_a_way_that_was_blocked_earlier_is_tried_again(home):
    home.ctx.search.dead_ends += [(x / 2, y / 2) for x in range(-5, 0) for y in range(-5, 6)]
    assert home.ask("Is there a blue cup?")["answer"] == "yes"


@pytest.mark.slow
def test_an_old_sighting_is_looked_at_again(home):
    assert home.ask("Where is the red cup?")["answer"] == "on the table"
    home.mock.remove("cup")
    home.mock.add("cup", -1.8, 1.5, size=(0.12, 0.12, 0.14), rgb=RED)
    assert home.ask("Where is the red cup?")["answer"].startswith("on the floor")


def test_a_model_gets_the_pictures_in_their_colours_and_answers_a_choice(home):
    with scripted(says("B) red", 0.9)) as server:
        answer = home.ask("Is the cup A) green or B) red?", server)
    assert (answer["answer"], answer["confident"], answer["calls"], answer["tokens"]) == ("B) red", True, 1, 100)
    *images, text = server.requests[0]["messages"][1]["content"]
    facts = json.loads(text["text"])
    assert (len(images), "red cup: on the table" in facts["scene"]) == (len(facts["attached"]), True)
    assert any("borders" in observation for observation in facts["observations"])
    sent = [Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].partition(",")[2]))) for image in images]
    red, green, blue = np.vstack(sent).astype(int).transpose(2, 0, 1)
    assert ((red > 2 * green) & (red > 2 * blue)).sum() > 10


@pytest.mark.parametrize(
    ("question", "reply"), [("Is there a unicorn?", says("No.", 1.0, [])), ("Cat home?", says("B", 1.0, unseen=True))]
)
@pytest.mark.slow
def test_a_models_no_is_not_believed_before_the_search_is_complete(home, question, reply):
    with scripted(reply) as server:
        answer = home.ask(question, server)
    assert (answer["confident"], answer["search"]["more_to_explore"], answer["calls"] > 2) == (True, False, True)
    assert "not complete" in server.requests[1]["messages"][1]["content"][-1]["text"]


def test_a_model_that_cites_an_old_picture_gets_a_new_one(home):
    home.call("look_around")
    with scripted(says("red", 1.0)) as server:
        answer = home.ask("What shade is the cup?", server)
    assert (answer["confident"], answer["rounds"], answer["evidence"][0]["seconds_ago"] < 5) == (True, 2, True)


@pytest.mark.parametrize(
    ("reply", "cause", "calls"),
    [
        ("It is red, I think.", "no usable reply", 3),
        (says("red", 0.2, go_to=999), "no image 999", 3),
        (says("red", 1.0, [999]), "Image 999 is not attached", 3),
        (says("red", 1.0, []), "needs an answer, and the evidence", 3),
        (says("Unknown", 1.0), "nowhere else to look", 1),
        (says("red", 0.2), "nowhere else to look", 1),
    ],
)
@pytest.mark.slow
def test_a_bad_reply_is_retried_and_the_robot_does_not_wander(home, reply, cause, calls):
    with scripted(reply) as server:
        answer = home.ask("What shade is the cup?", server)
    assert (cause in answer["sentence"], answer["confident"], answer["calls"]) == (True, False, calls)
    assert home.mock.pose[:2] == (0, 0)


def test_a_bad_key_ends_the_question(home):
    with scripted((401, {})) as server, pytest.raises(Unavailable, match="refused the key"):
        home.ask("What shade is the cup?", server)
    assert home.mock.pose[:2] == (0, 0)


def test_a_target_that_cannot_be_reached_is_given_up(home):
    def wall_in(body):
        for x, y, size in (
            (0.6, 0, (0.1, 1.3, 2)),
            (-0.6, 0, (0.1, 1.3, 2)),
            (0, 0.6, (1.3, 0.1, 2)),
            (0, -0.6, (1.3, 0.1, 2)),
        ):
            home.mock.add(None, x, y, size=size)
        return says("no", 1.0, [])(body)

    with scripted(wall_in) as server:
        answer = home.ask("Is there a unicorn?", server)
    assert (answer["confident"], answer["rounds"] <= 4, home.ctx.robot.odometer < 0.5) == (False, True, True)


@pytest.mark.slow
def test_calls_can_be_capped(cli):
    with scripted(says("no", 1.0, [])) as server:
        result = cli("ask", "Is there a cat?", "-N", "--json", "--max-calls", 1, *server.flags, input="")
    assert ("cap of 1 calls" in json.loads(result.stdout)["sentence"], len(server.requests)) == (True, 1)


@pytest.mark.slow
def test_ask_takes_stretch_ais_flags_and_lines(cli, tmp_path, monkeypatch):
    pytest.importorskip("rerun")
    typed = "\nis there a PERSON??\r\nWhy is the sky blue?\n"
    result = cli("ask", "--not_rotate_in_place", "--SR", "--json", "--world", BESIDE, input=typed)
    person, sky = map(json.loads, result.stdout.splitlines())
    assert (result.returncode, person["answer"], sky["answer"], sky["reason"]) == (1, "yes", "unknown", "declined")
    (saved,) = tmp_path.glob("ask-*.rrd")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "views")
    from test_recordings import rrd_rows

    assert (str(saved) in result.stderr, {"/notes", "/pictures/1"} <= rrd_rows(saved).keys()) == (True, True)
    assert (tmp_path / Path(person["evidence"][0]["picture"])).exists()


def test_an_empty_question_is_refused(cli):
    result = cli("ask", " ", input="")
    assert (result.returncode, "empty" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Is there a hand sanitizer near the sink?", ("exists", "hand sanitizer", "near", "sink")),
        ("  are there any red mugs in the house", ("exists", "red cup")),
        ("Where’s my couch?", ("where", "sofa")),
        ("Could you tell me where the cup is, please?", ("where", "cup")),
        ("How many people are there?", ("count", "person")),
        ("What color is the gray box next to the TV?", ("colour", "grey box", "near", "television")),
        ("Is the shoe on the floor?", ("exists", "shoe", "floor")),
        ("What’s in the basket?", ("contents", None, "in", "basket")),
        ("wheres the toy chicken? thanks!", ("where", "toy chicken")),
        ("Could you please tell me what color the sofa is?", ("colour", "sofa")),
        ("Do you know if there is a cup on the table", ("exists", "cup", "on", "table")),
        ("is anyone home?", ("exists", "person")),
        ("How many people are home?", ("count", "person")),
        ("Is anyone asleep?", None),
        ("Is there a cup in the fridge?", None),
        ("Is there a cup in the kitchen?", ("exists", "cup", None, None, "kitchen")),
        ("How many cups are on the kitchen table?", ("count", "cup", "on", "table", "kitchen")),
        ("Which room is the red mug in?", ("room", "red cup")),
        ("What is in the lounge?", ("contents", None, None, None, "living room")),
        ("Is there a saxophone?", ("exists", "saxophone")),
        ("Are there any batteries?", ("exists", "battery")),
        ("Is there a cup in the garden?", None),
        ("Is there a problem?", None),
        ("Is the water running in the sink?", None),
        ("Which room is it in?", None),
        ("Is there a cup under the table?", None),
        ("Isn't there a cup?", None),
        ("Is there a clean cup?", None),
        ("Is the television on?", None),
        ("Where was the cup?", None),
        ("Where is the cup? Bring it.", None),
    ],
)
def test_a_question_is_read_whole_or_declined(text, meaning):
    if meaning:
        assert read_question(text, Names(HOUSEHOLD)) == Question(*meaning)
    else:
        with pytest.raises(NotUnderstood):
            read_question(text, Names(HOUSEHOLD))


def test_peoples_questions_are_declined_unless_every_word_is_accounted_for(data):
    grammar = {"is", "are", "there", "a", "an", "any", "the", "my", "i", "can", "find", "where", "what", "color", "of"}
    grammar |= {"how", "many", "on", "in", "top", "next", "to", "near", "which", "room", "dining"}
    read = 0
    for row in csv.DictReader((data / "questions/openeqa.tsv").read_text().splitlines(), delimiter="\t"):
        try:
            question = read_question(row["question"], Names(HOUSEHOLD))
        except NotUnderstood:
            continue
        read += 1
        words = row["question"].lower().replace("couch", "sofa").replace("tv", "television").replace("gray", "grey")
        words = words.strip("? ").split()
        assert all(word in grammar or word.removesuffix("s") in str(question) for word in words), row
    assert read > 0


def test_a_refusal_names_the_words_that_are_unknown():
    with pytest.raises(NotUnderstood, match="“teh table”"):
        read_question("Is there a cup on teh table?", Names(HOUSEHOLD))


def test_clues_point_to_the_room():
    assert likelihood("cup", {"fridge": 1.0}) > likelihood("cup", {}) > likelihood("cup", {"bed": 1.0})
