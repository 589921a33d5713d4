from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bt_stretch
from bt_stretch.memory.belief import SURE, Belief, Sighting
from bt_stretch.perception import loading
from bt_stretch.perception.labels import NO_ERRORS, LabelDetector

RED = (200, 30, 30)
WORLD = """
rooms: [{name: a, x: [0, 4.4], y: [0, 2.6]}]
things:
  - {kind: bottle, colour: red, at: [2.8, 0.5]}
  - {kind: cup, name: red cup, colour: red, at: [3.8, 2.0]}
  - {kind: basket, at: [0.4, 2.2]}
robot: {at: [0.8, 0.8]}"""


class Biased(LabelDetector):
    """It never errs, but for what `guess(label, distance)` makes of each thing."""

    def __init__(self, guess):
        super().__init__(0, NO_ERRORS)
        self.guess, self.frames = guess, 0

    def detect(self, frame, *arguments):
        self.frames += 1
        found = super().detect(frame, *arguments)
        guesses = [self.guess(each.label, np.median(frame.depth[each.mask])) or each.guesses for each in found]
        return [replace(each, guesses=guess) for each, guess in zip(found, guesses, strict=True)]


@pytest.fixture
def run_with(monkeypatch, write):
    def run_with(guess, tree):
        monkeypatch.setattr(loading, "LabelDetector", lambda seed: Biased(guess))
        return bt_stretch.run(tree, world=write(WORLD, "world.yaml"))

    return run_with


def belief_after(*sightings):
    belief = Belief()
    for sighting in sightings:
        belief.add(Sighting(*sighting))
    return belief.names()


def test_one_near_view_outweighs_several_far_ones():
    far = [((x, 3.0), 0.2, {"cup": 0.8}) for x in (0.0, 1.0, 2.0)]
    assert next(iter(belief_after(*far, ((0.0, 0.0), 1.0, {"can": 0.9})))) == "can"


def test_looking_again_from_the_same_place_adds_no_confidence():
    glimpse = ((0.0, 0.0), 0.2, {"cup": 0.9})
    assert belief_after(*[glimpse] * 10) == belief_after(glimpse)
    assert belief_after(glimpse)["cup"] < SURE < belief_after(glimpse, ((1.0, 0.0), *glimpse[1:]))["cup"]


@given(st.lists(st.tuples(st.floats(0, 5), st.floats(0, 1), st.lists(st.floats(0, 0.25), max_size=4)), max_size=20))
def test_no_two_names_are_sure_at_once(views):
    sightings = [((x, 0.0), weight, dict(zip("abcd", scores, strict=False))) for x, weight, scores in views]
    confidences = list(belief_after(*sightings).values())
    assert confidences == sorted(confidences, reverse=True)
    assert 0 <= sum(confidences[:2]) < 1


@pytest.mark.slow
def test_what_proves_to_be_something_else_is_left_and_the_search_goes_on(run_with):
    report = run_with(lambda label, metres: label == "bottle" and metres > 1.9 and {"cup": 0.9}, "pickup")
    assert (report.status, report.sim.holding) == ("success", "red cup")


def test_a_small_thing_that_the_detector_misses_from_afar_is_found_at_the_end(monkeypatch, write):
    class ShortSighted(LabelDetector):
        def detect(self, frame, *arguments):
            found = super().detect(frame, *arguments)
            return [each for each in found if np.median(frame.depth[each.mask]) < 1.7]

    monkeypatch.setattr(loading, "LabelDetector", lambda seed: ShortSighted(0, NO_ERRORS))
    world = "rooms: [{name: a, x: [0, 3], y: [0, 2]}]\nthings: [{kind: cup, at: [2.6, 1]}]\nrobot: {at: [0.9, 1]}"
    report = bt_stretch.run("find", params={"target": "cup"}, world=write(world, "world.yaml"))
    assert (report.status, report.sim.expected) == ("success", True)


@pytest.mark.slow
def test_a_thing_that_stays_in_doubt_is_not_picked_up(run_with):
    report = run_with(lambda label, metres: label == "cup" and {"cup": 0.5, "can": 0.45}, "pickup")
    assert (report.reason, report.sim.holding) == ("unsure", None)


@pytest.mark.slow
def test_nothing_is_put_in_a_receptacle_that_stays_in_doubt(run_with):
    report = run_with(lambda label, metres: label == "basket" and {"basket": 0.5, "bin": 0.45}, "place")
    assert (report.reason, report.sim.holding) == ("unsure", "red cup")


@pytest.mark.slow
def test_a_count_is_not_given_while_a_thing_in_doubt_would_change_it(monkeypatch, write):
    def answer(guess):
        detector = Biased(lambda label, metres: label == "bottle" and guess)
        monkeypatch.setattr(loading, "LabelDetector", lambda seed: detector)
        question = {"question": "How many cups are there?"}
        return bt_stretch.run("eqa", params=question, world=write(WORLD, "world.yaml"))

    assert answer(None).result.answer == "1"
    assert "cannot tell" in answer({"cup": 0.5, "bottle": 0.45}).message


def test_a_tree_can_read_the_confidence(bench):
    bench.mock.add("cup", 1.0, 0, size=(0.12, 0.12, 0.15), rgb=RED)
    said = bench.run("do: [look_around, recall: {target: cup, into: cup}, say: $cup.confidence]").said
    assert SURE < float(said[0]) < 1


def test_the_detector_is_not_spent_on_bare_walls_nor_twice_on_one_view(monkeypatch, write):
    def frames(looks):
        detector = Biased(lambda label, metres: None)
        monkeypatch.setattr(loading, "LabelDetector", lambda seed: detector)
        bt_stretch.run(write(f"do: [{', '.join(['look_around'] * looks)}]"), world=write(WORLD, "world.yaml"))
        return detector.frames

    once, twice = frames(1), frames(2)
    assert 0 < once <= twice <= once + 1 < 9  # of 18 and 36; noise in depth can make one look new


def test_a_shoe_on_a_foot_is_not_listed(bench):
    bench.mock.add("person", 1.2, 0, size=(0.3, 0.45, 1.7))
    bench.mock.add("shoe", 1.03, 0.1, size=(0.14, 0.14, 0.12), rgb=RED)
    bench.mock.add("shoe", 0, -1.0, size=(0.25, 0.14, 0.12), rgb=RED)
    bench.call("look_around")
    assert [round(thing.y) for thing in bench.ctx.memory.objects.things() if thing.label == "shoe"] == [-1]
