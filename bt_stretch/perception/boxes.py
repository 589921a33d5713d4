"""The two pretrained models that draw boxes. Importing this needs the `models` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from bt_stretch.perception.combined import Boxes
from bt_stretch.perception.interfaces import Features
from bt_stretch.perception.masks import Box
from bt_stretch.perception.pretrained import fingerprint, load, photo_of, quantise
from bt_stretch.perception.settings import Choice
from bt_stretch.perception.word_cache import WordCache
from bt_stretch.perception.words import PERSON, usual_name
from bt_stretch.robot.link import Frame

TRAINED_PICTURE_SIZE = {"shortest_edge": 480, "longest_edge": 800}  # the head camera's; DETR's usual 800 is slower
LEAST_SCORE = 0.1  # of a trained detector's box that is worth passing on


class OwlBoxes:
    """OWL-ViT or OWLv2. It draws good boxes around anything, and names them poorly."""

    def __init__(self, choice: Choice, device: Any) -> None:
        # In bfloat16 a box's edge would be rounded to several pixels.
        kind = transformers.AutoModelForZeroShotObjectDetection
        self._processor, self._model = load(kind, choice.model, device, full_precision=True)
        if self._model.config.model_type not in ("owlvit", "owlv2"):
            raise ValueError("it is not of the OWL family")
        self.threshold = choice.threshold
        self._pads = self._model.config.model_type == "owlv2"
        self._towers = getattr(self._model, self._model.config.model_type)
        self._words = WordCache(fingerprint(choice.model, self._towers.text_projection.weight), self._encode)
        quantise(self._model, lambda layer: "vision_model" in layer)

    def find(self, frame: Frame, words: Sequence[str]) -> Boxes:
        model, reshaped = self._model, not self._pads
        queries = torch.from_numpy(self._words.rows([photo_of(word) for word in words])).to(model.device)
        size = {"size": self._unstretched(frame)} if reshaped else {}
        pixels = self._processor.image_processor(Image.fromarray(frame.rgb), return_tensors="pt", **size).pixel_values
        with torch.inference_mode():
            grid = model.image_embedder(pixel_values=pixels.to(model.device), interpolate_pos_encoding=reshaped)[0]
            patches = grid.flatten(1, 2)
            scores = model.class_predictor(patches, queries[None])[0][0].sigmoid().cpu().numpy()
            x, y, wide, high = model.box_predictor(patches, grid, interpolate_pos_encoding=reshaped)[0].cpu().numpy().T
        height, width = frame.depth.shape
        scale = max(height, width) if self._pads else (height, height, width, width)
        edges = np.column_stack([y - high / 2, y + high / 2, x - wide / 2, x + wide / 2]) * scale
        return Boxes(_in_pixels(edges, frame), scores)

    def _unstretched(self, frame: Frame) -> dict[str, int]:
        """The model's own size along the longer side. Stretched to a square, it would cost a third more."""
        vision = self._model.config.vision_config
        patches = np.divide(frame.depth.shape, max(frame.depth.shape)) * vision.image_size / vision.patch_size
        height, width = (max(round(count), 1) * vision.patch_size for count in patches)
        return {"height": height, "width": width}

    def _encode(self, texts: list[str]) -> Features:
        tokens = self._processor(text=texts, truncation=True, return_tensors="pt").to(self._model.device)
        with torch.inference_mode():
            return np.asarray(self._towers.get_text_features(**tokens).pooler_output.cpu(), np.float32)


class TrainedBoxes:
    """DETR, or another detector with a fixed list of classes, of which one must be people."""

    def __init__(self, choice: Choice, device: Any) -> None:
        kind = transformers.AutoModelForObjectDetection
        self._processor, self._model = load(kind, choice.model, device, full_precision=True)
        self._model.to(memory_format=torch.channels_last)  # a fifth faster on a CPU
        self._classes = {number: usual_name(name.lower()) for number, name in self._model.config.id2label.items()}
        self.words = sorted(set(self._classes.values()))
        if PERSON not in self.words:
            raise ValueError(f"it has no class called '{PERSON}'")
        self.threshold = choice.threshold
        takes_any_size = self._processor.size.get("shortest_edge") is not None
        self._size = TRAINED_PICTURE_SIZE if takes_any_size else self._processor.size

    def find(self, frame: Frame) -> Boxes:
        inputs = self._processor(images=Image.fromarray(frame.rgb), size=self._size, return_tensors="pt")
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device))
        (result,) = self._processor.post_process_object_detection(
            outputs, threshold=min(LEAST_SCORE, self.threshold), target_sizes=[frame.depth.shape]
        )
        scores = np.zeros((len(result["scores"]), len(self.words)), np.float32)
        for row, score, number in zip(scores, result["scores"].tolist(), result["labels"].tolist(), strict=True):
            row[self.words.index(self._classes[number])] = score
        left, top, right, bottom = result["boxes"].cpu().numpy().T
        return Boxes(_in_pixels(np.column_stack([top, bottom, left, right]), frame), scores)


def _in_pixels(edges: Any, frame: Frame) -> list[Box]:
    height, width = frame.depth.shape
    return [tuple(box) for box in edges.round().clip(0, (height, height, width, width)).astype(int).tolist()]
