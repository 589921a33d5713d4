"""The real discord.py, against a stand-in for Discord's REST API and gateway on loopback."""

import asyncio
import io
import itertools
import json
import os
import signal
import subprocess
import sys
import threading

import pytest
from PIL import Image

from model_server import free_port, scripted
from served import BESIDE, served, until

pytest.importorskip("discord")
web = pytest.importorskip("aiohttp.web")
TOKEN, BOT, CHANNEL, OWNER = "a-token-for-the-stand-in", 1, 10, 100
GUILD, ROLE, THREAD, THREAD_CREATED = 2, 3, 20, 18
LAUNCH = """
import sys, discord, yarl
from bt_stretch.cli import main
port = sys.argv.pop(1)
discord.http.Route.BASE = f"http://127.0.0.1:{port}/api"
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(f"ws://127.0.0.1:{port}/gateway")
main()
"""


def user(number):
    return {"id": str(number), "username": f"user{number}", "discriminator": "0", "avatar": None}


def message(text, author, channel):
    empty = dict.fromkeys(("attachments", "embeds", "mentions", "mention_roles"), ())
    flags = dict.fromkeys(("tts", "mention_everyone", "pinned"), False)
    times = {"timestamp": "2026-01-01T00:00:00+00:00", "edited_timestamp": None}
    return {
        "id": "5",
        "type": 0,
        "channel_id": str(channel),
        "author": user(author),
        "content": text,
        **empty,
        **flags,
        **times,
    }


def guild():
    """With the bot's role, a channel, and a thread in it."""
    role = {"id": str(ROLE), "name": "bot", "managed": True, "tags": {"bot_id": str(BOT)}, "colors": {}}
    channel = {"id": str(CHANNEL), "type": 0, "name": "robot", "position": 0}
    metadata = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": "2026-01-01T00:00:00+00:00"}
    thread = {"id": str(THREAD), "type": 11, "name": "aside", "parent_id": str(CHANNEL), "owner_id": str(OWNER)}
    thread |= {"message_count": 0, "member_count": 1, "thread_metadata": metadata}
    return {"id": str(GUILD), "name": "home", "roles": [role], "channels": [channel], "threads": [thread]}


def reply(body, status=200):
    return web.Response(body=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json"})


class StandIn:
    def __init__(self):
        self.posts, self.port, self.loop, self.numbers = [], free_port(), asyncio.new_event_loop(), itertools.count(1)
        app = web.Application()
        app.add_routes([web.get("/gateway", self.gateway), web.get("/api/{rest:.*}", self.identity)])
        app.add_routes([web.post("/api/channels/{channel}/messages", self.post)])
        self.runner = web.AppRunner(app)
        self.loop.run_until_complete(self.runner.setup())
        self.loop.run_until_complete(web.TCPSite(self.runner, "127.0.0.1", self.port).start())
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    async def identity(self, request):
        if request.headers["Authorization"] != f"Bot {TOKEN}":
            return reply({"message": "401: Unauthorized", "code": 0}, 401)
        application = {"name": "", "description": "", "icon": None, "verify_key": "", "owner": user(OWNER)}
        return reply(user(BOT) | application | {"bot_public": False, "bot_require_code_grant": False})

    async def gateway(self, request):
        self.socket = web.WebSocketResponse()
        await self.socket.prepare(request)
        await self.socket.send_json({"op": 10, "d": {"heartbeat_interval": 40_000}})
        async for received in self.socket:
            if received.json()["op"] == 1:
                await self.socket.send_json({"op": 11})
            elif received.json()["op"] == 2:
                address = f"ws://127.0.0.1:{self.port}/gateway"
                await self.dispatch(
                    "READY", {"user": user(BOT), "guilds": [], "session_id": "s", "resume_gateway_url": address}
                )
                await self.dispatch("GUILD_CREATE", guild())
        return self.socket

    async def dispatch(self, kind, data):
        await self.socket.send_json({"op": 0, "t": kind, "s": next(self.numbers), "d": data})

    async def post(self, request):
        if request.content_type == "application/json":
            body = await request.json()
        else:
            form = await request.post()
            body = json.loads(form["payload_json"]) | {"picture": form["files[0]"].file.read()}
        self.posts.append(body)
        return reply(message(body["content"], BOT, request.match_info["channel"]))

    def write(self, text, author=OWNER, channel=CHANNEL, kind=0):
        written = message(text, author, channel) | {"guild_id": str(GUILD), "type": kind}
        asyncio.run_coroutine_threadsafe(self.dispatch("MESSAGE_CREATE", written), self.loop).result()

    def wait_for(self, text, times=1):
        until(lambda: sum(text in post["content"] for post in self.posts) >= times, 90)


@pytest.fixture
def discord(tmp_path):
    stand_in, processes = StandIn(), []

    def start(*arguments, token=TOKEN):
        listed = ["--discord-channel", CHANNEL, "--discord-user", OWNER, "--discord-user", OWNER + 1]
        command = map(str, [sys.executable, "-c", LAUNCH, stand_in.port, *arguments, "--json", *listed])
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(
            subprocess.Popen(list(command), cwd=tmp_path, env=os.environ | {"DISCORD_TOKEN": token}, text=True, **pipes)
        )
        assert token != TOKEN or any("Listening on Discord" in line for line in processes[-1].stderr)
        return processes[-1]

    stand_in.start = start
    yield stand_in
    for process in processes:
        process.kill()
        process.communicate()
    stand_in.loop.call_soon_threadsafe(stand_in.loop.stop)


def reports(process):
    process.send_signal(signal.SIGTERM)
    return [json.loads(line) for line in process.communicate(timeout=60)[0].splitlines()]


@pytest.mark.slow
def test_it_obeys_only_the_listed_queues_posts_and_stops(discord):
    loud = [{"say": "@everyone <@100> **hi**"}, "take_picture"]
    with scripted(loud, [{"wait": 1000}], ["nod_head"]) as server:
        process = discord.start("chat", "--discord", "--world", BESIDE, "--speed", 10, *server.flags)
        discord.write("From a stranger", author=7)
        discord.write("From elsewhere", channel=11)
        discord.write(f"<@{BOT}> Shout")
        discord.write("Idle")  # not "Wait", which stops the first request if that has begun
        discord.wait_for("Plan", 2)
        discord.write("Never done")
        discord.wait_for("number 1 in the queue")
        discord.write("stop", author=OWNER + 1)
        discord.wait_for("Interrupted")
        done = reports(process)
    assert [(r["request"], r["status"]) for r in done] == [("Shout", "success"), ("Idle", "interrupted")]
    assert all(post["allowed_mentions"]["parse"] == [] for post in discord.posts)
    assert "@\u200beveryone \\<@\u200b100> \\*\\*hi\\*\\*" in [post["content"] for post in discord.posts]
    assert [Image.open(io.BytesIO(post["picture"])).size for post in discord.posts if "picture" in post] == [(480, 640)]


@pytest.mark.slow
def test_it_knows_its_role_and_hears_only_a_stop_in_a_thread(discord):
    with scripted([{"wait": 1000}]) as server:
        process = discord.start("chat", "--discord", "--world", BESIDE, "--speed", 10, *server.flags)
        discord.write("The name of a thread", kind=THREAD_CREATED)
        discord.write("Chatter", channel=THREAD)
        for number, (words, channel) in enumerate([("stop", THREAD), (f"<@&{ROLE}> ow!", CHANNEL)], 1):
            discord.write(f"<@&{ROLE}> Idle")
            discord.wait_for("Plan", number)
            discord.write(words, channel=channel)
            discord.wait_for("Interrupted", number)
        assert [(r["request"], r["status"]) for r in reports(process)] == [("Idle", "interrupted")] * 2


@pytest.mark.slow
def test_on_a_robot_only_whoever_asked_can_say_yes(discord):
    with served() as robot:
        process = discord.start("chat", "-D", *robot.flags)
        discord.write("Say hi")
        discord.wait_for("Answer yes or no")
        discord.write("yes", author=OWNER + 1)
        discord.wait_for("in the queue")
        discord.write("No.")
        discord.wait_for("nobody said yes")
        assert reports(process)[0]["said"] == []


@pytest.mark.slow
def test_an_answer_comes_with_its_pictures(discord):
    process = discord.start("ask", "-D", "-N")
    discord.write("What colour is the sofa?")
    discord.wait_for("Answer: blue")
    assert [post["content"][:9] for post in discord.posts if "picture" in post] == ["blue sofa"]
    assert reports(process)[0]["answer"] == "blue"


@pytest.mark.slow
def test_a_bad_token_is_named_but_not_shown(discord):
    process = discord.start("chat", "--discord", token="not-the-right-token")
    errors = process.communicate(timeout=60)[1]
    assert (process.returncode, "refused DISCORD_TOKEN" in errors, "not-the-right" in errors) == (3, True, False)


def test_it_does_not_start_without_its_lists(cli):
    result = cli("chat", "--discord", input="")
    assert (result.returncode, "--discord-user" in result.stderr) == (2, True)
