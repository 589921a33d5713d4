"""`--llm rules`: a small grammar for everyday requests. Every word must be understood, or it declines."""

import math
import re
from collections.abc import Mapping
from typing import Any

from bt_stretch.language.dialogue import Situation
from bt_stretch.language.phrases import OPEN_CONTAINERS, Names, NotUnderstood, is_negated, tidy
from bt_stretch.language.questions import read_question
from bt_stretch.perception.words import FIXED, split_colour

NO_LLM = "I am using a few fixed rules, and no language model."
_SURFACES = ("table", "counter", "sofa", "bed", "cabinet", "shelf", "chair", "box")
_ASKING = (
    r"^((can|could|would|will) you |i (want|need|would like) you to |i'd like you to |go and |go (?=get|fetch|find))"
)
_WANTING = r"(?:bring|fetch|get|grab|give|hand|pass) me|hand over|(?:can|could|may) i have|i'd like|i would like"
_BETWEEN = r",? (?:and then|and|then|after that,?) |, (?!or )"
_GESTURES: dict[str, tuple[str, list[Any]]] = {  # what to say, and what to do
    r"(hi|hello|hey|good (morning|afternoon|evening))( there)?": ("Hello!", ["wave"]),
    r"(good ?)?bye": ("Goodbye!", ["wave"]),
    r"thanks|thank you": ("You are welcome.", []),
    r"help|what can you do": (
        "I can bring, pick up, put away and find things, go home, explore, wave, nod, take a picture, and tell you "
        "where something is. Try: bring me the red cup.",
        [],
    ),
    r"quit|exit": ("Goodbye!", ["quit"]),
    r"wave( (at|to) me| hello| goodbye| your (hand|arm))?": ("I will wave.", ["wave"]),
    r"nod( your head)?": ("I will nod.", ["nod_head"]),
    r"shake your head": ("I will shake my head.", ["shake_head"]),
    r"look (away|down)|avert your (gaze|eyes)": ("I will look away.", ["avert_gaze"]),
    r"look around": ("I will look around.", ["look_around"]),
    r"take a (picture|photo)": ("I will take a picture.", ["take_picture"]),
    r"take a (picture|photo) (with|from) (the|your) (gripper|hand|wrist)( camera)?": (
        "I will take a picture.",
        ["take_ee_picture"],
    ),
    r"(stow|retract) (the|your) arm": ("I will stow my arm.", ["stow_arm"]),
    r"(explore|map)( the (house|home|flat|apartment))?": ("I will explore.", ["explore"]),
    r"(go|return|go back) home|go back to (the start|where you started)": ("I will go home.", ["go_home"]),
    r"turn (to the |to your )?left": ("I will turn left.", [{"turn": round(math.pi / 2, 3)}]),
    r"turn (to the |to your )?right": ("I will turn right.", [{"turn": -round(math.pi / 2, 3)}]),
    r"turn (a)?round": ("I will turn around.", [{"turn": round(math.pi, 3)}]),
}
_NO_DRIVING = ("quit", "nod_head", "shake_head", "avert_gaze", "look_around", "take_picture", "take_ee_picture")


def steps_for(request: str, situation: Situation, examples: Mapping[str, list[Any]]) -> list[Any]:
    """`examples` are matched as a whole request or clause, which is how the rules reach a user's own tasks."""
    text = tidy(request)
    known = {tidy(example): steps for example, steps in examples.items()}
    if text in known:
        return known[text]
    if quoted := re.fullmatch(r'\s*say[ :,]+["“]([^"“”]+)["”][\s.!]*', request, re.IGNORECASE):
        return [{"say": quoted[1].replace("$", "$$")}]
    try:
        if is_negated(text):
            raise NotUnderstood("I cannot follow a request with a negation in it, so I will not move.")
        return _Reader(situation, known).read(text)
    except NotUnderstood as error:
        return [{"decline": f"{error} {NO_LLM}".replace("$", "$$")}]


class _Reader:
    def __init__(self, situation: Situation, examples: Mapping[str, list[Any]]) -> None:
        self._examples = examples
        self._names, self._vocabulary = Names(situation.vocabulary), situation.vocabulary
        self._held, self._subject, self._stowed = situation.held, situation.subject, situation.stowed
        self._is_wanted = False  # the held thing is for the person, unless the next clause says where it goes
        self._said: list[str] = []
        self._steps: list[Any] = []

    def read(self, text: str) -> list[Any]:
        try:
            read_question(text, self._vocabulary)
        except NotUnderstood:
            for clause in re.split(_BETWEEN, text):
                clause = re.sub(_ASKING, "", clause)
                if self._is_wanted and "it" not in clause.split():
                    self._hand_over()
                self._clause(clause.removesuffix(" for me"), for_me=clause.endswith(" for me"))
            if self._is_wanted:
                self._hand_over()
        else:
            self._add("Let me look.", {"eqa": {"question": text + "?"}})
        return [*([{"say": " ".join(self._said)}] if self._said else []), *self._steps]

    def _add(self, said: str, *steps: Any) -> None:
        if not self._stowed and any(step not in _NO_DRIVING for step in steps):
            self._steps += [] if steps[0] in ("stow_arm", "wave") else ["stow_arm"]
            self._stowed = True
        self._said.append(said)
        self._steps += steps

    def _clause(self, text: str, for_me: bool) -> None:
        """With getting a thing, "for me" says who is to have it. Elsewhere it is a courtesy."""
        if text in self._examples:
            self._steps += self._examples[text]
            self._subject = None
        elif gesture := next((found for pattern, found in _GESTURES.items() if re.fullmatch(pattern, text)), None):
            self._add(gesture[0], *gesture[1])
        elif found := re.fullmatch(r"say (hello|hi|goodbye|good morning|good night|thank you|yes)", text):
            self._steps.append({"say": f"{found[1].capitalize()}."})
        elif found := re.fullmatch(
            r"(?:bring|give|hand|pass|carry) (.+) (?:to me|over to me|over here|here|over)", text
        ) or re.fullmatch(rf"(?:{_WANTING}) (.+)", text):
            self._hold(found[1])
            self._hand_over()
        elif found := re.fullmatch(r"(?:put|place|set) (.+?) (?:down )?(in|into|on|onto) (.+)", text) or re.fullmatch(
            r"(?:bring|take|move|carry) (.+?) (to) (.+)", text
        ):
            self._place(found[1], found[2], self._names.read(found[3]))
        elif found := re.fullmatch(r"(?:fetch|bring|get|grab) (.+)" if for_me else r"fetch (.+)", text):
            self._hold(found[1])
            self._is_wanted = True
        elif found := re.fullmatch(r"pick (.+) up", text) or re.fullmatch(
            r"(?:pick up|grab|take|get|grasp) (.+)", text
        ):
            if for_me and not text.startswith("pick"):
                raise NotUnderstood("I do not know whether to bring that to you, or to hold it for you.")
            self._hold(found[1], announce_held=not for_me)
            self._is_wanted |= for_me
        elif re.fullmatch(r"come (here|over here|to me)", text):
            self._visit("person", "I am coming.")
        elif found := re.fullmatch(
            r"(?:find|locate|(?:look|search) for|(?:go|drive|move|walk) (?:over )?to) (.+)", text
        ):
            self._subject = name = self._thing(found[1])
            self._visit(name, f"I will find the {name}.")
        else:
            raise NotUnderstood(f"I do not understand “{text[:60]}”.")

    def _hand_over(self) -> None:
        self._add("I will bring it to you.", "handover")
        self._held = self._subject = None  # nobody means "take it back from me" by a later "it"
        self._is_wanted = False

    def _thing(self, phrase: str) -> str:
        if phrase not in ("it", "that", "this"):
            return self._names.read(phrase)
        if self._subject is None:
            raise NotUnderstood(f"I do not know what you mean by “{phrase}”.")
        return self._subject

    def _hold(self, phrase: str, announce_held: bool = False) -> None:
        movable = self._subject is not None and split_colour(self._subject)[1] not in FIXED
        is_pronoun = phrase in ("it", "that", "this") and not (movable and self._held)
        names = (
            []
            if is_pronoun and self._held is not None
            else list(map(self._thing, re.split(",? or (?:else )?", phrase)))
        )
        if self._held is not None:
            if names and names[0] not in self._held:
                raise NotUnderstood(f"I cannot take the {names[0]} while I am holding something else.")
            if announce_held:
                self._said.append("I am holding it already.")
            return
        for name in (name for name in names if split_colour(name)[1] in FIXED):
            raise NotUnderstood(f"I cannot pick up the {name}.")
        tries = [{"pickup": name} for name in names]
        self._add(f"I will pick up the {', or else the '.join(names)}.", {"fallback": tries} if tries[1:] else tries[0])
        self._held, self._subject = ((), None) if tries[1:] else ((names[0], split_colour(names[0])[1]), names[0])

    def _place(self, phrase: str, preposition: str, receptacle: str) -> None:
        kind = split_colour(receptacle)[1]
        fitting = "in" if kind in OPEN_CONTAINERS else "on" if kind in _SURFACES else ""
        if not fitting or preposition not in (fitting, f"{fitting}to", "to"):
            raise NotUnderstood(f"I cannot put things {preposition} the {receptacle}.")
        self._hold(phrase)
        self._add(f"I will put it {fitting} the {receptacle}.", {"place": receptacle})
        self._held, self._is_wanted = None, False

    def _visit(self, name: str, said: str) -> None:
        self._add(said, {"find": {"target": name, "into": "found"}}, {"go_to": "$found"})
