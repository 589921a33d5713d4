"""The questions that the offline reasoner understands. Every word must fit, or it declines."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from bt_stretch.language.names import Described, Names
from bt_stretch.language.phrases import NotUnderstood, is_negated, tidy

Kind = Literal["exists", "count", "colour", "where", "room", "contents"]
CANNOT = (
    "Without a language model I understand only questions like these: Is there a cup near the sink? How many cups are "
    "there? What colour is the sofa? Where is the cup? Which room is it in? What is on the table, or in the kitchen?"
)
_ASKING = r"^((can|could) you tell me,? |tell me,? |do you know,? )"
_ANYWHERE = r"( anywhere| somewhere)?( (in|around) (the|this|my|our) (house|home|flat|apartment)| at home)?$"
_PLACE = r"(?P<place>(on top of|on|inside|in|near|next to|beside|close to|by) .+)"
_FORMS: tuple[tuple[Kind, str], ...] = (
    ("exists", rf"(is there|do (we|i) have|can you see|do you see) (?P<one>(an?|any) .+?)( {_PLACE})?"),
    ("exists", rf"(are there|do (we|i) have|can you see|do you see) (?P<many>.+?)( {_PLACE})?"),
    ("exists", rf"(if|whether) (there is|we have) (?P<one>(an?|any) .+?)( {_PLACE})?"),
    ("exists", rf"is (?P<one>it|(the|my|our|an?) .+?) {_PLACE}"),
    ("count", rf"how many (?P<many>.+?) (are there|do (we|i) have|can you see|there are|are home|are)( {_PLACE})?"),
    ("colour", rf"(what|which) colou?r is (?P<one>it|(the|my|our) .+?)( {_PLACE})?"),
    ("colour", r"(what|which) colou?r (?P<one>(the|my|our) .+?) is"),
    ("colour", rf"what('?s| is) the colou?r of (?P<one>(the|my|our) .+?)( {_PLACE})?"),
    ("room", r"(what|which) room (is|are) (?P<one>.+) in"),
    ("room", r"in (what|which) room (is|are) (?P<one>.+)"),
    ("room", r"(what|which) room (?P<one>.+) is in"),
    ("where", r"where('?s| is| are| can i find) (?P<one>.+)"),
    ("where", r"where (?P<one>.+) is"),
    ("contents", rf"what('?s| is)( there)? {_PLACE}"),
)
_ANYTHING = "person"  # a known name, that stands in while only the place is read


@dataclass(frozen=True)
class Question:
    kind: Kind
    target: str | None  # None for anything
    relation: str | None = None  # on, in, near, or "floor"
    other: str | None = None
    room: str = ""

    @property
    def place(self) -> str:
        in_room = f" in the {self.room}" if self.room else ""
        if self.relation == "floor":
            return f" on the floor{in_room}"
        return f" {self.relation} the {self.other}{in_room}" if self.other else in_room


def read_question(text: str, names: Names, subject: str | None = None) -> Question:
    """`subject` is what "it" stands for."""
    text = re.sub(_ANYWHERE, "", re.sub(_ASKING, "", tidy(text)), count=1)
    if is_negated(text):
        raise NotUnderstood("Without a language model I cannot follow a question with a negation in it.")
    text, errors = re.sub(r"^is (there )?any(one|body)( home| here| there)?\b", "is there a person", text), []
    for kind, form in _FORMS:
        try:
            if found := re.fullmatch(form, text):
                return _question(kind, found.groupdict(), names, subject)
        except NotUnderstood as error:
            errors.append(error)
    raise errors[-1] if errors else NotUnderstood(CANNOT)


def _question(kind: Kind, parts: dict[str, str | None], names: Names, subject: str | None) -> Question:
    phrase = parts.get("one") or parts.get("many")
    if phrase == "it" and subject is None:
        raise NotUnderstood("I do not know what you mean by “it”.")
    meant = f"the {subject}" if phrase == "it" else phrase or _ANYTHING
    described = names.describe(f"{meant} {parts.get('place') or ''}".strip(), plural=bool(parts.get("many")))
    question = _placed(Question(kind, described.name if phrase else None), described, names)
    if question.relation == "floor" and not phrase:
        raise NotUnderstood("I cannot list all that is on the floor.")
    return question


def _placed(question: Question, described: Described, names: Names) -> Question:
    relations = described.limits
    if names.place(described.in_):
        question = replace(question, room=relations.pop("in"))
    if len(relations) > 1:
        raise NotUnderstood("Without a language model I can follow only one relation in a question.")
    for relation, other in relations.items():
        if other == "floor":
            return replace(question, relation="floor")
        return replace(question, relation=relation, other=other)
    return question
