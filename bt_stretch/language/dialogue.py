"""What lasts from one request to the next, and what a writer of fragments is told."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from bt_stretch.language.answers import OpenQuestion
from bt_stretch.language.models import Model

REMEMBERED_TURNS = 6
LONGEST_REQUEST = 1000  # characters
Words = Annotated[str, Field(max_length=LONGEST_REQUEST, pattern=r"\S", description="up to 1,000 characters")]


@dataclass(frozen=True)
class Turn:
    request: str
    said: list[str]
    ending: str


@dataclass
class Dialogue:
    model: Model | None = None  # None for the offline rules
    approve: Callable[[threading.Event], bool] | None = None  # waits for a person, until the event is set
    dry_run: bool = False
    given_fragment: str | None = None  # that `plan` is to take, in place of the model's
    answers: deque[str] = field(default_factory=deque)  # given beforehand, for `ask_person`
    question: OpenQuestion | None = None  # that the robot is waiting for an answer to
    listen: Callable[[OpenQuestion], bool] = lambda question: False  # a front end's: whether a reply may still come
    history: deque[Turn] = field(default_factory=lambda: deque(maxlen=REMEMBERED_TURNS))
    subject: str | None = None  # what "it" stands for
    has_quit: bool = False


@dataclass(frozen=True)
class Situation:
    held: tuple[str, ...] | None  # its names, which may be none; None for an empty gripper
    stowed: bool
    seen: tuple[str, ...]
    vocabulary: tuple[str, ...]
    subject: str | None = None
    history: tuple[Turn, ...] = ()
    rooms: tuple[str, ...] = ()  # that the robot is sure of
    places: tuple[str, ...] = ()  # that people have named
    here: str | None = None  # the room that it is in
    replaced: frozenset[str] = frozenset()  # the names of our nodes that users have taken for something else

    @property
    def facts(self) -> dict[str, bool]:
        return {"holding": self.held is not None, "stowed": self.stowed}
