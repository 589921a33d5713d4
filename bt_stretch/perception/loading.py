"""From `--perception` to loaded models."""

import importlib
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from bt_stretch.errors import BadInput, loading_model, missing_extra, suggest
from bt_stretch.perception.combined import CombinedDetector
from bt_stretch.perception.interfaces import Detector, Perception
from bt_stretch.perception.labels import LabelCaptioner, LabelDetector, WordEncoder
from bt_stretch.perception.settings import PRESETS, Choice, Settings, read_settings
from bt_stretch.perception.words import HOUSEHOLD

T = TypeVar("T")
Role = Literal["detector", "encoder", "captioner"]
NAMES = ("labels", "none", "models", *PRESETS)


def resolve(perception: str | Path | Settings) -> str | Settings:
    """A name as it is, and a file as its settings."""
    if isinstance(perception, Settings):
        return perception
    if perception in NAMES:
        return str(perception)
    if Path(perception).suffix or Path(perception).is_file():
        return read_settings(Path(perception))
    raise BadInput(f"there is no perception '{perception}'{suggest(str(perception), NAMES)}")


def load_perception(choice: str | Settings, roles: Collection[Role], device: str | None = None) -> Perception:
    perception = lazy_perception(choice, device)
    perception.load(roles)
    return perception


def lazy_perception(choice: str | Settings, device: str | None = None, seed: int = 0) -> Perception:
    """Nothing is loaded or imported yet. `seed` is for the errors of the stand-in detector."""
    if choice == "none":
        return Perception()
    if choice == "labels":
        detector = LabelDetector(seed)
        captioner = LabelCaptioner(detector)
        return Perception(
            loaders={"detector": lambda: detector, "encoder": WordEncoder, "captioner": lambda: captioner}
        )
    models = _Pretrained(choice, device)
    loaders = {"detector": models.detector, "encoder": models.encoder, "captioner": models.captioner}
    return Perception(vocabulary=choice.vocabulary if isinstance(choice, Settings) else HOUSEHOLD, loaders=loaders)


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(f"bt_stretch.perception.{module}")
    except ModuleNotFoundError as error:
        raise missing_extra(error.name, "models") from None


class _Pretrained:
    def __init__(self, choice: str | Settings, device: str | None) -> None:
        self._choice, self._device_name = choice, device

    def detector(self) -> Detector:
        settings, boxes = self._settings, _imported("boxes")
        return CombinedDetector(
            proposer=self._load(boxes.OwlBoxes, settings.detector),
            trained=self._load(boxes.TrainedBoxes, settings.people) if settings.people else None,
            checker=self._encoder if settings.checks_names else None,
        )

    def encoder(self) -> Any:
        return self._encoder

    def captioner(self) -> Any:
        return self._load(_imported("captioner").ChatCaptioner, self._settings.captioner)

    @cached_property
    def _encoder(self) -> Any:
        choice, encoders = self._settings.encoder, _imported("encoders")
        kind = encoders.OpenClipEncoder if choice.library == "open_clip" else encoders.TransformersEncoder
        return self._load(kind, choice)

    @cached_property
    def _device(self) -> Any:
        return _imported("pretrained").choose_device(self._device_name)

    @cached_property
    def _settings(self) -> Settings:
        if self._choice == "models":
            return PRESETS["gpu" if self._device.type == "cuda" else "cpu"]
        return PRESETS[self._choice] if isinstance(self._choice, str) else self._choice

    def _load(self, kind: Callable[[Choice, Any], T], choice: Choice) -> T:
        device = self._device
        with loading_model(choice.model, "clip" if choice.library == "open_clip" else "models"):
            return kind(choice, device)
