"""Keeps keys and tokens out of all that is shown or stored."""

import os
import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(r"(^|_)(api_?key|key|token|secret|password)$", re.IGNORECASE)
_IN_ADDRESS = re.compile(r"(?<=://)[^/\s@\"]+(?=@)|(?<=[?&_]key=)[^&\s\"\\]+|(?<=[?&_]token=)[^&\s\"\\]+")
_SHORTEST = 8  # anything shorter would match ordinary words


class Redactor:
    """Hides the values of variables and parameters that are named like secrets, and credentials in addresses."""

    def __init__(self, params: Mapping[str, object] | None = None) -> None:
        named = [*os.environ.items(), *(params or {}).items()]
        values = {str(value).strip() for name, value in named if _SECRET_NAME.search(name)}
        self._secrets = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return _IN_ADDRESS.sub("[hidden]", text) if "://" in text else text
