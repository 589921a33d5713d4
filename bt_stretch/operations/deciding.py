"""The choices after each round of reasoning about a question. The tree `reason` says which is tried when."""

import threading
from functools import partial

import numpy as np

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.language.phrases import with_article
from bt_stretch.memory import belief
from bt_stretch.memory.things import Thing
from bt_stretch.navigation.unseen import LOOKS_TO_PROVE, is_disproved, may_be_imagined
from bt_stretch.navigation.viewpoints import LOOK_AS_METRES, gap_to
from bt_stretch.operations.identifying import may_look_closer, unexplained
from bt_stretch.operations.revisiting import first_stale
from bt_stretch.operations.searching import nearest_of, within_scope
from bt_stretch.questions.inquiry import SURE, Inquiry, Observation, Opening, Verdict
from bt_stretch.telemetry.events import Noted

AFAR = 1.5  # metres from the side of a thing
SPARE_METRES, SPARE_ROUNDS = 30.0, 6  # of the budget, that are kept for checking what the answer rests on
MOST_UNREACHABLE = 3  # places in a row


@behaviour(brings=())
def weigh_evidence(ctx: Context, inquiry: Inquiry, observations: list[Observation]) -> Steps[None]:
    """Ask the reasoner for an answer, or else for the image to go to. If it has neither, the inquiry is over."""
    inquiry.rounds += 1
    inquiry.next = inquiry.decision = None
    inquiry.next_is_doubt = False
    inquiry.openings = {seen.image: seen.borders for seen in observations if seen.borders}
    cancelled = threading.Event()
    try:  # without the memory's lock, which a silent server would hold past a stop
        work = partial(inquiry.reasoner.reason, inquiry, observations, ctx.memory, cancelled)
        inquiry.verdict = yield from ctx.background(work, message="reasoning")
    except Failed as failure:
        inquiry.ended_because = failure.message
        raise
    finally:
        cancelled.set()


@behaviour
def answer_is_sure(ctx: Context, inquiry: Inquiry) -> None:
    """Succeed if the reasoner is sure of its answer."""
    if _verdict(inquiry).confidence < SURE:
        raise Failed("unsure", "the reasoner is not sure")


@behaviour
def choose_doubt(ctx: Context, inquiry: Inquiry) -> None:
    """Choose a closer look at a thing that the answer turns on, if the robot is not sure of it or has seen it only from
    afar. It fails if there is none."""
    verdict = _verdict(inquiry)
    doubts = [*verdict.doubts, *(thing for thing in verdict.things if _needs_closer_look(ctx, thing))]
    doubts = [thing for thing in doubts if may_look_closer(ctx, thing) and thing.id not in inquiry.disproved]
    if not doubts:
        raise Failed("not_needed", "no closer look would help")
    inquiry.next = nearest_of(ctx, doubts)
    inquiry.next_is_doubt, inquiry.decision = True, f"It makes sure of what may be {with_article(inquiry.next.label)}."


@behaviour
def choose_rest_of_search(ctx: Context, inquiry: Inquiry) -> None:
    """A "no" or a count holds only once all has been searched: choose where that goes on, or end the inquiry if too
    much is out of reach. It fails if the answer needs no more searching."""
    verdict, openings = _verdict(inquiry), inquiry.openings
    if not verdict.needs_full_search:
        raise Failed("not_needed", "the answer does not need the whole home")
    if openings:
        richest = max(openings, key=lambda image: _worth(openings[image]))
        _go_to_image(inquiry, verdict.go_to if verdict.go_to in openings else richest)
        inquiry.decision = f"The search is not complete. {inquiry.decision}"
        return
    if inquiry.unseen is None:
        raise Failed("not_needed", "the search is complete")
    inquiry.ended_because = f"I cannot get close to {inquiry.unseen}"
    inquiry.decision = "Too much is out of reach to be sure."


@behaviour(brings=())
def choose_overlooked(ctx: Context, inquiry: Inquiry) -> Steps[None]:
    """Before a "no" or a count, choose a look at the nearest small thing that depth has shown and the detector has not
    named, if it may be what is asked about. It fails if there is none."""
    sought, lumps, pose = _verdict(inquiry).sought, ctx.memory.lumps, ctx.robot.pose
    metres_left, rounds_left = inquiry.odometer_limit - ctx.robot.odometer, inquiry.most_rounds - inquiry.rounds
    if sought is None or metres_left < SPARE_METRES or rounds_left < SPARE_ROUNDS:
        raise Failed("not_needed", "such a look would not change the answer, or would use up the budget")
    unexamined = [lump for lump in lumps.things if lump.id not in lumps.examined]
    waiting = yield from within_scope(ctx, sought, partial(unexplained, ctx, unexamined, sought))
    if not waiting:
        raise Failed("not_needed", "the detector has passed over nothing that may be it")
    inquiry.next = min(waiting, key=lambda lump: pose.distance_to(lump.x, lump.y))
    lumps.examined.add(inquiry.next.id)
    inquiry.next_is_doubt, inquiry.decision = True, "It looks at a small thing that has no name."


@behaviour
def choose_old_sighting(ctx: Context, inquiry: Inquiry) -> None:
    """Choose to look again at the nearest old sighting that the answer rests on. It fails if there is none."""
    inquiry.next = first_stale(ctx, inquiry, _verdict(inquiry))
    if inquiry.next is None:
        raise Failed("not_needed", "every sighting is fresh")
    inquiry.decision = "That rests on an old sighting, so it looks again."


@behaviour
def accept_answer(ctx: Context, inquiry: Inquiry) -> None:
    """Take the reasoner's answer as the robot's, unless it turns on a thing that is still in doubt."""
    verdict = _verdict(inquiry)
    unsure = [thing for thing in verdict.things if thing.confidence < belief.SURE]
    unsure += [thing for thing in verdict.likely_doubts if not is_disproved(thing, ctx.memory, ctx.search)]
    if unsure:
        thing = unsure[0]
        inquiry.ended_because = f"I cannot tell what the {thing.colour} thing at ({thing.x:.1f}, {thing.y:.1f}) is"
        inquiry.decision = "That turns on a thing that is still in doubt."
    else:
        inquiry.confident, inquiry.decision = True, "That is the answer."


@behaviour
def choose_suggestion(ctx: Context, inquiry: Inquiry) -> None:
    """Choose the image that the reasoner wants to go to. If it names none that is new, the inquiry is over."""
    image, cause = _verdict(inquiry).go_to, _verdict(inquiry).lacks or "I know of nowhere else to look"
    if image is None or (image not in inquiry.openings and image in inquiry.superseded):
        inquiry.ended_because, inquiry.decision = cause, "There is nowhere else to look."
    else:
        _go_to_image(inquiry, image)


@behaviour
def next_step(ctx: Context, inquiry: Inquiry) -> str:
    """Note what was chosen, and hold it to the budget. The result is answer, explore or look_again."""
    if inquiry.decision:
        verdict = _verdict(inquiry)
        answered = f"You answered '{verdict.answer}' with confidence {verdict.confidence:g}."
        inquiry.history.append(f"{answered} {inquiry.decision}")
        ctx.events.emit(Noted("reasoning", f"Round {inquiry.rounds}: {verdict.reasoning}\n{inquiry.decision}"))
    if inquiry.next and (cause := _spent_budget(ctx, inquiry)):
        inquiry.next, inquiry.ended_because = None, cause
    if inquiry.next is None:
        return "answer"
    return "explore" if isinstance(inquiry.next, Opening) else "look_again"


def _verdict(inquiry: Inquiry) -> Verdict:
    if inquiry.verdict is None:
        raise Failed("bad_value", "there is no verdict yet; `weigh_evidence` comes first")
    return inquiry.verdict


def _needs_closer_look(ctx: Context, thing: Thing) -> bool:
    instance = ctx.memory.objects.instance_of(thing)
    viewpoints = [seen.viewpoint for seen in instance.belief.sightings if seen.viewpoint] if instance else []
    only_from_afar = bool(viewpoints) and gap_to(thing, np.array(viewpoints)).min() > AFAR
    looks = ctx.search.closer_looks[thing.id]
    is_unproved = may_be_imagined(thing, ctx.memory) and looks < LOOKS_TO_PROVE
    return thing.confidence < belief.SURE or is_unproved or (only_from_afar and not looks)


def _worth(opening: Opening) -> float:
    return opening.square_metres / (opening.metres_away + LOOK_AS_METRES)


def _go_to_image(inquiry: Inquiry, image: int) -> None:
    opening = inquiry.openings.get(image)
    inquiry.next = opening or inquiry.pictures[image]
    if opening and opening.beside:
        inquiry.decision = f"It goes to image {image}, beside: {', '.join(opening.beside)}."
    else:
        inquiry.decision = f"It goes to image {image}."


def _spent_budget(ctx: Context, inquiry: Inquiry) -> str | None:
    if inquiry.rounds >= inquiry.most_rounds:
        return f"I have used all of my {inquiry.most_rounds} rounds"
    if ctx.robot.odometer >= inquiry.odometer_limit:
        return "I have driven as far as I may"
    if inquiry.unreachable >= MOST_UNREACHABLE:
        return "I cannot get to the places where I would look"
    return None
