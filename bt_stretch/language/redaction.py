"""Keeps keys and tokens out of all that is shown or stored."""

import json
import os
import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(r"((^|_|api)key|token|secret|password)$", re.IGNORECASE)
_IN_ADDRESS = re.compile(
    r"(://)[^/\s@\"]+(?=@)|((?:[?&][\w-]*|_)(?:key|token|secret|password)=)[^&\s\"\\]+", re.IGNORECASE
)
SHORTEST_SECRET = 8  # anything shorter would match ordinary words


class Redactor:
    """Hides the values of variables and parameters that are named like secrets, and credentials in addresses."""

    def __init__(self, params: Mapping[str, object] | None = None, token: str = "") -> None:
        named = [*os.environ.items(), *(params or {}).items(), ("token", token)]
        values = {str(value).strip() for name, value in named if _SECRET_NAME.search(name)}
        self._secrets = sorted((value for value in values if len(value) >= SHORTEST_SECRET), key=len, reverse=True)
        self._signs = ["://", *(json.dumps(secret, ensure_ascii=False)[1:-1] for secret in self._secrets)]

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return _IN_ADDRESS.sub(r"\1\2[hidden]", text) if "://" in text else text

    def in_json(self, text: str) -> str:
        """In the values alone, so that it stays readable."""

        def hide(value: object) -> object:
            if isinstance(value, dict):
                return {key: hide(each) for key, each in value.items()}
            if isinstance(value, list):
                return [hide(each) for each in value]
            return self(str(value)) if isinstance(value, str) or str(value) in self._secrets else value

        if not any(sign in text for sign in self._signs):
            return text
        return json.dumps(hide(json.loads(text)), ensure_ascii=False, separators=(",", ":"))
