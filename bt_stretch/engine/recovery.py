"""The control words that say what to try after a failure."""

from dataclasses import dataclass
from typing import Any

from py_trees import composites, decorators
from py_trees.blackboard import Blackboard
from py_trees.common import Access

from bt_stretch.engine.checker import Binding, Checker, Known, extended
from bt_stretch.engine.controls import Control, ControlWord, Fallback
from bt_stretch.engine.nodes import Scope
from bt_stretch.engine.ports import Count
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.syntax import Call, Slot
from bt_stretch.errors import Failed

Reasons = str | list[str] | None
FAILURE = "failure"  # the variable


@dataclass(frozen=True)
class Failure:
    """What `$failure` holds."""

    reason: str
    message: str
    where: str

    def __str__(self) -> str:
        return self.message or self.reason


def _is_among(failure: Failed, reasons: Reasons) -> bool:
    return failure.reason in ([reasons] if isinstance(reasons, str) else reasons or [])


class Retry(Control, decorators.Decorator):
    """Run the steps up to `times` times until they succeed. A failure is final if its reason is in `unless`, or if
    there is a `when` that lacks it."""

    def control(self, times: Count, unless: Reasons = None, when: Reasons = None) -> Steps[None]:
        for attempt in range(1, times + 1):
            failure = yield from self.attempt(self.child())
            if not failure:
                return
            is_final = _is_among(failure, unless) or (when is not None and not _is_among(failure, when))
            if attempt == times or is_final:
                raise failure
            yield f"attempt {attempt + 1} of {times}"


class Recover(Control, composites.Composite):
    """If the steps fail, run `on_failure`, which can read `$failure`; then still fail as they did. With `when`, other
    reasons pass straight up. An interruption from above skips it."""

    slots = (Slot("do"), Slot("on_failure"))

    def __init__(self, call: Call, scope: Scope) -> None:
        super().__init__(call, scope)
        self._is_read = _reads_failure(call.slots["on_failure"][0])
        if self._is_read:
            self.declare(scope.key(FAILURE), Access.WRITE)

    def control(self, when: Reasons = None) -> Steps[None]:
        failure = yield from self.attempt(self.child())
        if not failure:
            return
        if when is None or _is_among(failure, when):
            second = yield from self._recover_from(failure)
            if second:
                failure.message += f" (recovery failed too: {second.message})"
        raise failure

    def _recover_from(self, failure: Failed) -> Steps[Failed | None]:
        key = self.scope.key(FAILURE)
        outer = Blackboard.storage.get(key)
        is_the_trees_own = key in Blackboard.storage and not isinstance(outer, Failure)
        if not self._is_read or is_the_trees_own:
            return (yield from self.attempt(self.child("on_failure")))
        self.write(FAILURE, Failure(failure.reason, failure.message, failure.where))
        try:
            return (yield from self.attempt(self.child("on_failure")))
        finally:
            if outer:
                self.write(FAILURE, outer)

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        after = checker.check(call.slots["do"][0], known)
        in_recovery = known if FAILURE in known else extended(known, {FAILURE: Binding(Failure)})
        checker.check(call.slots["on_failure"][0], in_recovery)
        return after


def _reads_failure(call: Call) -> bool:
    names = (reference.name for reference in call.variables_read)
    return FAILURE in names or any(map(_reads_failure, call.children))


class RoundRobin(Control, composites.Selector):
    """As `fallback`, but each time it starts with the branch after the one that it tried last."""

    slots = Fallback.slots
    instant_if_children_are = True
    _next = 0

    def setup(self, **kwargs: Any) -> None:
        super().setup(**kwargs)
        self._next = 0

    def control(self) -> Steps[None]:
        for untried in reversed(range(len(self.children))):
            branch = self.children[self._next]
            self._next = (self._next + 1) % len(self.children)
            failure = yield from self.attempt(branch)
            if not failure:
                return
            if not untried:
                raise failure

    @staticmethod
    def flow(call: Call, known: Known, checker: Checker) -> Known | None:
        return Fallback.flow(call, known, checker)


class AgainAfterPause(Control, decorators.Decorator):
    """Run the steps. If the robot is paused meanwhile, they begin again when it goes on. It is for steps that act on
    what they have just sensed, such as letting go into a hand."""

    def control(self) -> Steps[None]:
        pauses = self.ctx.pauses.count
        for _ in self.run_child(self.child()):
            yield None
            if self.ctx.pauses.count != pauses:
                pauses = self.ctx.pauses.count
                self.child().stop()


RECOVERY_WORDS = (
    ControlWord("retry", Retry),
    ControlWord("recover", Recover),
    ControlWord("round_robin", RoundRobin),
    ControlWord("again_after_pause", AgainAfterPause, offer=None),
)
