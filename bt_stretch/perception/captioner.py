"""A small vision-language model that lists what it sees. Importing this needs the `models` extra."""

import re
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image

from bt_stretch.perception.pretrained import load
from bt_stretch.perception.settings import Choice
from bt_stretch.perception.words import bare_name
from bt_stretch.robot.link import Frame

QUESTION = "Name the objects in this picture, separated by commas."


class ChatCaptioner:
    """SmolVLM, Qwen-VL, or another model that chats about pictures."""

    def __init__(self, choice: Choice, device: Any) -> None:
        self._processor, self._model = load(transformers.AutoModelForImageTextToText, choice.model, device)
        self._processor.tokenizer.padding_side = "left"
        if hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False  # thirteen tiles take a minute on a CPU

    def list_objects(self, frames: Sequence[Frame]) -> list[list[str]]:
        return self._lists(QUESTION, [[Image.fromarray(frame.rgb)] for frame in frames])

    def keywords(self, question: str) -> list[str]:
        return self._lists(f'"{question}" Name the objects in that sentence, separated by commas.', None)[0]

    def _lists(self, question: str, images: list[list[Image.Image]] | None) -> list[list[str]]:
        picture = [{"type": "image"}] if images else []
        turn = {"role": "user", "content": [*picture, {"type": "text", "text": question}]}
        prompt = self._processor.apply_chat_template([turn], add_generation_prompt=True)
        prompts = [prompt] * len(images) if images else [prompt]
        inputs = self._processor(text=prompts, images=images, padding=True, return_tensors="pt")
        with torch.inference_mode():
            tokens = self._model.generate(
                **inputs.to(self._model.device, self._model.dtype), max_new_tokens=40, do_sample=False
            )
        replies = self._processor.batch_decode(tokens[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
        return [_names_in(reply) for reply in replies]


def _names_in(reply: str) -> list[str]:
    """Each once, whether the model wrote a sentence, bullets or a numbered list."""
    parts = re.split(r"[,.;:\n]|\band\b", reply)
    names = (bare_name(part.strip(" -*0123456789")) for part in parts)
    return list(dict.fromkeys(name for name in names if name))
