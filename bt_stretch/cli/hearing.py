"""Requests that are not typed: the microphone, spoken files and Discord."""

from pathlib import Path
from typing import Any

from bt_stretch.cli import common, running
from bt_stretch.errors import BadInput, missing_extra
from bt_stretch.frontends import voice
from bt_stretch.frontends.inbox import Letterbox, Request


class Ears:
    def __init__(self, sources: running.Sources, device: str | None) -> None:
        recordings = [(path, voice.read_audio(path)) for path in sources.audio or []]
        if sources.discord and not (sources.discord_channel and sources.discord_user):
            raise BadInput("--discord obeys only whom you list: give --discord-channel ID and --discord-user ID")
        self.has_microphone = sources.voice
        self._microphone = voice.Microphone() if sources.voice else None
        self._whisper = voice.Whisper(sources.whisper, device) if sources.voice or recordings else None
        self.recorded = [self._heard(samples, path) for path, samples in recordings]

    def listen(self, inbox: Letterbox) -> None:
        """For one request."""
        if self._microphone:
            self._microphone.listen(
                lambda samples: inbox.put(Request(self._heard(samples), None, common.tell)), common.tell
            )

    def _heard(self, samples: voice.Samples, path: Path | None = None) -> str:
        text = self._whisper.transcribe(samples) if self._whisper else ""
        if path and not text:
            raise BadInput(f"{path}: no speech is heard in it")
        common.tell(f"Heard: {text or 'nothing'}")
        return text


def join_discord(inbox: Letterbox, sources: running.Sources) -> Any:
    try:
        from bt_stretch.frontends.discord_bot import DiscordBot
    except ImportError:
        raise missing_extra("discord.py", "discord") from None
    bot = DiscordBot(inbox, sources.discord_channel or [], sources.discord_user or [], common.warn)
    common.tell("Listening on Discord.")
    return bot
