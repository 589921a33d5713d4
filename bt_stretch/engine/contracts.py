"""What a word needs of the machine's state and what it brings about, and whether a language model may use it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from bt_stretch.engine.runtime import Steps
from bt_stretch.engine.source import Items, Scalar, Value, plain
from bt_stretch.errors import BadInput, suggest

CLAIMS = ("needs", "brings", "leaves")  # the parts of a contract
Arguments = Mapping[str, Any]
Claims = str | Iterable[str] | Callable[[Arguments], str | Iterable[str]]
"""Names of conditions, or a function from a node's arguments to them."""


@dataclass(frozen=True)
class Condition:
    """A fact with a value. None stands for "may be either", which a word can bring about but never need."""

    name: str
    fact: str
    value: bool | None
    wanted: str = ""  # completes "it needs ..."
    reason: str = ""
    contrary: str = ""  # what is so when it does not hold
    holds: Callable[[Any], bool] = lambda ctx: True
    mend: Callable[[Any], Steps[None]] | None = None  # run first, for a node that needs it and finds it untrue


@dataclass(frozen=True)
class Contract:
    """A fact that `brings` names is unknown after a failure, unless `leaves` names it. Others do not change."""

    known: Mapping[str, Condition]
    needs: Claims = ()
    brings: Claims | None = None  # None if nothing is declared
    leaves: Claims = ()

    def __post_init__(self) -> None:
        for part in CLAIMS:
            if not callable(getattr(self, part)):
                self.conditions(part, {})

    def conditions(self, part: str, arguments: Arguments) -> list[Condition]:
        claims = getattr(self, part) or ()
        names = claims(arguments) if callable(claims) else claims
        return [_named(name, part, self.known) for name in ([names] if isinstance(names, str) else names)]


def _named(name: str, part: str, known: Mapping[str, Condition]) -> Condition:
    valid = [other for other, condition in known.items() if part != "needs" or condition.value is not None]
    if name not in valid:
        raise TypeError(f"'{part}' cannot name '{name}'{suggest(name, valid)}")
    return known[name]


class Offer(BaseModel):
    """A word's leave to appear in fragments."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    params: list[str] | None = None  # None for all
    examples: dict[str, list[JsonValue]] = {}  # from a request to the steps that answer it


def offer_from(declared: object, required: Mapping[str, bool]) -> Offer | None:
    """`required` has each parameter of the word."""
    if declared is False or declared is None:
        return None
    try:
        offer = Offer() if declared is True else Offer.model_validate(declared)
    except ValidationError:
        raise TypeError("'llm' must be true, or map 'params' to names and 'examples' to lists of steps") from None
    offered = list(required) if offer.params is None else offer.params
    for name in offered:
        if name not in required:
            raise TypeError(f"'llm' names no parameter with '{name}'{suggest(name, required)}")
    for name, is_required in required.items():
        if is_required and name not in offered:
            raise TypeError(f"'llm' must offer '{name}', which has no default")
    return offer


class _Claim(BaseModel):
    model_config = ConfigDict(extra="forbid")
    fact: str
    when: dict[str, JsonValue] = {}
    unless: dict[str, JsonValue] = {}

    def applies(self, arguments: Arguments) -> bool:
        excepted = self.unless and all(arguments[name] == value for name, value in self.unless.items())
        return not excepted and all(arguments[name] == value for name, value in self.when.items())


def claims_from(value: Value, part: str, known: Mapping[str, Condition], parameters: Iterable[str]) -> Claims:
    """A tree file's `needs`, `brings` or `leaves`."""
    claims, parameters = [], list(parameters)
    for item in value.items if isinstance(value, Items) else [value]:
        try:
            claim = _Claim(fact=item.text) if isinstance(item, Scalar) else _Claim.model_validate(plain(item))
            _named(claim.fact, part, known)
        except ValidationError:
            raise BadInput(f"{item.where}: '{part}' lists names, or {{fact: NAME, unless: {{PARAM: VALUE}}}}") from None
        except TypeError as error:
            raise BadInput(f"{item.where}: {error}") from None
        for name in (*claim.when, *claim.unless):
            if name not in parameters:
                raise BadInput(f"{item.where}: the tree has no parameter '{name}'{suggest(name, parameters)}")
        claims.append(claim)
    return lambda arguments: [claim.fact for claim in claims if claim.applies(arguments)]
