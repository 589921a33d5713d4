import contextlib
import io
import json
import os
import resource
import shlex
import socket
import subprocess
import sys
import threading
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

import bt_stretch
from bt_stretch.engine.events import Deferred
from bt_stretch.language.redaction import Redactor
from bt_stretch.telemetry.events import Mapped, Said
from bt_stretch.views.recording import read_events
from bt_stretch.views.relay import MOST_DEFERRED, Relay
from bt_stretch.views.rerun_process import check_rerun
from served import BESIDE, until

HOSTILE = "\x1b[31m[red]<b>**x**</b> ![a](b) =1+1"
FAILING = "do:\n  - say: Hello\n  - retry:\n      times: 2\n      do:\n        - inner\n"


def rrd_rows(path):
    chunk = pytest.importorskip("rerun.chunk")
    rows = defaultdict(list)
    for part in chunk.RrdReader(path).stream():
        batch = part.to_record_batch()
        rows[part.entity_path] += batch.select([name for name in batch.schema.names if name != "log_time"]).to_pylist()
    return rows


def column(rows, name):
    having = sorted((row for row in rows if row.get(name)), key=lambda row: row["robot time"])
    return [value for row in having for value in row[name]]


@pytest.mark.slow
def test_replay_names_the_chain_to_the_failure_and_a_command_that_repeats_it(cli, write, tmp_path):
    write(FAILING, "my tree.yaml")
    write("do:\n  - wait: 1.5\n  - is_holding\n", "inner.yaml")
    ran = cli("run", "my tree.yaml", "--record", "r", "--json", "--seed", 3, "--world", BESIDE)
    assert json.loads(cli("replay", "r", "--json").stdout) == json.loads(ran.stdout)
    story = cli("replay", "r").stdout
    chain = [line.strip() for line in story.partition("It failed in:\n")[2].splitlines()[:4]]
    assert chain == [
        "my tree  (my tree.yaml)",
        "retry 2  (my tree.yaml:3)",
        "inner  (my tree.yaml:6)",
        "is_holding  (inner.yaml:3)",
    ]
    assert "    3.0        ├─ wait 1.5: success × 2" in story
    (tmp_path / "inner.yaml").write_text("do: [nod_head]")
    _, *arguments = shlex.split(cli("replay", "r").stdout.splitlines()[-1])
    again = json.loads(cli(*arguments, "--json").stdout)
    assert (again["reason"], again["seconds"]) == ("empty_gripper", json.loads(ran.stdout)["seconds"])


def test_a_recording_is_never_overwritten(cli, write, tmp_path):
    tree = write("do: [wait: 1]")
    assert cli("run", tree, "--record", "r").returncode == 0
    before = (tmp_path / "r/events.jsonl").read_bytes()
    second = cli("run", tree, "--record", "r")
    assert (second.returncode, "never overwritten" in second.stderr) == (2, True)
    assert (tmp_path / "r/events.jsonl").read_bytes() == before


def test_a_recording_holds_no_secret(cli, write, tmp_path):
    tree = write(
        "params: {api_key: {type: str}}\n# sk-from-the-environment\n"
        "do: [say: $api_key, say: sk-from-the-environment, say: 'http://me:swordfish@localhost/?key=opensesame']"
    )
    environment = os.environ | {"OPENAI_API_KEY": "sk-from-the-environment"}
    assert cli("run", tree, "--record", "r", "--set", "api_key=from-a-parameter", env=environment).returncode == 0
    stored = b"".join(path.read_bytes() for path in (tmp_path / "r").rglob("*") if path.is_file())
    assert b"[hidden]" in stored
    assert [word for word in (b"sk-from", b"from-a-param", b"swordfish", b"opensesame") if word in stored] == []


def test_secrets_are_hidden_as_written_and_the_recording_stays_readable(cli, write, tmp_path):
    tree = write(
        "params: {key: {type: str}, word: {type: str}}\ndo: [say: $word, say: 'http://a/?db_password=opensesame']"
    )
    settings = ["--set", "key=behaviour", "--set", 'word=pa"ss\\word99']
    cli("run", tree, "--record", "r", *settings, env=os.environ | {"PGPASSWORD": 'pa"ss\\word99'})
    assert json.loads(cli("replay", "r", "--json").stdout)["said"] == ["[hidden]", "http://a/?db_password=[hidden]"]


def test_a_token_after_the_hash_of_an_address_is_hidden():
    assert Redactor()("http://a/#access_token=opensesame") == "http://a/#access_token=[hidden]"


def test_replay_says_that_a_plugin_has_changed(cli, write):
    skill = write("", "skill.py")
    cli("run", write("do: [wait: 1]"), "--behaviours", skill, "--record", "r", "--world", BESIDE)
    assert "has changed" not in cli("replay", "r").stdout
    os.utime(skill, (0, skill.stat().st_mtime + 1000))
    assert "skill.py has changed" in cli("replay", "r").stdout


@pytest.mark.slow
def test_a_conversation_is_repeated_with_its_settings(cli):
    cli("chat", "Nod", "--set", "seconds=5", "--dry-run", "--record", "r", "--world", BESIDE, input="")
    command = cli("replay", "r").stdout.splitlines()[-1]
    assert all(part in command for part in ("chat Nod --set seconds=5", "--dry-run"))


def test_a_killed_run_replays_up_to_the_cut(cli, write, tmp_path):
    events = tmp_path / "r/events.jsonl"
    tree = write("do:\n  - say: Before.\n  - wait: 9000\n")
    command = [sys.executable, "-m", "bt_stretch", "run", tree, "--record", events.parent, "--speed", "5"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        until(lambda: events.exists() and '"waiting"' in events.read_text())
        process.kill()
    with events.open("a") as file:
        file.write('{"time": 99, "eve')
    report = json.loads(cli("replay", "r", "--json").stdout)
    assert (report["reason"], report["said"], report["where"]) == ("cut_off", ["Before."], f"{tree}:3")


@pytest.mark.parametrize(
    ("header", "cause"), [(None, "not a recording"), ("{", "damaged"), ("[]", "damaged"), ('{"version": 2}', "upgrade")]
)
def test_what_is_no_recording_is_refused(cli, write, header, cause):
    if header:
        write(header, "run.json")
    result = cli("replay", ".")
    assert (result.returncode, cause in result.stderr) == (2, True)


def test_a_full_disk_does_not_stop_the_robot(cli, write):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    result = cli("run", write("do: [look_around, say: Done.]"), "--record", "r", "--json", preexec_fn=limit_files)
    assert (result.returncode, json.loads(result.stdout)["said"]) == (0, ["Done."])
    assert result.stderr.count("has stopped: File too large") == 1
    assert json.loads(cli("replay", "r", "--json").stdout)["reason"] == "cut_off"


def test_a_stuck_sink_loses_pictures_first_and_is_left_behind():
    class Stuck:
        name, free, lines = "it", threading.Event(), []
        flush = close = abandon = lambda self: None

        def write(self, entry):
            self.free.wait()
            self.lines.append(entry.line)

    warnings, sink = [], Stuck()
    relay = Relay(sink, str, warnings.append, patience=0.2)
    for _ in range(3 * MOST_DEFERRED):
        relay(0.0, Deferred(lambda: Said("heavy")))
    relay(0.0, Said("light"))
    sink.free.set()
    until(lambda: any("light" in line for line in sink.lines))
    assert len(sink.lines) <= MOST_DEFERRED + 4
    assert any('"dropped"' in line for line in sink.lines)
    sink.free.clear()
    relay(0.0, Said("never written"))
    relay.close()
    assert "does not keep up" in warnings[0]
    sink.free.set()


@pytest.mark.parametrize("closes", [False, True], ids=["slow", "closed"])
@pytest.mark.slow
def test_a_bad_viewer_stops_neither_the_robot_nor_the_file(cli, write, tmp_path, closes):
    pytest.importorskip("rerun")
    with socket.create_server(("127.0.0.1", 0)) as viewer:  # it never reads
        if closes:
            threading.Thread(target=lambda: [viewer.accept()[0].close() for _ in range(3)], daemon=True).start()
        environment = os.environ | {"BT_STRETCH_RERUN_PORT": str(viewer.getsockname()[1])}
        tree = write("do: [look_around, say: Done.]")
        result = cli("run", tree, "--rerun", "--save-rerun", "r.rrd", "--json", env=environment)
    assert (result.returncode, json.loads(result.stdout)["said"]) == (0, ["Done."])
    assert column(rrd_rows(tmp_path / "r.rrd")["/log/speech"], "TextLog:text") == ["“Done.”"]


@pytest.mark.slow
def test_the_rerun_file_holds_the_run_and_replay_gives_the_same(cli, tmp_path):
    pytest.importorskip("rerun")
    report = bt_stretch.run("fetch", record=tmp_path / "r", save_rerun=tmp_path / "live.rrd")
    assert cli("replay", "r", "--save-rerun", "again.rrd").returncode == 0
    rows, again = rrd_rows(tmp_path / "live.rrd"), rrd_rows(tmp_path / "again.rrd")
    assert {name: len(found) for name, found in rows.items()} == {name: len(found) for name, found in again.items()}
    assert column(rows["/log/speech"], "TextLog:text") == [f"“{text}”" for text in report.said]
    assert {"toy chicken", "person", "sofa"} <= set(column(rows["/world/things"], "Boxes3D:labels"))
    for entity in ("cloud", "obstacles", "frontiers"):
        assert len(column(rows[f"/world/{entity}"], "Points3D:positions")) > 100
    assert all(rows[name] for name in ("/cameras/head", "/cameras/gripper", "/world/path", "/world/robot/arm"))
    assert column(rows["/world/robot"], "Transform3D:translation")[0] == pytest.approx([2.4, 2.0, 0], abs=0.01)
    taking = [found for name, found in rows.items() if name.startswith("/belief") and "pulling" in name]
    assert sum(column(found, "Scalars:scalars")[-1] for found in taking) > 0.5
    assert any(name.startswith("/values") and name.endswith("/release") for name in rows)
    drawn = sorted(rows["/tree/nodes"], key=lambda row: row["robot time"])
    roots = [(row["GraphNodes:labels"][0], row["GraphNodes:colors"][0] >> 8) for row in (drawn[0], drawn[-1])]
    assert roots == [("fetch", 0x46BEFF), ("fetch", 0x5ACD6E)]


@pytest.mark.slow
def test_text_stays_text_in_replays_and_in_rerun(cli, write, tmp_path):
    tree = write("do: [fail: {message: " + json.dumps(HOSTILE) + "}]")
    cli("run", tree, "--record", "r")
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert shown in cli("replay", "r").stdout
    pytest.importorskip("rerun")
    cli("replay", "r", "--save-rerun", "r.rrd")
    assert shown in column(rrd_rows(tmp_path / "r.rrd")["/log/ending"], "TextLog:text")[0]


def test_a_guard_that_goes_on_holding_is_recorded_once(write, tmp_path):
    bt_stretch.run(write("do: [guard: {condition: is_empty, do: [wait: 5]}]"), record=tmp_path / "r")
    assert (tmp_path / "r/events.jsonl").read_text().count("node_started") == 6


def test_an_emoji_that_json_escapes_is_said_and_replayed(cli, write):
    tree = write(json.dumps({"do": [{"say": "Tea \U0001f375"}, {"say": "half \ud83c"}]}), "tree.json")
    ran = json.loads(cli("run", tree, "--record", "r", "--json").stdout)
    assert (ran["status"], ran["said"]) == ("success", ["Tea \U0001f375", "half \ufffd"])
    assert json.loads(cli("replay", "r", "--json").stdout) == ran


def test_what_json_cannot_hold_spoils_only_itself(cli, write, tmp_path):
    @bt_stretch.behaviour
    def odd(ctx) -> dict:
        found = {"files": ["caf\udce9", "tea"], "count": 2}
        found["again"] = found
        return found

    bt_stretch.run(write("do: [odd: {into: found}]\nreturns: $found"), behaviours=[odd], record=tmp_path / "r")
    told = json.loads(cli("replay", "r", "--json").stdout)
    assert (told["status"], told["result"]) == ("success", {"files": ["caf\\udce9", "tea"], "count": 2, "again": "…"})


def test_the_map_picture_shows_colours_and_holds_the_numbers(write, tmp_path):
    bt_stretch.run(write("do: [look_around]"), world=BESIDE, record=tmp_path / "r")
    maps = [event for _, event in read_events(tmp_path / "r", with_pictures=True) if isinstance(event, Mapped)]
    picture = Image.open(io.BytesIO(maps[-1].png))
    cells, brightness = np.asarray(picture), np.asarray(picture.convert("L"))
    assert {0, 1, 2} <= set(cells.flat) <= {0, 1, 2, 3}
    assert brightness[cells == 1].min() > brightness[cells == 2].max() + 150


@pytest.fixture
def silent():
    """Makes ports at which nothing answers yet."""
    with contextlib.ExitStack() as stack:

        def silent():
            server = stack.enter_context(socket.socket())
            server.bind(("127.0.0.1", 0))
            return server, server.getsockname()[1]

        yield silent


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux may have no screen")
@pytest.mark.parametrize("variable", ["DISPLAY", "WAYLAND_DISPLAY"])
def test_rerun_with_a_dead_screen_is_refused_before_the_run(write, silent, monkeypatch, tmp_path, variable):
    pytest.importorskip("rerun")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BT_STRETCH_RERUN_PORT", str(silent()[1]))
    monkeypatch.setenv("XDG_RUNTIME_DIR", ".")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    x_server, port = silent()
    with socket.socket(socket.AF_UNIX) as compositor:
        compositor.bind("wayland-9")
        screens = {"DISPLAY": (x_server, f"127.0.0.1:{port - 6000}.0"), "WAYLAND_DISPLAY": (compositor, "wayland-9")}
        server, name = screens[variable]
        monkeypatch.setenv(variable, name)
        with pytest.raises(bt_stretch.Unavailable, match=f"nothing answers at {variable}={name}.*--save-rerun"):
            bt_stretch.run(write("do: [wait: 1]"), rerun=True)
        server.listen()
        check_rerun(None)
