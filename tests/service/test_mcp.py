"""`mcp`, with the official client."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from served import served

pytest.importorskip("mcp")

import anyio
from mcp import Client, StdioServerParameters, types

from service_process import TOKEN, service_process

pytestmark = pytest.mark.slow
FAST = ("--world", Path(__file__).with_name("room.yaml"), "--speed", 1000)
PROTOCOLS = pytest.mark.parametrize("mode", ["auto", "legacy"])


def talk(folder, flags, conversation, **options):
    arguments, environment = ["-m", "bt_stretch", "mcp", *map(str, flags)], os.environ | {"BT_STRETCH_TOKEN": TOKEN}
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=folder, env=environment)

    async def connect():
        async with Client(server, **options) as client:
            await conversation(client)

    anyio.run(connect)


async def state_of(client):
    return (await client.call_tool("state")).structured_content


def test_it_fetches_the_cup_and_is_refused_a_bad_fragment(tmp_path, write):
    write("description: Greet.\nparams: {times: {type: int, default: 1, max: 3}}\nllm: true\ndo: [wave]", "greet.yaml")

    async def conversation(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools.keys() >= {"fetch", "greet", "run_fragment", "ask", "state", "picture", "map", "stop"}
        assert tools.keys().isdisjoint({"travel", "open_gripper"})
        assert tools["greet"].input_schema["properties"] == {"times": {"type": "integer", "maximum": 3, "default": 1}}

        refused = await client.call_tool("run_fragment", {"do": ["handover"]})
        assert (refused.is_error, "handover needs something in the gripper" in refused.content[0].text) == (True, True)
        assert "takes no 'release'" in (await client.call_tool("handover", {"release": "timer"})).content[0].text

        progress = []

        async def note(done, total, message):
            progress.append(message)

        fetched = await client.call_tool("fetch", {"object": "red cup"}, progress_callback=note)
        assert (fetched.is_error, fetched.structured_content["sim"]["person_holds"]) == (False, ["red cup"])
        assert any("driving" in message for message in progress)

        asked = await client.call_tool("ask", {"question": "Is there a sofa?"})
        assert (asked.structured_content["answer"]["answer"], asked.content[1].type) == ("yes", "image")
        assert "sofa" in (await client.call_tool("map")).content[0].text
        assert (await client.call_tool("picture")).content[0].mime_type == "image/jpeg"

    talk(tmp_path, [*FAST, "--behaviours", "greet.yaml"], conversation)


@PROTOCOLS
def test_cancelling_a_call_stops_the_robot_of_a_running_service(tmp_path, mode):
    async def conversation(client):
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "run_fragment", {"do": [{"turn": 6}, {"turn": 6}]})
            while (await state_of(client))["doing"] != "turning":
                await anyio.sleep(0.1)
            calls.cancel_scope.cancel()
        while (state := await state_of(client))["status"] != "idle":
            await anyio.sleep(0.1)
        assert state["last"]["status"] == "interrupted"

    with service_process(tmp_path, *FAST[:2]) as service:
        talk(tmp_path, ["--url", service.url], conversation, mode=mode)


@PROTOCOLS
def test_on_a_robot_only_a_persons_yes_lets_it_move(tmp_path, mode):
    replies, asked = [("decline", None), ("accept", {}), ("accept", {"answer": "tea"})], []

    async def person(context, params):
        asked.append(params.message)
        action, content = replies.pop(0)
        return types.ElicitResult(action=action, content=content)

    async def conversation(client):
        assert (await client.call_tool("explore")).structured_content["reason"] == "not_approved"
        steps = [{"ask_person": {"text": "Tea?", "into": "it"}}, {"say": "$it"}]
        assert (await client.call_tool("run_fragment", {"do": steps})).structured_content["said"] == ["Tea?", "tea"]

    with served() as robot:
        talk(tmp_path, robot.flags, conversation, mode=mode, elicitation_callback=person)
    assert ('"explore"' in asked[0], "ask_person" in asked[1], asked[2]) == (True, True, "The robot asks: Tea?")


def test_without_elicitation_the_yes_comes_from_the_page_or_the_flag(tmp_path):
    async def say(client):
        return json.loads((await client.call_tool("run_fragment", {"do": [{"say": "Hi"}]})).content[0].text)

    async def is_refused(client):
        assert (await say(client))["reason"] == "not_approved"

    async def is_run(client):
        assert (await say(client))["said"] == ["Hi"]

    async def is_run_after_a_yes(client):
        async with anyio.create_task_group() as calls:
            calls.start_soon(is_run, client)
            while (state := await state_of(client))["status"] != "waiting":
                await anyio.sleep(0.1)
            service.post(f"runs/{state['run']['id']}/answer", text="yes")

    with served() as robot:
        talk(tmp_path, robot.flags, is_refused)
        with service_process(tmp_path, *robot.flags) as service:
            talk(tmp_path, ["--url", service.url], is_run_after_a_yes)
            talk(tmp_path, ["--url", service.url, "--yes"], is_run)


def test_a_stop_is_not_overtaken_by_an_earlier_call_and_a_signal_stops_the_robot(tmp_path):
    async def conversation(client):
        async with anyio.create_task_group() as calls:
            calls.start_soon(client.call_tool, "explore")
            calls.start_soon(client.call_tool, "stop")
        assert {run["status"] for run in service.get("runs")} <= {"interrupted"}
        with pytest.raises(ExceptionGroup):  # noqa: PT012
            async with anyio.create_task_group() as calls:
                calls.start_soon(client.call_tool, "explore")
                while not (await state_of(client))["doing"]:
                    await anyio.sleep(0.1)
                subprocess.run(["pkill", "-TERM", "-P", str(os.getpid()), "-f", "bt_stretch mcp"], check=True)
        assert service.wait_for("state", "idle")["last"]["status"] == "interrupted"

    with service_process(tmp_path, *FAST[:2]) as service:
        talk(tmp_path, ["--url", service.url], conversation)
