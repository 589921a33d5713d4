"""Which pretrained models to use: the two presets, and users' files."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from bt_stretch.engine.params import fixed_value
from bt_stretch.engine.ports import Port
from bt_stretch.engine.source import Fields, Scalar, Value, read_yaml
from bt_stretch.errors import BadInput
from bt_stretch.perception.words import HOUSEHOLD, PERSON, bare_name

VERSION = 1


@dataclass(frozen=True)
class Choice:
    model: str  # a hub name or a folder
    threshold: float = 0.0
    library: str = "transformers"
    pretrained: str | None = None  # open_clip's tag for the weights


@dataclass(frozen=True)
class Settings:
    detector: Choice
    encoder: Choice
    captioner: Choice
    vocabulary: tuple[str, ...] = HOUSEHOLD
    path: Path | None = field(default=None, compare=False)  # that it was read from
    people: Choice | None = None  # trained on a fixed list of classes; without it, people too come from `detector`
    checks_names: bool = True  # whether the encoder has a say in what the detector's boxes are called


_PEOPLE = Choice("facebook/detr-resnet-50", 0.9)
PRESETS = {
    "cpu": Settings(
        Choice("google/owlvit-base-patch32", 0.1),
        Choice("google/siglip-base-patch16-224", 0.08),
        Choice("HuggingFaceTB/SmolVLM-256M-Instruct"),
        people=_PEOPLE,
    ),
    "gpu": Settings(
        Choice("google/owlv2-base-patch16-ensemble", 0.2),
        Choice("google/siglip-so400m-patch14-384", 0.1),
        Choice("Qwen/Qwen3-VL-2B-Instruct"),
        people=_PEOPLE,
    ),
}

_Text = Annotated[str, Field(min_length=1, max_length=300)]
_Words = Annotated[list[Annotated[str, Field(min_length=1, max_length=60)]], Field(max_length=1000)]
_TYPES: dict[str, Any] = {
    "preset": Literal[tuple(PRESETS)],
    "vocabulary": _Words,
    "extra_words": _Words,
    "model": _Text,
    "threshold": Annotated[float, Field(gt=0, lt=1)],
    "library": Literal["transformers", "open_clip"],
    "pretrained": _Text,
}
_ROLES = {
    "detector": ["model", "threshold"],
    "people": ["model", "threshold"],
    "encoder": ["model", "threshold", "library", "pretrained"],
    "captioner": ["model"],
}


def read_settings(path: Path) -> Settings:
    document = read_yaml(path)
    version = document.values.get("version") if isinstance(document, Fields) else None
    if version and not (isinstance(version, Scalar) and version.text == str(VERSION)):
        raise BadInput(f"{version.where}: this bt-stretch reads perception files of version {VERSION}; upgrade it")
    given = _mapping(document, "a perception file", ["version", "preset", *_ROLES, "vocabulary", "extra_words"])
    settings = PRESETS[given.get("preset", "cpu")]
    named = (role for role in _ROLES if role in given)
    choices: dict[str, Any] = {role: _choice(given[role], role, getattr(settings, role), path) for role in named}
    has_own_detector = "detector" in given and "model" in given["detector"].values
    if has_own_detector:  # such a file may be for a robot that cannot download a model that the file does not name
        settings = replace(settings, people=None, checks_names="encoder" in given)
    words = (PERSON, *given.get("vocabulary", HOUSEHOLD), *given.get("extra_words", ()))
    return replace(settings, vocabulary=tuple(dict.fromkeys(filter(None, map(bare_name, words)))), path=path, **choices)


def _choice(value: Value, role: str, preset: Choice, path: Path) -> Choice:
    given = _mapping(value, f"'{role}'", _ROLES[role])
    if "model" in given and "threshold" in _ROLES[role] and "threshold" not in given:
        raise BadInput(f"{value.where}: another model for '{role}' needs its own 'threshold': each has its own scale")
    if given.keys() & {"library", "pretrained"} and "model" not in given:
        raise BadInput(f"{value.where}: '{role}' needs 'model'")
    if "model" in given and (folder := path.parent / Path(given["model"]).expanduser()).is_dir():
        given["model"] = str(folder.resolve())
    return replace(preset, **given)


def _mapping(value: Value, owner: str, keys: list[str]) -> dict[str, Any]:
    if not isinstance(value, Fields):
        raise BadInput(f"{value.where}: {owner} must be a mapping with some of the keys {', '.join(keys)}")
    if problems := value.unknown_keys(keys, owner):
        raise BadInput(*problems)
    return {
        key: fixed_value(Port(key, _TYPES[key]), item, owner) if key in _TYPES else item
        for key, item in value.values.items()
    }
