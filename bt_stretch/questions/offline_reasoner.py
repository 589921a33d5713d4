"""Answers from the scene graph, without a language model."""

import itertools
import threading
from collections.abc import Sequence
from dataclasses import replace

from bt_stretch.language.phrases import with_article
from bt_stretch.language.questions import Question
from bt_stretch.memory.belief import LIKELY, POSSIBLE, SURE
from bt_stretch.memory.memory import Memory
from bt_stretch.memory.objects import Objects
from bt_stretch.memory.relations import gap_between, is_on_floor, place_in_words, relations_of
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.scope import NEAR, Scope
from bt_stretch.perception.words import FIXED, split_colour
from bt_stretch.questions.inquiry import LOOK, Inquiry, Observation, Verdict
from bt_stretch.questions.rooms import likelihood

_NONE = {"exists": "no", "count": "0", "colour": "none", "where": "nowhere", "room": "none", "contents": "nothing"}
_GLIMPSED = 30.0  # how much a far sighting of the very thing outweighs the average place
_MISSED_FROM_AFAR = 0.05  # how likely furniture is in space that has been seen from afar without it


class OfflineReasoner:
    def __init__(self, question: Question) -> None:
        self._question = question

    def reason(
        self, inquiry: Inquiry, observations: Sequence[Observation], memory: Memory, cancelled: threading.Event
    ) -> Verdict:
        question, objects = self._question, memory.objects
        certain = [
            thing for thing in objects.things() if thing.confidence >= SURE and thing.id not in inquiry.disproved
        ]
        named = [thing for thing in certain if question.target is None or thing.is_called(question.target)]
        rooms, mark = inquiry.rooms, memory.places.spot(inquiry.scope.spot)
        known = {thing.label for thing in objects.things()}
        if rooms is None or (inquiry.scope.room and not rooms.surely_called(inquiry.scope.room)):
            return self._exploring(f"I am not sure that I have found the {question.room}", observations, known)

        def is_there(thing: Thing) -> bool:
            return inquiry.scope.covers_in(thing.x, thing.y, rooms, mark)

        named = list(filter(is_there, named))
        placed = {thing: _place_of(thing, question, objects) for thing in named}
        found = sorted(
            (thing for thing in named if placed[thing] is not None),
            key=lambda thing: memory.viewpoints[-1].distance_to(thing.x, thing.y) if memory.viewpoints else 0.0,
        )
        if not found:
            verdict = self._absence(tuple(named) if question.target else ())
        elif question.kind == "room":
            room = rooms.at(found[0].x, found[0].y)
            if room is None or not room.is_sure:
                return self._exploring(f"I cannot tell which room the {found[0].label} is in", observations, known)
            verdict = _in_room(found, room.name)
        else:
            verdict = self._presence(found, objects)
            verdict = replace(verdict, things=tuple(dict.fromkeys((*verdict.things, *(placed[found[0]] or ())))))
        if verdict.needs_full_search:  # one sure thing settles any other answer
            doubts = tuple(filter(is_there, self._doubts(named, objects, POSSIBLE)))
            likely = tuple(filter(is_there, self._doubts(named, objects, LIKELY)))
            sought = replace(inquiry.scope, target=question.target or "", near=question.other or "")
            verdict = replace(verdict, doubts=doubts, likely_doubts=likely, sought=sought)
        return replace(verdict, go_to=self._choose(observations, known))

    def _exploring(self, lacks: str, observations: Sequence[Observation], known: set[str]) -> Verdict:
        """No answer until more of the map shows what kind of room that is."""
        return Verdict("unknown", "", f"{lacks}.", 0.0, go_to=self._choose(observations, known), lacks=lacks)

    def _doubts(self, named: list[Thing], objects: Objects, least: float) -> list[Thing]:
        """What may be the thing that is asked about, or may be the place that is asked about and lies by one."""
        question = self._question
        doubts = objects.doubts(question.target, least) if question.target else []
        if question.other:
            doubts = [thing for thing in doubts if Scope(near=question.other).is_by_landmarks(thing, objects)]
        for place in objects.doubts(question.other, least) if question.other else ():
            if question.target is None or any(gap_between(place, thing) < NEAR for thing in named):
                doubts.append(place)
        return doubts

    def _choose(self, observations: Sequence[Observation], known: set[str]) -> int | None:
        """The image whose opening is likeliest to hold what is asked about, for the drive."""
        labels = [split_colour(name)[1] for name in (self._question.target, self._question.other) if name]

        def promise(observation: Observation) -> float:
            opening = observation.borders
            assert opening
            odds = max((likelihood(label, opening.beside) for label in labels), default=1.0)
            odds += sum(_GLIMPSED / (1 + opening.beside[n]) for n in labels if n in opening.beside and n not in known)
            would_have_been_seen = not opening.unexplored and labels and labels[0] in FIXED
            discount = _MISSED_FROM_AFAR if would_have_been_seen else 1.0
            return odds * opening.square_metres * discount / (opening.metres_away + LOOK)

        best = max((observation for observation in observations if observation.borders), key=promise, default=None)
        return best.image if best else None

    def _absence(self, elsewhere: tuple[Thing, ...]) -> Verdict:
        question = self._question
        short = _NONE[question.kind]
        what = (f"no {question.target}" if question.target else "nothing") + question.place
        sentence = f"I searched everywhere that I can reach, and found {what}."
        if short == "no":
            sentence = f"No. {sentence}"
        return Verdict(short, sentence, f"So far I have seen {what}.", 1.0, needs_full_search=True, things=elsewhere)

    def _presence(self, found: list[Thing], objects: Objects) -> Verdict:
        question, first = self._question, found[0]
        where = place_in_words(first, objects)
        reasoning = f"I have seen {', '.join(f'{_named(t)} at ({t.x:.1f}, {t.y:.1f})' for t in found)}."
        more = _how_many(found)
        if question.kind == "count":
            sentence = f"I counted {len(found)}{question.place}."
            return Verdict(str(len(found)), sentence, reasoning, 1.0, needs_full_search=True, things=tuple(found))
        if question.kind == "contents":
            names = ", ".join(sorted({f"{thing.colour} {thing.label}" for thing in found}))
            sentence = f"I found this{question.place}: {names}."
            return Verdict(names, sentence, reasoning, 1.0, needs_full_search=True, things=tuple(found))
        if question.kind == "colour":
            one_each = {thing.colour: thing for thing in reversed(found)}
            colours = " and ".join(sorted(one_each))
            sentence = f"The {first.label} is {colours}." if len(one_each) == 1 else f"They are {colours}."
            return Verdict(colours, (more + " " + sentence).strip(), reasoning, 1.0, things=tuple(one_each.values()))
        if question.kind == "where":
            supports = (other for relation, other in relations_of(first, objects) if relation != "near")
            sentence = f"The {first.colour} {first.label} is {where}.{more}"
            return Verdict(where, sentence, reasoning, 1.0, things=(first, *itertools.islice(supports, 1)))
        sentence = f"Yes, there is {_named(first)}{question.place or f' {where}'}."
        return Verdict("yes", sentence, reasoning, 1.0, things=(first,))


def _in_room(found: list[Thing], room: str) -> Verdict:
    first = found[0]
    sentence = f"The {first.colour} {first.label} is in the {room}.{_how_many(found)}"
    return Verdict(room, sentence, f"I have seen it at ({first.x:.1f}, {first.y:.1f}).", 1.0, things=(first,))


def _how_many(found: list[Thing]) -> str:
    """A sentence to add to an answer that is about only the first of them."""
    return f" I have seen {len(found)} of them." if len(found) > 1 else ""


def _named(thing: Thing) -> str:
    return with_article(f"{thing.colour} {thing.label}")


def _place_of(thing: Thing, question: Question, objects: Objects) -> tuple[Thing, ...] | None:
    """What it is on, in or near, as the question asks; None if it is not."""
    if question.other is None:
        return () if question.relation is None or is_on_floor(thing, objects) else None
    for relation, other in relations_of(thing, objects, NEAR):
        if other.is_called(question.other) and question.relation in (relation, "near"):
            return (other,)
    return None
