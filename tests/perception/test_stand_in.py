from dataclasses import replace

import numpy as np
import pytest

from bt_stretch.perception.labels import MEASURED, NO_ERRORS, LabelDetector
from bt_stretch.perception.masks import box_around, overlap
from bt_stretch.perception.word_cache import WordCache
from bt_stretch.robot.kinematics import STOWED, Pose, camera_pose
from bt_stretch.sim.conditions import traits_for
from bt_stretch.sim.simulation import Simulation, load_world

SEEDS = range(600)


@pytest.fixture(scope="module")
def frame():
    scene = Simulation(load_world("apartment", 0), 0, "none", None).physics.scene()
    return scene.photograph("head", Pose(6.1, 1.4, -1.57).matrix() @ camera_pose("head", STOWED), 0.25)


def name_of_cup(detector, frame):
    cup = frame.segments.index == frame.segments.labels.index("cup")
    names = (found.name for found in detector.detect(frame, where=cup) if overlap(found.box, box_around(cup)) > 0.5)
    return next(names, None)


def test_the_stand_in_misses_and_confuses_at_the_stated_rates(frame):
    errors = replace(MEASURED, imagined=0.0, misnamed_parts=0.0)
    names = [name_of_cup(LabelDetector(seed, errors), frame) for seed in SEEDS]
    assert names.count(None) / len(SEEDS) == pytest.approx(MEASURED.small.missed[0], abs=0.03)
    confused = [name for name in names if name not in (None, "cup")]
    assert len(confused) / len(SEEDS) == pytest.approx(MEASURED.small.confused[0], abs=0.015)
    assert set(confused) <= {"can", "jar", "bottle", "hand sanitizer"}


def test_another_frame_of_the_same_view_has_the_same_errors(frame):
    def outcome(detector):
        return [(found.box, found.guesses) for found in detector.detect(frame)]

    detector = LabelDetector(1)
    assert outcome(detector) == outcome(detector) != outcome(LabelDetector(2))


def test_things_are_imagined(frame):
    named = {found.name for seed in range(150) for found in LabelDetector(seed).detect(frame)}
    assert {"pillow", "ball", "towel", "phone", "lamp"} & named - set(frame.segments.labels)


def test_a_mask_comes_from_the_box_and_the_depth_alone(frame):
    flat = replace(frame, depth=np.ones_like(frame.depth))
    (cup,) = (found for found in LabelDetector(0, NO_ERRORS).detect(flat) if found.label == "cup")
    top, bottom, left, right = cup.box
    assert cup.mask.sum() == (bottom - top) * (right - left)


def test_a_worse_camera_has_more_holes_in_its_depth():
    def holes(condition):
        simulation = Simulation(load_world("apartment", 0), 0, "none", None, traits=traits_for(condition, 0))
        return np.count_nonzero(simulation.aim("head", False)().depth == 0)

    assert holes("ideal") < holes("typical") < holes("worn")


def test_a_word_is_encoded_once_for_each_model_and_a_damaged_cache_is_made_anew(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    asked = []

    def encode(texts):
        asked.extend(texts)
        return np.array([[len(text), 1] for text in texts], np.float32)

    WordCache("one", encode).rows(["cup", "sofa"])
    assert WordCache("one", encode).rows(["sofa", "apple", "cup"])[:, 0].tolist() == [4, 5, 3]
    assert asked == ["cup", "sofa", "apple"]
    (file,) = tmp_path.rglob("*.npz")
    WordCache("another", encode).rows(["cup"])
    file.write_bytes(file.read_bytes()[:100])
    assert WordCache("one", encode).rows(["sofa"]).tolist() == [[4, 1]]
    assert asked[3:] == ["cup", "sofa"]
