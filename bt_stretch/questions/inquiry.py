"""One question in progress, and what passes between the steps that answer it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from bt_stretch.memory.memory import Memory
from bt_stretch.memory.rooms import Rooms
from bt_stretch.memory.things import Thing
from bt_stretch.memory.voxels import Source
from bt_stretch.navigation.scope import Scope

SURE = 0.8
LOOK = 1.0  # metres of driving that a look is worth. A near look often shows which room lies ahead


@dataclass(frozen=True)
class Opening:
    """Space that has not been searched, and where to stand to see it."""

    x: float
    y: float
    metres_away: float
    square_metres: float
    unexplored: bool  # else it is on the map, but has been seen only from afar
    beside: dict[str, float]  # what has been seen next to it, and how many metres off


@dataclass(frozen=True)
class Observation:
    """A kept picture, in words."""

    image: int
    clues: list[str]
    x: float
    y: float
    seconds_ago: int | None  # None if it is from a saved map
    relevant: bool
    borders: Opening | None


@dataclass(frozen=True)
class Verdict:
    answer: str
    sentence: str
    reasoning: str
    confidence: float
    needs_full_search: bool = False  # as "no" and counts do
    things: tuple[Thing, ...] = ()  # that it rests on
    images: tuple[int, ...] = ()
    go_to: int | None = None  # an image
    doubts: tuple[Thing, ...] = ()  # that may be what is asked about, and would change the answer
    likely_doubts: tuple[Thing, ...] = ()  # those that are too likely for the answer to stand
    sought: Scope | None = None  # if finding one more of these would change the answer
    lacks: str = ""  # what the reasoner cannot tell yet, if more exploring may show it


@dataclass(frozen=True)
class Answer:
    question: str
    answer: str  # "unknown" unless it is confident
    confident: bool
    sentence: str
    reasoning: str
    rounds: int
    evidence: list[dict[str, Any]]
    search: dict[str, Any]
    calls: int
    tokens: int


class Reasoner(Protocol):
    def reason(
        self, inquiry: "Inquiry", observations: Sequence[Observation], memory: Memory, cancelled: threading.Event
    ) -> Verdict:
        """Slow. Raises `Failed` if it has nothing to go on with."""


class Inquiry:
    def __init__(self, question: str, reasoner: Reasoner, rounds: int, began: float, odometer_limit: float) -> None:
        self.question, self.reasoner, self.most_rounds = question, reasoner, rounds
        self.began, self.odometer_limit = began, odometer_limit
        self.cost_before = (0, 0)  # the model's calls and tokens
        self.rounds = 0
        self.verdict: Verdict | None = None
        self.history: list[str] = []
        self.pictures: dict[int, Source] = {}  # by number, as the last round saw them
        self.relevant: list[int] = []
        self.scope = Scope()  # the room or place that the question is about, if any
        self.rooms: Rooms | None = None  # as the last round saw them
        self.unseen: str | None = "any of it"  # what a search that ended now would leave out, if that is too much
        self.disproved: set[int] = set()  # the ids of things that the detector has only imagined
        self.retaken: list[Source] = []  # second looks
        self.checked: dict[int, Source] = {}  # the ids of things that were looked at again
        self.superseded: set[int] = set()  # the numbers of pictures that were
        self.openings: dict[int, Opening] = {}  # by image, as the last round saw them
        self.decision: str | None = None  # what came of the last round, in words
        self.next: Opening | Thing | Source | None = None
        self.next_is_doubt = False  # `next` is a thing whose name is to be made sure of
        self.unreachable = 0  # targets in a row
        self.confident = False
        self.ended_because: str | None = None  # without confidence

    def __str__(self) -> str:
        return self.question
