"""Loading pretrained models, at the precision that suits the device. Importing this needs the `models` extra."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
import transformers

from bt_stretch.errors import BadInput
from bt_stretch.perception.words import bare_name


def choose_device(name: str | None) -> Any:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise BadInput(f"--device {name}: {str(error).splitlines()[0]}") from None
    return device


def half_precision(device: Any) -> Any:
    """Never float16: models that were trained in bfloat16, as Qwen's are, overflow in it."""
    has_bfloat16 = device.type == "cuda" and torch.cuda.is_bf16_supported()
    return torch.bfloat16 if has_bfloat16 else torch.float32


def load(kind: Any, name: str, device: Any, *, full_precision: bool = False) -> tuple[Any, Any]:
    """The processor and the model."""
    transformers.logging.set_verbosity_error()
    precision = torch.float32 if full_precision else half_precision(device)
    model, report = kind.from_pretrained(name, dtype=precision, output_loading_info=True)
    if report["missing_keys"]:  # they would be filled with noise
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    return transformers.AutoProcessor.from_pretrained(name), model.to(device).eval()


def quantise(model: Any, is_chosen: Callable[[str], bool]) -> None:
    """On an x86 CPU, run the linear layers whose names are chosen in 8 bits, which is about twice as fast."""
    if model.device.type != "cpu" or torch.backends.quantized.engine != "x86":
        return
    layers = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear) and is_chosen(name)]
    with warnings.catch_warnings(action="ignore"):  # torch announces a successor, which needs a compiler at run time
        tools: Any = torch.ao.quantization
        tools.quantize_dynamic(model, dict.fromkeys(layers, tools.per_channel_dynamic_qconfig), inplace=True)


def fingerprint(name: str, weights: Any) -> str:
    """Differs between two models that go by one name, given some of their weights."""
    return f"{name} {weights.dtype} {weights.detach().double().abs().sum().item():.6f}"


def photo_of(text: str) -> str:
    return f"a photo of a {bare_name(text)}"
