from pathlib import Path

import pytest

from bt_stretch.testing import Bench
from greet import greet


@pytest.fixture
def bench():
    bench = Bench(behaviours=[greet])
    bench.mock.add("person", 1.5, 0.0)
    return bench


def test_greets_someone_nearby(bench):
    person = bench.call("find", target="person").result
    report = bench.call(greet, person=person)
    assert (report.status, report.said) == ("success", ["Hello!"])
    assert report.result == pytest.approx(1.35, abs=0.1)


def test_does_not_shout_across_the_room(bench):
    person = bench.call("find", target="person").result
    report = bench.call(greet, person=person, within=1.0)
    assert (report.reason, report.said) == ("too_far", [])


def test_stops_when_told(bench):
    person = bench.call("find", target="person").result
    bench.after(0.4, bench.interrupt)
    assert bench.call(greet, person=person).status == "interrupted"
    assert not bench.mock.moving


def test_in_a_tree(bench):
    assert bench.run(Path(__file__).with_name("visit.yaml")).said == ["Hello!"]
