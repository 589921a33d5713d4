"""The words that stop the robot, pause it, and let it go on."""

import re

from bt_stretch.language.phrases import tidy

_STOP_WORDS = ("stop", "halt", "freeze", "abort", "cancel")
_CRIES = (
    *_STOP_WORDS,
    *("no", "nope", "don't", "do not", "don't do", "don't move", "not that", "not that one", "wrong", "never mind"),
    *("wait", "pause", "hold on", "hold it", "hold up", "hold still", "hang on", "enough", "that's enough"),
    *("ow", "ouch", "ah", "argh", "whoa", "woah", "hey", "uh oh", "hurts", "you're hurting", "you are hurting"),
    *("help", "emergency", "careful", "be careful", "watch out", "watch it", "look out"),
    *("let go", "let me go", "back off", "get off", "get away", "go away"),
)
_FILLERS = ("oh", "it", "that", "me", "now", "right", "there", "moving", "everything", "just")
_FILLERS_OF_TIME = ("a sec", "a second", "a moment", "a minute")
_ANSWERS = {"y": True, "yes": True, "ok": True, "okay": True, "go ahead": True, "n": False, "no": False}
_GO_ON = ("go on", "carry on", "continue", "resume")


def has_stop_word(text: str) -> bool:
    """Anywhere in it, as in "I said stop"."""
    return bool(_STOP_WORD.search(_words(text)))


def is_cry(text: str) -> bool:
    """Whether it is nothing but protest, as "Oh no, wait!" is, and "Wait by the sofa" is not."""
    words = _words(text)
    return bool(_CRY.search(words)) and not _CRY_OR_FILLER.sub("", words).strip()


def means_stop(text: str, *, is_busy: bool) -> bool:
    """While the robot has work, a cry or anything with a stop word. At rest, only a cry with a stop word."""
    if is_busy:
        return has_stop_word(text) or is_cry(text)
    return has_stop_word(text) and is_cry(text)


def is_pause(text: str) -> bool:
    """As "Pause a moment" is. With any other protest, as in "No, pause!", it is a cry."""
    words = _words(text)
    return bool(_PAUSE.search(words)) and not _PAUSE_OR_FILLER.sub("", words).strip()


def is_go_on(text: str) -> bool:
    """Only the bare words, since they set the robot moving."""
    return _words(text) in _GO_ON


def yes_or_no(text: str) -> bool | None:
    return _ANSWERS.get(plain(text))


def plain(text: str) -> str:
    """Tidied, and without Discord's marks of emphasis."""
    return tidy(re.sub(r"[_*~`|]", " ", text))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", plain(text).replace("'", "")))


def _any_of(*phrases: str) -> re.Pattern[str]:
    """The longest first. Any letter may be drawn out, as in "nooo"."""
    by_length = sorted(map(_words, phrases), key=len, reverse=True)
    return re.compile(rf"\b({'|'.join(map(_drawn_out, by_length))})\b")


def _drawn_out(phrase: str) -> str:
    """A pattern in which each run of one letter may be longer: "off" becomes `o{1,}f{2,}`."""
    return re.sub(r"(\w)\1*", lambda run: f"{run[1]}{{{len(run[0])},}}", phrase)


_STOP_WORD = _any_of(*_STOP_WORDS)
_CRY = _any_of(*_CRIES)
_CRY_OR_FILLER = _any_of(*_CRIES, *_FILLERS, *_FILLERS_OF_TIME)
_PAUSE = _any_of("pause")
_PAUSE_OR_FILLER = _any_of("pause", "for", *_FILLERS, *_FILLERS_OF_TIME)
