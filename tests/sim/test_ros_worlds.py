import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from bt_stretch import BadInput
from bt_stretch.engine.source import read_yaml
from bt_stretch.robot.kinematics import Pose
from bt_stretch.sim.ros_world import read_ros_world
from bt_stretch.sim.simulation import load_world
from bt_stretch.sim.true_floor import TrueFloor

KEYS = {"image": "map.pgm", "resolution": 0.05, "origin": [-1, -2, 0], "negate": 0, "free_thresh": 0.196}


def l_shape():
    """Free from 0.5 to 5.5 m along and 0.5 to 4.5 m up, but for its top right. It has a speck, and a streak."""
    pixels = np.full((100, 120), 205, np.uint8)
    pixels[9:91, 9:111], pixels[10:90, 10:110], pixels[9:50, 60:111] = 0, 254, 0
    pixels[70, 30], pixels[70:72, 110:] = 0, 254
    return pixels


def save(folder, pixels, **keys):
    keys = KEYS | keys
    Image.fromarray(pixels).save(folder / "map.pgm", "PNG" if pixels.ndim == 3 else "PPM")
    (folder / "map.yaml").write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
    return folder / "map.yaml"


def plan_of(path):
    return TrueFloor(read_ros_world(path, read_yaml(path)))


@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(-3.2, 3.2), st.sampled_from([1, 2, 5]))
def test_the_floor_follows_the_origin_its_angle_and_the_resolution(tmp_path_factory, x, y, angle, fineness):
    pixels = l_shape().repeat(fineness, 0).repeat(fineness, 1)
    plan = plan_of(save(tmp_path_factory.mktemp("map"), pixels, origin=[x, y, angle], resolution=0.05 / fineness))
    places = Pose(x, y, angle).to_world(np.array([(1.5, 1.5), (1.5, 4), (5, 1.5), (4.5, 4), (5.8, 1.45)]))
    assert [plan.clearance[plan.cell(*at)] for at in places] == pytest.approx([1, 0.5, 0.5, 0, 0], abs=0.08)


@pytest.mark.parametrize(
    ("change", "keys"),
    [
        (lambda pixels: 255 - pixels, {"negate": 1}),
        (lambda pixels: pixels, {"free_thresh": 0.25, "mode": "trinary"}),
        (lambda pixels: pixels, {"image": "/home/hello-robot/maps/map.pgm"}),
        (lambda pixels: pixels.astype(np.uint16) * 257, {}),
        (lambda pixels: np.select([pixels == 0, pixels == 254], [100, 0], 255).astype(np.uint8), {"mode": "raw"}),
        (
            lambda pixels: np.dstack([(pixels > 0) * 255] * 3 + [(pixels != 205) * 255]).astype(np.uint8),
            {"mode": "scale"},
        ),
    ],
)
def test_each_way_of_saving_a_map_gives_the_same_floor(tmp_path, change, keys):
    expected = plan_of(save(tmp_path, l_shape())).clearance
    assert np.array_equal(plan_of(save(tmp_path, change(l_shape()), **keys)).clearance, expected)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"image": "../map.pgm"}, "leaves the folder"),
        ({"image": "other.pgm"}, "no file 'other.pgm'"),
        ({"image": "map.yaml"}, "is not a PNG"),
        ({"image": "huge.pgm"}, "limit of 25,000,000 pixels"),
        ({"resolution": "0,05"}, "map.yaml:2: 'resolution'"),
        ({"origin": [0, 0]}, "map.yaml:3: 'origin'"),
        ({"origin": [70, 0, 0]}, "within 50 m"),
        ({"free_thresh": 0}, "no free floor"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, keys, cause):
    (tmp_path / "huge.pgm").write_bytes(b"P5 9000 9000 255 ")
    with pytest.raises(BadInput, match=cause):
        load_world(save(tmp_path, l_shape(), **keys), 0)


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9)), elements=st.sampled_from([0, 205, 254])))
def test_any_picture_gives_floor_only_where_it_is_free(tmp_path_factory, pixels):
    with contextlib.suppress(BadInput):
        plan = plan_of(save(tmp_path_factory.mktemp("map"), pixels, resolution=0.5, origin=[0, 0, 0]))
        columns, rows = (plan.points[plan.clearance > 0.05] // 0.5).astype(int).T
        assert len(rows)
        assert (pixels[::-1][rows, columns] == 254).all()


@pytest.mark.slow
def test_the_picture_travels_to_the_workers_of_eval(tmp_path, cli):
    result = cli("eval", "handover", "--world", save(tmp_path, l_shape()), "--runs", "1", "--json")
    assert json.loads(result.stdout)["succeeded"] == 1
