import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bt_stretch import BadInput
from bt_stretch.sim.loading import find_world

ROOM = "rooms: [{name: hall, x: [0, 5], y: [0, 5]}]\nrobot: {at: [4, 4]}\n"
COUNTER = "{kind: counter, at: [2, 2]}"


def world_of(folder, *things, more=""):
    (folder / "world.yaml").write_text(f"{ROOM}things: [{', '.join(things)}]\n{more}")
    return find_world(folder / "world.yaml", seed=0)


@pytest.mark.parametrize(
    "keys", ["name: gray mug", "name: Big-GREY-mug", "name: gray_mug", "colour: gray", "name: red one, colour: Grey"]
)
def test_a_colour_as_people_write_it(tmp_path, keys):
    assert world_of(tmp_path, f"{{kind: cup, at: [1, 1], {keys}}}").items[0].colour == "grey"


def test_a_stack_is_the_same_in_any_order(tmp_path):
    things = (COUNTER, "{kind: box, on: counter}", "{kind: basket, on: box}", "{kind: apple, on: basket}")
    worlds = [world_of(tmp_path, *order) for order in itertools.permutations(things)]
    assert len({frozenset(world.items) for world in worlds}) == 1
    assert worlds[0].items[-1].bottom == pytest.approx(0.88 + 0.3 + 0.06 * 0.28)


@given(
    st.sampled_from(["table", "counter", "sofa", "bed", "cabinet"]),
    st.integers(-180, 180),
    st.lists(st.sampled_from(["cup", "bottle", "apple", "toy chicken", "block"]), min_size=2, max_size=5),
)
def test_things_without_a_place_share_a_surface(tmp_path_factory, furniture, facing, kinds):
    things = [f"{{kind: {kind}, name: t{n}, on: {furniture}}}" for n, kind in enumerate(kinds)]
    under = f"{{kind: {furniture}, at: [2, 2], facing: {facing}}}"
    support, *items = world_of(tmp_path_factory.mktemp("world"), under, *things).items
    assert items[0].pose[:2] == (2, 2)
    assert all(np.all(support.gap_to(item.corners) < 1e-9) for item in items)
    assert not any(one.overlaps(other, margin=0) for one, other in itertools.combinations(items, 2))


def test_a_thing_with_a_place_keeps_it_and_the_others_leave_room_for_fingers(tmp_path):
    world = world_of(tmp_path, COUNTER, "{kind: cup, on: counter}", "{kind: apple, on: counter, at: [2, 2]}")
    _, cup, apple = world.items
    assert (apple.pose[:2], cup.pose.x) == ((2, 2), 2)
    assert apple.gap_to(cup.corners).min() >= 0.12


def test_a_change_finds_a_free_spot_too(tmp_path):
    things = (COUNTER, "{kind: cup, on: counter}", "{kind: apple, at: [1, 4]}", "{kind: block, at: [2, 4]}")
    world = world_of(tmp_path, *things, more="changes: [{thing: apple, on: counter}, {thing: block, on: counter}]")
    later = [world.items[-1], *(change.to for change in world.changes)]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(later, 2))


@pytest.mark.parametrize(
    ("things", "cause"),
    [
        (["{kind: box, on: basket}", "{kind: basket, on: box}"], "rest on itself: box on basket on box"),
        (["{kind: box, at: [1, 1]}", "{kind: box, on: box}"], "already a thing named 'box'"),
        (["{kind: box, at: [1, 1]}", "{kind: basket, on: box}", "{kind: cup, on: box}"], "no room left for 'cup'"),
        (["{kind: box, at: [1, 1]}", "{kind: cup, on: box}", "{kind: basket, on: box}"], "no room left for 'basket'"),
        (["{kind: cup, at: [1, 1], colour: gren}"], "did you mean 'green'"),
    ],
)
def test_what_cannot_be_arranged_is_refused_with_its_line(tmp_path, things, cause):
    with pytest.raises(BadInput, match=f"world.yaml:3: .*{cause}"):
        world_of(tmp_path, *things)
