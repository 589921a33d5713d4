"""What the two offline grammars share: tidying a sentence."""

import re
import unicodedata

OPEN_CONTAINERS = ("basket", "bin", "sink", "bowl")
_NEGATION = re.compile(r"\b(no|not|never|none|nothing|neither|nor|without|except|unless|dont|cannot|avoid)\b|n ?'t\b")
_PLAIN_CHARACTERS = {0x2019: "'", 0x2018: "'", 0xFEFF: "", 0x200B: ""}  # curly apostrophes, and invisible spaces
_PUNCTUATION = re.compile(r"[ ,]*[,.;!?…][ ,.;!?…]*")
_COURTESY = (
    r"\b(please|pls|plz|kindly)\b|^((hey|ok|okay|now|robot|stretch)\b[ ,]*)+(?=\w)|[ ,]+(robot|stretch)(?=[ .!?]*$)"
    r"|(?<=\w)[ ,.!?]+(thanks|thank you)(?=[ .!]*$)(?<!say thank you)"
)


class NotUnderstood(Exception):
    """The text is for the robot to say."""


def tidy(text: str) -> str:
    """In lower case, without courtesies, and with commas as its only punctuation but for apostrophes."""
    text = unicodedata.normalize("NFKC", text).lower().translate(_PLAIN_CHARACTERS)
    text = _single_spaced(text.strip(' \t\r\n"“”'))
    text = re.sub(_COURTESY, " ", text)
    text = _single_spaced(_PUNCTUATION.sub(" , ", text))
    return text.strip(" ,").replace(" ,", ",")


def _single_spaced(text: str) -> str:
    return " ".join(text.split())


def with_article(name: str) -> str:
    return f"{'an' if name.startswith(tuple('aeiou')) else 'a'} {name}"


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))
