"""A question that the robot has put to a person, and what their words mean as an answer to it."""

import itertools
import queue
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from bt_stretch.language.phrases import tidy

_SAME = dict.fromkeys(("y", "yeah", "yep", "ok", "okay", "sure"), "yes") | dict.fromkeys(("n", "nope", "nah"), "no")
_FILLERS = frozenset(  # all that may stand around a choice
    re.findall(
        r"\S+", "i i'd i'll me would will like want have take prefer think a an the some one just um oh yes then"
    )
)


@dataclass(frozen=True)
class OpenQuestion:
    text: str
    choices: Sequence[str] = ()  # with none, any words are an answer
    replies: "queue.SimpleQueue[str]" = field(default_factory=queue.SimpleQueue)  # which a front end fills
    number: int = field(default_factory=itertools.count(1).__next__)  # that no other question has

    def answer_in(self, reply: str) -> str | None:
        """The one choice that it names, as the tree spells it: "Tea, please" is tea. "Not tea" and "I hate tea" are
        no answers."""
        if not self.choices:
            return reply.strip() or None
        words = tidy(reply) or reply.strip().lower()  # "please" alone may be a choice
        spelled = {tidy(choice) or choice.lower(): choice for choice in self.choices}
        if exact := spelled.get(words) or spelled.get(_SAME.get(words, "")):
            return exact
        for plain, choice in spelled.items():
            around = re.sub(rf"(?<!\w){re.escape(plain)}(?!\w)", " ", words, count=1)
            if around != words and _FILLERS.issuperset(re.findall(r"[\w']+", around)):
                return choice
        return None
