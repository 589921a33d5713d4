"""The `plan` node: a model writes a fragment, which runs only once it has been checked."""

import functools
import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, NoReturn

from py_trees import composites
from py_trees.common import Status
from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.arguments import written
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.events import Event, Mounted
from bt_stretch.engine.nodes import Node, Scope
from bt_stretch.engine.ports import ports_of
from bt_stretch.engine.registry import Registry
from bt_stretch.engine.runner import outline, release
from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.syntax import Call, Word
from bt_stretch.errors import BadInput, Failed
from bt_stretch.language import prompt, rules
from bt_stretch.language.dialogue import Situation, Turn, Words
from bt_stretch.language.fragments import LONGEST_REPLY, Fragment, Vocabulary
from bt_stretch.language.models import Message, Model, ModelUnavailable
from bt_stretch.language.replies import answer_in
from bt_stretch.operations.basics import say
from bt_stretch.operations.conditions import facts_of
from bt_stretch.operations.steps import with_memory
from bt_stretch.operations.undone import Undone
from bt_stretch.telemetry.events import Noted, Planned, Said, Warned

_FINAL = ("declined", "unclear", "unsure")  # the robot has already said why
_TAKE_PLACES = ("go_to",)  # a word that is their target is no thing, and so is never "it"
_REFUSALS = {"decline": "declined", "clarify": "unclear"}


@behaviour(brings=(), llm={"examples": {"Make me a sandwich": [{"decline": "I am sorry, I cannot prepare food."}]}})
def decline(ctx: Context, text: str) -> Steps[NoReturn]:
    """Say why the request cannot be met, and fail with `declined`."""
    yield from say(ctx, text)
    raise Failed("declined", text)


@behaviour(brings=(), llm={"examples": {"Get me the thing": [{"clarify": "Which thing do you mean?"}]}})
def clarify(ctx: Context, text: str) -> Steps[NoReturn]:
    """Ask what is meant, and fail with `unclear`. The answer comes as the next request."""
    yield from say(ctx, text)
    raise Failed("unclear", text)


@behaviour(llm=True)
def quit(ctx: Context) -> None:
    """End the conversation after this request."""
    ctx.dialogue.has_quit = True


def situation_of(ctx: Context) -> Steps[Situation]:
    rooms = yield from with_memory(ctx, ctx.memory.survey, "planning")
    facts, things, held = facts_of(ctx), ctx.memory.objects.things(), ctx.memory.held
    here = rooms.at(*ctx.robot.pose[:2])
    return Situation(
        (held.names if held else ()) if facts["holding"] else None,
        facts["stowed"],
        tuple(sorted({f"{thing.colour} {thing.label}" for thing in things})),
        (*ctx.perception.vocabulary, *(thing.label for thing in things)),
        ctx.dialogue.subject,
        tuple(ctx.dialogue.history),
        tuple(dict.fromkeys((*ctx.memory.places.rooms, *(room.name for room in rooms.all if room.is_sure)))),
        tuple(ctx.memory.places.spots),
        here.name if here and here.is_sure else None,
    )


@dataclass(frozen=True)
class _Settings:
    request: Words
    repairs: Annotated[int, Field(ge=0, le=5, description="of a fragment that is rejected")] = 2
    retries: Annotated[int, Field(ge=0, le=5, description="after a fragment has failed")] = 1


class PlanWord(Word):
    name, kind = "plan", "control"
    summary = "Have the model of --llm write a fragment for a request in words, check it, and run it here."

    def __init__(self, registry: Registry) -> None:
        self.ports, self._registry = ports_of(_Settings, skip=0), registry

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self._registry)

    def mountable(self) -> Iterable[Word]:
        return self.vocabulary.words.values()

    def build(self, call: Call, scope: Scope) -> Node:
        return _Plan(call, scope, self)


def _fail_if_refused(sequence: Call) -> None:
    """As a run would, if a refusal is on its only path."""
    for step in sequence.children:
        if step.word.name in _REFUSALS:
            raise Failed(_REFUSALS[step.word.name], written(step.arguments["text"]).replace("$$", "$"))
        if step.word.name == "sequence":
            _fail_if_refused(step)


class _BrokenPromise(Exception):
    """Not a `Failed`, which the fragment could catch: its check no longer holds, so none of it may go on."""

    def __init__(self, call: Call, failure: Failed) -> None:
        self.call, self.failure = call, failure


class _Plan(Node, composites.Composite):
    ctx: Context

    def __init__(self, call: Call, scope: Scope, word: PlanWord) -> None:
        super().__init__(call, scope)
        self._word = word
        self._undone = Undone()

    def setup(self, **kwargs: Any) -> None:
        super().setup(**kwargs)
        self._vocabulary = self._word.vocabulary

    def steps(self) -> Steps[None]:
        settings = _Settings(**self.call.evaluate(self.read))
        cancelled = threading.Event()
        said: list[str] = []
        ending = "stopped before its end"
        self._undone = Undone()

        def hear(time: float, event: Event) -> None:
            if isinstance(event, Said):
                said.append(event.text)

        self.ctx.events.subscribe(hear)
        try:
            yield from self._pursue(settings, cancelled)
            ending = "shown, but not run" if self.ctx.dialogue.dry_run else "success"
        except Failed as failure:
            ending = f"failed ({failure})"[: prompt.LONGEST_PAST]
            raise
        finally:
            cancelled.set()
            self.ctx.events.unsubscribe(hear)
            self.ctx.dialogue.history.append(Turn(settings.request, said, ending))

    def _pursue(self, settings: _Settings, cancelled: threading.Event) -> Steps[None]:
        dialogue = self.ctx.dialogue
        situation = yield from situation_of(self.ctx)
        messages = [
            Message("system", prompt.system_prompt(self._vocabulary)),
            Message("user", prompt.request_prompt(settings.request, situation)),
        ]
        fragment = yield from self._write(settings, messages, cancelled)
        for retries_left in reversed(range(settings.retries + 1)):
            self.ctx.events.emit(Planned(fragment.data))
            self.ctx.events.emit(
                Noted("plan", "\n".join(json.dumps(step, ensure_ascii=False) for step in fragment.data["do"]))
            )
            if dialogue.dry_run:
                _fail_if_refused(fragment.steps)
                return
            yield from self._have_approved(cancelled)
            failure = yield from self._run(fragment)
            if failure is None:
                return
            if failure.reason in _FINAL or not retries_left or self._writer is None:
                break
            situation = yield from situation_of(self.ctx)
            messages.append(Message("user", prompt.failure_prompt(settings.request, str(failure), situation)))
            try:
                fragment = yield from self._write(settings, messages, cancelled)
            except (Failed, ModelUnavailable) as error:
                self.ctx.events.emit(Warned(f"there is no second plan: {error}"))
                break
        assert failure
        if failure.reason not in _FINAL:
            yield from say(self.ctx, f"I could not do that: {failure.message}."[: prompt.LONGEST_PAST])
        if failure.reason == "declined" and self._undone.first:  # the refusal is only an apology for that
            raise self._undone.first
        raise failure

    @property
    def _writer(self) -> Model | None:
        """The model that can mend a fragment, or write another."""
        dialogue = self.ctx.dialogue
        return dialogue.model if dialogue.given_fragment is None else None

    def _write(self, settings: _Settings, messages: list[Message], cancelled: threading.Event) -> Steps[Fragment]:
        model, given, problems = self._writer, self.ctx.dialogue.given_fragment, tuple[str, ...]()

        def write(situation: Situation) -> Fragment:
            if given is not None:
                return self._vocabulary.read(given, situation.facts)
            if model is None:
                offers = (word.offer for word in self._vocabulary.words.values() if word.offer)
                examples = {request: steps for offer in offers for request, steps in offer.examples.items()}
                situation = replace(situation, replaced=self._vocabulary.replaced)
                text = json.dumps(rules.steps_for(settings.request, situation, examples))
                return self._vocabulary.read(text, situation.facts)
            reply = model.ask(messages, prompt.fragment_schema(self._vocabulary), cancelled)
            messages.append(Message("assistant", answer_in(reply.text)[: LONGEST_REPLY // 4] or "(nothing)"))
            if reply.cut_short:  # its beginning might pass for a whole fragment
                raise BadInput("the reply was cut off at its limit; think and write less")
            return self._vocabulary.read(reply.text, situation.facts)

        for _ in range(1 + (settings.repairs if model else 0)):
            try:
                situation = yield from situation_of(self.ctx)
                return (yield from self.ctx.background(functools.partial(write, situation), message="planning"))
            except BadInput as error:
                problems = error.problems
            self.ctx.events.emit(Noted("rejected", "\n".join(text[: prompt.LONGEST_PAST] for text in problems[:8])))
            messages.append(Message("user", prompt.repair_prompt(settings.request, problems)))
        raise Failed("no_plan", f"no fragment passed the checks: {problems[0][: prompt.LONGEST_PAST]}")

    def _have_approved(self, cancelled: threading.Event) -> Steps[None]:
        approve = self.ctx.dialogue.approve
        if approve and not (yield from self.ctx.background(lambda: approve(cancelled), message="waiting for a yes")):
            raise Failed("not_approved", "nobody said yes to the fragment; --yes runs it without asking")

    def _run(self, fragment: Fragment) -> Steps[Failed | None]:
        for old in self.children:
            release(old)
        steps = fragment.steps
        root = replace(self.scope, on_end=functools.partial(self._watch, steps)).build(fragment.call)
        self.adopt([root])
        for node in root.iterate():
            node.setup(ctx=self.ctx)
        self.ctx.events.emit(Mounted(self.number, tuple(outline(root, self.number))))
        try:
            failure = yield from self.attempt(root)
        except _BrokenPromise as broken:
            failure = broken.failure
            running = [node.call for node in root.iterate() if isinstance(node, Node) and node.status == Status.RUNNING]
            for call in (broken.call, *running, steps):  # the first that the fragment itself names is blamed
                self._undone.note_cut_short(call, failure, steps)
            root.stop()
        else:
            if failure and failure.reason not in _FINAL and not self._undone.first:
                self._undone.note_cut_short(steps, failure, steps)
        return failure or self._undone.first

    def _watch(self, fragment: Call, node: Node) -> None:
        word = node.call.word
        if word.kind == "control" or node.parent is self:
            if word.name == "timeout" and node.failure and node.failure.origin == node.number:
                self._undone.note_cut_short(node.call, node.failure, fragment)
            return
        try:
            arguments = node.call.evaluate(node.read)
        except Failed as failure:  # for which the node itself has failed
            self._undone.note_cut_short(node.call, node.failure or failure, fragment)
            return
        name = arguments.get("object", arguments.get("target"))
        if isinstance(name, str) and name != "person" and word.name not in _TAKE_PLACES:
            self.ctx.dialogue.subject = name
        for promise in node.claimed("leaves" if node.failure else "brings") if node.began else ():
            if not promise.holds(self.ctx):
                broken = node.failure or Failed(promise.reason, f"after {word.name}, {promise.contrary}")
                raise _BrokenPromise(node.call, broken)
        self._undone.note(node, fragment)
