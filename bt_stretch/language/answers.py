"""A question that the robot has put to a person, and what their words mean as an answer to it."""

import queue
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from bt_stretch.language.phrases import is_negated, tidy

_SAME = dict.fromkeys(("y", "yeah", "yep", "ok", "okay", "sure"), "yes") | dict.fromkeys(("n", "nope", "nah"), "no")


@dataclass(frozen=True)
class OpenQuestion:
    text: str
    choices: Sequence[str] = ()  # with none, any words are an answer
    replies: "queue.SimpleQueue[str]" = field(default_factory=queue.SimpleQueue)  # which a front end fills

    def answer_in(self, reply: str) -> str | None:
        """The one choice that it names, as the tree spells it: "Tea, please" is tea. "Not tea" is no answer."""
        if not self.choices:
            return reply.strip() or None
        words = tidy(reply) or reply.strip().lower()  # "please" alone may be a choice
        spelled = {tidy(choice) or choice.lower(): choice for choice in self.choices}
        if exact := spelled.get(words) or spelled.get(_SAME.get(words, "")):
            return exact
        named = [choice for choice in spelled if re.search(rf"(?<!\w){re.escape(choice)}(?!\w)", words)]
        named = [choice for choice in named if not any(choice != other and choice in other for other in named)]
        if len(named) != 1 or is_negated(words.replace(named[0], "")):
            return None
        return spelled[named[0]]
