"""The py_trees behaviour that runs a generator, on which every node is built."""

import itertools
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from py_trees.behaviour import Behaviour
from py_trees.blackboard import Blackboard, Client
from py_trees.common import Access, Status

from bt_stretch.engine.arguments import Reference
from bt_stretch.engine.contracts import Condition
from bt_stretch.engine.events import NodeEnded, NodeProgressed, NodeStarted, VariableSet
from bt_stretch.engine.runtime import Runtime, Steps
from bt_stretch.engine.syntax import Call
from bt_stretch.errors import BadInput, Failed

# py_trees draws a node under its name, where these have a meaning to Graphviz. Look-alikes stand in.
_DOT_SAFE = str.maketrans(':"\\<>', "꞉”⧵‹›")
_ENDINGS: dict[Status, Literal["success", "failure", "interrupted"]] = {
    Status.SUCCESS: "success",
    Status.FAILURE: "failure",
    Status.INVALID: "interrupted",
}


@dataclass
class Scope:
    """One use of a tree file: a namespace of its own on py_trees' process-wide blackboard."""

    namespace: str = ""
    ids: Iterator[int] = field(default_factory=itertools.count)
    on_end: Callable[["Node"], None] | None = None  # called as a node succeeds or fails

    def enter(self, name: str, *, watched: bool) -> "Scope":
        return Scope(f"/{name.replace('.', '_')}_{uuid.uuid4().hex[:12]}", self.ids, self.on_end if watched else None)

    def key(self, variable: str) -> str:
        return f"{self.namespace}/{variable}"

    def build(self, call: Call) -> "Node":
        return call.word.build(call, self)


class Node(Behaviour):
    """`yield` is RUNNING, `return` is SUCCESS, `raise Failed` is FAILURE, and interruption closes the generator."""

    ctx: Runtime
    memory = True  # py_trees asks this of composites when it draws them

    def __init__(self, call: Call, scope: Scope) -> None:
        # Not super(): the py_trees composites that subclasses mix in only lend their shape to drawings.
        Behaviour.__init__(self, "".join(filter(str.isprintable, call.label.translate(_DOT_SAFE))))
        self.call = call
        self.scope = scope
        self.number = next(scope.ids)
        self.result: Any = None
        self.failure: Failed | None = None
        self.began = False  # whether its needs were met
        self.current_child: Behaviour | None = None
        self._steps: Steps[Any] | None = None
        self._visited: list[Behaviour] = []
        self._keys: set[tuple[str, Access]] = set()
        for reference in call.variables_read:
            self.declare(scope.key(reference.name), Access.READ)
        if call.into:
            self.declare(scope.key(call.into), Access.WRITE)

    def steps(self) -> Steps[Any]:
        """One run of the node, from its start. Subclasses say what that is."""
        yield from ()

    def claimed(self, part: str) -> list[Condition]:
        """What the word's contract `needs`, `brings` or `leaves`, given the present arguments."""
        word = self.call.word
        if word.contract is None or not getattr(word.contract, part):
            return []
        given = {
            name: word.written_ports[name].convert(value, self.read) for name, value in self.call.arguments.items()
        }
        return word.contract.conditions(part, word.default_arguments | given)

    def _steps_with_needs_met(self) -> Steps[Any]:
        self.began = False
        for need in sorted(self.claimed("needs"), key=lambda need: need.mend is not None):  # refuse before moving
            if need.mend and not need.holds(self.ctx):
                yield from need.mend(self.ctx)
            if not need.holds(self.ctx):
                raise Failed(need.reason, need.contrary)
        self.began = True
        return (yield from self.steps())

    def adopt(self, children: Sequence[Behaviour]) -> None:
        self.children = list(children)
        for child in children:
            child.parent = self

    def declare(self, key: str, access: Access) -> None:
        self._keys.add((key, access))
        if not self.blackboards:
            self.attach_blackboard_client()
        self._board.register_key(key, access)

    @property
    def _board(self) -> Client:
        return self.blackboards[0]

    def read(self, reference: Reference, scope: Scope | None = None) -> Any:
        try:
            value = self._board.get((scope or self.scope).key(reference.name))
        except KeyError:
            raise Failed("bad_value", f"${reference.name} is not set") from None
        return reference.follow(value)

    def variable(self, name: str) -> Any:
        return self.read(Reference(name, (), self.call.where))

    def write(self, variable: str, value: Any, scope: Scope | None = None) -> None:
        self._board.set((scope or self.scope).key(variable), value)
        self.ctx.events.emit(VariableSet(self.number, variable, value))

    def unset(self, variable: str) -> None:
        self._board.unset(self.scope.key(variable))

    def setup(self, **kwargs: Any) -> None:
        """py_trees' own `setup()` brings no context. `attach` or `run` does, before it or after."""
        if "ctx" in kwargs:
            self.ctx = kwargs["ctx"]
        for key, access in list(self._keys):  # again, for a tree that has run and been shut down
            self.declare(key, access)

    def shutdown(self) -> None:
        """Take its variables off the blackboard, but not those that it only read: they are someone else's."""
        while self.blackboards:
            board = self.blackboards.pop()
            for key in board.write:
                Blackboard.storage.pop(key, None)
            for key in board.read & board.write:  # py_trees would drop these twice, and fail
                board.unregister_key(key, clear=False)
            board.unregister(clear=False)

    def tick_child(self, child: Behaviour) -> Status:
        self.current_child = child
        self._visited.extend(child.tick())
        return child.status

    def run_child(self, child: Behaviour) -> Steps[None]:
        """Tick the child to its end, and fail as it fails."""
        while self.tick_child(child) == Status.RUNNING:
            yield None
        if child.status != Status.SUCCESS:
            raise failure_of(child)

    def attempt(self, child: Behaviour) -> Steps[Failed | None]:
        """Tick the child to its end, and return its failure if it had one."""
        try:
            yield from self.run_child(child)
        except Failed as failure:
            return failure
        return None

    def tick(self) -> Iterator[Behaviour]:
        if self.status != Status.RUNNING:
            self.initialise()
        status = self.update()
        if status != Status.RUNNING:
            self.stop(status)
            if self.scope.on_end:
                self.scope.on_end(self)
        visited, self._visited = self._visited, []
        yield from visited
        yield self

    def initialise(self) -> None:
        if not hasattr(self, "ctx"):
            raise BadInput(f"'{self.name}' has no robot: give its tree to `stretch.attach` before you tick it")
        for child in self.children:
            if child.status != Status.INVALID:
                child.stop(Status.INVALID)
        self.failure = self.result = None
        self.feedback_message = ""
        self.status = Status.RUNNING  # before any work, so that halting after an exception finds this node
        self._steps = self._steps_with_needs_met()
        self.ctx.events.emit(NodeStarted(self.number))

    def update(self) -> Status:
        assert self._steps is not None
        try:
            message = next(self._steps)
        except StopIteration as end:
            self.result = end.value
            if self.call.into:
                self.write(self.call.into, end.value)
            return Status.SUCCESS
        except Failed as failure:
            if failure.origin is None:
                failure.origin, failure.where = self.number, str(self.call.where)
            self.failure = failure
            self.feedback_message = failure.message
            return Status.FAILURE
        if isinstance(message, Generator):
            raise TypeError(f"{self.call.word.name} yielded steps without running them; write `yield from`")
        if message is not None:
            self.report(str(message))
        return Status.RUNNING

    def report(self, message: str) -> None:
        if message != self.feedback_message:
            self.feedback_message = message
            self.ctx.events.emit(NodeProgressed(self.number, message))

    def stop(self, new_status: Status = Status.INVALID) -> None:
        for child in self.children:
            if child.status == Status.RUNNING or (new_status == Status.INVALID and child.status != Status.INVALID):
                child.stop(Status.INVALID)
        self.status = new_status
        self.terminate(new_status)

    def terminate(self, new_status: Status) -> None:
        steps, self._steps = self._steps, None
        if steps is None:  # py_trees terminates a node again when it resets it
            return
        try:
            steps.close()
        finally:
            failure = self.failure
            cause = (failure.reason, failure.message, failure.origin) if failure else ("", "", None)
            self.ctx.events.emit(NodeEnded(self.number, _ENDINGS[new_status], *cause))


def failure_of(node: Behaviour) -> Failed:
    if isinstance(node, Node) and node.failure:
        return node.failure
    failed_children = [child for child in node.children if child.status == Status.FAILURE]
    if failed_children:  # a stock composite fails as its last child did
        return failure_of(failed_children[-1])
    return Failed("failed", node.feedback_message or f"{node.name} failed")
