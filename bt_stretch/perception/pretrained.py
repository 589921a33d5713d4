"""Pretrained models. Importing this needs the `models` extra."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from bt_stretch.errors import BadInput
from bt_stretch.perception.interfaces import Detection, Features
from bt_stretch.perception.masks import Box, area, box_around, mask_in_box, overlap
from bt_stretch.perception.settings import Choice
from bt_stretch.perception.words import PERSON, bare_name, split_colour
from bt_stretch.robot.link import Frame

BATCH = 16
MOST_DETECTIONS = 20
PEOPLE_PICTURE_SIZE = {"shortest_edge": 480, "longest_edge": 800}  # the head camera's size; DETR's usual 800 is slower
QUESTION = "Name the objects in this picture, separated by commas."


def choose_device(name: str | None) -> Any:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise BadInput(f"--device {name}: {str(error).splitlines()[0]}") from None
    return device


def _precision(device: Any) -> Any:
    return torch.float32 if device.type == "cpu" else torch.float16


def _load(kind: Any, name: str, device: Any) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    model, report = kind.from_pretrained(name, dtype=_precision(device), output_loading_info=True)
    if report["missing_keys"]:  # they would be filled with noise
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    return transformers.AutoProcessor.from_pretrained(name), model.to(device).eval()


def _unit(rows: Any) -> Features:
    return np.asarray(torch.nn.functional.normalize(rows.float(), dim=-1).cpu(), np.float32)


def _photo_of(text: str) -> str:
    return f"a photo of a {bare_name(text)}"


class OwlDetector:
    """OWL-ViT or OWLv2. Each word is encoded once."""

    seconds, outlines, pretrained = 1.0, False, True

    def __init__(self, choice: Choice, device: Any) -> None:
        self._processor, self._model = _load(transformers.AutoModelForZeroShotObjectDetection, choice.model, device)
        if self._model.config.model_type not in ("owlvit", "owlv2"):
            raise ValueError("it is not of the OWL family")
        self._threshold = choice.threshold
        self._queries: dict[str, Any] = {}

    def detect(self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = ()) -> list[Detection]:
        words = [*wanted, *(word for word in vocabulary if word not in wanted)]
        scores, boxes = self._propose(frame, words)
        best = scores.argmax(axis=1)
        asked = scores[:, : len(wanted)].max(axis=1, initial=0.0) >= self._threshold
        if wanted:
            best[asked] = scores[asked, : len(wanted)].argmax(axis=1)
        top = scores[np.arange(len(best)), best]
        height, width = frame.depth.shape
        kept: list[Box] = []
        found: list[Detection] = []
        for index in np.argsort(-top - asked):
            if top[index] < self._threshold / 2 or len(found) == MOST_DETECTIONS:
                break
            box = boxes[index]
            if 0 < area(box) < 0.9 * height * width and all(overlap(box, other) < 0.5 for other in kept):
                kept.append(box)
                label = split_colour(words[best[index]])[1]  # the pixels decide the colour
                named = top[index] >= self._threshold
                found.append(Detection(label if named else "", float(top[index]), mask_in_box(frame, box), box))
        return [detection for detection in found if detection.mask.any()]

    def _propose(self, frame: Frame, words: list[str]) -> tuple[Features, list[Box]]:
        model = self._model
        with torch.inference_mode():
            self._queries = self._queries if len(self._queries) < 5000 else {}
            if new := [word for word in words if word not in self._queries]:
                text = self._processor(text=[_photo_of(word) for word in new], truncation=True, return_tensors="pt")
                rows = getattr(model, model.config.model_type).get_text_features(**text.to(model.device)).pooler_output
                self._queries.update(zip(new, rows, strict=True))
            pixels = self._processor(images=Image.fromarray(frame.rgb), return_tensors="pt").pixel_values
            grid = model.image_embedder(pixel_values=pixels.to(model.device, model.dtype))[0]
            queries = torch.stack([self._queries[word] for word in words])[None]
            scores = model.class_predictor(grid.flatten(1, 2), queries)[0][0].float().sigmoid().cpu().numpy()
            x, y, wide, high = model.box_predictor(grid.flatten(1, 2), grid)[0].float().cpu().numpy().T
        height, width = frame.depth.shape
        limits = (height, height, width, width)
        scale = max(limits) if model.config.model_type == "owlv2" else limits  # it pads where OWL-ViT stretches
        edges = np.column_stack([y - high / 2, y + high / 2, x - wide / 2, x + wide / 2]) * scale
        return scores, [tuple(box) for box in edges.round().clip(0, limits).astype(int).tolist()]


class PersonDetector:
    """DETR, or another detector with a fixed list of classes. Only its people are taken."""

    seconds, outlines, pretrained = 0.5, False, True

    def __init__(self, choice: Choice, device: Any) -> None:
        self._processor, self._model = _load(transformers.AutoModelForObjectDetection, choice.model, device)
        self._classes = [number for number, name in self._model.config.id2label.items() if name.lower() == PERSON]
        if not self._classes:
            raise ValueError(f"it has no class called '{PERSON}'")
        self._threshold = choice.threshold
        takes_any_size = self._processor.size.get("shortest_edge") is not None
        self._size = PEOPLE_PICTURE_SIZE if takes_any_size else self._processor.size

    def detect(self, frame: Frame, vocabulary: Sequence[str] = (), wanted: Sequence[str] = ()) -> list[Detection]:
        height, width = frame.depth.shape
        inputs = self._processor(images=Image.fromarray(frame.rgb), size=self._size, return_tensors="pt")
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device, self._model.dtype))
        (result,) = self._processor.post_process_object_detection(
            outputs, threshold=self._threshold, target_sizes=[(height, width)]
        )
        found = []
        for score, number, corners in zip(result["scores"], result["labels"], result["boxes"], strict=True):
            if int(number) in self._classes:
                left, top, right, bottom = np.rint(corners.tolist()).clip(0, (width, height, width, height))
                box = int(top), int(bottom), int(left), int(right)
                found.append(Detection(PERSON, float(score), mask_in_box(frame, box), box))
        return [detection for detection in found if detection.mask.any()]


class _CropEncoder(ABC):
    """Encodes a region as a square crop with a little of its surroundings."""

    def __init__(self, choice: Choice) -> None:
        folder = Path(choice.model)
        self.name = " ".join(filter(None, (folder.name if folder.is_dir() else choice.model, choice.pretrained)))
        self.threshold = choice.threshold

    def encode_texts(self, texts: Sequence[str]) -> Features:
        with torch.inference_mode():
            return _unit(self._texts([_photo_of(text) for text in texts]))

    def encode_regions(self, frame: Frame, regions: Sequence[Detection]) -> Features:
        crops = []
        for region in regions:
            top, bottom, left, right = box_around(region.mask)
            half = round(0.65 * max(bottom - top, right - left)) + 2
            row, column = (top + bottom) // 2, (left + right) // 2
            crop = frame.rgb[max(row - half, 0) : row + half, max(column - half, 0) : column + half]
            crops.append(Image.fromarray(crop))
        with torch.inference_mode():
            return np.vstack([_unit(self._images(crops[n : n + BATCH])) for n in range(0, len(crops), BATCH)])

    @abstractmethod
    def _texts(self, texts: list[str]) -> Any: ...

    @abstractmethod
    def _images(self, images: list[Image.Image]) -> Any: ...


class TransformersEncoder(_CropEncoder):
    def __init__(self, choice: Choice, device: Any) -> None:
        super().__init__(choice)
        self._processor, self._model = _load(transformers.AutoModelForZeroShotImageClassification, choice.model, device)

    def _texts(self, texts: list[str]) -> Any:
        # SigLIP was trained on text padded to full length, and silently gives nonsense for any other.
        length = self._model.config.text_config.max_position_embeddings
        text = self._processor(
            text=texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return self._model.get_text_features(**text.to(self._model.device)).pooler_output

    def _images(self, images: list[Image.Image]) -> Any:
        pixels = self._processor(images=images, return_tensors="pt").to(self._model.device, self._model.dtype)
        return self._model.get_image_features(**pixels).pooler_output


class OpenClipEncoder(_CropEncoder):
    def __init__(self, choice: Choice, device: Any) -> None:
        import open_clip

        super().__init__(choice)
        name = choice.model
        if not choice.pretrained:
            if not Path(name).is_dir() and "/" not in name:
                raise ValueError("an open_clip architecture needs 'pretrained', the tag of its weights")
            name = f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}"
        self._model, self._prepare = open_clip.create_model_from_pretrained(name, choice.pretrained, device=device)
        self._model.eval().to(_precision(device))
        self._tokenise, self._device = open_clip.get_tokenizer(name), device

    def _texts(self, texts: list[str]) -> Any:
        return self._model.encode_text(self._tokenise(texts).to(self._device))

    def _images(self, images: list[Image.Image]) -> Any:
        pixels = torch.stack([self._prepare(image) for image in images])
        return self._model.encode_image(pixels.to(self._device, _precision(self._device)))


class ChatCaptioner:
    """SmolVLM, Qwen2.5-VL, or another model that chats about pictures."""

    def __init__(self, choice: Choice, device: Any) -> None:
        self._processor, self._model = _load(transformers.AutoModelForImageTextToText, choice.model, device)
        self._processor.tokenizer.padding_side = "left"
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # thirteen tiles take a minute on a CPU

    def list_objects(self, frames: Sequence[Frame]) -> list[list[str]]:
        return self._lists(QUESTION, [[Image.fromarray(frame.rgb)] for frame in frames])

    def keywords(self, question: str) -> list[str]:
        return self._lists(f'"{question}" Name the objects in that sentence, separated by commas.', None)[0]

    def _lists(self, question: str, images: list[list[Image.Image]] | None) -> list[list[str]]:
        turn = {
            "role": "user",
            "content": [*([{"type": "image"}] if images else []), {"type": "text", "text": question}],
        }
        prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True)
        inputs = self._processor(text=[prompt] * len(images or [()]), images=images, padding=True, return_tensors="pt")
        with torch.inference_mode():
            tokens = self._model.generate(
                **inputs.to(self._model.device, self._model.dtype), max_new_tokens=40, do_sample=False
            )
        replies = self._processor.batch_decode(tokens[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
        parts = (re.split(r"[,.;:\n]|\band\b", reply) for reply in replies)
        return [list(dict.fromkeys(filter(None, (bare_name(p.strip(" -*0123456789")) for p in ps)))) for ps in parts]
