"""The names of things, rooms and places, as the two offline grammars read them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from bt_stretch.language.phrases import OPEN_CONTAINERS, NotUnderstood, tidy
from bt_stretch.memory.room_kinds import is_room_kind, usual_room_name
from bt_stretch.perception.colours import RGB
from bt_stretch.perception.words import PERSON, split_colour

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
    "remote controller": "remote control",
    "tv remote": "remote control",
    "mobile": "phone",
    "mobile phone": "phone",
    "cell phone": "phone",
    "cellphone": "phone",
    "bookshelf": "shelf",
    "dining table": "table",
    "dinner table": "table",
    "kitchen counter": "counter",
    **dict.fromkeys(("man", "woman", "guy"), PERSON),
}
_DETERMINER = re.compile(r"(the|an?|my|our|any|some|that|this) ")
_RELATIONS = {"on top of": "on", "on": "on", "inside": "in", "in": "in", "from": "from"}
_RELATIONS |= dict.fromkeys(("near", "next to", "beside", "close to", "by"), "near")
RELATION = "|".join(_RELATIONS)
LONGEST_NEW_NAME = 3  # words
SHUT = ("fridge", "oven", "microwave", "cabinet", "wardrobe", "drawer", "cupboard", "closet", "dishwasher", "machine")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A name that the detector's vocabulary lacks is made of none of these.
_GRAMMAR = _words("""
    a an the this that these those my your his her its our their some any all every each both another other others
    i you he she it we they me him us them one ones something anything everything someone anyone everyone stuff
    and or but if when while until because so as than then which who whom whose what where how why
    about above across after against along around at away back before behind below beside between by down for from
    here in inside into near next of off on onto out outside over past through to toward towards under up with
    is are was were be been do does did have has had will would can could should may might must
    again also too just very quite now later soon today tomorrow tonight yesterday first last once twice fast quick
    upstairs downstairs indoors outdoors ready done together apart aside forward backward sideways safe still
    two three four five six seven eight nine ten few several many much more most less half couple
""")
_CHOOSERS = _words("""
    big bigger biggest large larger largest small smaller smallest little tall taller short long left right front rear
    top bottom middle upper lower nearest closest furthest farthest second third same new old clean dirty empty full
    open closed hot cold fresh favourite favorite usual best wrong whole
""")  # each would pick one thing out of several, which the robot cannot do
_NO_THINGS = _words("""
    break rest nap look time turn walk step seat chance lead hint idea way problem answer reason news weather help
    job work mess thing things object item side corner end edge place spot position direction centre center space
    second minute moment hour day hand hug kiss favour favor privacy peace selfie signal command mark word handle
    ambulance police taxi call message attention breakfast lunch dinner supper
    stairs lift elevator bus train shower bath temperature floor ground wall ceiling air
""")
_LIVING = _words("""
    baby child children kid boy girl son daughter wife husband partner mother father mum mom dad sister brother friend
    grandma grandpa grandmother grandfather aunt uncle neighbour neighbor guest visitor doctor nurse carer patient
    pet puppy kitten bird rabbit hamster fish
""")
_OTHER_ROOMS = _words("""
    room house home flat apartment building garden yard garage balcony terrace basement cellar attic laundry pantry
    studio lab laboratory entrance exit street shop store
""")


@dataclass(frozen=True)
class Described:
    """A thing, and where it is. An empty word says nothing."""

    name: str
    in_: str = ""
    on: str = ""
    near: str = ""

    @property
    def limits(self) -> dict[str, str]:
        """As `find` takes them."""
        return {key: word for key, word in (("in", self.in_), ("on", self.on), ("near", self.near)) if word}

    def __str__(self) -> str:
        places = (("near", self.near), ("on", self.on), ("in", self.in_))
        return self.name + "".join(f" {relation} the {word}" for relation, word in places if word)


class Names:
    """A word outside the detector's vocabulary counts only after "the", "my" and the like, and only if it may well be a
    thing. A grammar that took any noun would "take a break" with its gripper."""

    def __init__(self, vocabulary: Iterable[str], places: Iterable[str] = ()) -> None:
        self._singular = _SYNONYMS | {word: word for word in vocabulary}
        self._plural = {plural_of(word): name for word, name in self._singular.items()}
        self._places = {tidy(name): name for name in places}

    def place(self, phrase: str) -> str | None:
        """The room or the named place that the phrase is, if it is one."""
        for name in (phrase, _without_determiner(phrase)):
            if name in self._places:
                return self._places[name]
        bare = _without_determiner(phrase)
        return usual_room_name(bare) if is_room_kind(bare) and not phrase.startswith(("a ", "an ")) else None

    def is_known(self, name: str) -> bool:
        return split_colour(name)[1] in self._singular

    def is_idiom(self, phrase: str) -> bool:
        """Whether it may be one after "take", "give" or "get", as "a photo" or "some sleep" is."""
        head = re.split(rf" (?:of|{RELATION}) ", phrase)[0]
        return head.startswith(("a ", "an ", "some ")) and not self.is_known(head.split()[-1])

    def is_plural(self, phrase: str) -> bool:
        """Of a known thing. "Keys" and "glasses" name one."""
        noun = split_colour(_without_determiner(phrase))[1]
        return noun in self._plural and noun not in self._singular

    def read(self, phrase: str, *, plural: bool = False) -> str:
        """A label, after its colour if one was given."""
        bare = _without_determiner(phrase).replace("gray ", "grey ")
        known = self._plural if plural else self._singular
        colour, _, rest = bare.partition(" ")
        if bare in known:
            return known[bare]
        if colour in RGB and rest in known:
            return f"{colour} {known[rest]}"
        is_marked = bare.endswith("s") if plural else bare != phrase and not self.is_plural(phrase)
        if is_marked and not self.place(phrase) and self._may_be_a_thing(bare):
            return _singular_of(bare) if plural else bare
        raise NotUnderstood(f"I do not know what is meant by “{phrase[:60]}”.")

    def describe(self, phrase: str, *, plural: bool = False) -> Described:
        """Such as "the cup that is near the book on the kitchen table"."""
        head, *rest = re.split(rf",? (?:(?:that|which) (?:is|are) |that's )?({RELATION}) ", phrase)
        described = self._with_room_before(head, plural)
        for relation, other in zip(rest[::2], rest[1::2], strict=True):
            described = self._placed(described, _RELATIONS[relation], other)
        return described

    def _with_room_before(self, phrase: str, plural: bool = False) -> Described:
        """ "The kitchen table", like "the table of the kitchen", is a table in the kitchen."""
        thing, _, owner = phrase.partition(" of ")
        if room := self.place(owner):
            return Described(self.read(thing, plural=plural), in_=room)
        words = _without_determiner(phrase).split()
        for length in range(len(words) - 1, 0, -1):
            room = self.place(" ".join(words[:length]))
            if room and " ".join(words) not in self._singular:
                return Described(self.read(f"the {' '.join(words[length:])}", plural=plural), in_=room)
        return Described(self.read(phrase, plural=plural))

    def _placed(self, described: Described, relation: str, phrase: str) -> Described:
        if place := self.place(phrase):
            if relation == "on" or (relation == "near" and is_room_kind(place)):
                raise NotUnderstood(f"I do not know where “{relation} {phrase[:60]}” is.")
            return _with(described, in_=place)
        if relation in ("on", "from") and phrase in ("the floor", "the ground"):
            return _with(described, on="floor")
        other = self._with_room_before(phrase)
        described, kind = _with(described, in_=other.in_), other.name.split()[-1]
        if relation in ("in", "from") and kind in OPEN_CONTAINERS:
            return _with(described, in_=other.name)
        if relation == "in" or (relation == "from" and (kind in SHUT or kind in (PERSON, "box", "bag"))):
            raise NotUnderstood(f"I cannot see into the {other.name}.")
        return _with(described, near=other.name) if relation == "near" else _with(described, on=other.name)

    def _may_be_a_thing(self, bare: str) -> bool:
        """A noun or a few, or "bottle of water". An unknown word after a known name may be an adverb."""
        name, _, contents = bare.partition(" of ")
        words = name.split()
        if not 0 < len(words) <= LONGEST_NEW_NAME or len(contents.split()) > 1:
            return False
        *before, last = words
        is_only_a_colour = last in RGB and not before
        follows_a_name = " ".join(before).endswith(tuple(self._singular)) and last not in self._singular
        ends_in_a_verb = before and re.search(r"\w\w\w(ing|ed)$", last)  # as in "the water running"
        is_no_thing = {last, _singular_of(last)} & (_NO_THINGS | _LIVING | _OTHER_ROOMS)
        if is_only_a_colour or follows_a_name or ends_in_a_verb or is_no_thing or is_room_kind(last):
            return False
        return all(_may_be_in_a_name(word) for word in (*words, *contents.split()))


def _may_be_in_a_name(word: str) -> bool:
    is_adverb = word.endswith("ly") and not word.endswith(("jelly", "trolly", "dolly", "lily", "butterfly"))
    return bool(re.fullmatch(r"[a-z]+(-[a-z]+)?", word)) and word not in _GRAMMAR | _CHOOSERS and not is_adverb


def _with(described: Described, **places: str) -> Described:
    """`find` takes one of each, so a second would be passed over."""
    for key, word in places.items():
        if word and getattr(described, key) not in ("", word):
            raise NotUnderstood(f"I cannot tell which {described.name} is meant.")
    return replace(described, **{key: word for key, word in places.items() if word})


def _without_determiner(phrase: str) -> str:
    return phrase[found.end() :] if (found := _DETERMINER.match(phrase)) else phrase


def plural_of(word: str) -> str:
    irregular = {"person": "people", "shelf": "shelves", "knife": "knives", "man": "men", "woman": "women"}
    if word in irregular or word.endswith("s"):
        return irregular.get(word, word)
    if re.search("[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("x", "ch", "sh")) else "s")


def _singular_of(word: str) -> str:
    """By the commonest rules of English."""
    if word.endswith("clothes"):
        return word
    if word.endswith(("kies", "ovies", "wnies")):
        return word[:-1]
    for plural, singular in ((r"(?<=\w\w[^aeiou])ies$", "y"), (r"(x|ch|sh|ss|ato)es$", r"\1"), (r"(?<!s)s$", "")):
        if re.search(plural, word):
            return re.sub(plural, singular, word)
    return word
