"""The answer in a model's reply, without the thinking and the prose around it."""

import json
import re

_THINKING_BEGINS = re.compile(r"\s*<(?:think|thinking|thought)>")
_THINKING_ENDS = re.compile(r"</(?:think|thinking|thought)>")
_FENCE = "```"
_LANGUAGE = re.compile(r"^[\w-]*[ \t]*\r?\n|^json\b")


def answer_in(reply: str) -> str:
    """Empty if the model only thought. A draft in its thinking is never taken for the answer."""
    if _is_json(reply):  # whose texts may hold tags and fences
        return reply.strip()
    *thoughts, text = _THINKING_ENDS.split(reply)  # the opening tag may have been part of the prompt
    if len(thoughts) == 1 and not text.strip() and _is_json(thoughts[0]):  # a stray tag after the answer
        return thoughts[0].strip()
    if _THINKING_BEGINS.match(text):
        return ""
    parts = text.split(_FENCE)
    has_one_block = len(parts) == 3 and not _is_json(text)  # of several, nobody knows which is meant
    return (_LANGUAGE.sub("", parts[1]) if has_one_block else text).strip()


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
