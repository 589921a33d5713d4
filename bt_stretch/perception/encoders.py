"""Pretrained models that put pictures and words in one space. Importing this needs the `models` extra."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

from bt_stretch.perception.interfaces import Detection, Features
from bt_stretch.perception.masks import Box, box_around
from bt_stretch.perception.pretrained import fingerprint, half_precision, load, photo_of, quantise
from bt_stretch.perception.settings import Choice
from bt_stretch.perception.word_cache import WordCache
from bt_stretch.robot.link import Frame

BATCH = 16
AROUND_REGION, AROUND_BOX = 0.15, 0.08  # of the longer side, that a crop takes in on each side


class _CropEncoder(ABC):
    def __init__(self, choice: Choice, logit_scale: Any, text_weights: Any) -> None:
        folder = Path(choice.model)
        self.name = " ".join(filter(None, (folder.name if folder.is_dir() else choice.model, choice.pretrained)))
        self.threshold = choice.threshold
        self._sharpness = float(logit_scale.detach().exp())  # from cosines to logits, as it was trained
        self._words = WordCache(fingerprint(self.name, text_weights), self._encode)

    def encode_texts(self, texts: Sequence[str]) -> Features:
        return self._words.rows([photo_of(text) for text in texts])

    def encode_regions(self, frame: Frame, regions: Sequence[Detection]) -> Features:
        """Each as a square crop, with a little of its surroundings."""
        crops = []
        for region in regions:
            top, bottom, left, right = box_around(region.mask)
            half = round((0.5 + AROUND_REGION) * max(bottom - top, right - left)) + 2
            row, column = (top + bottom) // 2, (left + right) // 2
            crop = frame.rgb[max(row - half, 0) : row + half, max(column - half, 0) : column + half]
            crops.append(Image.fromarray(crop))
        return self._encode_crops(crops)

    def logits(self, frame: Frame, boxes: Sequence[Box], words: Sequence[str]) -> Features:
        """How well each word names what is in each box. A square crop would show a tall thing's neighbours too."""
        crops = []
        for top, bottom, left, right in boxes:
            rim = round(AROUND_BOX * max(bottom - top, right - left)) + 2
            crop = Image.fromarray(frame.rgb[max(top - rim, 0) : bottom + rim, max(left - rim, 0) : right + rim])
            crops.append(ImageOps.pad(crop, (max(crop.size),) * 2, color="white"))
        return np.asarray(self._sharpness * self._encode_crops(crops) @ self.encode_texts(words).T, np.float32)

    def _encode(self, texts: list[str]) -> Features:
        with torch.inference_mode():
            return _unit(self._texts(texts))

    def _encode_crops(self, crops: list[Image.Image]) -> Features:
        with torch.inference_mode():
            return np.vstack([_unit(self._images(crops[n : n + BATCH])) for n in range(0, len(crops), BATCH)])

    @abstractmethod
    def _texts(self, texts: list[str]) -> Any: ...

    @abstractmethod
    def _images(self, images: list[Image.Image]) -> Any: ...


class TransformersEncoder(_CropEncoder):
    def __init__(self, choice: Choice, device: Any) -> None:
        self._processor, self._model = load(transformers.AutoModelForZeroShotImageClassification, choice.model, device)
        super().__init__(choice, self._model.logit_scale, next(self._model.text_model.encoder.parameters()))
        # The inputs of fc2 have outliers: in 8 bits they would turn a picture's feature by 28 degrees, and not by 10.
        quantise(self._model, lambda layer: layer.startswith("vision_model.encoder") and not layer.endswith("fc2"))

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

        name = choice.model
        if not choice.pretrained:
            if not Path(name).is_dir() and "/" not in name:
                raise ValueError("an open_clip architecture needs 'pretrained', the tag of its weights")
            name = f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}"
        self._model, self._prepare = open_clip.create_model_from_pretrained(name, choice.pretrained, device=device)
        self._model.eval().to(half_precision(device))
        self._tokenise, self._device = open_clip.get_tokenizer(name), device
        super().__init__(choice, self._model.logit_scale, max(self._model.parameters(), key=torch.numel))

    def _texts(self, texts: list[str]) -> Any:
        return self._model.encode_text(self._tokenise(texts).to(self._device))

    def _images(self, images: list[Image.Image]) -> Any:
        pixels = torch.stack([self._prepare(image) for image in images])
        return self._model.encode_image(pixels.to(self._device, half_precision(self._device)))


def _unit(rows: Any) -> Features:
    return np.asarray(torch.nn.functional.normalize(rows.float(), dim=-1).cpu(), np.float32)
