"""A transformers model in this process. Importing this needs the `models` extra."""

import io
import threading
from collections.abc import Sequence
from typing import Any

import jinja2
import torch
import transformers
from PIL import Image

from bt_stretch.errors import loading_model
from bt_stretch.language.models import Message, Model, ModelUnavailable, Reply, without_system_role
from bt_stretch.perception.pretrained import choose_device

MOST_TOKENS = 4096  # of a reply; thinking counts too


class LocalModel(Model):
    """Nothing holds it to the schema. A model that reads only text gets no pictures."""

    def __init__(self, name: str, device: str | None) -> None:
        super().__init__()
        where = choose_device(device)
        transformers.logging.set_verbosity_error()
        with loading_model(name):
            self._sees = hasattr(transformers.AutoConfig.from_pretrained(name), "vision_config")
            kind = transformers.AutoModelForImageTextToText if self._sees else transformers.AutoModelForCausalLM
            self._model = kind.from_pretrained(name, dtype=torch.float32 if where.type == "cpu" else "auto").to(where)
            self._processor = transformers.AutoProcessor.from_pretrained(name)
            if not self._processor.chat_template:
                raise ValueError("it has no chat template; use an instruction-tuned model")
            self._has_system_role = self._keeps_instructions()
        if self._sees and hasattr(self._processor.image_processor, "do_image_splitting"):
            self._processor.image_processor.do_image_splitting = False
        self._lock = threading.Lock()  # a cancelled reply may still be winding up

    def complete(self, messages: Sequence[Message], schema: dict[str, Any], cancelled: threading.Event) -> Reply:
        def is_cancelled(tokens: Any, scores: Any, **_: Any) -> Any:
            return torch.full((len(tokens),), cancelled.is_set(), device=tokens.device)

        messages = messages if self._has_system_role else without_system_role(messages)
        with self._lock, torch.inference_mode():
            try:
                inputs = self._templated(messages, tokenize=True, return_dict=True, return_tensors="pt")
                tokens = self._model.generate(
                    **inputs.to(self._model.device),
                    max_new_tokens=MOST_TOKENS,
                    do_sample=False,
                    stopping_criteria=[is_cancelled],
                )[0]
            except (RuntimeError, IndexError, jinja2.TemplateError) as error:  # out of memory or context, mostly
                raise ModelUnavailable(f"the local model failed: {str(error).splitlines()[0]}") from None
        written = tokens[inputs["input_ids"].shape[1] :]
        return Reply(
            self._processor.decode(written, skip_special_tokens=True), len(tokens), len(written) == MOST_TOKENS
        )

    def _keeps_instructions(self) -> bool:
        """Some chat templates refuse a system message, and some leave it out."""
        instructions = "These are the instructions."
        try:
            prompt = self._templated([Message("system", instructions), Message("user", "Hello.")], tokenize=False)
        except jinja2.TemplateError:
            return False
        return instructions in prompt

    def _templated(self, messages: Sequence[Message], **options: Any) -> Any:
        turns = [{"role": message.role, "content": self._content(message)} for message in messages]
        return self._processor.apply_chat_template(turns, add_generation_prompt=True, **options)

    def _content(self, message: Message) -> Any:
        if not self._sees:
            return message.text
        images = [{"type": "image", "image": Image.open(io.BytesIO(jpeg))} for jpeg in message.jpegs]
        return [*images, {"type": "text", "text": message.text}]
