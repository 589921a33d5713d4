import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import bt_stretch
from bt_stretch import BadInput, Unavailable
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.view import View
from bt_stretch.perception.interfaces import Detection
from bt_stretch.perception.loading import load_perception, resolve
from bt_stretch.perception.masks import mask_in_box, overlap
from bt_stretch.perception.photos import read_photo
from bt_stretch.robot.kinematics import STOWED, Pose, camera_pose
from bt_stretch.robot.link import Frame
from bt_stretch.running.options import Options
from bt_stretch.running.single_run import SingleRun
from bt_stretch.running.words import check, make_registry, python_arguments
from bt_stretch.sim.simulation import Simulation, load_world

pytestmark = pytest.mark.xdist_group("models")  # so that they are loaded once
FAR_AWAY = Pose(100, 100)  # of a robot that is not in the picture


@pytest.fixture(scope="module")
def models():
    return load_perception("cpu", ("detector", "encoder", "captioner"))


def rendered(x, y, heading, tilt):
    scene = Simulation(load_world("apartment", 0), 0, "attentive", None).physics.scene()
    return scene.photograph(
        "head", Pose(x, y, heading).matrix() @ camera_pose("head", STOWED._replace(head_tilt=tilt)), 1
    )


def real_frame(colour, depth, fx, fy, cx, cy, pose):
    intrinsics = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
    rgb, millimetres = np.asarray(Image.open(colour).convert("RGB")), np.asarray(Image.open(depth), np.float32)
    return Frame(rgb, millimetres / 1000, intrinsics, pose)


def remembered(models, *frames):
    memory = Memory(Pose())
    for frame in frames:
        memory.add_view(View(frame, FAR_AWAY, STOWED, False), models, 0.0)
    return memory


def test_depth_cuts_a_cup_out_of_its_box():
    frame = rendered(6.1, 1.4, -1.57, -0.6)
    cup = frame.segments.index == frame.segments.labels.index("cup")
    rows, columns = np.nonzero(cup)
    mask = mask_in_box(frame, (rows.min() - 8, rows.max() + 8, columns.min() - 8, columns.max() + 8))
    assert (mask & cup).sum() / (mask | cup).sum() > 0.85
    assert not mask_in_box(replace(frame, depth=frame.depth * np.nan), (10, 50, 10, 50)).any()


@pytest.mark.slow
def test_real_models_place_a_simulated_person(models):
    memory = remembered(models, rendered(3.3, 4.7, 2.7, -0.2))
    (person,) = (thing for thing in memory.objects.things() if thing.label == "person")
    assert (person.x, person.y, person.top) == pytest.approx((0.8, 5.9, 1.69), abs=0.15)
    assert memory.locate("bicycle", models.encoder, models.detector) is None


def people_in(models, picture):
    return [found for found in models.detect(read_photo(picture).frame) if found.label == "person"]


@pytest.mark.slow
def test_a_real_person_is_found_once_and_only_when_asked_for(models, data):
    name = "tune/000000463557.jpg"
    things = json.loads((data / "photos/labels.json").read_bytes())[name]["things"]
    drawn = [thing["box"] for thing in things if thing["label"] == "person"]
    (child,) = people_in(models, data / "photos" / name)
    assert max(overlap(child.box, (top, bottom, left, right)) for left, top, right, bottom in drawn) > 0.8
    assert child.score > 0.9
    found = models.detector.detect(read_photo(data / "photos" / name).frame, wanted=["plate"])
    assert {each.label for each in found} - {""} == {"plate"}


@pytest.mark.slow
def test_a_wanted_word_has_to_beat_the_others(models):
    frame = rendered(6.2, 5.0, 0.9, -0.35)
    labels = {found.label for found in models.detector.detect(frame, models.vocabulary, ["toilet", "bottle"])}
    assert ({"table", "cup"} <= labels, labels & {"toilet", "bottle"}) == (True, set())


@pytest.mark.slow
def test_a_painting_is_not_a_person_even_when_one_is_wanted(models, data):
    frame = read_photo(data / "photos/tune/000000379349.jpg").frame
    assert "person" not in [found.label for found in models.detector.detect(frame, models.vocabulary, ["person"])]


@pytest.mark.slow
def test_another_detector_for_people_needs_a_class_for_them(tmp_path, write):
    import tiny_models

    tiny_models.owlv2(tmp_path / "owlv2")
    tiny_models.yolos(tmp_path / "people")
    tiny_models.yolos(tmp_path / "pets", ("cat", "dog"))
    settings = "detector: {model: owlv2, threshold: 0.99}\npeople: {model: %s, threshold: 0.9}"
    models = load_perception(resolve(write(settings % "people")), ("detector",))
    assert [found.label for found in models.detect(rendered(6.2, 5.0, 0.9, -0.35))].count("person") == 3
    with pytest.raises(Unavailable, match="no class called 'person'"):
        load_perception(resolve(write(settings % "pets")), ("detector",))


@pytest.mark.slow
def test_people_and_things_in_photographs_are_found_precisely_and_mostly(data):
    bench = Path(__file__).parents[2] / "tools/bench_photos.py"
    printed = subprocess.check_output([sys.executable, bench, data / "photos/measure"], text=True)
    precision, recall = re.search(r"people: precision (\S+) .* recall (\S+)", printed).groups()
    assert float(precision) >= 0.8
    assert float(recall) >= 0.7
    precision, recall = re.search(r"things: precision (\S+) .* recall (\S+)", printed).groups()
    assert float(precision) >= 0.6
    assert float(recall) >= 0.55


@pytest.mark.slow
def test_the_encoder_tells_regions_apart(models):
    frame = rendered(6.2, 5.0, 0.9, -0.35)
    regions = [Detection("", 1, frame.segments.index == n) for n in np.unique(frame.segments.index) if n >= 0]
    labels = [frame.segments.labels[frame.segments.index[region.mask][0]] for region in regions]
    cosines = (
        models.encoder.encode_texts(["orange chair", "blue cup"]) @ models.encoder.encode_regions(frame, regions).T
    )
    assert [labels[index] for index in cosines.argmax(axis=1)] == ["chair", "cup"]


@pytest.mark.slow
def test_the_captioner_lists_each_picture_of_a_batch(models):
    study, person = models.captioner.list_objects([rendered(6.2, 5.0, 0.9, -0.35), rendered(3.3, 4.7, 2.7, -0.2)])
    assert ("table" in " ".join(study), "table" in " ".join(person)) == (True, False)


@pytest.mark.slow
def test_a_real_desk(models, data):
    folder, pose = data / "rgbd/stretch-desk", camera_pose("head", STOWED._replace(head_tilt=-0.45))
    frame = real_frame(folder / "test_rgb.png", folder / "test_depth.png", 306, 306, 118, 211, pose)
    memory = remembered(models, frame)
    bottle = memory.locate("bottle", models.encoder, models.detector)
    on_its_side = frame.unproject(np.array(272), np.array(50), frame.depth[272, 50])  # model-labelled
    assert bottle.centre == pytest.approx(tuple(on_its_side), abs=0.1)
    assert max(bottle.size) < 0.3
    assert [memory.locate(name, models.encoder, models.detector) for name in ("bicycle", "cat", "shoe")] == [None] * 3


@pytest.mark.slow
def test_a_real_dining_room(models, data):
    folder, frames = data / "rgbd/dining-room", []
    for number, row in enumerate(np.loadtxt(folder / "pose.txt"), 1):
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(row[3:]).as_matrix(), row[:3]
        files = folder / f"color/{number}.png", folder / f"depth/{number}.pgm"
        frames.append(real_frame(*files, 518, 519, 325.5, 253.5, pose))
    floor = np.nonzero(frames[0].depth[400:470, 130:230])  # model-labelled
    points = frames[0].unproject(floor[0] + 400, floor[1] + 130, frames[0].depth[400:470, 130:230][floor])
    up = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][2]
    level = np.eye(4)
    level[:3, :3] = Rotation.align_vectors([(0, 0, 1)], [up * -np.sign(up[1])])[0].as_matrix()
    level[:3, 3] = -level[:3, :3] @ points.mean(axis=0)
    memory = remembered(models, *(replace(frame, pose=level @ frame.pose) for frame in frames))
    chairs = [thing for thing in memory.objects.things() if thing.label == "chair"]
    table = max((t for t in memory.objects.things() if t.label == "table"), key=lambda t: t.size[0] * t.size[1])
    assert sum(np.hypot(chair.x - table.x, chair.y - table.y) < 1.5 for chair in chairs) >= 3
    assert all(chair.bottom > -0.15 and 0.4 < chair.top < 1.5 for chair in chairs)
    assert [memory.locate(name, models.encoder, models.detector) for name in ("bicycle", "toilet")] == [None] * 2


@pytest.mark.slow
def test_the_other_kinds_of_model_load_from_folders_and_run(tmp_path, write):
    import tiny_models

    for make in (tiny_models.owlv2, tiny_models.qwen, tiny_models.clip):
        make(tmp_path / make.__name__)
    settings = """
    detector: {model: owlv2, threshold: 0.0001}
    encoder: {model: clip, library: open_clip, threshold: 0.2}
    captioner: {model: qwen}"""
    models = load_perception(resolve(write(settings)), ("detector", "encoder", "captioner"))
    frame = rendered(6.2, 5.0, 0.9, -0.35)
    found = models.detect(frame)
    # The picture is padded to a square, so boxes are 160 pixels each way. Stretched, they would be 120 wide.
    assert max(np.count_nonzero(each.mask.any(axis=0)) for each in found) == pytest.approx(160, abs=2)
    assert 1 <= len(found) <= 12
    features = np.vstack([models.encoder.encode_regions(frame, found), models.encoder.encode_texts(["cup"])])
    assert np.linalg.norm(features, axis=1) == pytest.approx(np.ones(len(found) + 1), abs=1e-4)
    assert [bool(words) for words in models.captioner.list_objects([frame, frame])] == [True, True]


@pytest.mark.parametrize(("match", "encoded"), [("name", False), ("feature", True)])
@pytest.mark.slow
def test_only_what_the_tree_can_use_is_loaded(match, encoded):
    call = check("pick_and_place", make_registry(), python_arguments({"match": match}))
    assert SingleRun(call, Options()).ctx.perception.has_loaded("encoder") == encoded


def test_words_can_be_added_or_replaced_and_person_stays(write):
    assert resolve(write("vocabulary: [Walking Stick, mug]")).vocabulary == ("person", "walking stick", "mug")
    assert {"mug", "sofa"} < set(resolve(write("preset: gpu\nextra_words: [mug]")).vocabulary)


@pytest.mark.parametrize(
    ("text", "threshold"),
    [
        ("version: 1\ndetector: {threshold: 0.15}", 0.9),
        ("preset: gpu\npeople: {threshold: 0.8}", 0.8),
        ("detector: {model: mine, threshold: 0.2}", None),
        ("detector: {model: mine, threshold: 0.2}\npeople: {}", 0.9),
    ],
)
def test_a_file_with_its_own_detector_gets_one_for_people_only_by_asking(write, text, threshold):
    people = resolve(write(text)).people
    assert (people and people.threshold) == threshold


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("people: {model: some/other}", ":1: .*its own 'threshold'"),
        ("detector: {model: some/other}", ":1: .*its own 'threshold'"),
        ("preset: cpu\nencodr: {}", ":2: .*did you mean 'encoder'"),
        ("encoder: {threshold: 3}", ":1: .*threshold"),
        ("version: 2", "upgrade"),
    ],
)
def test_a_wrong_perception_file_is_refused(write, text, cause):
    with pytest.raises(BadInput, match=cause):
        bt_stretch.run("explore", perception=write(text))


@pytest.mark.slow
def test_a_model_or_device_that_is_not_there_stops_the_run_before_it_starts(write, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(Unavailable, match="empty could not be loaded"):
        bt_stretch.run("explore", perception=write("detector: {model: empty, threshold: 0.1}"))
    with pytest.raises(BadInput, match="--device cuda:99"):
        bt_stretch.run("explore", perception="cpu", device="cuda:99")


def test_a_missing_extra_is_one_line():
    program = "import sys; sys.modules['torch'] = None; from bt_stretch.cli import main; main()"
    arguments = [sys.executable, "-c", program, "run", "explore", "--perception", "cpu"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (3, 1)
    assert result.stderr.startswith(f"torch is not installed: {sys.executable} -m pip install -e ")
    assert result.stderr.endswith("[models]'\n")
