"""Python functions and py_trees classes as words of the tree language."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Generator
from types import NoneType
from typing import Any, NoReturn, TypeVar, get_args, get_origin

from py_trees import decorators
from py_trees.behaviour import Behaviour
from py_trees.common import Status
from pydantic.alias_generators import to_snake

from bt_stretch.engine.checker import Checker, Known
from bt_stretch.engine.nodes import Node, Scope
from bt_stretch.engine.ports import ports_of
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.syntax import Call, Word
from bt_stretch.errors import BadInput

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__bt_stretch_behaviour__"


def behaviour(target: F) -> F:
    """Mark a function, or a py_trees `Behaviour` class, as a node that trees can name.

    A function takes the context first; its other parameters, with their types and ranges, are the node's.
    `yield` is RUNNING, `return` is SUCCESS, `raise Failed(reason, message)` is FAILURE, and `with` or `finally`
    cleans up, also on interruption. A function that never yields is instant, and can be a guard's condition.
    """
    setattr(target, _MARK, True)
    return target


def is_behaviour(member: object) -> bool:
    return (inspect.isfunction(member) or inspect.isclass(member)) and _MARK in vars(member)


def word_for(target: Callable[..., Any]) -> Word:
    return _ClassWord(target) if inspect.isclass(target) else _FunctionWord(target)


def _summary(target: object) -> str:
    return " ".join((target.__doc__ or "").strip().partition("\n\n")[0].split())


class _FunctionWord(Word):
    def __init__(self, function: Callable[..., Any]) -> None:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__} is async; a behaviour is a plain function that yields")
        if not inspect.signature(function).parameters:
            raise TypeError(f"{function.__name__} must take the context as its first parameter")
        self.function = function
        self.name = function.__name__
        self.summary = _summary(function)
        self.ports = ports_of(function, skip=1)
        returned = typing.get_type_hints(function).get("return", Any)
        takes_time = inspect.isgeneratorfunction(inspect.unwrap(function)) or get_origin(returned) is Generator
        self.kind = "behaviour" if takes_time else "instant"
        if takes_time:
            returned = get_args(returned)[2] if len(get_args(returned)) == 3 else Any
        self._always_fails = returned is NoReturn
        self.result = None if returned in (NoneType, NoReturn) else returned

    def build(self, call: Call, scope: Scope) -> Node:
        return _FunctionNode(call, scope, self.function)

    def flow(self, call: Call, known: Known, checker: Checker) -> Known | None:
        return None if self._always_fails else known


class _FunctionNode(Node):
    def __init__(self, call: Call, scope: Scope, function: Callable[..., Any]) -> None:
        super().__init__(call, scope)
        self._function = function

    def steps(self) -> Steps[Any]:
        outcome = self._function(self.ctx, **self.call.evaluate(self.read))
        return (yield from outcome) if isinstance(outcome, Generator) else outcome


class _ClassWord(Word):
    """The class is made once, at load time, so its arguments are literals. It gets `ctx` in `setup`."""

    kind = "behaviour"

    def __init__(self, cls: type) -> None:
        if not issubclass(cls, Behaviour):
            raise TypeError(f"{cls.__name__} is not a py_trees Behaviour")
        self.name = to_snake(cls.__name__)
        self.summary = _summary(cls)
        ports = ports_of(cls.__init__, skip=1)
        self._named = {"name": cls.__name__} if ports.pop("name", None) else {}
        self.ports = {name: dataclasses.replace(port, fixed=True) for name, port in ports.items()}
        self._cls = cls

    def build(self, call: Call, scope: Scope) -> Node:
        try:
            inner = self._cls(**self._named, **call.evaluate(lambda reference: None))
        except Exception as error:
            raise BadInput(f"{call.where}: {self._cls.__name__} could not be made: {error!r}") from error
        return _ClassNode(call, scope, inner)


class _ClassNode(Node, decorators.Decorator):
    def __init__(self, call: Call, scope: Scope, inner: Behaviour) -> None:
        super().__init__(call, scope)
        self.adopt([inner])
        self.decorated = inner

    def steps(self) -> Steps[None]:
        for _ in self.run_child(self.decorated):
            yield self.decorated.feedback_message

    def tick_child(self, child: Behaviour) -> Status:
        try:
            status = super().tick_child(child)
        except BaseException:
            child.status = Status.RUNNING  # even on its first tick, so that halting terminates it
            raise
        if status == Status.INVALID:
            raise TypeError(f"{type(child).__name__}.update() must return RUNNING, SUCCESS or FAILURE")
        return status
