"""The parsed form of a tree, and the interface of the words that it is written in."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bt_stretch.engine.arguments import Lookup, Reference, references, written
from bt_stretch.engine.contracts import Contract, Offer
from bt_stretch.engine.ports import Port
from bt_stretch.engine.source import Value, Where

if TYPE_CHECKING:
    from bt_stretch.engine.checker import Checker, Known
    from bt_stretch.engine.nodes import Node, Scope

Kind = Literal["control", "behaviour", "instant", "tree"]
LONGEST_LABEL = 72  # characters


@dataclass(frozen=True)
class Slot:
    """A key under which a word takes nodes.

    `steps` is a list that runs in order as one child, `branches` a list with a child for each item,
    and `cases` a mapping from names to steps.
    """

    name: str
    form: Literal["steps", "branches", "cases"] = "steps"
    required: bool = True


class Word(ABC):
    """Something that a tree can name: a control word, a behaviour or another tree."""

    name: str
    kind: Kind
    summary: str
    ports: dict[str, Port]  # by Python name
    slots: tuple[Slot, ...] = ()
    result: Any = None  # the annotation of what `into` keeps
    has_result_to_show = True  # False if it has one only when a tree asks
    gives_one_of: str | None = None  # the parameter that lists every result that it can have
    always_fails = False
    contract: Contract | None = None
    offer: Offer | None = None
    uses: frozenset[str] = frozenset()  # what the application should make ready before the first tick

    @cached_property
    def written_ports(self) -> dict[str, Port]:
        return {port.name: port for port in self.ports.values()}

    @property
    def default_arguments(self) -> dict[str, Any]:
        """By written name. A parameter that has no default gets `REQUIRED`."""
        return {name: port.default for name, port in self.written_ports.items()}

    @property
    def offered_ports(self) -> dict[str, Port]:
        """Those that a fragment may set."""
        names = self.offer and self.offer.params
        return {name: port for name, port in self.written_ports.items() if names is None or name in names}

    @abstractmethod
    def build(self, call: "Call", scope: "Scope") -> "Node": ...

    def flow(self, call: "Call", known: "Known", checker: "Checker") -> "Known | None":
        """Check what lies below the call. Return the variables set if it succeeds; None if it never does."""
        return known

    def below(self, call: "Call") -> list["Call"]:
        return call.children

    def files(self, call: "Call") -> dict[str, Path]:
        """Other files that the call reads, by their names as written."""
        return {}

    def claims(self, part: str) -> list[str]:
        """What it `needs`, `brings` or `leaves` for certain, with its default arguments."""
        with contextlib.suppress(TypeError):  # a claim may compare a parameter that has no default
            if self.contract:
                return [c.name for c in self.contract.conditions(part, self.default_arguments) if c.value is not None]
        return []

    def mountable(self) -> Iterable["Word"]:
        """Words that it may run without their being written below it."""
        return ()

    def prepare(self, call: "Call") -> None:
        """Do, before the first tick, whatever would make building the node slow."""
        return

    def is_instant(self, call: "Call") -> bool:
        """Whether it always ends within one tick."""
        return self.kind == "instant"


@dataclass
class Call:
    """One node as it was written."""

    word: Word
    where: Where
    arguments: dict[str, Value] = field(default_factory=dict)  # by written name
    into: str | None = None
    slots: dict[str, list["Call"]] = field(default_factory=dict)
    title: str = ""  # of a sequence that stands for a slot or a case
    name: str = ""  # that its author gave a control word, for drawings

    @property
    def children(self) -> list["Call"]:
        return [child for children in self.slots.values() for child in children]

    @property
    def variables_read(self) -> list[Reference]:
        """In its own arguments, and not in those of its children."""
        return [reference for value in self.arguments.values() for reference in references(value)]

    def walk(self) -> Iterator["Call"]:
        """This call and all below it, also inside subtrees."""
        yield self
        for child in self.word.below(self):
            yield from child.walk()

    @cached_property
    def size(self) -> int:
        return 1 + sum(child.size for child in self.word.below(self))

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.word.below(self)), default=0)

    @property
    def label(self) -> str:
        first = next(iter(self.word.written_ports), None)
        shown = [
            written(value) if name == first and self.word.written_ports[name].required else f"{name}={written(value)}"
            for name, value in self.arguments.items()
        ]
        name = f"“{self.name}”" if self.name else ""
        result = f"→ {self.into}" if self.into else ""
        text = " ".join([self.title or self.word.name, name, ", ".join(shown), result])
        text = " ".join(text.split())
        return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"

    def evaluate(self, lookup: Lookup) -> dict[str, Any]:
        """The arguments that were given, checked, by Python name."""
        return {
            name: port.convert(self.arguments[port.name], lookup)
            for name, port in self.word.ports.items()
            if port.name in self.arguments
        }
