import math
import shutil

import numpy as np
import pytest

import bt_stretch
from bt_stretch import BadInput
from bt_stretch.sim.simulation import Simulation, load_world
from bt_stretch.testing import Bench

ROOMS = """
rooms: [{name: a, x: [0, 4], y: [0, 3]}, {name: b, x: [4, 7], y: [0, 3]}]
doors: [{at: [4, 1.5]}]
things: [{kind: sofa, at: [0.5, 1.5]}, {kind: cup, name: red cup, at: [6.6, 0.4]}]
robot: {at: [2.2, 1.5]}
"""


def walk(bench, start, end, begin, speed=0.8):
    """Legs go from start to end, and stay there. Returns where they are, and how fast the base is, at each tick."""
    ticks, log = round(math.dist(start, end) / speed * 10), []

    def stand(place):
        bench.mock.remove("person")
        bench.mock.add("person", *place)
        log.append((bench.mock.pose.distance_to(*place), abs(bench.ctx.robot.velocity[0])))

    for tick, place in enumerate(np.linspace(start, end, ticks)):
        bench.after(begin + tick / 10, lambda place=place: stand(place))
    return log


def test_it_gives_way_to_someone_who_crosses_and_then_goes_on():
    bench = Bench(room=6)
    bench.mock.add("person", 1.3, -2.5)
    log = walk(bench, (1.3, -2.5), (1.3, 2.5), begin=4, speed=0.6)
    assert bench.call("drive", distance=2).status == "success"
    gap, speed = min(log)
    assert (gap > 0.45, speed < 0.03, max(speed for _, speed in log) > 0.15) == (True, True, True)


def test_someone_who_walks_by_leaves_no_wall_in_the_map():
    bench = Bench(room=6)
    bench.mock.add("person", 1.2, -1.5)
    walk(bench, (1.2, -1.5), (1.2, 2.5), begin=20)
    bench.run("do: [look_around, wait: 8, go_to: {target: {x: 0.3, y: 0}}]")
    memory = bench.ctx.memory
    for cloud in (memory.occupancy.solid, memory.occupancy.lidar, memory.scan_map.walls):
        assert not len(cloud.within(1.2, -1.5, 0.5)) + len(cloud.within(1.2, 0, 0.5))
    assert [track.place.round().tolist() for track in bench.ctx.bearings.tracks.walkers] == [[1, 2]]


def test_it_follows_up_someone_who_moves_during_the_approach():
    bench = Bench(room=6)
    bench.mock.add("person", 2.2, 0)
    bench.call("look_around")
    person = bench.call("recall", target="person").result
    walk(bench, (2.2, 0), (0.5, 2.0), begin=3)
    assert bench.call("go_to", target=person).status == "success"
    assert 0.8 < bench.mock.pose.distance_to(0.5, 2.0) < 1.3


def test_an_old_sighting_is_only_a_hint_and_nobody_is_on_the_floor(bench):
    bench.mock.add("person", 1.2, 0.5)
    bench.call("look_around")
    person = bench.call("recall", target="person", sure=True).result
    assert "floor" not in bench.call("where_is", target=person).result
    bench.call("wait", seconds=130)
    assert bench.call("recall", target="person", sure=True).reason == "unsure"
    assert bench.call("find", target="person").status == "success"
    assert bench.ctx.memory.objects.seen_at(person) > 130


@pytest.mark.slow
def test_it_does_not_hail_yesterdays_person(write, tmp_path):
    path = tmp_path / "home.npz"
    bt_stretch.run("look_around", world=write(ROOMS + "people: [{at: [3, 2.4]}]", "then.yaml"), map=path)
    report = bt_stretch.run("handover", world=write(ROOMS, "now.yaml"), map=shutil.copy(path, tmp_path / "copy.npz"))
    assert (report.reason, report.said) == ("not_found", [])


@pytest.mark.slow
def test_it_asks_someone_in_a_door_to_let_it_past(write):
    world = write(ROOMS + "people: [{at: [4, 1.5], facing: 180}]", "world.yaml")
    report = bt_stretch.run(write("do: [go_to: {target: {x: 5.2, y: 1.5}}]"), world=world)
    assert (report.status, report.sim.collisions, report.sim.closest_person > 0.15) == ("success", 0, True)
    assert report.said[0].startswith("Excuse me")


def test_it_follows(write):
    world = write(ROOMS + "people: [{at: [3, 2.4], walks: [[3.2, 2.2], [5.5, 1.5]]}]", "world.yaml")
    with bt_stretch.connect(world=world) as stretch:
        report = stretch.run("follow", params={"seconds": 60})
        robot, person = stretch.simulation.robot.pose, stretch.simulation.people[0].pose
    assert (report.status, report.sim.collisions, report.seconds > 60) == ("success", 0, True)
    assert (report.sim.metres > 1, robot.distance_to(person.x, person.y) < 3.2) == (True, True)


def test_people_walk_their_round_and_never_into_the_robot(write):
    world = load_world(write(ROOMS + "people: [{at: [1.4, 1.5], walks: [[5.5, 2]]}]"), 0)
    simulation, places = Simulation(world, 0, "attentive", None), []
    for _ in range(100):
        simulation.advance(0.1)
        places.append(simulation.people[0].pose[:2])
    assert math.dist(places[-1], (5.5, 2)) < 0.15
    assert min(math.dist(place, (2.2, 1.5)) for place in places) > 0.5
    assert np.hypot(*np.diff(places, axis=0).T).max() < 0.09


@pytest.mark.parametrize(
    ("person", "cause"),
    [
        ("walks: [[9, 9]]", r"no way to walk to \[9, 9\]"),
        ("walks: [2, 2]", "a list of up to 50 places"),
        ("walks: [[2, 2]], posture: seated", "cannot have 'walks'"),
    ],
)
def test_a_wrong_walk_is_refused(write, person, cause):
    with pytest.raises(BadInput, match=cause):
        load_world(write(ROOMS + f"people: [{{at: [5.5, 2], {person}}}]"), 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_busy_home_is_the_random_one_with_walkers_and_low_things(seed):
    calm, busy = load_world("random", seed), load_world("busy", seed)
    assert busy.items[: len(calm.items)] == calm.items
    assert all(len(person.walks) == 3 for person in busy.people)
    assert {change.to.size[2] <= 0.05 for change in busy.changes if change.to} == {True}


@pytest.mark.parametrize("cause", ["late lidar", "cabinet"])
def test_following_someone_who_has_vanished_is_no_success(cause):
    bench = Bench(limit=45)
    bench.mock.add("person", 1.45, 0)
    if cause == "cabinet":
        bench.mock.add(None, 1.85, 0, size=(0.3, 1.0, 0.8))
    else:
        bench.after(20, lambda: bench.mock.faults.delay_lidar(5, seconds=9))
    bench.after(22, lambda: bench.mock.remove("person"))
    assert bench.call("follow", seconds=10).status != "success"


def test_someone_who_walked_by_is_lost_and_not_absent():
    bench = Bench(room=6)
    assert bench.call("recall", target="person").reason == "not_found"
    walk(bench, (1.2, -1.5), (1.2, 2.5), begin=4)
    bench.after(10, lambda: bench.mock.remove("person"))
    assert bench.run("do: [wait: 13, recall: person]").reason == "target_lost"
