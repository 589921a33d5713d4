"""`--llm rules`: a small grammar for everyday requests. Every word must be understood, or it declines."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from bt_stretch.engine.arguments import escaped
from bt_stretch.language.dialogue import Situation
from bt_stretch.language.errands import Errand, is_portable
from bt_stretch.language.names import RELATION, Described, Names
from bt_stretch.language.phrases import NotUnderstood, is_negated, tidy
from bt_stretch.language.questions import read_question
from bt_stretch.memory.places import LONGEST_NAME
from bt_stretch.perception.words import PERSON

NO_LLM = "I am using a few fixed rules, and no language model."
_ASKING = (
    r"^((sorry|excuse me),? (robot,? )?)?(do you think you (can|could) |(can|could|would|will|may) you |you should "
    r"|i (want|need|would like) you to |i'd like you to |let's )?(carefully )?(go (?=get|fetch|find))?"
)
_WANTING = r"(?:bring|fetch|get|grab|give|hand|pass) (?:me|us)|hand over|(?:can|could|may) i have|i'd like|i would like"
_CARRYING, _GOING = "bring|take|move|carry|deliver", "go|drive|move|walk|come|head"
_TO = r"(?:over |back )?(?:to|into|in)"
_BETWEEN = r",? (?:and then|and|then|after that,?) |, (?!or |which |that )"
_NEXT_CLAUSE = (  # in speech, one often begins with no "and"
    r" (?=(?:can|could|would|will) you |go there\b"
    r"|(?:find|take|grab|get|bring|fetch|pick up|look for) (?:the|an?|my|some|me|it)\b)"
)
_OPENER = rf"({_GOING}) {_TO} |there('s| is| are) |i (need|want) (?!you to )|(the|my) "  # what such a clause may follow
STEP = 0.5  # metres, for "move forward"
_PRONOUNS = ("it", "that", "this")
_ALL = r"(?:all (?:of )?(?P<many>.+)|(?:every|each) (?P<one>.+))"
_SECONDS = {"second": 1, "minute": 60}
_GESTURES: dict[str, tuple[str, list[Any]]] = {  # what to say, and what to do
    r"(hi|hello|hey|good (morning|afternoon|evening))( there)?": ("Hello!", ["wave"]),
    r"(good ?)?bye": ("Goodbye!", ["wave"]),
    r"thanks|thank you": ("You are welcome.", []),
    r"help|what can you do": (
        "I can bring, pick up, put away and find things, go to a room or home, follow you, explore, wave, nod, take a "
        "picture, and tell you where something is. Try: bring me the red cup.",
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
    r"patrol( the (house|home|flat|apartment))?": ("I will go round.", ["patrol"]),
    r"turn (a)?round": ("I will turn around.", [{"turn": round(math.pi, 3)}]),
}


def steps_for(request: str, situation: Situation, examples: Mapping[str, list[Any]]) -> list[Any]:
    """`examples` are matched as a whole request or clause, which is how the rules reach a user's own tasks."""
    text = tidy(request)
    known = {tidy(example): steps for example, steps in examples.items()}
    if text in known:
        return known[text]
    if quoted := re.fullmatch(r'\s*say[ :,]+["“]([^"“”]+)["”][\s.!]*', request, re.IGNORECASE):
        return [{"say": escaped(quoted[1])}]
    try:
        if is_negated(text):
            raise NotUnderstood("I cannot follow a request with a negation in it, so I will not move.")
        return _Reader(situation, known).read(text)
    except NotUnderstood as error:
        return [{"decline": escaped(f"{error} {NO_LLM}")}]


def _gesture(text: str) -> tuple[str, list[Any]] | None:
    return next((found for pattern, found in _GESTURES.items() if re.fullmatch(pattern, text)), None)


class _Reader:
    """Each kind of clause has a method, which returns whether the clause is of its kind."""

    def __init__(self, situation: Situation, examples: Mapping[str, list[Any]]) -> None:
        self._examples, self._situation = examples, situation
        self._names = Names(situation.vocabulary, (*situation.rooms, *situation.places))
        self._errand = Errand(situation)
        self._for_me = False  # whether the clause ends so
        self._there: str | None = None  # a place, and a thing, that a statement named and no clause has yet used
        self._scene: Described | None = None
        self._last_kind: Callable[[str], bool] | None = None  # which "and the apple", or "then to the hall", carries on

    def read(self, text: str) -> list[Any]:
        if self._is_question(text):
            self._errand.add("Let me look.", {"eqa": {"question": escaped(text) + "?"}})
        else:
            self._read_commands(text)
        return self._errand.steps

    def _is_question(self, text: str) -> bool:
        try:
            read_question(text, self._names, self._situation.subject)
        except NotUnderstood:
            return False
        return True

    def _read_commands(self, text: str) -> None:
        errand, clauses = self._errand, self._clauses(text)
        if len(clauses) > 1 and self._sets_the_scene(clauses[0]):
            del clauses[0]
        for clause in clauses:
            if errand.is_wanted and "it" not in clause.split():
                if re.match("follow|come", clause):
                    raise NotUnderstood("I do not know whether to hand that over first, or to carry it along.")
                errand.hand_over()
            self._for_me = clause.endswith(" for me")
            self._clause(clause.removesuffix(" for me"))
        if self._scene or self._there:
            raise NotUnderstood("I do not see what the first part of that has to do with the rest.")
        if errand.is_wanted:
            errand.hand_over()

    def _clauses(self, text: str) -> list[str]:
        clauses: list[str] = []
        for part in re.split(_BETWEEN, re.sub(r"^(sorry|excuse me), |\bgo and ", "", text.replace(" 's ", "'s "))):
            clause = re.sub(_ASKING, "", part)
            pieces = re.split(_NEXT_CLAUSE, clause, maxsplit=1) if re.match(_OPENER, clause) else [clause]
            clauses += [re.sub(_ASKING, "", piece) for piece in pieces]
        return clauses

    def _sets_the_scene(self, text: str) -> bool:
        """As in "there is a cup on the table, bring it to me". It says what a later "it" or "there" stands for."""
        if found := re.fullmatch(r"i (?:need|want) you (?:in|at) (.+)", text):
            self._there = self._names.place(found[1])
            return self._there is not None
        if found := re.fullmatch(r"(?:there(?:'s| is)|i (?:need|want)) (.+)", text):
            self._errand.subject = self._scene = self._names.describe(found[1])
        elif found := re.fullmatch(rf"((?:the|my) .+?) is ((?:{RELATION}) .+)", text):
            self._errand.subject = self._scene = self._names.describe(f"{found[1]} {found[2]}")
        return bool(found)

    def _clause(self, text: str) -> None:
        kinds: tuple[Callable[[str], bool], ...] = (
            self._fixed,
            self._nudging,
            self._naming,
            self._following,
            self._all,
            self._giving,
            self._carrying,
            self._putting,
            self._taking,
            self._going,
            self._finding,
            self._inspecting,
        )
        taken = re.fullmatch(r"(?:take|give|get|(?:can|could|may) i have|i'd like|i would like)(?: me| us)? (.+)", text)
        if taken and text not in self._examples and not _gesture(text) and self._names.is_idiom(taken[1]):
            raise NotUnderstood(f"I cannot tell whether “{taken[1][:60]}” is a thing to carry. If it is, say bring.")
        self._last_kind = next((kind for kind in kinds if kind(text)), None)
        if self._last_kind is None:
            raise NotUnderstood(f"I do not understand “{text[:60]}”.")

    def _fixed(self, text: str) -> bool:
        if text in self._examples:
            self._errand.add_as_it_is(self._examples[text])
        elif gesture := _gesture(text):
            self._errand.add(gesture[0], *gesture[1])
        elif found := re.fullmatch(r"say (hello|hi|goodbye|good morning|good night|thank you|yes)", text):
            self._errand.add_as_it_is([{"say": f"{found[1].capitalize()}."}])
        else:
            return False
        return True

    def _nudging(self, text: str) -> bool:
        found = re.fullmatch(r"(?:turn|rotate) (?:to the |to your )?(left|right) (?:by )?([0-9]{1,3}) degrees", text)
        if found and int(found[2]) <= 360:
            angle = math.radians(int(found[2])) * (1 if found[1] == "left" else -1)
            self._errand.add(f"I will turn {found[1]}.", {"turn": round(angle, 3)})
            return True
        if found := re.fullmatch(r"(?:go|move|drive|step) (forward|backward)s?(?: a (?:little|bit|little bit))?", text):
            self._errand.add(f"I will move {found[1]} a little.", {"drive": STEP if found[1] == "forward" else -STEP})
            return True
        return False

    def _naming(self, text: str) -> bool:
        found = re.fullmatch(
            r"(?:call|name|remember(?=.* as )) this (?:place|spot) (?:as )?(?:the |my )?([a-z][\w' -]*)", text
        )
        if found and len(found[1]) <= LONGEST_NAME:
            self._errand.add(f"I will remember this place as the {found[1]}.", {"name_place": found[1]})
            return True
        return False

    def _following(self, text: str) -> bool:
        whom = r"(?:follow|come with|come after|stay with) (?:me|us|(?:the|this|that) (?:person|man|woman|guy))"
        found = re.fullmatch(rf"{whom}(?: for ([1-9][0-9]?) (second|minute)s?)?", text)
        if found:
            step = {"follow": {"seconds": int(found[1]) * _SECONDS[found[2]]}} if found[1] else "follow"
            self._errand.add("I will follow.", step)
        return bool(found)

    def _all(self, text: str) -> bool:
        if found := re.fullmatch(rf"(?:put|place|tidy|move) {_ALL} (?:away )?(in|into|on|onto) (.+)", text):
            self._errand.tidy(self._each(found), found[3], self._names.describe(found[4]))
        elif found := re.fullmatch(rf"(?:{_WANTING}|fetch) {_ALL}", text):
            self._errand.bring_all(self._each(found))
        elif found := re.fullmatch(rf"(?:find|locate|count|(?:look|search) for) {_ALL}", text):
            self._errand.find_all(self._each(found))
        return bool(found)

    def _giving(self, text: str) -> bool:
        to_me = r"(?:bring|give|hand|pass|carry) (.+?) (?:back )?(?:to me|to us|over to me|over here|here|over)"
        if found := re.fullmatch(rf"{to_me}(?: in (.+))?", text):
            where = self._names.place(found[2]) if found[2] else ""
            if where is None:
                return False
            self._hold(found[1])
            self._errand.hand_over(where)
        elif found := re.fullmatch(rf"(?:{_WANTING}) (.+)", text):
            self._hold(found[1])
            self._errand.hand_over()
        elif self._last_kind == self._giving and (found := re.fullmatch(r"(?:the|an?|my|some) .+", text)):
            self._hold(text)
            self._errand.hand_over()
        return bool(found)

    def _carrying(self, text: str) -> bool:
        found = re.fullmatch(rf"(?:{_CARRYING}) (.+?) (?<!next )(?<!close )(?:back |over )?(to|into|onto) (.+)", text)
        if not found:  # "the cup on the table" says where it is, but "it on the table" can only say where it goes
            found = re.fullmatch(rf"(?:{_CARRYING}) (it) (in|on) (.+)", text)
        if found:
            self._move(found[1], found[2], found[3])
        return bool(found)

    def _putting(self, text: str) -> bool:
        if found := re.fullmatch(r"(?:put|set) (it|this|that) down", text):
            self._hold_to_put(found[1])
            self._errand.set_down()
        elif found := re.fullmatch(r"(?:put|place|set|leave) (.+?) (?:down )?(?<! is )(in|into|on|onto) (.+)", text):
            is_plain = self._errand.held is not None or (
                text.startswith("set") and self._names.is_known(found[1].split()[-1])
            )
            if text.startswith(("leave", "set")) and not is_plain:  # "leave my phone on the table" means hands off
                return False
            self._move(found[1], found[2], found[3])
        return bool(found)

    def _taking(self, text: str) -> bool:
        """With getting a thing, "for me" says who is to have it. Elsewhere it is a courtesy."""
        for_me = self._for_me
        bringing = (
            r"(?:fetch|bring|get|grab) (?P<what>.+)"
            if for_me
            else rf"(?:fetch|bring(?!.* (?!from )({RELATION}) )) (?P<what>.+)"
        )
        if found := re.fullmatch(bringing, text):
            self._hold(found["what"])
            self._errand.is_wanted = True
        elif found := re.fullmatch(r"pick (.+) up", text) or re.fullmatch(
            r"(?:pick up|grab|take|get|grasp) (.+)", text
        ):
            if for_me and not text.startswith("pick"):
                raise NotUnderstood("I do not know whether to bring that to you, or to hold it for you.")
            if text.startswith("take") and re.search(r"(?<! is)(?<! are) (on|in) ", text) and " from " not in text:
                raise NotUnderstood("I do not know whether that says where it is, or where to take it.")
            if self._errand.held is not None and not for_me:
                self._errand.add("I am holding it already.")
            self._hold(found[1])
            self._errand.is_wanted |= for_me
        return bool(found)

    def _going(self, text: str) -> bool:
        if re.fullmatch(r"come (here|over here|to me)", text):
            self._errand.come()
            return True
        verb = rf"(?:(?:{_GOING}|return) {_TO}|enter|reach)"
        if self._last_kind == self._going:  # "go to the kitchen, then to the hall"
            verb = f"(?:{verb}|{_TO})"
        found = re.fullmatch(rf"{verb} (.+)", text)
        place = self._names.place(found[1]) if found else None
        if text == "go there":
            place = self._there
        if place:
            self._errand.go_to(place)
            if place == self._there:
                self._there = None
            return True
        nearing = rf"(?:{_GOING}) (?:over |back )?(?:to|near|next to|close to|up to|towards?)|approach|get close to"
        if found := re.fullmatch(rf"(?:{nearing}) (.+)", text):
            self._errand.visit(self._thing(found[1]))
        return bool(found)

    def _finding(self, text: str) -> bool:
        if found := re.fullmatch(r"(?:search|look) (?:in )?(.+?) for (.+)", text):
            self._errand.visit(self._names.describe(f"{found[2]} in {found[1]}"))
        elif found := re.fullmatch(r"(?:find(?: me)?|locate|(?:look|search) for) (.+)", text):
            self._errand.visit(self._thing(found[1]))
        elif found := re.fullmatch(r"look at (.+)", text):
            self._errand.look_at(Described(PERSON) if found[1] == "me" else self._thing(found[1]))
        return bool(found)

    def _inspecting(self, text: str) -> bool:
        if found := re.fullmatch(r"inspect (.+)", text):
            if place := self._names.place(found[1]):
                self._errand.inspect_place(place)
            else:
                self._errand.inspect(self._thing(found[1]))
        elif found := re.fullmatch(r"(?:check|see|find out) (?:if|whether) (.+?) (is|are) (.+)", text):
            self._errand.ask(f"{found[2]} {found[1]} {found[3]}", self._names)
        return bool(found)

    def _each(self, found: re.Match[str]) -> Described:
        if found["many"]:
            return self._names.describe(found["many"], plural=True)
        return self._names.describe(f"the {found['one']}")

    def _thing(self, phrase: str) -> Described:
        thing = self._errand.subject if phrase in _PRONOUNS else self._names.describe(phrase)
        if thing is None:
            raise NotUnderstood(f"I do not know what you mean by “{phrase}”.")
        if self._scene and thing in (self._scene, Described(self._scene.name)):
            thing, self._scene = self._scene, None
        return thing

    def _hold(self, phrase: str) -> None:
        errand = self._errand
        is_about_a_load = errand.subject is not None and is_portable(errand.subject.name)
        is_about_another = is_about_a_load and (errand.held or errand.subject != errand.first_subject)
        if phrase in _PRONOUNS and errand.held is not None and not is_about_another:
            return  # it is what the gripper holds, whatever that is called
        choices = re.split(",? or (?:else )?", phrase)
        if choices[1:] and re.search(rf" ({RELATION}) ", phrase):
            raise NotUnderstood("I do not know which of those is where.")
        errand.hold([self._thing(choice) for choice in choices])

    def _hold_to_put(self, phrase: str) -> None:
        """To put "it" somewhere is about the load, whatever an earlier request spoke of."""
        errand = self._errand
        is_the_load = phrase in _PRONOUNS and errand.held is not None and errand.subject == errand.first_subject
        if not is_the_load:
            self._hold(phrase)

    def _move(self, phrase: str, preposition: str, destination: str) -> None:
        if (place := self._names.place(destination)) and not preposition.startswith("on"):
            self._hold(phrase)
            self._errand.deliver(place)
            return
        receptacle = self._thing(destination)  # first, since the load becomes what "it" stands for
        is_in_a_thing = receptacle.in_ and not self._names.place(receptacle.in_)
        if receptacle.on or is_in_a_thing:  # as in "put the cup on the table in the basket"
            raise NotUnderstood("I do not know which of those says where it is, and which where it goes.")
        self._hold_to_put(phrase)
        self._errand.place(preposition, receptacle)
