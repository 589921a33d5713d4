"""What programs and stored files may rely on. Lines may be added to public.txt, and never changed or removed.

`python tests/test_promises.py` prints today's lines.
"""

import dataclasses
import importlib
import inspect
import json
import shutil
from pathlib import Path

import pytest
import typer.main

import bt_stretch
from bt_stretch.cli import app
from bt_stretch.engine.loader import check_file
from bt_stretch.memory.map_file import load_map
from bt_stretch.memory.memory import Memory
from bt_stretch.robot.calibration import load_calibration
from bt_stretch.robot.kinematics import Pose
from bt_stretch.running.words import make_registry
from bt_stretch.views.entries import Dropped, Other
from bt_stretch.views.recording import read_events

HERE = Path(__file__).parent
MEMBERS = {  # those that the manual describes
    "Context": ["now", "unpaused_now", "sleep", "background"],
    "Thing": ["is_called"],
    "Stretch": ["run", "chat", "ask", "attach", "stop", "close"],
    "Bench": ["call", "run", "after", "interrupt"],
    "MockStretch": ["add", "remove", "carry_to", "pose", "joints", "moving"],
    "Agent": ["act", "observe", "reset", "belief", "likeliest", "marginal", "belief_is_exact", "values"],
    "Model": ["from_arrays"],
    "Cancellation": ["cancel"],
    "Robot": ["pose", "joints", "efforts", "is_holding", "is_still", "move_joints", "drive", "say", "frame", "scan"],
}
ROOM = """
rooms: [{name: room, x: [0, 5], y: [0, 4]}]
things: [{kind: table, at: [1, 0.5], facing: 90}, {kind: cup, name: red cup, on: table}]
people: [{at: [4, 3]}]
robot: {at: [2, 2]}
"""
MADE_BY_US = ("Context", "Model", "Report", "Robot", "Cancellation", "Stretch")


def signature(name, target):
    yield name
    for position, p in enumerate(inspect.signature(target).parameters.values() if callable(target) else ()):
        place = "keyword" if p.kind == p.KEYWORD_ONLY else position
        yield f"{name} {place} {p.name}{'' if p.default is p.empty else f'={p.default!r}'}"


def python_names():
    modules = [importlib.import_module(f"bt_stretch{part}") for part in ("", ".testing", ".pomdp")]
    targets = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    for name, target in (targets | {"ctx.Robot": importlib.import_module("bt_stretch.robot.robot").Robot}).items():
        short = name.rpartition(".")[2]
        yield from [name] if short in (*MADE_BY_US, "Steps", "Unavailable") else signature(name, target)
        if short in ("Report", "Thing"):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(target))
        for member in MEMBERS.get(short, ()):
            found = getattr(target, member)
            yield from signature(f"{name}.{member}", found) if inspect.isroutine(found) else [f"{name}.{member}"]


def flags(name, command):
    yield from (f"{name} {flag}" for parameter in command.params for flag in parameter.opts if flag.startswith("-"))
    for word, below in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", below)


def nodes():
    registry = make_registry()
    for word in (*registry.words.values(), *(check_file(path, registry, {}).word for path in registry.trees.values())):
        yield f"node {word.name}"
        for position, port in enumerate(word.ports.values()):
            yield f"node {word.name} {port.name}{' first' * (not position)}{' required' * port.required}"
        yield from (f"node {word.name} {slot.name}" for slot in word.slots)


def surface():
    return sorted({*python_names(), *flags("bt-stretch", typer.main.get_command(app)), *nodes()})


def test_the_public_surface_is_the_pinned_one():
    assert surface() == (HERE / "public.txt").read_text().splitlines()


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_map_of_each_version_opens_whole_and_is_used(tmp_path, version):
    memory = Memory(Pose())
    load_map(HERE / f"fixtures/map-{version}.npz", memory)
    assert sorted(f"{thing.colour} {thing.label}" for thing in memory.objects.things()) == ["red cup"]
    assert (len(memory.occupancy.floor) > 500, len(memory.voxels.sources) > 0) == (True, True)
    tree = tmp_path / "tree.yaml"
    tree.write_text("do: [locate: {target: red cup, into: cup}]\nreturns: $cup.colour")
    copy = shutil.copy(HERE / f"fixtures/map-{version}.npz", tmp_path)
    assert bt_stretch.run(tree, world=HERE / "fixtures/recording-1/files/other/0-world.yaml", map=copy).result == "red"


def test_a_map_of_version_4_keeps_its_names_and_zones():
    memory = Memory(Pose())
    load_map(HERE / "fixtures/map-4.npz", memory)
    assert [room.name for room in memory.survey().all] == ["den"]
    assert (memory.places.spot("dock").x, memory.places.zone_at(2.1, 0.3)) == (1.0, "rug")


def test_a_calibration_of_version_1_opens_whole():
    path = HERE / "fixtures/calibration-1.json"
    assert load_calibration(path).model_dump() == json.loads(path.read_text())


def test_a_recording_of_version_1_opens_whole_and_its_tree_still_runs(cli):
    folder = HERE / "fixtures/recording-1"
    events = [event for _, event in read_events(folder, with_pictures=True)]
    assert len(events) == len((folder / "events.jsonl").read_text().splitlines())
    assert [event for event in events if isinstance(event, Dropped | Other)] == []
    assert len({type(event) for event in events}) >= 18
    report = json.loads(cli("replay", folder, "--json").stdout)
    assert (report["reason"], report["where"]) == ("the_end", "tree.yaml:14")
    assert bt_stretch.load(folder / "files/own/tree.yaml").children


@pytest.mark.parametrize(
    ("name", "params"), [("handover", {}), ("fetch", {"object": "red cup"}), ("eqa", {"question": "Is there a cup?"})]
)
@pytest.mark.slow
def test_users_copies_of_the_first_shipped_trees_still_work(name, params, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = tmp_path / "world.yaml"
    world.write_text(ROOM)
    report = bt_stretch.run(HERE / f"fixtures/trees-1/{name}.yaml", params=params, world=world)
    assert (report.status, report.sim.expected is not False) == ("success", True), report.message


def test_all_of_those_copies_load():
    assert all(bt_stretch.load(path).children for path in (HERE / "fixtures/trees-1").glob("*.yaml"))


if __name__ == "__main__":
    print(*surface(), sep="\n")
