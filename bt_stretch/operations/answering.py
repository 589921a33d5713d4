"""The steps of embodied question answering. trees/eqa.yaml puts them in order."""

import bisect
import contextlib
import math
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour
from bt_stretch.engine.ports import Count
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.language.dialogue import LONGEST_REQUEST, Words
from bt_stretch.language.phrases import NotUnderstood
from bt_stretch.language.questions import read_question
from bt_stretch.memory.voxels import Source
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.viewpoints import CloseSight, frontier_leads
from bt_stretch.operations.basics import say
from bt_stretch.operations.driving import with_planner
from bt_stretch.operations.looking import keep_picture
from bt_stretch.operations.revisiting import SEARCH_LASTS, first_stale, pursue
from bt_stretch.operations.steps import with_memory
from bt_stretch.perception.interfaces import MOST_WANTED
from bt_stretch.questions import evidence
from bt_stretch.questions.inquiry import SURE, Answer, Inquiry, Observation, Opening, Reasoner, Verdict
from bt_stretch.questions.model_reasoner import ModelReasoner
from bt_stretch.questions.observations import most_relevant, observations_of
from bt_stretch.questions.offline_reasoner import OfflineReasoner
from bt_stretch.telemetry.events import Answered, Noted, Shown, Warned

MOST_UNREACHABLE = 3
MOST_UNSEARCHED = 0.1  # the share of the map that "no" or a count may leave out


@behaviour(brings=())
def begin_question(
    ctx: Context, question: Words, rounds: Count, metres: Annotated[float, Field(ge=0)]
) -> Steps[Inquiry]:
    """Choose the reasoner and set the budget. The offline reasoner declines here what it does not understand."""
    model = ctx.dialogue.model
    try:
        vocabulary = (*ctx.perception.vocabulary, *(thing.label for thing in ctx.memory.objects.things()))
        reasoner: Reasoner = ModelReasoner(model) if model else OfflineReasoner(read_question(question, vocabulary))
    except NotUnderstood as error:
        ctx.events.emit(Answered(vars(Answer(question, "unknown", False, str(error), "", 0, [], {}, 0, 0))))
        yield from say(ctx, str(error))
        raise Failed("declined", str(error)) from None
    if ctx.perception.encoder is None:
        raise Failed("no_model", "--perception none cannot answer questions")
    ctx.memory.search_began = bisect.bisect(ctx.memory.looked_at, max(ctx.now() - SEARCH_LASTS, ctx.memory.changed_at))
    ctx.memory.dead_ends.clear()  # whoever stood in the way may have left
    inquiry = Inquiry(question, reasoner, rounds, ctx.now(), ctx.robot.odometer + metres)
    inquiry.cost_before = (model.calls, model.tokens) if model else (0, 0)
    return inquiry


@behaviour(brings=())
def extract_keywords(ctx: Context, question: Words) -> Steps[list[str]]:
    """The things that a question names, by the detector's words and the small model. The detector watches for them."""
    captioner, text = ctx.perception.captioner, question.lower()
    keywords = [word for word in ctx.perception.vocabulary if re.search(rf"\b{re.escape(word)}(e?s)?\b", text)]
    with contextlib.suppress(NotUnderstood):
        understood = read_question(question, ctx.perception.vocabulary)
        keywords = [name for name in (understood.target, understood.other) if name]
    listed = (yield from with_memory(ctx, partial(captioner.keywords, question), "reading")) if captioner else []
    # A small model makes things up, and repeats the question.
    keywords += [
        word for word in listed if word in text and len(word.split()) <= 3 and not any(word in k for k in keywords)
    ]
    for keyword in keywords[:MOST_WANTED]:
        ctx.perception.watch_for(keyword)
    return keywords[:MOST_WANTED] or [question]


@behaviour
def has_looked_around(ctx: Context, lately: bool = False) -> None:
    """Succeed if the robot has ever looked all around; with `lately`, within the present search."""
    if not ctx.memory.viewpoints[ctx.memory.search_began if lately else 0 :]:
        raise Failed("not_looked", "the robot has not looked around")


@behaviour(brings=())
def list_clues(ctx: Context) -> Steps[None]:
    """Have the small vision-language model list the objects in each newly kept picture, beside the detector's names."""
    captioner = ctx.perception.captioner
    if captioner and ctx.perception.detector.pretrained:  # the stand-in would only repeat its detector

        def list_in(source: Source) -> None:
            source.listed.extend([name[:40] for name in captioner.list_objects([source.frame()])[0][:5]] or [""])

        for source in (source for source in ctx.memory.voxels.sources if not source.listed):
            yield from with_memory(ctx, partial(list_in, source), "listing objects", 0.3)


@behaviour(brings=())
def retrieve_images(
    ctx: Context, keywords: list[str], count: Annotated[int, Field(ge=1, le=20)] = 6
) -> Steps[list[int]]:
    """The numbers of the kept pictures that look most like the keywords."""
    encoder = ctx.perception.encoder
    if encoder is None or not keywords:
        return []
    return (yield from with_memory(ctx, lambda: most_relevant(ctx.memory, encoder, keywords, count), "recalling"))


@behaviour(brings=())
def mark_observations(ctx: Context, inquiry: Inquiry, images: list[int]) -> Steps[list[Observation]]:
    """Describe each kept picture: its clues, whether it is among `images`, and what unsearched space it borders."""
    now, retaken = ctx.now(), inquiry.retaken[-len(images) :]

    def is_outdated(old: Source) -> bool:
        newer = (new for new in retaken if math.dist(new.centre, old.centre) < 1.0)
        return old.number in inquiry.superseded or ((old.time or 0.0) < inquiry.began and any(newer))

    def mark(planner: Planner) -> list[Observation]:
        if not len(planner.places()[0]):  # no opening would pass for a finished search
            raise Failed("boxed_in", "the robot has no room to turn or to drive")
        inquiry.pictures = {source.number: source for source in (*ctx.memory.voxels.sources, *retaken)}
        if not inquiry.pictures:
            raise Failed("no_depth", "the head camera has given no usable picture")
        current = (n for n in images if n in inquiry.pictures and not is_outdated(inquiry.pictures[n]))
        inquiry.relevant = [*(source.number for source in retaken), *current][: len(images)]
        inquiry.unsearched = CloseSight(planner.grid, ctx.memory).unsearched_share
        inquiry.is_shut_out = bool(ctx.memory.dead_ends and frontier_leads(planner, replace(ctx.memory, dead_ends=[])))
        return observations_of(list(inquiry.pictures.values()), inquiry.relevant, planner, ctx.memory, now)

    return with_planner(ctx, mark)


@behaviour(brings=())
def reason(ctx: Context, inquiry: Inquiry, observations: list[Observation]) -> Steps[str]:
    """Ask the reasoner for an answer, or else for the image to go to. "No" and counts wait for the whole search, and
    old sightings for a second look, however sure it is. The result is the next step: answer, explore or look_again."""
    inquiry.rounds += 1
    cancelled = threading.Event()
    try:  # without the memory's lock, which a silent server would hold past a stop
        work = partial(inquiry.reasoner.reason, inquiry, observations, ctx.memory, cancelled)
        verdict = inquiry.verdict = yield from ctx.background(work, message="reasoning")
    except Failed as failure:
        inquiry.ended_because = failure.message
        return "answer"
    finally:
        cancelled.set()
    step = _decide(ctx, inquiry, verdict, observations)
    inquiry.history.append(f"You answered '{verdict.answer}' with confidence {verdict.confidence:g}. {step}")
    ctx.events.emit(Noted("reasoning", f"Round {inquiry.rounds}: {verdict.reasoning}\n{step}"))
    for spent, cause in (
        (inquiry.rounds >= inquiry.most_rounds, f"I have used all of my {inquiry.most_rounds} rounds"),
        (ctx.robot.odometer >= inquiry.odometer_limit, "I have driven as far as I may"),
        (inquiry.unreachable >= MOST_UNREACHABLE, "I cannot get to the places where I would look"),
    ):
        if spent and inquiry.next:
            inquiry.next, inquiry.ended_because = None, cause
    return "answer" if inquiry.next is None else "explore" if isinstance(inquiry.next, Opening) else "look_again"


def _decide(ctx: Context, inquiry: Inquiry, verdict: Verdict, observations: Sequence[Observation]) -> str:
    openings: dict[int, Opening] = {o.image: o.borders for o in observations if o.borders}
    sure, inquiry.next = verdict.confidence >= SURE, None
    too_much = inquiry.unsearched > MOST_UNSEARCHED
    if sure and verdict.needs_full_search and not openings and (too_much or inquiry.is_shut_out):
        part = f"{inquiry.unsearched:.0%} of what I have mapped" if too_much else "a part that I have not mapped"
        inquiry.ended_because = f"I cannot get close to {part}"
        return "Too much is out of reach to be sure."
    if sure and not (verdict.needs_full_search and openings):
        inquiry.next = first_stale(ctx, inquiry, verdict)
        inquiry.confident = inquiry.next is None
        return "That is the answer." if inquiry.confident else "That rests on an old sighting, so it looks again."
    chosen = verdict.go_to
    if sure and chosen not in openings:
        chosen = max(openings, key=lambda n: openings[n].square_metres / (openings[n].metres_away + 6))
    if chosen is None or (chosen not in openings and chosen in inquiry.superseded):
        inquiry.ended_because = "I know of nowhere else to look"
        return "There is nowhere else to look."
    inquiry.next = openings.get(chosen) or inquiry.pictures[chosen]
    sentences = ["The search is not complete."] if sure else []
    if chosen in openings and openings[chosen].beside:
        sentences.append(f"It goes to image {chosen}, beside: {', '.join(openings[chosen].beside)}.")
    else:
        sentences.append(f"It goes to image {chosen}.")
    return " ".join(sentences)


@behaviour
def is_settled(ctx: Context, inquiry: Inquiry) -> None:
    """Succeed if the answer is sure, or there is no use or no budget for another round."""
    if not (inquiry.confident or inquiry.ended_because):
        raise Failed("unsettled", "the answer is not sure yet")


@behaviour(needs="arm_stowed", brings=())
def go_to_chosen(ctx: Context, inquiry: Inquiry) -> Steps[None]:
    """Drive to what `reason` chose, as far as the budget allows. A place that cannot be reached is not tried again."""
    with contextlib.closing(pursue(ctx, inquiry)) as steps:
        for message in steps:
            if ctx.robot.odometer >= inquiry.odometer_limit:
                return
            yield message


@behaviour(brings=())
def give_answer(ctx: Context, inquiry: Inquiry) -> Steps[Answer]:
    """Say the answer, and save its pictures. If it is not sure, say why instead, and fail with `unsure`."""
    verdict, now, model = inquiry.verdict or Verdict("", "", "", 0.0), ctx.now(), ctx.dialogue.model

    def gather(planner: Planner) -> tuple[list[dict[str, object]], list[bytes], dict[str, object], list[str]]:
        items, jpegs, troubles = [], [], []
        for source, image, shows in evidence.pictures_for(inquiry, ctx.memory):
            try:
                path = keep_picture(image, "evidence")
            except Failed as failure:
                path, troubles = None, [f"the evidence was not saved: {failure.message}"]
            items.append(evidence.described(source, shows, path, now))
            jpegs.append(evidence.as_jpeg(image))
        return items, jpegs, evidence.extent_of_search(planner, ctx.memory), troubles

    items, jpegs, search, troubles = yield from with_planner(ctx, gather)
    calls, tokens = (model.calls - inquiry.cost_before[0], model.tokens - inquiry.cost_before[1]) if model else (0, 0)
    answer = Answer(
        inquiry.question,
        verdict.answer,
        True,
        verdict.sentence,
        verdict.reasoning,
        inquiry.rounds,
        items,
        search,
        calls,
        tokens,
    )
    if not inquiry.confident:
        answer = replace(answer, answer="unknown", confident=False, sentence=f"I do not know: {inquiry.ended_because}.")
    elif verdict.things:
        ctx.dialogue.subject = f"{verdict.things[0].colour} {verdict.things[0].label}"
    for event in (*map(Warned, troubles), Answered(vars(answer))):
        ctx.events.emit(event)
    for number, (item, jpeg) in enumerate(zip(items, jpegs, strict=True), 1):
        ctx.events.emit(Shown(number, evidence.caption(item), jpeg))
    yield from say(ctx, answer.sentence[:LONGEST_REQUEST])
    if not answer.confident:
        raise Failed("unsure", answer.sentence)
    return answer
