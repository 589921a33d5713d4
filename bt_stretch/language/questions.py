"""The questions that the offline reasoner understands. Every word must fit, or it declines."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from bt_stretch.language.phrases import OPEN_CONTAINERS, Names, NotUnderstood, is_negated, tidy
from bt_stretch.perception.words import split_colour

Kind = Literal["exists", "count", "colour", "where", "contents"]
CANNOT = (
    "Without a language model I understand only questions like these: Is there a cup near the sink? "
    "How many cups are there? What colour is the sofa? Where is the cup? What is on the table?"
)
_RELATIONS = {"on top of": "on", "on": "on", "inside": "in", "in": "in"}
_RELATIONS |= dict.fromkeys(("near", "next to", "beside", "close to", "by"), "near")
_ASKING = r"^((can|could) you tell me,? |tell me,? |do you know,? )"
_ANYWHERE = r"( anywhere| somewhere)?( (in|around) (the|this|my|our) (house|home|flat|apartment)| at home)?$"
_PLACE = rf"(?P<relation>{'|'.join(_RELATIONS)}) (?P<other>.+)"
_FORMS: tuple[tuple[Kind, str], ...] = (
    ("exists", rf"(is there|do (we|i) have|can you see|do you see) (?P<one>(an?|any) .+?)( {_PLACE})?"),
    ("exists", rf"(are there|do (we|i) have|can you see|do you see) (?P<many>.+?)( {_PLACE})?"),
    ("exists", rf"(if|whether) (there is|we have) (?P<one>(an?|any) .+?)( {_PLACE})?"),
    ("exists", rf"is (?P<one>(the|my|our|an?) .+?) {_PLACE}"),
    ("count", rf"how many (?P<many>.+?) (are there|do (we|i) have|can you see|there are|are home|are)( {_PLACE})?"),
    ("colour", rf"(what|which) colou?r is (?P<one>(the|my|our) .+?)( {_PLACE})?"),
    ("colour", r"(what|which) colou?r (?P<one>(the|my|our) .+?) is"),
    ("colour", rf"what('?s| is) the colou?r of (?P<one>(the|my|our) .+?)( {_PLACE})?"),
    ("where", r"where('?s| is| are| can i find) (?P<one>.+)"),
    ("where", r"where (?P<one>.+) is"),
    ("contents", rf"what('?s| is) {_PLACE}"),
)


@dataclass(frozen=True)
class Question:
    kind: Kind
    target: str | None  # None for anything
    relation: str | None = None  # on, in, near, or "floor"
    other: str | None = None

    @property
    def place(self) -> str:
        if self.relation == "floor":
            return " on the floor"
        return f" {self.relation} the {self.other}" if self.other else ""


def read_question(text: str, vocabulary: Iterable[str]) -> Question:
    text, names = re.sub(_ANYWHERE, "", re.sub(_ASKING, "", tidy(text)), count=1), Names(vocabulary)
    if is_negated(text):
        raise NotUnderstood("Without a language model I cannot follow a question with a negation in it.")
    text, errors = re.sub(r"^is (there )?any(one|body)( home| here| there)?\b", "is there a person", text), []
    for kind, form in _FORMS:
        try:
            if found := re.fullmatch(form, text):
                return _question(kind, found.groupdict(), names)
        except NotUnderstood as error:
            errors.append(error)
    raise errors[-1] if errors else NotUnderstood(CANNOT)


def _question(kind: Kind, parts: dict[str, str | None], names: Names) -> Question:
    phrase, other = parts.get("one") or parts.get("many"), parts.get("other")
    target = names.read(phrase, plural=bool(parts.get("many"))) if phrase else None
    if other is None:
        return Question(kind, target)
    relation = _RELATIONS[parts["relation"] or ""]
    if relation == "on" and other == "the floor" and target:
        return Question(kind, target, "floor")
    other = names.read(other)
    if relation == "in" and split_colour(other)[1] not in OPEN_CONTAINERS:
        raise NotUnderstood(f"I cannot see into the {other}.")
    return Question(kind, target, relation, other)
