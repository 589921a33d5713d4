"""Small, randomly initialised models of the kinds whose weights the tests do not download."""

import json

import open_clip
import torch
import transformers
from safetensors.torch import save_file

from bt_stretch.perception.settings import PRESETS

LAYERS = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def owlv2(folder):
    vision = {**LAYERS, "image_size": 64, "patch_size": 16}
    config = transformers.Owlv2Config(text_config=LAYERS, vision_config=vision, projection_dim=32)
    model = transformers.Owlv2ForObjectDetection(config)
    for parameter in model.box_head.dense2.parameters():  # so that each box is its own patch
        torch.nn.init.zeros_(parameter)
    model.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(PRESETS["cpu"].detector.model)
    pictures = transformers.Owlv2ImageProcessor(size={"height": 64, "width": 64})
    transformers.Owlv2Processor(pictures, tokenizer).save_pretrained(folder)


def yolos(folder, classes=("cat", "Person")):
    """It calls every box by its last class."""
    names = dict(enumerate(classes))
    config = transformers.YolosConfig(**LAYERS, image_size=[64, 64], num_detection_tokens=3, id2label=names)
    model = transformers.YolosForObjectDetection(config)
    with torch.no_grad():
        model.class_labels_classifier.layers[-1].bias[len(classes) - 1] = 10
    model.save_pretrained(folder)
    transformers.YolosImageProcessor().save_pretrained(folder)


def qwen(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(PRESETS["cpu"].captioner.model)
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    tokenizer.add_tokens(marks, special_tokens=True)
    tokenizer.image_token = marks[1]
    start, image, end, video = tokenizer.convert_tokens_to_ids(marks)
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 1e4}
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    text = {"num_key_value_heads": 2, "head_dim": 16, "vocab_size": len(tokenizer), "rope_parameters": rope}
    config = transformers.Qwen3VLConfig(
        text_config=LAYERS | text,
        vision_config=vision | {"deepstack_visual_indexes": [0]},
        image_token_id=image,
        video_token_id=video,
        vision_start_token_id=start,
        vision_end_token_id=end,
    )
    transformers.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    template = "".join(marks[:3]) + "{{ messages[0].content[1].text }}"
    pictures, videos = transformers.Qwen2VLImageProcessor(patch_size=16), transformers.Qwen3VLVideoProcessor()
    transformers.Qwen3VLProcessor(pictures, tokenizer, videos, chat_template=template).save_pretrained(folder)


def clip(folder):
    config = {
        "embed_dim": 16,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
        "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 32, "heads": 2, "layers": 1},
    }
    folder.mkdir()
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
