"""The rasteriser against the ray caster and against geometry, and the solids that are made from meshes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from bt_stretch.robot.kinematics import Pose, transform
from bt_stretch.sim.catalogue import KINDS, slab
from bt_stretch.sim.drawing import Drawing, Posed
from bt_stretch.sim.forms import form_of
from bt_stretch.sim.mesh import Finish, Mesh, Surface, boxes, flat
from bt_stretch.sim.polygons import area, blocks, inside, triangles
from bt_stretch.sim.scene import Scene

SEEDS = st.integers(0, 2**32 - 1)
GREY = Finish((128, 128, 128))


def scene_of(meshes, poses=None):
    poses = np.tile(np.eye(4), (len(meshes), 1, 1)) if poses is None else poses
    none = np.zeros((0, 3))
    drawn = Posed(Drawing(meshes, range(len(meshes))), poses)
    labels = ("thing",) * len(meshes)
    return Scene(np.zeros(0, np.int32), none, none, np.zeros((0, 3, 3)), none, np.zeros(0, np.int16), labels, drawn)


def boxes_both_ways(dice, count):
    """Near the origin, but not on it."""
    halves, rotations = dice.uniform(0.02, 0.5, (count, 3)), Rotation.random(count, rng=dice).as_matrix()
    directions = Rotation.random(count, rng=dice).apply((1, 0, 0))
    places = directions * (np.linalg.norm(halves, axis=1) + dice.uniform(0.3, 2, count))[:, None]
    meshes = [Mesh((boxes([slab(0, 0, -half[2], *half * 2)], GREY),)) for half in halves]
    drawn = scene_of(meshes, np.array([transform(*pose) for pose in zip(places, rotations, strict=True)]))
    owners, colours = np.arange(count, dtype=np.int16), np.full((count, 3), 128.0)
    return drawn, Scene(np.zeros(count, np.int32), halves, places, rotations, colours, owners, drawn.labels)


@given(SEEDS, st.integers(1, 40), st.integers(1, 60), st.integers(1, 60))
def test_boxes_as_triangles_look_like_boxes_as_solids(seed, count, rows, columns):
    dice = np.random.default_rng(seed)
    drawn, cast = boxes_both_ways(dice, count)
    camera = transform((0, 0, 0), Rotation.random(rng=dice).as_matrix())
    ours, theirs = (scene.render(camera, rows, columns, 25.0) for scene in (drawn, cast))
    assert np.count_nonzero(ours.segments.index != theirs.segments.index) <= 1  # a pixel may lie on an edge
    assert np.count_nonzero(np.abs(ours.depth - theirs.depth) > 1e-3) <= 1


@given(SEEDS, st.floats(-7, 7))
def test_the_lidar_meets_triangles_where_it_meets_solids(seed, heading):
    drawn, cast = boxes_both_ways(np.random.default_rng(seed), 25)
    assert drawn.scan(Pose(0, 0, heading)) == pytest.approx(cast.scan(Pose(0, 0, heading)), abs=1e-3)


@given(SEEDS)
def test_meshes_and_solids_hide_each_other(seed):
    dice = np.random.default_rng(seed)
    (drawn, _), (_, cast) = boxes_both_ways(dice, 20), boxes_both_ways(dice, 20)
    scenes = (drawn, cast, replace(cast, meshes=drawn.meshes))
    first, second, both = (scene.render(np.eye(4), 30, 40, 25.0).depth for scene in scenes)
    nearest = np.where((first > 0) & (second > 0), np.minimum(first, second), first + second)
    assert both == pytest.approx(nearest, abs=1e-4)


@given(SEEDS)
def test_a_fine_mesh_has_no_cracks_and_none_of_it_is_wrongly_skipped(seed):
    dice = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 2), axis=-1)  # its corners fall on pixels
    quads = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], axis=2).reshape(-1, 4, 2)
    sheet = dice.permutation(quads[:, [(0, 1, 2), (0, 2, 3)]].reshape(-1, 3, 2))
    scene = scene_of([Mesh((flat(sheet, height, GREY),)) for height in (1.05, 1.0, 1.02)])
    frame = scene.render(np.eye(4), 61, 61, dice.choice([40.0, 60.0, dice.uniform(31, 200)]))
    assert (frame.segments.index == 1).all()
    assert frame.depth == pytest.approx(np.ones((61, 61)), abs=1e-5)


@given(SEEDS)
def test_a_texture_stays_on_its_surface_in_perspective(seed):
    dice = np.random.default_rng(seed)
    quarters = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]], np.uint8)
    floor = flat(triangles(np.array([(-9.0, -9), (9, -9), (9, 9), (-9, 9)])), 0, Finish((0, 0, 0), quarters, (2, 2)))
    down = Rotation.from_euler("xz", [np.pi + dice.uniform(0, 1), dice.uniform(0, 6)]).as_matrix()
    frame = scene_of([Mesh((floor,))]).render(transform((0.3, 0.2, 1.3), down), 40, 40, 60.0)
    rows, columns = np.nonzero(frame.depth)
    x, y, _ = frame.unproject(rows, columns, frame.depth[rows, columns]).T
    expected = quarters[1 - np.floor(y).astype(int) % 2, np.floor(x).astype(int) % 2]
    assert len(rows) == 1600
    assert np.count_nonzero(((frame.rgb[rows, columns] > 100) != (expected > 100)).any(axis=1)) <= 2


@given(arrays(float, (8, 3, 3), elements=st.sampled_from([0, 0.02, 1e-9, -1e-9, 1, -1, 0.166, 3e4, -3e4])))
def test_degenerate_triangles_give_finite_measurements(corners):
    scene = scene_of([Mesh((Surface(corners, (9, 9, 9), np.zeros((3, 5, 3), np.uint8), corners[..., :2]),))])
    depth = scene.render(np.eye(4), 9, 7, 5.0).depth
    assert np.isfinite(depth).all()
    assert (depth >= 0).all()
    assert np.isfinite(scene.scan(Pose())).all()


@given(arrays(bool, st.lists(st.integers(1, 6), min_size=2, max_size=3).map(tuple)))
def test_blocks_cover_each_true_cell_once(cells):
    count = np.zeros(cells.shape, int)
    for start, stop in blocks(cells):
        count[tuple(map(slice, start, stop))] += 1
    assert (count == cells).all()


@given(SEEDS, st.integers(3, 20))
def test_a_floor_s_triangles_fill_its_outline(seed, corners):
    dice = np.random.default_rng(seed)
    angles = (np.arange(corners) + dice.uniform(0, 0.4, corners)) * 2 * np.pi / corners
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * dice.uniform(1, 4, (corners, 1))
    pieces = triangles(outline)
    assert sum(map(area, pieces)) == pytest.approx(area(outline))
    assert inside(outline, np.array([piece.mean(axis=0) for piece in pieces if area(piece) > 1e-9])).all()


def is_in(parts, points):
    return np.any([(np.abs(points - part.at) <= np.add(part.half, 0.015)).all(axis=-1) for part in parts], axis=0)


@given(st.floats(0.5, 1.2), st.floats(0.8, 2.4), st.floats(0.4, 0.95))
def test_a_table_s_solids_cover_it_and_keep_the_space_under_it(depth, width, height):
    mesh = Mesh((boxes(KINDS["table"].parts(depth, width, height), GREY),))
    form = form_of(mesh)
    assert is_in(form.parts, np.vstack([mesh.corners.mean(axis=1), *mesh.corners])).all()
    assert not is_in(form.parts, np.linspace((-depth, 0, height * 0.7), (depth, 0, 0), 50)).any()
    assert not is_in(form.parts, np.linspace((0, -width, 0), (0, width, height * 0.7), 50)).any()
    assert form.surface == pytest.approx(height)


def test_the_space_under_stairs_is_free_as_high_as_it_looks():
    steps = [slab(0.2 * step, 0, 0.25 * step, 0.25, 0.8, 0.05) for step in range(14)]
    mesh = Mesh((boxes(steps, GREY),)).standing()
    under_the_seventh = mesh.bounds[0][0] + 0.2 * 6 + 0.125
    assert not is_in(form_of(mesh).parts, np.linspace((under_the_seventh, 0, 0), (under_the_seventh, 0, 1.45))).any()
