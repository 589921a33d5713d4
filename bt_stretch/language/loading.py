"""From `--llm` to a model."""

from bt_stretch.errors import BadInput, missing_extra, suggest
from bt_stretch.language.models import DEFAULTS, Model


def load_model(choice: str, url: str | None, seconds: float, device: str | None) -> Model | None:
    """None stands for the offline rules."""
    kind, _, name = choice.strip().partition(":")
    if choice != "rules" and kind not in DEFAULTS:
        hint = suggest(kind, ["rules", *DEFAULTS])
        raise BadInput(f"--llm takes rules, openai:MODEL, gemini:MODEL or local:MODEL, not '{choice}'{hint}")
    if url and kind in ("rules", "local"):
        raise BadInput("--llm-url goes with --llm openai:MODEL, where MODEL is the server's name for its model")
    if kind == "rules":
        return None
    if kind != "local":
        from bt_stretch.language.endpoint import Endpoint  # the library is slow to import

        return Endpoint(kind, name or DEFAULTS[kind], url, seconds)
    try:
        from bt_stretch.language.local import LocalModel
    except ModuleNotFoundError as error:
        raise missing_extra(error.name, "models") from None
    return LocalModel(name or DEFAULTS[kind], device)
