import asyncio
import contextlib
import json
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from websockets.exceptions import ConnectionClosedError, ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect
from websockets.sync.server import serve

from bt_stretch.pomdp import Agent, load_model
from bt_stretch.pomdp.executor import executor_for
from bt_stretch.pomdp.server import Addresses, Server

EXAMPLES = Path(__file__).parents[2] / "examples"
CHAIN = """discount: 0.5
states: a b GlobalSuccess
actions: go
observations: 3
start: a
T: go  0 1 0  0 0 1  1 0 0
O: go identity
R: go : * : GlobalSuccess : * 8
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def peer():
    """The robot's end, on a port of its own."""

    def handle(connection):
        for message in connection:
            server.outputs.put(message)
            if server.answers:
                connection.send("None")

    with serve(handle, "127.0.0.1", 0) as server:
        server.outputs, server.answers = queue.Queue(), True
        server.url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/"
        server.next = lambda: server.outputs.get(timeout=30)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server


@pytest.fixture
def launch(peer):
    started = []

    def launch(*flags):
        command = [sys.executable, "-m", "bt_stretch", "pomdp", "serve", "--port", "0", "--output-url", peer.url]
        process = subprocess.Popen([*command, "--trials", "20", *map(str, flags)], stdout=-1, stderr=-1, text=True)
        started.append(process)
        process.url = re.findall(r"ws://\S+", process.stdout.readline())[0]
        process.finish = lambda: (process.terminate(), process.communicate(timeout=30))[1]
        return process

    yield launch
    for process in started:
        process.kill()
        process.communicate()


def ask(client, message):
    client.send(message)
    return client.recv(timeout=30)


@pytest.mark.parametrize(
    ("model", "actions", "inputs", "rewards"),
    [
        (
            "proactive_robot_pomdp",
            "00440",
            "4,-1 -1,1 9,-1 -1,5 6,-1 -1,7 5,-1 -1,8",
            "MayNotBeCapable,0,0 NeedsHelp,0,0 WarningReceived,0,0 GlobalSuccess,6,5.53421",
        ),
        (
            "proactive_robot_pomdp",
            "0224",
            "-1,7 6,-1 -1,7 6,-1 -1,6 11,-1 -1,9",
            "WarningReceived,-3,-3 WarningReceived,0,-3 NoNeedHelp,0,-3 GlobalFail,-3,-5.82358",
        ),
        (
            "proactive_robot_pomdp",
            "022",
            "6,7 6,7 5,8",
            "WarningReceived,-3,-3 WarningReceived,0,-3 GlobalSuccess,3,-0.1188",
        ),
        (
            "Tiger",
            "00020",
            "0,-1 -1,0 0,-1 -1,0 0,-1 -1,0 1,-1 -1,1",
            "tiger-left,-1,-0.95 tiger-left,-1,-1.8525 tiger-left,10,6.72125 tiger-right,-1,5.90674",
        ),
    ],
)
def test_rewards_match_the_original_executor_given_its_actions(data, peer, model, actions, inputs, rewards):
    class Scripted(Agent):
        def act(self, cancellation=None):
            self._action = int(next(script))
            return self.model.actions.name(self._action)

    async def host():
        with contextlib.suppress(asyncio.CancelledError):
            tasks.put((asyncio.get_running_loop(), asyncio.current_task()))
            executor = executor_for(agent, [], 1)
            await Server(executor, None, Addresses("127.0.0.1", 0, peer.url, 5), 1, told.put, print).run()

    script, told, tasks = iter(actions), queue.Queue(), queue.Queue()
    agent = Scripted(load_model(data / f"pomdp/{model}.pomdpx"), lower="trivial")
    thread = threading.Thread(target=asyncio.run, args=[host()])
    thread.start()
    with connect(re.findall(r"ws://\S+", told.get(timeout=30))[0]) as client:
        assert {ask(client, message) for message in inputs.split()} == {"None"}
    if model == "Tiger":  # which has no end
        loop, task = tasks.get()
        loop.call_soon_threadsafe(task.cancel)
    thread.join()
    outputs = list(peer.outputs.queue)
    assert [line[3:] for line in outputs if line.startswith("-1,")] == rewards.split()
    assert "".join(line[0] for line in outputs if not line.startswith("-1,")) == actions


def test_the_executors_model_runs_to_success_and_to_failure(data, launch, peer):
    server = launch("-m", data / "pomdp/proactive_robot_pomdp.pomdpx", "--runs", 2)
    for last, name in ((8, "GlobalSuccess"), (9, "GlobalFail")):
        assert re.fullmatch(r"[0-4],TaskHuman,0,0", peer.next())
        for message in ("4,-1", f"-1,{last}"):
            with connect(server.url) as client:
                assert ask(client, message) == "None"
        assert re.fullmatch(r"[0-4],MayNotBeCapable,0,0", peer.next())
        assert peer.next().startswith(f"-1,{name},")
    assert server.wait(30) == 0


def test_several_variables_are_named_as_the_original_names_them(data, launch, peer):
    server = launch("-m", data / "pomdp/tag.pomdpx", "-l", "TRIVIAL")
    target = re.fullmatch(r"\d,Srv\w+(, target_1:\w+),0,0", peer.next())[1]
    with connect(server.url) as client:
        ask(client, "-1,8")
        assert peer.next().startswith(f"-1,Srv4rh8{target},")
        assert ask(client, "0,-1") == "None"


def test_without_observations_the_number_is_the_state(data, launch, peer):
    server = launch("-m", data / "pomdp/hrc_robot_reactive.pomdpx")
    with connect(server.url) as client:
        ask(client, "2,-1")
    assert [peer.next().split(",")[1] for _ in range(2)] == ["TaskHuman", "HumanNeedsHelp"]


def test_bad_input_is_answered_and_changes_nothing(launch, peer, write):
    server = launch(
        "-m",
        write(CHAIN, "model"),
        *["-g", "0.9", "--solver", "POMCP", "-u", "LOOKAHEAD", "-l", "MODE", "-v3", "--nparticles=50"],
    )
    with connect(server.url) as client:
        for garbage in ("hello", "2", "1,99", "3,1", "-2,-1", "1.5,-1", "1,-1,5", "9" * 999 + ",1", b"\xff,\x00"):
            assert ask(client, garbage).startswith("error: ")
        assert {ask(client, nothing) for nothing in (",-1", "-1,-1", "")} == {"None"}
        with pytest.raises(ConnectionClosedError, match="1009"):
            ask(client, "1" * 100_000)
    for origin in (
        "https://example.org",
        "null",
        "http://localhost:1",
        server.url.replace("ws://127.0.0.1", "http://example.org"),
    ):
        with pytest.raises(InvalidStatus, match="403"):
            connect(server.url, origin=origin)
    with connect(server.url) as client:
        client.socket.shutdown(socket.SHUT_RDWR)
    with connect(server.url, origin=server.url.replace("ws:", "http:")) as client:
        assert ask(client, b" 0 , -1\n") == ask(client, "2,2") == "None"
        with pytest.raises(ConnectionClosedOK):
            client.recv(timeout=30)
    assert list(peer.outputs.queue) == ["0,a,0,0", "0,b,0,0", "-1,GlobalSuccess,8,4"]
    output, warnings = server.communicate(timeout=30)
    assert (server.returncode, "belief b 1.000" in output, "Traceback" in warnings) == (0, True, False)
    for named in (
        "-g 0.9",
        "--solver POMCP",
        "LOOKAHEAD",
        "-v3",
        "bytes at once",
        "web page",
        "went away",
        "impossible",
    ):
        assert named in warnings


def test_a_client_that_names_the_address_it_dialled_is_no_web_page(launch):
    websocket = pytest.importorskip("websocket")
    port = urlsplit(launch("tiger").url).port

    def is_admitted(dialled, **options):
        """As from another machine, or through a tunnel: the socket is on loopback whatever the address says."""
        with socket.create_connection(("127.0.0.1", port)) as line:
            try:
                return "action" in websocket.create_connection(f"ws://{dialled}/json", socket=line, **options).recv()
            except websocket.WebSocketBadStatusException as refusal:
                if refusal.status_code != 403:
                    raise
                return False

    for host in ("192.0.2.7", "[2001:db8::7]", "stretch-se3-3001", "Stretch.local", "localhost"):
        assert is_admitted(f"{host}:{port}")
        assert is_admitted(f"{host}:9000")
        assert not is_admitted(f"{host}:{port}", origin=f"http://{host}:1")
        assert not is_admitted(f"{host}:{port}", origin=f"http://192.0.2.8:{port}")
    assert not is_admitted(f"example.org:{port}")  # a site that has pointed its name at us
    assert is_admitted(f"example.org:{port}", suppress_origin=True)


def test_a_silent_peer_gets_each_output_once(launch, peer, write):
    peer.answers = False
    server = launch(write(CHAIN, "model"), "--reply-timeout", 0.2, "--terminal", "b")
    with connect(server.url) as client:
        assert ask(client, "-1,2") == ask(client, "-1,1") == "None"
    assert server.communicate(timeout=30)[1].count("has not answered") == 3
    assert list(peer.outputs.queue) == ["0,a,0,0", "-1,GlobalSuccess,8,8", "-1,b,0,8"]


def test_an_absent_peer_is_a_warning_and_sigterm_ends_a_background_job(launch, write):
    usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # as a script's & leaves it
    server = launch(write(CHAIN, "model"), "--output-url", f"ws://127.0.0.1:{free_port()}/")
    signal.signal(signal.SIGINT, usual)
    with connect(server.url) as client:
        assert ask(client, "1,-1") == "None"
    assert server.finish()[1].count("was not delivered") == 2
    assert server.returncode == 130


def test_twenty_json_clients_keep_their_own_beliefs(launch):
    server, together = launch("tiger"), threading.Barrier(20)

    def listen(times):
        with connect(server.url + "json") as client:
            reply = json.loads(client.recv())
            together.wait(30)
            for wrong in ("{", "[]", "{}", '{"observation": "roar"}', '{"observation": true}', '{"observations": 0}'):
                assert "error" in json.loads(ask(client, wrong))
            for _ in range(abs(times)):
                reply = json.loads(
                    ask(client, json.dumps({"action": "listen", "observation": "growl_left" if times > 0 else 1}))
                )
            assert reply["bounds"][0] <= reply["bounds"][1]
            assert json.loads(ask(client, '{"reset": true}'))["belief"] == {"left": 0.5, "right": 0.5}
            return reply["belief"]["left"]

    with ThreadPoolExecutor(20) as pool:
        beliefs = list(pool.map(listen, range(-10, 10)))
    assert beliefs == pytest.approx([1 / (1 + (0.15 / 0.85) ** times) for times in range(-10, 10)], rel=1e-9)


def test_a_port_in_use_is_exit_3(cli, peer):
    done = cli("pomdp", "serve", "tiger", "--port", peer.socket.getsockname()[1], "--output-url", "none")
    assert (done.returncode, "cannot listen" in done.stderr) == (3, True)


def test_the_example_clients(launch):
    ours, theirs = free_port(), free_port()
    flags = ["--input-url", f"ws://127.0.0.1:{ours}/", "--output-port", str(theirs)]
    server = launch("--output-url", "none")
    assert b"release" in subprocess.check_output(
        [sys.executable, EXAMPLES / "json_client.py", server.url + "json"], timeout=60
    )
    with subprocess.Popen([sys.executable, EXAMPLES / "executor_client.py", *flags], stdout=-1, text=True) as client:
        client.stdout.readline()
        server = launch("--port", ours, "--output-url", f"ws://127.0.0.1:{theirs}/", "--terminal", "done")
        assert "< -1,done,10," in client.communicate(timeout=60)[0]
    assert server.wait(30) == 0


def test_json_sets_the_belief_limits_the_actions_and_gives_their_values(launch):
    with connect(launch("tiger").url + "json") as client:
        client.recv(timeout=30)
        sure = {"belief": {"left": 1}}
        assert json.loads(ask(client, json.dumps(sure)))["action"] == "open_right"
        reply = json.loads(ask(client, json.dumps(sure | {"legal": ["listen", "open_left"]})))
        assert (reply["action"], list(reply["values"])) == ("listen", ["listen", "open_left"])
        assert "error" in json.loads(ask(client, '{"reset": true, "legal": ["run"]}'))
        assert json.loads(ask(client, '{"observation": "growl_left"}'))["belief"] == {"left": 1}


COUNTER = """
actions, discount = ["count"], 0.5
def start(random): return 0
def step(state, action, random): return state + 1, "odd" if state % 2 == 0 else "even", 4.0 * state, state == 1
"""


def test_a_model_in_python_is_served_on_both_paths(launch, peer, write):
    process = launch(write(COUNTER, "counter.py"))
    with connect(process.url + "json") as client:
        client.recv(timeout=30)
        assert json.loads(ask(client, '{"observation": "odd"}'))["belief"] == pytest.approx({"1": 1})
    with connect(process.url) as client:
        assert [ask(client, message) for message in ("-1,1", "-1,2")] == ["None", "None"]
    assert [peer.next() for _ in range(3)] == ["0,0,0,0", "-1,1,0,0", "-1,2,4,4"]
    assert process.wait(30) == 0
