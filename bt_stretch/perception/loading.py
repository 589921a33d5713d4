"""From `--perception` to loaded models."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from bt_stretch.errors import BadInput, loading_model, missing_extra, suggest
from bt_stretch.perception.interfaces import Perception
from bt_stretch.perception.labels import LabelCaptioner, LabelDetector, WordEncoder
from bt_stretch.perception.people import WithPeople
from bt_stretch.perception.settings import PRESETS, Choice, Settings, read_settings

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


def load_perception(
    choice: str | Settings,
    roles: Collection[Role],
    device: str | None = None,
    seed: int = 0,
    labels: Sequence[str] = (),
) -> Perception:
    """Load only the models for these roles. `seed` and `labels` are for the errors of the stand-in detector."""
    if choice == "labels":
        detector = LabelDetector(seed, labels)
        return Perception(detector, WordEncoder() if "encoder" in roles else None, LabelCaptioner(detector))
    if choice == "none" or not roles:
        return Perception()
    try:
        from bt_stretch.perception import pretrained
    except ModuleNotFoundError as error:
        raise missing_extra(error.name, "models") from None
    where = pretrained.choose_device(device)
    if choice == "models":
        choice = "gpu" if where.type == "cuda" else "cpu"
    settings = PRESETS[choice] if isinstance(choice, str) else choice
    perception = Perception(vocabulary=settings.vocabulary)
    if "detector" in roles:
        perception.detector = _load(pretrained.OwlDetector, settings.detector, where)
        if settings.people:
            people = _load(pretrained.PersonDetector, settings.people, where)
            perception.detector = WithPeople(perception.detector, people, settings.detector.threshold)
    if "encoder" in roles:
        kind = pretrained.OpenClipEncoder if settings.encoder.library == "open_clip" else pretrained.TransformersEncoder
        perception.encoder = _load(kind, settings.encoder, where)
    if "captioner" in roles:
        perception.captioner = _load(pretrained.ChatCaptioner, settings.captioner, where)
    return perception


def _load(kind: Callable[[Choice, Any], T], choice: Choice, device: Any) -> T:
    with loading_model(choice.model, "clip" if choice.library == "open_clip" else "models"):
        return kind(choice, device)
