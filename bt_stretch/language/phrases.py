"""What the two offline grammars share: tidying a sentence, and the names of things."""

import re
import unicodedata
from collections.abc import Iterable

from bt_stretch.perception.colours import RGB

OPEN_CONTAINERS = ("basket", "bin", "sink", "bowl")
_SYNONYMS = {
    "couch": "sofa",
    "mug": "cup",
    "tv": "television",
    "refrigerator": "fridge",
    "sanitizer": "hand sanitizer",
    "sanitiser": "hand sanitizer",
    "hand sanitiser": "hand sanitizer",
    "chicken": "toy chicken",
    "remote": "remote control",
    "kitchen counter": "counter",
}
_NEGATION = re.compile(r"\b(no|not|never|none|nothing|neither|nor|without|except|unless|dont|cannot|avoid)\b|n ?'t\b")
_COURTESY = (
    r"\b(please|pls|plz|kindly)\b|^((hey|ok|okay|now|robot|stretch)\b[ ,]*)+(?=\w)|[ ,]+(robot|stretch)(?=[ .!?]*$)"
    r"|(?<=\w)[ ,.!?]+(thanks|thank you)(?=[ .!]*$)(?<!say thank you)"
)


class NotUnderstood(Exception):
    """The text is for the robot to say."""


def tidy(text: str) -> str:
    """In lower case, without courtesies, and with commas as its only punctuation but for apostrophes."""
    text = unicodedata.normalize("NFKC", text).lower().translate({0x2019: "'", 0x2018: "'", 0xFEFF: "", 0x200B: ""})
    text = re.sub(_COURTESY, " ", " ".join(text.strip(' \t\r\n"“”').split()))
    return " ".join(re.sub(r"[ ,]*[,.;!?…][ ,.;!?…]*", " , ", text).split()).strip(" ,").replace(" ,", ",")


def with_article(name: str) -> str:
    return f"{'an' if name.startswith(tuple('aeiou')) else 'a'} {name}"


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


class Names:
    """Only the detector's words count. A grammar that took any noun would "take a break" with its gripper."""

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._singular = _SYNONYMS | {word: word for word in vocabulary}
        self._plural = {_plural(word): name for word, name in self._singular.items()}

    def read(self, phrase: str, *, plural: bool = False) -> str:
        """A label, after its colour if one was given."""
        bare = re.sub(r"^(the|an?|my|our|any|that|this) ", "", phrase).replace("gray ", "grey ")
        known, (colour, _, rest) = self._plural if plural else self._singular, bare.partition(" ")
        if bare in known:
            return known[bare]
        if colour in RGB and rest in known:
            return f"{colour} {known[rest]}"
        raise NotUnderstood(f"I do not know what is meant by “{phrase[:60]}”.")


def _plural(word: str) -> str:
    irregular = {"person": "people", "shelf": "shelves", "knife": "knives"}
    return irregular.get(word, word if word.endswith("s") else word + ("es" if word.endswith(("x", "h")) else "s"))
