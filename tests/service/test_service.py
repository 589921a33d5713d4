"""`serve`, through its routes."""

import io
import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from served import served, until

pytest.importorskip("fastapi")

import httpx2

from service_process import TOKEN, service_process

pytestmark = pytest.mark.xdist_group("service")
ROOM = Path(__file__).with_name("room.yaml")
FAST = ("--world", ROOM, "--speed", 1000)
ENDLESS = "do: [wait: 80000]"
ASKING = "do: [ask_person: {text: Tea or coffee, choices: [tea, coffee], seconds: 100, into: it}]\nreturns: $it"
DESPOT = "do: [despot: {model: '%s', observation: o, until: {open-left: success}, actions: {open-left: [succeed]}}]"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "trees").mkdir()
    (folder / "trees/greet.yaml").write_text("llm: true\nbrings: []\ndo: [say: One]")
    with service_process(folder, *FAST, "--behaviours", "trees", "--record", "runs") as service:
        service.folder = folder
        yield service
    assert "Traceback" not in service.log.read_text()


@pytest.fixture
def service(shared):
    yield shared
    shared.post("stop")
    shared.wait_for("state", "idle")


def refusal(service, status, path="runs", **body):
    response = service.http.post(f"api/{path}", json=body)
    assert response.status_code == status, response.text
    return "\n".join(response.json()["errors"])


@pytest.mark.slow
def test_each_kind_of_run_is_carried_out_and_recorded(service, cli):
    assert service.run(tree="say", params={"text": "It costs $5."})["report"]["said"] == ["It costs $5."]
    assert service.run(request="Nod")["plan"][-1] == "nod_head"
    assert service.run(fragment={"do": ["greet", "nod_head"]})["said"] == ["One"]
    asked = service.run(question="Is there a cup?")
    picture = service.http.get(f"api/runs/{asked['id']}/pictures/0")
    assert (asked["answer"]["answer"], Image.open(io.BytesIO(picture.content)).format) == ("yes", "JPEG")
    failed = service.run(source="do:\n  - nod_head\n  - is_holding")
    assert (failed["report"]["reason"], failed["failed_in"][-1]["label"]) == ("empty_gripper", "is_holding")
    assert json.loads(cli("replay", service.folder / "runs" / failed["id"], "--json").stdout) == failed["report"]
    assert [run["id"] for run in service.get("runs?limit=2")] == [failed["id"], asked["id"]]


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ({}, "exactly one of"),
        ({"tree": "wave", "request": "Wave"}, "exactly one of"),
        ({"tree": "fecth"}, "did you mean 'fetch'"),
        ({"tree": "fetch", "params": {"objct": "cup"}}, "did you mean 'object'"),
        ({"tree": "go_to"}, "'target'"),
        ({"tree": "handover", "params": {"reach": 9}}, "from 0.1 to 0.52"),
        ({"fragment": {"do": ["open_gripper"]}}, "not offered to fragments"),
        ({"fragment": {"do": ["handover"]}}, "needs something in the gripper"),
        ({"fragment": {"do": [{"repeat": {"do": ["wave"]}}]}}, "unbounded"),
        ({"request": "   "}, "give some words"),
        ({"source": "do: [say: $nothing]"}, "sent tree.yaml:1: $nothing is not set"),
    ],
)
def test_what_fails_the_checks_is_refused_in_the_checkers_words(service, order, words):
    before = service.get("runs")
    assert words in refusal(service, 422, **order)
    assert service.get("runs") == before


def test_what_is_sent_can_name_no_file_outside_the_served_folders(service):
    tiger = next((Path(__file__).parents[2] / "pomdp").glob("tiger.*")).read_bytes()
    (service.folder / "outside.yaml").write_text("do: [succeed]")
    for name in ("outside.pomdp", "trees/inside.pomdp", "trees/model.py"):
        (service.folder / name).write_bytes(tiger)
    (service.folder / "trees/link.pomdp").symlink_to(service.folder / "outside.pomdp")
    for tree in ("outside", "outside.yaml", "../outside", str(service.folder / "outside.yaml")):
        assert "there is no tree" in refusal(service, 422, tree=tree)
    assert "unknown node" in refusal(service, 422, source="do: [outside]")
    models = ("../outside.pomdp", service.folder / "outside.pomdp", "../missing.pomdp", "link.pomdp", "model.py")
    (service.folder / "trees/link.py").symlink_to(service.folder / "trees/inside.pomdp")
    in_python = ("model.py:NAME", "link.py:NAME", "rock_sample.py:small")
    (words,) = {refusal(service, 422, source=DESPOT % model) for model in (*models, *in_python)}
    assert "only a shipped model" in words
    for model in ("inside.pomdp", "tiger"):
        assert "has no branch for the action" in refusal(service, 422, source=DESPOT % model)


def test_stop_halts_the_run_and_empties_a_queue_that_has_a_limit(service):
    first = service.start(source=ENDLESS)
    service.wait_for(f"runs/{first}", "running")
    queued = [service.start(tree="nod_head") for _ in range(20)]
    assert "20 runs are waiting" in refusal(service, 429, tree="nod_head")
    assert [run["id"] for run in service.get("state")["queue"]] == queued
    assert service.post("stop")["queue"] == []
    assert {service.ending_of(run)["status"] for run in (first, *queued)} == {"interrupted"}


def test_the_words_pause_go_on_and_stop_are_never_queued(service):
    run = service.start(source=ENDLESS)
    for words, status in (("Pause!", "paused"), ("go on", "running"), ("pause", "paused"), ("oh no", "interrupted")):
        assert service.post("runs", request=words)["status"] == "success"
        service.wait_for(f"runs/{run}", status)
    assert service.run(tree="nod_head")["status"] == "success"  # the stop has ended the pause


def test_the_robots_question_is_answered_and_the_camera_works_meanwhile(service):
    run = service.start(source=ASKING)
    asked = service.wait_for(f"runs/{run}", "waiting")["asked"]
    assert (asked["choices"], service.get("state")["status"]) == (["tea", "coffee"], "waiting")
    assert Image.open(io.BytesIO(service.http.get("api/camera").content)).format == "JPEG"
    refusal(service, 409, f"runs/{run}/answer", text="coffee", number=asked["number"] + 1)
    service.post(f"runs/{run}/answer", text="Tea, please")
    assert service.ending_of(run)["report"]["result"] == "tea"
    refusal(service, 409, f"runs/{run}/answer", text="tea")
    run = service.start(source=ASKING)
    service.wait_for(f"runs/{run}", "waiting")
    service.post(f"runs/{run}/answer", text="no, stop")
    assert service.ending_of(run)["status"] == "interrupted"


def test_events_come_live(service):
    with service.http.stream("GET", "api/events") as stream:
        lines = stream.iter_lines()
        next(lines)
        service.start(tree="say", params={"text": "Two\nlines"})
        events = []
        while not events or events[-1]["event"] != "reported":
            if (line := next(lines)).startswith("data: "):
                events.append(json.loads(line.removeprefix("data: ")))
    assert [event["text"] for event in events if event["event"] == "said"] == ["Two\nlines"]


@pytest.mark.slow
def test_an_edit_is_taken_up_and_a_broken_one_leaves_the_old_tree(service):
    file = service.folder / "trees/greet.yaml"
    file.write_text("llm: true\nbrings: []\ndo: [say: Second]")
    assert service.run(tree="greet")["said"] == ["Second"]
    for broken in ("do: [sya: Third]", "do: [say: Third", "od: [say: Third]", ""):
        file.write_text(broken)
        (service.folder / "trees/new.yaml").write_text(f"do: [greet, say: '{len(broken)}']")
        run = service.run(tree="new")
        assert run["said"] == ["Second", str(len(broken))]
        assert "greet.yaml" in service.get("state")["problems"][0]
    assert "Second" in (service.folder / "runs" / run["id"] / "files/own/greet.yaml").read_text()
    assert service.run(fragment={"do": ["greet"]})["said"] == ["Second"]
    file.write_text("llm: true\nbrings: []\ndo: [say: One]")
    (service.folder / "trees/new.yaml").unlink()
    assert "there is no tree" in refusal(service, 422, tree="new")
    assert service.get("state")["problems"] == []


@pytest.mark.slow
def test_every_route_needs_the_token_and_other_sites_are_refused(service):
    paths = service.http.get("openapi.json").json()["paths"]
    routes = [(method, re.sub(r"{\w+}", "0", path)) for path, methods in paths.items() for method in methods]
    with httpx2.Client(base_url=service.url, trust_env=False) as stranger:
        assert {stranger.request(*route).status_code for route in (*routes, ("GET", "/openapi.json"))} == {401}
        assert stranger.get("api/state", headers={"Authorization": f"Bearer {TOKEN}x"}).status_code == 401
        assert "default-src 'self'" in stranger.get("/").headers["content-security-policy"]
    for header in ({"Origin": "http://other.test"}, {"Origin": "null"}, {"Host": "other.test"}):
        assert service.http.post("api/runs", json={"tree": "wave"}, headers=header).status_code == 403
    assert service.http.get("api/state", headers={"Origin": service.url.rstrip("/")}).status_code == 200


@pytest.mark.slow
def test_the_token_is_in_no_log_and_no_recording(tmp_path):
    other = "given-as-a-flag-0123456"
    with service_process(tmp_path, *FAST, "--record", "runs", "--token", other) as service:
        service.http.headers["Authorization"] = f"Bearer {other}"
        assert service.run(source=f"description: {other}\ndo: [say: {other}]")["said"] == ["[hidden]"]
        service.http.get(f"api/state?token={other}")
    assert [file for file in tmp_path.rglob("*") if file.is_file() and other.encode() in file.read_bytes()] == []


@pytest.mark.slow
def test_a_token_is_made_only_on_a_terminal(cli, monkeypatch):
    monkeypatch.delenv("BT_STRETCH_TOKEN", raising=False)
    done = cli("serve", "--port", 0)
    assert (done.returncode, "BT_STRETCH_TOKEN" in done.stderr) == (2, True)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "bt_stretch", "serve", "--port", "0", "--world", ROOM]
    with subprocess.Popen(command, stdout=theirs) as process, open(ours) as screen:
        os.close(theirs)
        url, token = re.fullmatch(r"Open (http://127.0.0.1:\d+/)#token=(.{20,})", screen.readline().strip()).groups()
        state = httpx2.get(f"{url}api/state", headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        process.send_signal(signal.SIGINT)
        assert (state.json()["status"], process.wait(60)) == ("idle", 0)


@pytest.mark.slow
def test_size_and_rate_are_limited_but_a_stop_never_is(service):
    assert "100,000 bytes" in refusal(service, 413, source="#" * 100_001)
    unannounced = service.http.post("api/runs", content=(b" " * 50_001 for _ in range(2)))
    assert unannounced.status_code == 413
    request = f"POST /api/resume HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()
    address = ("127.0.0.1", service.http.base_url.port)
    flood = [socket.create_connection(address) for _ in range(400)]
    for connection in flood:
        connection.sendall(request)
    assert {service.http.post("api/stop").status_code for _ in range(80)} == {200}
    assert {connection.recv(12)[-3:] for connection in flood} == {b"200", b"429"}
    for connection in flood:
        connection.close()
    time.sleep(3)  # for the allowance to fill again


@pytest.mark.slow
def test_after_a_kill_the_map_and_the_past_runs_are_whole(tmp_path, cli):
    flags = (*FAST, "--map", "home.npz", "--record", "runs")
    with service_process(tmp_path, *flags) as service:
        looked = service.run(tree="look_around")
        service.post("map/name", name="Den", at=[2, 2], room=True)
        service.post("map/name", name="dock", at=[2.5, 2], degrees=90)
        service.post("map/rename", old="dock", new="post")
        before = service.post("map/keep-out", name="rug", corners=[[4.5, 1.5], [4, 2]])
        cut_off = service.start(source=ENDLESS)
        until(lambda: any("wait" in row["label"] for row in service.get("tree")))
        service.process.kill()
    with service_process(tmp_path, *flags) as service:
        after, (newest, oldest) = service.get("map"), service.get("runs")
        assert service.get("state")["status"] == "idle"
        assert service.run(tree="go_to", params={"target": "post"})["status"] == "success"
    assert [after[key] for key in ("rooms", "places", "keep_out")] == [
        before[key] for key in ("rooms", "places", "keep_out")
    ]
    assert after["things"] == before["things"] != []
    assert (oldest, newest["id"], newest["report"]["reason"]) == (looked, cut_off, "cut_off")
    assert "Success" in cli("replay", tmp_path / "runs" / looked["id"]).stdout


@pytest.mark.slow
def test_past_runs_stay_within_their_size_and_other_files_are_left_alone(tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/mine.json").write_text("{}")
    with service_process(tmp_path, *FAST, "--record", "runs", "--keep-mb", 1) as service:
        runs = [service.run(tree="look_around")["id"] for _ in range(8)]
        service.run(tree="succeed")
        kept = [run["id"] for run in service.get("runs")]
    assert sum(file.stat().st_size for file in (tmp_path / "runs").rglob("*") if file.is_file()) < 10**6
    assert (runs[-1] in kept, runs[0] in kept, (tmp_path / "runs/mine.json").exists()) == (True, False, True)


@pytest.mark.slow
def test_on_a_robot_a_plan_waits_for_a_yes_and_nothing_resumes_after_a_break(tmp_path):
    with served() as robot, service_process(tmp_path, *robot.flags, "--holding", "red cup") as service:
        run = service.start(fragment={"do": [{"say": "Approved"}]})
        assert service.wait_for(f"runs/{run}", "waiting")["asked"]["kind"] == "plan"
        assert "yes or no" in refusal(service, 422, f"runs/{run}/answer", text="perhaps")
        service.post(f"runs/{run}/answer", text="yes")
        assert service.ending_of(run)["said"] == ["Approved"]
        run = service.start(tree="wave", ask_first=True)
        service.wait_for(f"runs/{run}", "waiting")
        service.post(f"runs/{run}/answer", text="no")
        assert service.ending_of(run)["report"]["reason"] == "not_approved"
        assert service.run(tree="name_place", params={"name": "dock"})["status"] == "success"

        broken, queued = service.start(source=ENDLESS), service.start(tree="wave")
        service.wait_for(f"runs/{broken}", "running")
        robot.vanish()
        service.wait_for("state", "unavailable")
        assert {service.ending_of(run)["report"]["reason"] for run in (broken, queued)} == {"unavailable"}
        refusal(service, 503, tree="wave")
        with served(port=robot.port):
            state = service.wait_for("state", "idle")
            assert (state["holding"], state["pose"][:2]) == ("red cup", pytest.approx([2, 2.2], abs=0.1))
            assert (service.get("map")["places"][0]["name"], state["last"]["id"]) == ("dock", queued)


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(tmp_path):
    with service_process(tmp_path, *FAST) as service:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}openapi.json"]
        command += ["--header", f"Authorization: Bearer {TOKEN}", "--exclude-path", "/api/events", "--seed", "1"]
        command += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
        command += ["--max-examples", "25", "--rate-limit", "18/s", "--phases", "examples,fuzzing"]
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=os.environ | {"NO_PROXY": "127.0.0.1"}
        )
    assert done.returncode == 0, done.stdout
    assert "Traceback" not in service.log.read_text()
