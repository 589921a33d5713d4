"""The XML of a Sweet Home 3D file: its centimetres, clockwise angles and y down the page, in our units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from lxml import etree

from bt_stretch.errors import BadInput
from bt_stretch.robot.kinematics import Array, Pose
from bt_stretch.sim.mesh import Colour
from bt_stretch.sim.sources import MB, Archive

LARGEST_XML = 5 * MB
LARGEST_NUMBER = 100_000  # a kilometre


@dataclass(frozen=True)
class Element:
    xml: etree._Element

    @property
    def tag(self) -> str:
        return str(self.xml.tag)

    def text(self, key: str) -> str:
        return self.xml.get(key, "")

    def denies(self, key: str) -> bool:
        """Whether it, or a group that holds it, has this flag turned off."""
        return any(each.get(key) == "false" for each in (self.xml, *self.xml.iterancestors("furnitureGroup")))

    @property
    def level(self) -> str:
        return next((each.get("level", "") for each in (self.xml, *self.xml.iterancestors()) if each.get("level")), "")

    def all(self, *tags: str) -> Iterator["Element"]:
        return (Element(each) for each in self.xml.iter(*tags))

    def number(self, key: str, default: float | None = None) -> float:
        if default is not None and not self.text(key):
            return default
        try:
            number = float(self.text(key))
        except ValueError:
            number = math.nan
        if not abs(number) <= LARGEST_NUMBER:
            raise self.error(f"'{key}' must be a number within {LARGEST_NUMBER:,} of zero")
        return number

    def metres(self, key: str, default: float | None = None) -> float:
        return self.number(key, None if default is None else default * 100) / 100

    def point(self, x: str = "x", y: str = "y") -> Array:
        return np.array([self.metres(x), -self.metres(y)])

    @property
    def pose(self) -> Pose:
        """Of a piece. Unturned, it faces down the page."""
        return Pose(self.metres("x"), -self.metres("y"), -math.pi / 2 - self.number("angle", 0.0))

    @property
    def size(self) -> tuple[float, float, float]:
        depth, width, height = (max(self.metres(key), 0.001) for key in ("depth", "width", "height"))
        return depth, width, height

    def colour(self, key: str) -> Colour | None:
        if not self.text(key):
            return None
        try:
            red, green, blue = bytes.fromhex(self.text(key))[-3:]
        except ValueError:
            raise self.error(f"'{key}' must be a colour such as FF808080") from None
        return red, green, blue

    def error(self, problem: str) -> BadInput:
        return BadInput(f"line {self.xml.sourceline} of Home.xml: in a {self.tag}, {problem}")


def read_xml(archive: Archive) -> Element:
    if not archive.has("Home.xml"):
        if archive.has("Home"):
            raise BadInput("it is from before Sweet Home 3D 5.3; open it in a newer one, and save it again")
        raise BadInput("not a home of Sweet Home 3D: it has no Home.xml")
    content = archive.read("Home.xml")
    if len(content) > LARGEST_XML:
        raise BadInput(f"Home.xml is larger than the limit of {LARGEST_XML // MB} MB")
    try:
        root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False))
    except etree.XMLSyntaxError as error:
        raise BadInput(f"Home.xml is damaged: {error.msg}") from None
    if root.getroottree().docinfo.internalDTD is not None:
        raise BadInput("Home.xml has a DOCTYPE, which may declare entities; Sweet Home 3D writes none")
    return Element(root)


def rotation_of(text: str) -> Array:
    """A `modelRotation`: nine numbers, row by row."""
    try:
        rotation = np.array(text.split() or np.eye(3), float).reshape(3, 3)
    except ValueError:
        rotation = np.zeros((3, 3))
    if not (np.abs(rotation) < 2).all() or not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01):
        raise BadInput("its modelRotation is not a rotation")
    return rotation
