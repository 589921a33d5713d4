"""Requests from Discord, and the robot's words and pictures back. Importing this needs the `discord` extra."""

import asyncio
import contextlib
import functools
import io
import logging
import os
import re
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any

import discord

from bt_stretch.engine.events import Event
from bt_stretch.errors import Unavailable
from bt_stretch.frontends.inbox import Letterbox, Request
from bt_stretch.language.redaction import Redactor
from bt_stretch.telemetry.events import Noted, Said, Shown, Warned
from bt_stretch.views.text import printable

LONGEST_POST, MOST_UNSENT = 2000, 200
LOGIN_SECONDS, PARTING_SECONDS = 30.0, 10.0
_PLAN = "Plan:\n"


class DiscordBot:
    """It obeys the listed users in the listed channels, and their stops in those channels' threads. It is deaf to all
    else. It is also a listener to the run."""

    def __init__(
        self, inbox: Letterbox, channels: Collection[int], users: Collection[int], warn: Callable[[str], None]
    ) -> None:
        token = os.environ.get("DISCORD_TOKEN", "").strip()
        if not token:
            raise Unavailable("set DISCORD_TOKEN to the bot's token")
        logging.getLogger("discord").setLevel(logging.CRITICAL)
        self._inbox, self._channels, self._users, self._warn = inbox, channels, users, warn
        self._redact, self._loop = Redactor(), asyncio.new_event_loop()
        self._unsent: asyncio.Queue[tuple[Any, str, bytes | None]] = asyncio.Queue(MOST_UNSENT)
        self._ready: Future[None] = Future()
        self.lost: Unavailable | None = None
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
        self._client = discord.Client(
            intents=intents, allowed_mentions=discord.AllowedMentions.none(), max_messages=None
        )
        self._client.event(self.on_ready)
        self._client.event(self.on_message)
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._live(token)], daemon=True)
        self._thread.start()
        try:
            self._ready.result(LOGIN_SECONDS)
        except TimeoutError:
            raise Unavailable(f"Discord did not let the bot in within {LOGIN_SECONDS:g} s") from None

    async def on_ready(self) -> None:
        if not self._ready.done():
            self._ready.set_result(None)

    async def on_disconnect(self) -> None:
        if self._inbox.current and self._inbox.current.sender and not self._client.is_closed():
            self._warn(
                "warning: the link to Discord has dropped, and a stop from there would not arrive until it is back"
            )

    async def on_message(self, message: Any) -> None:
        # A system message, such as that of a new thread, has a user for its author and may have a text.
        if message.is_system() or message.author.bot or message.author.id not in self._users:
            return
        channel = message.channel
        request = Request(self._text_of(message), (channel, message.author.id), functools.partial(self._post, channel))
        if channel.id in self._channels:
            self._inbox.put(request)
        elif isinstance(channel, discord.Thread) and channel.parent_id in self._channels:
            self._inbox.put(request, takes_requests=False)

    def _text_of(self, message: Any) -> str:
        """Without mentions of the bot, or of its role, which has the same name and is easily picked instead."""
        mentions = [f"<@!?{self._client.user.id}>"]
        if role := message.guild and message.guild.self_role:
            mentions.append(role.mention)
        return re.sub("|".join(mentions), " ", message.content).strip()

    def __call__(self, time: float, event: Event) -> None:
        sender = self._inbox.current and self._inbox.current.sender
        if isinstance(sender, tuple):
            match event:
                case Said(text) | Warned(text):
                    self._post(sender[0], text)
                case Noted("plan", text):
                    self._post(sender[0], _PLAN + text)
                case Shown(_, caption, jpeg):
                    self._post(sender[0], caption, jpeg)

    def close(self) -> None:
        async def leave() -> None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._unsent.join(), PARTING_SECONDS)
            await self._client.close()

        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(leave(), self._loop)
            self._thread.join(PARTING_SECONDS + 2)

    def _post(self, channel: Any, text: str, jpeg: bytes | None = None) -> None:
        def queue() -> None:
            try:
                self._unsent.put_nowait((channel, text, jpeg))
            except asyncio.QueueFull:
                self._note_unposted(text)

        self._loop.call_soon_threadsafe(queue)

    def _note_unposted(self, text: str) -> None:
        if text.startswith(_PLAN):  # nobody may say yes to what they have not seen
            self._inbox.put(Request("stop"))

    async def _live(self, token: str) -> None:
        self._client.event(self.on_disconnect)
        sender = asyncio.create_task(self._send_all())
        try:
            async with self._client:
                await self._client.start(token)
        except Exception as error:  # discord.py passes on aiohttp's too
            causes = {
                discord.LoginFailure: "Discord refused DISCORD_TOKEN",
                discord.PrivilegedIntentsRequired: "turn on the bot's Message Content intent in the developer portal",
            }
            self.lost = Unavailable(causes.get(type(error), self._redact(f"Discord cannot be reached: {error}")))
            if not self._ready.done():
                self._ready.set_exception(self.lost)
            self._inbox.put(Request("stop"))  # whoever asked can no longer say so
            self._inbox.close()
        finally:
            sender.cancel()

    async def _send_all(self) -> None:
        while True:
            channel, text, jpeg = await self._unsent.get()
            plain = _escaped(self._redact(text))
            try:
                for start in range(0, len(plain), LONGEST_POST):  # a plan must be seen whole to be approved
                    file = discord.File(io.BytesIO(jpeg), "picture.jpg") if jpeg and not start else None
                    await channel.send(plain[start : start + LONGEST_POST], file=file, suppress_embeds=True)
            except Exception as error:
                self._warn(self._redact(f"warning: a post to Discord failed: {error}"))
                self._note_unposted(text)
            finally:
                self._unsent.task_done()


def _escaped(text: str) -> str:
    """So that Discord shows it as it is: without markup, and without mentions, which begin with @ or <."""
    lines = "\n".join(map(printable, text.splitlines()))
    without_markup = discord.utils.escape_markdown(lines, ignore_links=False)
    return str(without_markup.replace("@", "@\u200b").replace("<", "\\<"))
