"""What things are called."""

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
FIXED = tuple(", ".join(_GROUPS[:2]).split(", "))  # the living and the furniture, which no gripper takes
HOUSEHOLD = tuple(word for group in _GROUPS for word in group.split(", "))


def bare_name(name: str) -> str:
    words = name.lower().replace("_", " ").replace("gray", "grey").split()
    return " ".join(words[1:] if words[:1] in (["a"], ["an"], ["the"]) else words)


def split_colour(name: str) -> tuple[str, str]:
    """The colour that a name begins with, if any, and the rest. "orange" alone is a fruit."""
    first, _, rest = bare_name(name).partition(" ")
    return (first, rest) if first in RGB and rest else ("", bare_name(name))
