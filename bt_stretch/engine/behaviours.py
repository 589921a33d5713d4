"""Python functions and py_trees classes as words of the tree language."""

import inspect
import typing
from collections.abc import Callable, Generator, Mapping
from types import NoneType
from typing import Any, NoReturn, TypeVar, get_args, get_origin, overload

from py_trees import decorators
from py_trees.behaviour import Behaviour
from py_trees.common import Status
from pydantic.alias_generators import to_snake

from bt_stretch.engine.checker import Checker, Known
from bt_stretch.engine.contracts import Claims, Condition, Contract, offer_from
from bt_stretch.engine.nodes import Node, Scope
from bt_stretch.engine.ports import ports_of
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.syntax import Call, Word
from bt_stretch.errors import BadInput, Failed

F = TypeVar("F", bound=Callable[..., Any])
_MARK, _USES, _ONE_OF = "__bt_stretch_behaviour__", "__bt_stretch_uses__", "__bt_stretch_one_of__"


@overload
def behaviour(target: F, /) -> F: ...


@overload
def behaviour(
    *, needs: Claims = (), brings: Claims | None = None, leaves: Claims = (), llm: bool | Mapping[str, Any] = False
) -> Callable[[F], F]: ...


def behaviour(
    target: F | None = None,
    /,
    *,
    needs: Claims = (),
    brings: Claims | None = None,
    leaves: Claims = (),
    llm: bool | Mapping[str, Any] = False,
) -> F | Callable[[F], F]:
    """Mark a function, or a py_trees `Behaviour` class, as a node that trees can name.

    A function takes the context first; its other parameters, with their types and ranges, are the node's.
    `yield` is RUNNING, `return` is SUCCESS, `raise Failed(reason, message)` is FAILURE, and `with` or `finally`
    cleans up, also on interruption. A function that never yields is instant, and can be a guard's condition.

    `needs`, `brings` (on success) and `leaves` (on failure) name conditions such as "holding". `llm` offers the node
    to language models: True, or a mapping with the `params` that they may set and some `examples`.
    """
    mark: Callable[[F], F] = _marking(_MARK, (needs, brings, leaves, llm))
    return mark if target is None else mark(target)


def uses(*resources: str) -> Callable[[F], F]:
    """Name what is slow to make ready, so that it is done before the first tick, and not on first use."""
    return _marking(_USES, frozenset(resources))


def gives_one_of(parameter: str) -> Callable[[F], F]:
    """Say that the result is an item of this list, so that a `switch` on it can be checked."""
    return _marking(_ONE_OF, parameter)


def _marking(attribute: str, value: object) -> Callable[[F], F]:
    def mark(marked: F) -> F:
        setattr(marked, attribute, value)
        return marked

    return mark


def is_behaviour(member: object) -> bool:
    return (inspect.isfunction(member) or inspect.isclass(member)) and _MARK in vars(member)


def name_of(target: Callable[..., Any]) -> str:
    return to_snake(target.__name__) if inspect.isclass(target) else target.__name__


def word_for(target: Callable[..., Any], conditions: Mapping[str, Condition]) -> Word:
    word = _ClassWord(target) if inspect.isclass(target) else _FunctionWord(target)
    needs, brings, leaves, llm = vars(target).get(_MARK, ((), None, (), False))
    word.contract = Contract(conditions, needs, brings, leaves)
    word.uses = vars(target).get(_USES, frozenset())
    word.gives_one_of = vars(target).get(_ONE_OF)
    word.offer = offer_from(llm, {name: port.required for name, port in word.written_ports.items()})
    return word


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
        self.always_fails = returned is NoReturn
        self.result = None if returned in (NoneType, NoReturn) else returned

    def build(self, call: Call, scope: Scope) -> Node:
        return _FunctionNode(call, scope, self.function)

    def flow(self, call: Call, known: Known, checker: Checker) -> Known | None:
        return None if self.always_fails else known


class _FunctionNode(Node):
    def __init__(self, call: Call, scope: Scope, function: Callable[..., Any]) -> None:
        super().__init__(call, scope)
        self._function = function

    def steps(self) -> Steps[Any]:
        outcome = self._function(self.ctx, **self.call.evaluate(self.read))
        return (yield from outcome) if isinstance(outcome, Generator) else outcome


class _ClassWord(Word):
    """The class is made once, at load time; or each time that it starts, if its arguments use variables. It gets
    `ctx` in `setup`, and `into` keeps its attribute `result`."""

    kind, has_result_to_show = "behaviour", False

    def __init__(self, cls: type) -> None:
        if not issubclass(cls, Behaviour):
            raise TypeError(f"{cls.__name__} is not a py_trees Behaviour")
        self.name = name_of(cls)
        self.summary = _summary(cls)
        self.ports = ports_of(cls.__init__, skip=1)
        self.result = Any
        self._named = {"name": cls.__name__} if self.ports.pop("name", None) else {}
        self._cls = cls

    def build(self, call: Call, scope: Scope) -> Node:
        if call.variables_read:
            return _RemadeClassNode(call, scope, self._make)
        try:
            inner = self._make(call.evaluate(lambda reference: None))
        except Exception as error:
            raise BadInput(f"{call.where}: {self._cls.__name__} could not be made: {error!r}") from error
        return _ClassNode(call, scope, inner)

    def _make(self, arguments: Mapping[str, Any]) -> Behaviour:
        return self._cls(**self._named, **arguments)


class _Wrapper(Node):
    def run_inner(self, inner: Behaviour) -> Steps[Any]:
        for _ in self.run_child(inner):
            yield inner.feedback_message
        if self.call.into and not hasattr(inner, "result"):
            raise Failed("bad_value", f"{type(inner).__name__} has set no `self.result` for 'into' to keep")
        return inner.result if self.call.into else None  # type: ignore[attr-defined]

    def tick_child(self, child: Behaviour) -> Status:
        try:
            status = super().tick_child(child)
        except BaseException:
            child.status = Status.RUNNING  # even on its first tick, so that halting terminates it
            raise
        if status == Status.INVALID:
            raise TypeError(f"{type(child).__name__}.update() must return RUNNING, SUCCESS or FAILURE")
        return status


class _ClassNode(_Wrapper, decorators.Decorator):
    def __init__(self, call: Call, scope: Scope, inner: Behaviour) -> None:
        super().__init__(call, scope)
        self.adopt([inner])
        self.decorated = inner

    def steps(self) -> Steps[Any]:
        return self.run_inner(self.decorated)


class _RemadeClassNode(_Wrapper):
    def __init__(self, call: Call, scope: Scope, make: Callable[[Mapping[str, Any]], Behaviour]) -> None:
        super().__init__(call, scope)
        self._make = make

    def steps(self) -> Steps[Any]:
        inner = self._make(self.call.evaluate(self.read))
        for old in self.children:
            for part in old.iterate():
                part.shutdown()
        self.adopt([inner])
        for part in inner.iterate():
            part.setup(ctx=self.ctx)
        return (yield from self.run_inner(inner))
