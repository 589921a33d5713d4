"""Questions made from the truth of random homes, with their answers spread as evenly as the homes allow."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from bt_stretch.language.phrases import with_article
from bt_stretch.sim.catalogue import KINDS
from bt_stretch.sim.simulation import load_world
from bt_stretch.sim.world import Item, World

SOMETIMES = ("bed", "wardrobe", "cabinet", "fridge", "chair", "plant", "box", "bottle", "block", "apple", "shoe")
ANY_COLOUR = ("sofa", "bed", "cup", "bottle", "block", "apple")
NOT_IN_VOCABULARY = ("saxophone", "vase", "guitar")
MARKED_BY = {"kitchen": "counter", "living room": "sofa", "bedroom": "bed"}  # other rooms are not asked about
NEAR, FAR = 0.5, 1.5  # metres; what lies between is neither, and is not asked
FOR_A_HOME = ("yes", "no", "in", "not in", "related", "unrelated", "count", "room", "colour", "where")


@dataclass(frozen=True)
class Asked:
    kind: str
    about: str
    text: str
    truth: str

    def is_answered_by(self, answer: str) -> bool:
        return answer.lower().partition(",")[0].strip(" .") == self.truth


def balanced_questions(seeds: range, world: str = "random") -> dict[int, list[Asked]]:
    """Each is the candidate whose answer, and then whose subject with that answer, has been used least."""
    dice, used, questions = random.Random(seeds.start), Counter[tuple[str, ...]](), {}
    for seed in seeds:
        candidates, chosen = list(_candidates(load_world(world, seed))), list[Asked]()
        dice.shuffle(candidates)
        for wanted in FOR_A_HOME:
            fitting = [asked for slot, asked in candidates if slot == wanted and asked not in chosen]
            fitting = fitting or [asked for _, asked in candidates if asked not in chosen]
            chosen.append(asked := min(fitting, key=lambda a: (used[a.kind, a.truth], used[a.kind, a.truth, a.about])))
            used.update([(asked.kind, asked.truth), (asked.kind, asked.truth, asked.about)])
        questions[seed] = dice.sample(chosen, len(chosen))
    return questions


def questions_of_presence(seeds: range, each: int, world: str = "random") -> list[tuple[int, Asked]]:
    kinds = {seed: sorted({item.kind for item in load_world(world, seed).items}) for seed in seeds}
    return [(s, _exists(kind, "yes")) for s in seeds for kind in random.Random(s).sample(kinds[s], each)]


def _exists(kind: str, truth: str) -> Asked:
    return Asked("existence", kind, f"Is there {with_article(kind)}?", truth)


def _candidates(world: World) -> Iterator[tuple[str, Asked]]:
    of_kind = {kind: [item for item in world.items if item.kind == kind] for kind in KINDS}
    supports = {item.name: item.kind for item in world.items}
    for kind in SOMETIMES:
        truth = "yes" if of_kind[kind] else "no"
        yield truth, _exists(kind, truth)
    for kind in (*SOMETIMES, "cup", "table"):
        plural = f"{kind}es" if kind.endswith("x") else f"{kind}s"
        yield "count", Asked("count", kind, f"How many {plural} are there?", str(len(of_kind[kind])))
    for kind, (item, *others) in ((kind, items) for kind, items in of_kind.items() if items):
        if kind in ANY_COLOUR and not others:
            yield "colour", Asked("colour", kind, f"What colour is the {kind}?", item.colour)
        if item.movable and not others:
            yield (
                "where",
                Asked("location", kind, f"Where is the {kind}?", f"on the {supports.get(item.on or '', 'floor')}"),
            )
    for name in NOT_IN_VOCABULARY:
        yield "no", _exists(name, "no")
    yield from _about_rooms(world, of_kind)
    present = [kind for kind, items in of_kind.items() if items]
    for small, large in itertools.product(present, present):
        if of_kind[small][0].movable and not of_kind[large][0].movable:
            gap = min(_gap(one, two) for one in of_kind[small] for two in of_kind[large])
            is_on = any(supports.get(item.on or "") == large for item in of_kind[small])
            facts = {"near": gap < NEAR} if not NEAR <= gap <= FAR and not is_on else {}
            facts |= {"on": is_on} if large in ("table", "counter", "cabinet") else {}
            facts |= {"in": False} if large == "basket" else {}
            for relation, holds in facts.items():
                text = f"Is there {with_article(small)} {relation} the {large}?"
                yield ("related" if holds else "unrelated"), Asked("relation", relation, text, "yes" if holds else "no")


def _about_rooms(world: World, of_kind: dict[str, list[Item]]) -> Iterator[tuple[str, Asked]]:
    rooms = {kind: [world.room_at(*item.pose[:2]) for item in items] for kind, items in of_kind.items()}
    marked = [room for room, furniture in MARKED_BY.items() if room in rooms[furniture]]
    for kind in (kind for kind in (*SOMETIMES, "cup", "toy chicken") if kind not in MARKED_BY.values()):
        if len(rooms[kind]) == 1 and (room := rooms[kind][0]) in marked:
            yield "room", Asked("room", kind, f"Which room is the {kind} in?", room)
        for room in marked if rooms[kind] else ():
            is_there, text = room in rooms[kind], f"Is there {with_article(kind)} in the {room}?"
            yield ("in" if is_there else "not in"), Asked("in a room", kind, text, "yes" if is_there else "no")


def _gap(small: Item, large: Item) -> float:
    return float(large.gap_to(small.corners).min())
