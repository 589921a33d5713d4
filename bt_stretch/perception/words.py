"""What things are called."""

import re

from bt_stretch.perception.colours import RGB

PERSON = "person"
_GROUPS = (
    "person, cat, dog",
    "table, counter, sink, sofa, bed, cabinet, wardrobe, shelf, fridge, oven, microwave, chair, toilet, television",
    "plant, lamp, pillow, towel, box, basket, bin, bag",
    "cup, bottle, can, jar, bowl, plate, pan, kettle, fork, knife, spoon, sponge, hand sanitizer, soap",
    "apple, banana, orange, bread",
    "book, laptop, phone, remote control, keys, glasses, wallet, pen, scissors, medicine, toothbrush, tissues",
    "shoe, sock, hat, umbrella, ball, block, teddy bear, toy chicken",
)
WORN = ("shoe", "sock", "hat", "glasses", "bag")
_LIVING, FURNITURE = (tuple(group.split(", ")) for group in _GROUPS[:2])
FIXED = (*_LIVING, *FURNITURE)  # which no gripper takes
HOUSEHOLD = tuple(word for group in _GROUPS for word in group.split(", "))
# The second of each pair is ours. Trained detectors mostly know the first.
_SAME = {
    "couch": "sofa",
    "dining table": "table",
    "refrigerator": "fridge",
    "tv": "television",
    "potted plant": "plant",
    "remote": "remote control",
    "cell phone": "phone",
    "sports ball": "ball",
}
_KIND_OF = {"mug": "cup", "armchair": "chair", "desk": "table", "handbag": "bag", "backpack": "bag"}
_AROUND = " \"'`‘’“”«»„.,!?"  # quotes and stops, which are no part of a name
_BETWEEN_WORDS = re.compile(r"[ \-\u2010-\u2013]+")  # spaces and hyphens
_IRREGULAR = {"person": "people", "mouse": "mice", "child": "children"}


def bare_name(name: str) -> str:
    spelled = name.lower().replace("_", " ").replace("gray", "grey")
    words = spelled.split()
    if words and words[0].lstrip(_AROUND) in ("a", "an", "the"):
        del words[0]
    return " ".join(words).strip(_AROUND)


def words_of(name: str) -> list[str]:
    return _BETWEEN_WORDS.split(bare_name(name))


def split_colour(name: str) -> tuple[str, str]:
    """The colour that a name begins with, if any, and the rest. "orange" alone is a fruit."""
    first, *rest = _BETWEEN_WORDS.split(bare_name(name), maxsplit=1)
    return (first, rest[0]) if first in RGB and any(rest) else ("", bare_name(name))


def usual_name(label: str) -> str:
    """The same for all words for one thing: a couch is a sofa."""
    return _SAME.get(label, label)


def general_name(label: str) -> str:
    """What it is a kind of, if we know: a water bottle is a bottle, and a mug is a cup."""
    label = usual_name(label)
    if label in HOUSEHOLD:
        return label
    noun = label.rpartition(" ")[2]
    return _KIND_OF.get(noun, noun if noun in HOUSEHOLD else label)


def means(name: str, label: str) -> bool:
    """Whether someone who writes `name` means `label`, or several: "Red-cups" means "red cup"."""
    colour, noun = split_colour(label)
    synonyms = [usual_name(noun), *(word for word, usual in _SAME.items() if usual == usual_name(noun))]
    return any(_spells(name, word) for word in (label, *(f"{colour} {synonym}" for synonym in synonyms)))


def _spells(name: str, label: str) -> bool:
    (*written, noun), (*known, known_noun) = words_of(name), words_of(label)
    if written != known:
        return False
    is_plural = noun in _plurals(known_noun) and noun not in HOUSEHOLD  # glasses are not for drinking from
    return noun == known_noun or is_plural


def _plurals(noun: str) -> set[str]:
    """All that English might make of it; nobody writes the wrong ones."""
    regular = {f"{noun}s", f"{noun}es", re.sub("y$", "ies", noun), re.sub("fe?$", "ves", noun)}
    return regular | {_IRREGULAR.get(noun, noun)}
