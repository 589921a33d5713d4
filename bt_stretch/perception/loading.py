"""From `--perception` to loaded models."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from bt_stretch.errors import BadInput, loading_model, missing_extra, suggest
from bt_stretch.perception.interfaces import Detector, Perception
from bt_stretch.perception.labels import LabelCaptioner, LabelDetector, WordEncoder
from bt_stretch.perception.people import WithPeople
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


def lazy_perception(
    choice: str | Settings, device: str | None = None, seed: int = 0, labels: Sequence[str] = ()
) -> Perception:
    """Nothing is loaded or imported yet. `seed` and `labels` are for the errors of the stand-in detector."""
    if choice == "none":
        return Perception()
    if choice == "labels":
        detector = LabelDetector(seed, labels)
        captioner = LabelCaptioner(detector)
        return Perception(
            loaders={"detector": lambda: detector, "encoder": WordEncoder, "captioner": lambda: captioner}
        )
    models = _Pretrained(choice, device)
    loaders = {"detector": models.detector, "encoder": models.encoder, "captioner": models.captioner}
    return Perception(vocabulary=choice.vocabulary if isinstance(choice, Settings) else HOUSEHOLD, loaders=loaders)


class _Pretrained:
    def __init__(self, choice: str | Settings, device: str | None) -> None:
        self._choice, self._device_name = choice, device

    def detector(self) -> Detector:
        settings = self._settings
        detector: Detector = self._load(self._library.OwlDetector, settings.detector)
        if not settings.people:
            return detector
        people = self._load(self._library.PersonDetector, settings.people)
        return WithPeople(detector, people, settings.detector.threshold)

    def encoder(self) -> Any:
        choice, library = self._settings.encoder, self._library
        kind = library.OpenClipEncoder if choice.library == "open_clip" else library.TransformersEncoder
        return self._load(kind, choice)

    def captioner(self) -> Any:
        return self._load(self._library.ChatCaptioner, self._settings.captioner)

    @cached_property
    def _library(self) -> Any:
        try:
            from bt_stretch.perception import pretrained
        except ModuleNotFoundError as error:
            raise missing_extra(error.name, "models") from None
        return pretrained

    @cached_property
    def _device(self) -> Any:
        return self._library.choose_device(self._device_name)

    @cached_property
    def _settings(self) -> Settings:
        if self._choice == "models":
            return PRESETS["gpu" if self._device.type == "cuda" else "cpu"]
        return PRESETS[self._choice] if isinstance(self._choice, str) else self._choice

    def _load(self, kind: Callable[[Choice, Any], T], choice: Choice) -> T:
        device = self._device
        with loading_model(choice.model, "clip" if choice.library == "open_clip" else "models"):
            return kind(choice, device)
