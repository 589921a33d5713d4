"""The fragment that the offline rules build, clause by clause, with what the robot will hold and where it will be."""

from dataclasses import replace
from typing import Any

from bt_stretch.engine.arguments import escaped
from bt_stretch.language.dialogue import Situation
from bt_stretch.language.names import Described, Names, plural_of
from bt_stretch.language.phrases import OPEN_CONTAINERS, NotUnderstood
from bt_stretch.language.questions import read_question
from bt_stretch.perception.words import FIXED, PERSON, general_name, split_colour

_SURFACES = ("table", "counter", "sofa", "bed", "cabinet", "shelf", "chair", "box", "nightstand")
_POURED = ("water", "tea", "coffee", "wine", "juice", "soup")
_NO_DRIVING = ("quit", "nod_head", "shake_head", "avert_gaze", "look_around", "take_picture", "take_ee_picture")


class Errand:
    def __init__(self, situation: Situation) -> None:
        self.held, self._stowed = situation.held, situation.stowed
        self.subject = Described(situation.subject) if situation.subject else None  # what "it" stands for
        self.first_subject = self.subject  # from an earlier request
        self.is_wanted = False  # the held thing is for the person, unless the next clause says where it goes
        self._replaced = situation.replaced
        self._found: Described | None = None  # what the variable `found` holds
        self._room = ""  # that an earlier clause went to
        self._said: list[str] = []
        self._steps: list[Any] = []

    @property
    def steps(self) -> list[Any]:
        announcement = [{"say": escaped(" ".join(self._said))}] if self._said else []
        return [*announcement, *self._steps]

    def add(self, said: str, *steps: Any) -> None:
        for word in (step if isinstance(step, str) else next(iter(step)) for step in steps):
            if word in self._replaced:
                raise NotUnderstood(f"That needs the built-in `{word}`, and you have a node of your own by that name.")
            if word in ("go_home", "explore", "follow"):
                self._room = ""
        if not self._stowed and any(step not in _NO_DRIVING for step in steps):
            if steps[0] not in ("stow_arm", "wave"):
                self._steps.append("stow_arm")
            self._stowed = True
        if said:
            self._said.append(said)
        self._steps += steps

    def add_as_it_is(self, steps: list[Any]) -> None:
        self._steps += steps
        self.subject = self._found = None

    def go_to(self, place: str) -> None:
        self.add(f"I will go to the {place}.", {"go_to": escaped(place)})
        self._room = place

    def visit(self, thing: Described) -> None:
        thing = self._here(thing)
        self.add(f"I will find the {thing}.", *self._finding(thing), {"go_to": "$found"})
        self.subject = thing

    def come(self) -> None:
        """To a person in any room, who does not become what "it" stands for."""
        self.add("I am coming.", *self._finding(Described(PERSON)), {"go_to": "$found"})

    def look_at(self, thing: Described) -> None:
        self.add(f"I will look at the {thing}.", *self._finding(self._here(thing)), {"look_at": "$found"})
        self.subject = thing

    def inspect(self, thing: Described) -> None:
        self.visit(thing)
        self.add("I will take a picture of it.", {"look_at": "$found"}, "take_picture")

    def inspect_place(self, place: str) -> None:
        self.add(f"I will look for what has changed in the {place}.", {"patrol": {"places": [escaped(place)]}})
        self._room = place

    def ask(self, question: str, names: Names) -> None:
        """After "go to the kitchen", it is about the kitchen."""
        if self._room and not read_question(question, names).room:
            question = f"{question} in the {self._room}"
        read_question(question, names)  # so that it is declined before anything moves
        self.add("Let me look.", {"eqa": {"question": escaped(f"{question}?")}})

    def hold(self, choices: list[Described]) -> None:
        """The first of them that it can get."""
        if self.held is not None:
            if choices[0].name not in self.held or choices[0].limits:
                raise NotUnderstood(f"I cannot take the {choices[0].name} while I am holding something else.")
            return
        for thing in choices:
            _require_portable(thing.name)
        choices = [self._here(thing) for thing in choices]
        tries = [self._picking(thing) for thing in choices]
        said = f"I will pick up the {', or else the '.join(map(str, choices))}."
        if len(choices) == 1:
            self.add(said, *tries[0])
            self.held, self.subject = (choices[0].name, split_colour(choices[0].name)[1]), Described(choices[0].name)
        else:
            self.add(said, {"fallback": [{"sequence": steps} if steps[1:] else steps[0] for steps in tries]})
            self.held, self.subject = (), None
        self._found = None

    def hand_over(self, where: str = "") -> None:
        self.add("I will bring it to you.", {"handover": {"to": escaped(where)}} if where else "handover")
        self._let_go()
        self.subject = None  # nobody means "take it back from me" by a later "it"

    def deliver(self, place: str) -> None:
        self.add(f"I will take it to the {place}.", {"deliver": escaped(place)})
        self._let_go()
        self._room = place

    def set_down(self) -> None:
        self.add("I will put it down.", "set_down")
        self._let_go()

    def place(self, preposition: str, receptacle: Described) -> None:
        fitting, receptacle = _fitting(preposition, receptacle.name), self._here(receptacle, if_just_there=True)
        if receptacle.name in (self.held or ()):
            raise NotUnderstood(f"I cannot put the {receptacle.name} {fitting} itself.")
        finding = self._finding(receptacle) if receptacle.limits else []
        self.add(
            f"I will put it {fitting} the {receptacle}.", *finding, {"place": "$found" if finding else receptacle.name}
        )
        self._let_go()

    def tidy(self, things: Described, preposition: str, receptacle: Described) -> None:
        fitting, things = _fitting(preposition, receptacle.name), self._here(things)
        self._require_free_hand(things)
        if things.on or things.near or receptacle.limits:
            raise NotUnderstood("I can tidy a room or the whole home, into whichever receptacle I find.")
        arguments = {"object": things.name, "receptacle": receptacle.name, **_limits(things)}
        self.add(f"I will put every {things} {fitting} the {receptacle}.", {"tidy": arguments})

    def find_all(self, things: Described) -> None:
        things = self._here(things)
        finding = {"find_all": {"target": things.name, **_limits(things), "into": "all"}}
        self.add(f"I will look for the {plural_of(things.name)}.", finding, {"say": "I found $all.count."})
        self.subject = None

    def bring_all(self, things: Described) -> None:
        self._require_free_hand(things)
        self.find_all(things)
        has_some = {"compare": {"left": "$all.count", "is": ">", "right": 0}}
        self.add("", {"fallback": [has_some, {"fail": {"reason": "not_found", "message": "there are none"}}]})
        self.add("I will bring each to you.", {"for_each": {"items": "$all", "do": [{"fetch": "$item"}]}})

    def _require_free_hand(self, things: Described) -> None:
        _require_portable(things.name)
        if self.held is not None:
            raise NotUnderstood("I cannot do that while I am holding something.")

    def _let_go(self) -> None:
        self.held, self.is_wanted, self._room = None, False, ""

    def _here(self, thing: Described, *, if_just_there: bool = False) -> Described:
        """After "go to the kitchen", "the cup" is one in the kitchen. After a pickup, "the bin" is any bin."""
        is_just_there = bool(self._steps) and self._steps[-1] == {"go_to": escaped(self._room)}
        return thing if thing.in_ or (if_just_there and not is_just_there) else replace(thing, in_=self._room)

    def _finding(self, thing: Described) -> list[Any]:
        if thing.name in (self.held or ()) and not thing.limits:
            raise NotUnderstood(f"I cannot go and look at the {thing.name} while I am holding it.")
        self._found = thing
        return [{"find": {"target": thing.name, **_limits(thing), "into": "found"}}]

    def _picking(self, thing: Described) -> list[Any]:
        if thing == self._found:
            return [{"pickup": "$found"}]
        return [*self._finding(thing), {"pickup": "$found"}] if thing.limits else [{"pickup": thing.name}]


def is_portable(name: str) -> bool:
    return general_name(split_colour(name)[1]) not in (*FIXED, "door", "window")


def _require_portable(name: str) -> None:
    if not is_portable(name):
        raise NotUnderstood(f"I cannot pick up the {name}.")
    if name in _POURED:
        raise NotUnderstood(f"I cannot pour {name}. Ask me for the bottle or the cup.")


def _fitting(preposition: str, receptacle: str) -> str:
    kind = general_name(split_colour(receptacle)[1])
    fitting = "in" if kind in OPEN_CONTAINERS else "on" if kind in _SURFACES else ""
    if not fitting or preposition not in (fitting, f"{fitting}to", "to"):
        raise NotUnderstood(f"I cannot put things {preposition} the {receptacle}.")
    return fitting


def _limits(thing: Described) -> dict[str, str]:
    return {key: escaped(word) for key, word in thing.limits.items()}
