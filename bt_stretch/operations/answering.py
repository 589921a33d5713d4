"""The steps of embodied question answering. trees/eqa.yaml puts them in order."""

import bisect
import contextlib
import math
import re
from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import Field

from bt_stretch.context import Context
from bt_stretch.engine.behaviours import behaviour, uses
from bt_stretch.engine.ports import Count
from bt_stretch.engine.runtime import Steps
from bt_stretch.errors import Failed
from bt_stretch.language.dialogue import LONGEST_REQUEST, Words
from bt_stretch.language.names import Names
from bt_stretch.language.phrases import NotUnderstood
from bt_stretch.language.questions import Question, read_question
from bt_stretch.memory.voxels import Source
from bt_stretch.navigation.planner import Planner
from bt_stretch.navigation.scope import Scope
from bt_stretch.navigation.search import Search
from bt_stretch.navigation.unseen import is_disproved, left_unseen
from bt_stretch.operations.basics import say
from bt_stretch.operations.driving import by_any_way, require_room_to_move, with_planner
from bt_stretch.operations.looking import keep_picture
from bt_stretch.operations.revisiting import SEARCH_LASTS, pursue
from bt_stretch.operations.searching import scope_for
from bt_stretch.operations.steps import with_memory
from bt_stretch.perception.interfaces import MOST_WANTED
from bt_stretch.perception.words import means, split_colour
from bt_stretch.questions import evidence
from bt_stretch.questions.inquiry import Answer, Inquiry, Observation, Reasoner, Verdict
from bt_stretch.questions.model_reasoner import ModelReasoner
from bt_stretch.questions.observations import most_relevant, observations_of
from bt_stretch.questions.offline_reasoner import OfflineReasoner
from bt_stretch.telemetry.events import Answered, Shown, Warned

MOST_CLOSER_LOOKS = 3  # at one thing, each from another side
LONGEST_KEYWORD = 3  # words
MOST_CLUES, LONGEST_CLUE = 5, 40  # for one picture; characters
SAME_SCENE = 1.0  # metres between the middles of two pictures, within which the newer replaces the older


@uses("encoder")
@behaviour(brings=())
def begin_question(
    ctx: Context, question: Words, rounds: Count, metres: Annotated[float, Field(ge=0)]
) -> Steps[Inquiry]:
    """Choose the reasoner and set the budget. The offline reasoner declines here what it does not understand."""
    model = ctx.dialogue.model
    try:
        reasoner: Reasoner = ModelReasoner(model) if model else OfflineReasoner(understood := _read(ctx, question))
    except NotUnderstood as error:
        ctx.events.emit(Answered(vars(Answer(question, "unknown", False, str(error), "", 0, [], {}, 0, 0))))
        yield from say(ctx, str(error))
        raise Failed("declined", str(error)) from None
    if ctx.perception.encoder is None:
        raise Failed("no_model", "--perception none cannot answer questions")
    looks_count_from = max(ctx.now() - SEARCH_LASTS, ctx.memory.changed_at)
    scope = Scope() if model else scope_for(ctx, in_=understood.room)
    ctx.search = Search(scope, bisect.bisect(ctx.memory.looked_at, looks_count_from), MOST_CLOSER_LOOKS)
    inquiry = Inquiry(question, reasoner, rounds, ctx.now(), ctx.robot.odometer + metres)
    inquiry.cost_before = (model.calls, model.tokens) if model else (0, 0)
    return inquiry


@uses("captioner")
@behaviour(brings=())
def extract_keywords(ctx: Context, question: Words) -> Steps[list[str]]:
    """The things that a question names, by the detector's words and the small model. The detector watches for them."""
    captioner, text = ctx.perception.captioner, question.lower()
    keywords = [word for word in ctx.perception.vocabulary if re.search(rf"\b{re.escape(word)}(e?s)?\b", text)]
    with contextlib.suppress(NotUnderstood):
        understood = _read(ctx, question)
        keywords = [name for name in (understood.target, understood.other) if name]
    listed = (yield from with_memory(ctx, partial(captioner.keywords, question), "reading")) if captioner else []
    # A small model makes things up, and repeats the question.
    in_question = [word for word in listed if word in text and len(word.split()) <= LONGEST_KEYWORD]
    keywords += [word for word in in_question if not any(word in known for known in keywords)]
    for keyword in keywords[:MOST_WANTED]:
        if not _is_watched_for(ctx, keyword):  # the detector had no such word in its earlier looks
            ctx.search = Search(ctx.search.scope, len(ctx.memory.viewpoints), MOST_CLOSER_LOOKS)
        ctx.perception.watch_for(keyword)
    return keywords[:MOST_WANTED] or [question]


def _read(ctx: Context, question: str) -> Question:
    vocabulary = (*ctx.perception.vocabulary, *(thing.label for thing in ctx.memory.objects.things()))
    places = ctx.memory.places
    return read_question(question, Names(vocabulary, (*places.rooms, *places.spots)), ctx.dialogue.subject)


def _is_watched_for(ctx: Context, name: str) -> bool:
    return any(means(split_colour(name)[1], word) for word in ctx.perception.vocabulary)


@behaviour
def has_looked_around(ctx: Context, lately: bool = False) -> None:
    """Succeed if the robot has ever looked all around; with `lately`, within the present search."""
    if not ctx.memory.viewpoints[ctx.search.began if lately else 0 :]:
        raise Failed("not_looked", "the robot has not looked around")


@uses("detector", "captioner")
@behaviour(brings=())
def list_clues(ctx: Context) -> Steps[None]:
    """Have the small vision-language model list the objects in each newly kept picture, beside the detector's names.
    It does so only for a language model to read."""
    captioner = ctx.perception.captioner
    if captioner and ctx.dialogue.model:  # it takes seconds a picture, and only a language model can read much from it

        def list_in(source: Source) -> None:
            names = captioner.list_objects([source.frame()])[0]
            clues = [name[:LONGEST_CLUE] for name in names[:MOST_CLUES]]
            source.listed.extend(clues or [""])  # never left empty, so that it is not asked again

        for source in (source for source in ctx.memory.voxels.sources if not source.listed):
            yield from with_memory(ctx, partial(list_in, source), "listing objects", 0.3)


@uses("encoder")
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
        newer = (new for new in retaken if math.dist(new.centre, old.centre) < SAME_SCENE)
        return old.number in inquiry.superseded or ((old.time or 0.0) < inquiry.began and any(newer))

    def mark(planner: Planner) -> list[Observation]:
        require_room_to_move(planner)  # or having no opening would pass for a finished search
        inquiry.pictures = {source.number: source for source in (*ctx.memory.voxels.sources, *retaken)}
        if not inquiry.pictures:
            raise Failed("no_depth", "the head camera has given no usable picture")
        current = (n for n in images if n in inquiry.pictures and not is_outdated(inquiry.pictures[n]))
        inquiry.relevant = [*(source.number for source in retaken), *current][: len(images)]
        inquiry.rooms, inquiry.scope = ctx.memory.survey(), ctx.search.scope
        inquiry.unseen = left_unseen(planner, ctx.memory, ctx.search)
        things = ctx.memory.objects.things()
        inquiry.disproved = {thing.id for thing in things if is_disproved(thing, ctx.memory, ctx.search)}
        return observations_of(list(inquiry.pictures.values()), inquiry.relevant, planner, ctx.memory, ctx.search, now)

    marked: list[Observation] = []

    def with_an_opening(planner: Planner) -> list[Observation] | None:
        marked[:] = mark(planner)
        return marked if any(observation.borders for observation in marked) else None

    yield from by_any_way(ctx, with_an_opening)
    return marked


@behaviour
def is_settled(ctx: Context, inquiry: Inquiry) -> None:
    """Succeed if the answer is sure, or there is no use or no budget for another round."""
    if not (inquiry.confident or inquiry.ended_because):
        raise Failed("unsettled", "the answer is not sure yet")


@uses("detector")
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
        return items, jpegs, evidence.extent_of_search(planner, ctx.memory, ctx.search), troubles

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
