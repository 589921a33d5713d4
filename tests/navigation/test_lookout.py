import pytest

from bt_stretch import Unavailable
from bt_stretch.testing import Bench


@pytest.mark.parametrize("condition", ["ideal", "worn"])
@pytest.mark.parametrize("way", [1, -1])
def test_it_brakes_for_a_book_that_the_lidar_misses_and_keeps_its_grip(way, condition):
    bench = Bench(holding=True, robot_condition=condition, room=6)
    bench.after(4, lambda: bench.mock.add(None, way * 1.4, 0.1, size=(0.2, 0.28, 0.03)))
    commands = []
    bench.ctx.events.subscribe(lambda time, event: commands.append(getattr(event, "command", {})))
    assert bench.call("drive", distance=way * 2).reason == "blocked"
    assert 0.3 < way * bench.mock.pose.x < 1.3 - (0.065 if way > 0 else 0.265) - 0.1
    assert bench.ctx.robot.is_holding
    assert {"gripper" in command for command in commands if "head_to" in command} == {True}


def test_it_brakes_for_what_overhangs(bench):
    bench.mock.add(None, 1.3, 0, size=(0.5, 1.0, 0.04), bottom=0.7)
    assert (bench.call("drive", distance=1.5).reason, bench.mock.pose.x < 0.9) == ("blocked", True)


def test_a_rug_and_a_threshold_are_floor(bench):
    bench.mock.add(None, 0.6, 0, size=(0.7, 2.0, 0.014))
    bench.mock.add(None, 1.2, 0, size=(0.1, 3.9, 0.014))
    assert bench.run("do: [go_to: {target: {x: 1.5, y: 0}}]").status == "success"


def test_it_goes_round_what_was_put_down_behind_its_back_and_forgets_it_once_it_has_gone(bench):
    places = []
    bench.call("look_around")
    bench.mock.add("book", 0.7, 0, size=(0.2, 0.28, 0.03))
    for tick in range(600):
        bench.after(tick / 10, lambda: places.append(bench.mock.pose))
    assert bench.run("do: [go_to: {target: {x: 1.5, y: 0}}]").status == "success"
    assert min(pose.distance_to(0.7, 0) for pose in places) > 0.14 + 0.17
    bench.mock.remove("book")
    bench.call("look_around")
    occupancy = bench.ctx.memory.occupancy
    assert not len(occupancy.solid.within(0.7, 0, 0.3))


def test_it_does_not_drive_over_an_edge():
    bench = Bench(room=2)
    bench.mock._boxes = [box for box in bench.mock._boxes if box[1][0] < 1]  # the wall ahead goes, and the floor ends
    bench.mock.add(None, 1.5, 0, size=(1.0, 2.0, 0.1), bottom=-0.28)
    assert (bench.call("drive", distance=1.5).reason, bench.mock.pose.x < 0.85) == ("blocked", True)


def test_it_waits_at_rest_for_a_stalled_camera_and_then_names_it():
    bench = Bench(room=6)
    bench.after(4, lambda: bench.mock.faults.stall_camera("head"))
    with pytest.raises(Unavailable, match="head camera is frozen"):
        bench.call("drive", distance=2)
    assert bench.mock.pose.x < 0.9


def test_it_does_not_scrape_what_it_holds_along_a_door_post():
    bench = Bench(holding=True)
    bench.mock.add(None, 1.0, -0.26, size=(0.1, 0.1, 2.0))
    assert bench.call("drive", distance=1.5).reason == "blocked"
