import io
import subprocess
import sys
import time
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bt_stretch
from bt_stretch import BadInput
from bt_stretch.memory.cloud import Cloud
from bt_stretch.memory.map_file import load_map, save_map
from bt_stretch.memory.memory import Held, Memory
from bt_stretch.memory.view import View
from bt_stretch.perception import loading
from bt_stretch.perception.labels import NO_ERRORS, LabelDetector
from bt_stretch.robot.kinematics import Pose
from bt_stretch.telemetry.events import Warned
from bt_stretch.testing import Bench

WORLD = "rooms: [{name: a, x: [0, 4], y: [0, 3]}]\nthings: [{kind: sofa, at: [0.5, 1.5]}]\nrobot: {at: [2.2, 1.2]}"
RED = (200, 30, 30)


def furnish(bench):
    bench.mock.add("table", 1.2, 0, size=(0.6, 1.0, 0.7))
    bench.mock.add("cup", 1.05, 0, size=(0.12, 0.12, 0.15), bottom=0.7, rgb=RED)
    bench.call("look_around")
    return bench


@pytest.fixture
def seen(bench):
    return furnish(bench)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "home.map"
    memory = furnish(Bench()).ctx.memory
    save_map(memory, path)
    return memory, path.read_bytes()


def contents(memory):
    clouds = (memory.occupancy.floor, memory.occupancy.solid, memory.occupancy.lidar, memory.voxels.cloud)
    return (
        [(cloud.points.tolist(), cloud.tags.tolist()) for cloud in clouds],
        [replace(thing, id=0) for thing in memory.objects.things()],
        [(r.feature.tolist(), r.source.jpeg, r.source.pose.tolist(), r.vagueness) for r in memory.voxels.regions],
    )


def loaded(path):
    memory = Memory(Pose())
    load_map(path, memory)
    return memory


def with_array(content, name, array):
    with np.load(io.BytesIO(content)) as arrays:
        np.savez(file := io.BytesIO(), **{**arrays, name: array})
    return file.getvalue()


@given(st.lists(st.lists(st.tuples(*[st.floats(-0.2, 0.2)] * 3), max_size=20), max_size=4))
def test_a_cloud_has_one_point_for_each_cell(batches):
    cloud, points = Cloud(), np.array([point for batch in batches for point in batch]).reshape(-1, 3)
    for batch in batches:
        cloud.add(np.array(batch).reshape(-1, 3))
    assert len(cloud) == len({tuple(cell) for cell in np.floor(points / 0.05)})
    assert (np.floor(cloud.points[cloud.find(points)] / 0.05) == np.floor(points / 0.05)).all()
    assert cloud.find(np.ones((1, 3))) == -1


def test_words_lead_to_a_place_or_to_not_here(seen):
    cup = seen.call("locate", target="the red cup").result
    assert cup.centre == pytest.approx((1.05, 0, 0.775), abs=0.05)
    assert [seen.call("locate", target=words).reason for words in ("blue cup", "banana")] == ["not_found"] * 2


def test_a_thing_has_a_best_view_with_its_feature(seen):
    memory, cup = seen.ctx.memory, seen.call("recall", target="cup").result
    best = memory.voxels.regions_at(memory.objects.points_of(cup))[0]
    frame = best.source.frame()
    _, rows, columns, _ = frame.project(np.array([cup.centre]))
    assert best.feature @ seen.ctx.perception.encoder.encode_texts(["red cup"])[0] == pytest.approx(1)
    assert frame.rgb[rows[0], columns[0]].argmax() == 0


@pytest.mark.parametrize("node", ["recall", "locate"])
@pytest.mark.slow
def test_a_moved_thing_moves_in_memory(seen, node):
    seen.mock.remove("cup")
    seen.call("look_around")
    assert seen.call(node, target="cup").reason == "not_found"
    seen.mock.add("cup", -1, 0.5, size=(0.12, 0.12, 0.15), rgb=RED)
    seen.call("look_around")
    assert seen.call(node, target="cup").result.centre == pytest.approx((-1, 0.5, 0.075), abs=0.05)


def test_a_table_mistaken_for_a_cup_does_not_swell_the_cup(seen):
    before, frame = seen.call("recall", target="cup").result, seen.ctx.robot.frame

    def mislabelled(*arguments, **size):
        true, seen.ctx.robot.frame = frame(*arguments, **size), frame
        return replace(true, segments=replace(true.segments, labels=("cup",) * len(true.segments.labels)))

    seen.ctx.robot.frame = mislabelled
    seen.call("look_at", target=before)
    assert seen.call("recall", target="cup").result.size == pytest.approx(before.size, abs=0.03)


def test_seeing_the_same_again_adds_nothing(seen):
    before = contents(seen.ctx.memory)
    seen.call("look_around")
    after = contents(seen.ctx.memory)
    assert (after[1], len(after[2])) == (before[1], pytest.approx(len(before[2]), abs=2))


def test_on_in_and_near(write, monkeypatch):
    monkeypatch.setattr(loading, "LabelDetector", lambda seed: LabelDetector(seed, NO_ERRORS))
    world = """
    rooms: [{name: a, x: [0, 4], y: [0, 3]}]
    things:
      - {kind: table, at: [2, 0.45], facing: 90}
      - {kind: cup, on: table, at: [2, 0.65]}
      - {kind: apple, on: table, at: [2.3, 0.65]}
      - {kind: basket, at: [2, 2.1]}
      - {kind: bottle, on: basket}
      - {kind: shoe, at: [3.5, 1.5]}
    robot: {at: [2, 1.4]}"""
    steps = "[recall: {target: $item, into: thing}, where_is: {target: $thing, into: place}, say: $place]"
    tree = write(f"do: [look_around, for_each: {{items: [cup, bottle, shoe], do: {steps}}}]")
    said = bt_stretch.run(tree, world=write(world, "world.yaml")).said
    assert said == ["on the table, near the apple", "in the basket", "on the floor, near the table"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frame: replace(frame, depth=np.zeros_like(frame.depth)), "no depth"),
        (lambda frame: replace(frame, depth=np.full_like(frame.depth, np.nan)), "no depth"),
        (lambda frame: replace(frame, depth=np.full_like(frame.depth, np.inf)), "no depth"),
        (lambda frame: replace(frame, pose=np.full((4, 4), np.nan)), "without its pose"),
    ],
)
@pytest.mark.slow
def test_a_useless_frame_loses_nothing_and_is_reported(seen, spoil, cause):
    before, frame, events = contents(seen.ctx.memory), seen.ctx.robot.frame, []
    seen.ctx.robot.frame = lambda *arguments, **size: spoil(frame(*arguments, **size))
    seen.ctx.events.subscribe(lambda time, event: events.append(event))
    assert seen.call("look_at", target={"x": 1.05, "y": 0, "z": 0.7}).status == "success"
    assert contents(seen.ctx.memory) == before
    assert [cause in event.text for event in events if isinstance(event, Warned)] == [True]


@pytest.mark.parametrize("hole", [0.0, np.nan])
def test_depth_full_of_holes_still_maps_and_forgets_nothing(bench, hole):
    frame, dice = bench.ctx.robot.frame, np.random.default_rng(0)

    def holed(camera, full_size):
        whole = frame(camera, full_size=True)
        return replace(whole, depth=np.where(dice.random(whole.depth.shape) < 0.4, np.float32(hole), whole.depth))

    bench.ctx.robot.frame = holed
    furnish(bench).call("look_at", target={"x": 1.05, "y": 0, "z": 0.7})
    assert bench.call("recall", target="red cup").result.centre == pytest.approx((1.05, 0, 0.775), abs=0.03)


def test_a_map_comes_back_whole(saved, write):
    assert contents(loaded(write(saved[1]))) == contents(saved[0])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[: len(content) // 2], "not a whole"),
        (lambda content: b"", "not a whole"),
        (lambda content: content[:5000] + b"\0" * 100 + content[5100:], "not a whole"),
        (lambda content: with_array(content, "version", np.array(5)), "upgrade"),
        (lambda content: with_array(content, "solid", np.array([{"a": 1}])), "not a whole"),
        (lambda content: with_array(content, "solid", np.full((1, 3), np.nan)), "out of range"),
        (lambda content: with_array(content, "tags", np.array([10**6])), "no region"),
    ],
)
def test_a_damaged_map_is_refused_and_left_alone(saved, write, spoil, cause):
    path = write(spoil(saved[1]), "home.map")
    with pytest.raises(BadInput, match=cause):
        bt_stretch.run("explore", map=path)
    assert path.read_bytes() == spoil(saved[1])


def test_a_map_from_another_encoder_is_refused_and_left_alone(tmp_path):
    bt_stretch.run("look_around", map=(path := tmp_path / "home.map"))
    memory = loaded(path)
    memory.voxels.encoder = "another"
    save_map(memory, path)
    before = path.read_bytes()
    with pytest.raises(BadInput, match="from the encoder 'another', and this run uses 'labels'"):
        bt_stretch.run("explore", map=path)
    assert path.read_bytes() == before


def test_a_map_of_another_place_is_refused(write, tmp_path):
    tree, path = write("do: [look_around, fail]"), tmp_path / "home.map"
    assert bt_stretch.run(tree, world=write(WORLD, "a.yaml"), map=path).reason == "failed"  # and is saved all the same
    assert bt_stretch.run(tree, world=write(WORLD.replace("2.2, 1.2", "2.8, 2"), "b.yaml"), map=path).reason == "failed"
    with pytest.raises(BadInput, match="does not fit where the robot stands"):
        bt_stretch.run(
            tree, world=write(WORLD.replace("[0, 4], y: [0, 3]", "[0, 4.6], y: [0.4, 3.9]"), "c.yaml"), map=path
        )


def test_a_map_that_could_not_be_saved_is_refused_at_the_start(tmp_path):
    with pytest.raises(BadInput, match="folder is missing"):
        bt_stretch.run("explore", map=tmp_path / "nowhere" / "home.map")


def test_a_kill_during_saving_leaves_a_whole_map(saved, write):
    path = write(saved[1], "home.map")
    program = (
        "import sys, pathlib; from bt_stretch.memory.map_file import *\n"
        "memory, path = Memory(None), pathlib.Path(sys.argv[1]); load_map(path, memory); print(flush=True)\n"
        "while True: save_map(memory, path)"
    )
    with subprocess.Popen([sys.executable, "-c", program, path], stdout=subprocess.PIPE) as saver:
        saver.stdout.readline()
        while not any(path.parent.glob(".home.map.*")):
            time.sleep(0.001)
        saver.kill()
    assert zipfile.is_zipfile(path)
    assert contents(loaded(path)) == contents(saved[0])


@pytest.mark.parametrize("name", ["cups", "red-cup", '"red cup"', "'cup'", "the “Red Cups”", '"a cup."', "red_cups"])
def test_a_name_is_recalled_as_people_write_it(saved, bench, name):
    bench.ctx.memory = saved[0]
    assert bench.call("recall", target=name).result.label == "cup"


@pytest.mark.parametrize(
    ("label", "name", "called"),
    [
        ("box", "boxes", True),
        ("knife", "red knives", True),
        ("person", "people", True),
        ("toy chicken", "toy-chickens", True),
        ("t-shirt", "red t shirt", True),
        ("cup", "blue-cups", False),
        ("cup", "cupboard", False),
        ("cup", '""', False),
        ("glasses", "glass", False),
        ("glass", "glasses", False),
    ],
)
def test_plurals_and_hyphens_name_the_same_thing_and_no_other(label, name, called):
    assert bt_stretch.Thing(1, label, "red", 0, 0, 0, (1, 1, 1)).is_called(name) == called


def test_what_is_held_answers_to_the_names_that_found_it():
    bench = Bench(holding=True)
    bench.ctx.memory.held = Held(("cup", "red cup"))
    assert [bench.call("is_holding", name=name).reason for name in ("red-cups", "blue-cups")] == ["", "wrong_object"]


@pytest.mark.parametrize(("blocks", "is_mapped"), [(1, False), (3, True)])
def test_a_lone_low_point_is_noise_and_a_few_together_are_a_thing(bench, blocks, is_mapped):
    robot, occupancy = bench.ctx.robot, bench.ctx.memory.occupancy
    frame = robot.frame(full_size=True)
    frame.depth[400 : 400 + 4 * blocks, 240:244] *= 0.97  # about 4 cm above the floor
    occupancy.add_view(View(frame, robot.pose, robot.joints, holding=False))
    assert (np.hypot(*occupancy.solid.points[:, :2].T) < 1.5).any() == is_mapped
