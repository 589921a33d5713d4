"""OBJ and GLB files as meshes, in the file's own axes and units."""

import io
import json
import posixpath
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from bt_stretch.errors import BadInput, missing_extra
from bt_stretch.perception.colours import RGB
from bt_stretch.sim.mesh import Colour, Mesh, Pixels, Surface
from bt_stretch.sim.sources import MOST_PIXELS, Source, open_picture

MOST_TRIANGLES = 500_000  # in one model
MOST_IN_A_WORLD = 2_000_000
MOST_MATERIALS = 200
TEXTURE_SIDE = 512  # pixels; larger textures are shrunk
PLAIN = (200, 200, 200)
# Without a material file, a material's name is all there is to go by.
_NAMED = {
    "blonde": (222, 190, 140),
    "amber": (190, 125, 55),
    "bone": (230, 220, 195),
    "sand": (205, 185, 150),
    "silver": (195, 198, 205),
    "ltgrey": (200, 200, 200),
    "dkgrey": (70, 70, 72),
    "yellow_green": (110, 160, 60),
    **RGB,
}
_MATERIALS = "all materials"  # the name under which the parser is given them

Warn = Callable[[str], None]


def read_model(source: Source, name: str, warn: Warn) -> Mesh:
    """A missing material or texture is only a warning."""
    try:
        import trimesh
    except ImportError as error:
        raise missing_extra(error.name, "homes") from None
    content, beside = source.read(name), _Beside(source, name, warn)
    is_glb = content.startswith(b"glTF")
    try:
        if is_glb:
            _check_glb(content, name)
        else:
            content = beside.with_materials(content)
        with warnings.catch_warnings(action="ignore"):
            scene = trimesh.load_scene(io.BytesIO(content), "glb" if is_glb else "obj", beside, process=False)  # type: ignore[arg-type]
            return _mesh_of(scene, name)
    except BadInput:
        raise
    except Exception:  # the parser raises whatever its arithmetic does
        raise BadInput(f"'{name}' is damaged, or is not an OBJ or GLB model") from None


def texture_of(picture: Image.Image) -> Pixels:
    if picture.width * picture.height > MOST_PIXELS:
        raise BadInput(f"a texture has more than the limit of {MOST_PIXELS:,} pixels")
    picture.thumbnail((TEXTURE_SIDE, TEXTURE_SIDE))
    return np.asarray(picture.convert("RGB"))


def typical_colour(pixels: Pixels) -> Colour:
    red, green, blue = np.median(pixels.reshape(-1, 3), axis=0).astype(int).tolist()
    return red, green, blue


class _Beside:
    """Gives the parser the files that a model names, and nothing from elsewhere."""

    def __init__(self, source: Source, model: str, warn: Warn) -> None:
        self._source, self._model, self._warn = source, model, warn
        self._files: dict[str, bytes] = {}

    def with_materials(self, obj: bytes) -> bytes:
        """The OBJ file, with a material for every name that it uses."""
        obj = obj.removeprefix(b"\xef\xbb\xbf")
        names = dict.fromkeys(re.findall(rb"\nusemtl +([^\r\n]+)", obj))
        if len(names) > MOST_MATERIALS:
            raise BadInput(f"'{self._model}' has more than the limit of {MOST_MATERIALS} materials")
        if obj.count(b"\nf ") > MOST_TRIANGLES:
            raise _too_many(self._model)
        materials = [b"newmtl %s\nKd %f %f %f" % (name, *np.divide(_colour_named(name), 255)) for name in names]
        library = re.search(rb"(?m)^mtllib +([^\r\n]+)", obj)
        if library:
            materials.append(self._read(library[1].decode(errors="replace").strip()))
        self._files[_MATERIALS] = b"\n".join(materials).decode(errors="replace").encode()
        return f"mtllib {_MATERIALS}\n{obj.decode(errors='replace')}".encode()

    def get(self, name: str) -> bytes:
        if name not in self._files:
            self._files[name] = self._shrunk(name)
        return self._files[name]

    __getitem__ = get

    def _shrunk(self, name: str) -> bytes:
        """The parser would pass over a damaged texture in silence."""
        small = io.BytesIO()
        try:
            if content := self._read(name):
                Image.fromarray(texture_of(open_picture(content, name))).save(small, "BMP")
        except BadInput as error:
            self._warn(f"'{self._model}' has plain colours: {error}")
        return small.getvalue()

    def _read(self, name: str) -> bytes:
        try:
            return self._source.read(posixpath.join(posixpath.dirname(self._model), name))
        except BadInput as error:
            self._warn(f"'{self._model}' has plain colours: {error}")
            return b""


def _colour_named(material: bytes) -> Colour:
    name = material.decode(errors="replace").lower()
    return next((colour for word, colour in _NAMED.items() if word in name), PLAIN)


def _check_glb(content: bytes, name: str) -> None:
    """A small file can declare huge arrays, or nodes that hold each other."""
    header = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    if sum(accessor["count"] for accessor in header.get("accessors", [])) > 15 * MOST_TRIANGLES:
        raise _too_many(name)
    if required := header.get("extensionsRequired"):
        raise BadInput(f"'{name}' needs the glTF extension {required[0]}; export it without compression")
    held = [child for node in header.get("nodes", []) for child in node.get("children", [])]
    held += header["scenes"][header.get("scene", 0)]["nodes"]
    if len(held) != len(set(held)):
        raise ValueError("the nodes do not form a tree")


def _mesh_of(scene: Any, name: str) -> Mesh:
    placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
    pieces = [(matrix, scene.geometry[key]) for matrix, key in placed if len(getattr(scene.geometry[key], "faces", ()))]
    if sum(len(piece.faces) for _, piece in pieces) > MOST_TRIANGLES:
        raise _too_many(name)
    textures: dict[int, Pixels] = {}
    surfaces = [Mesh((_surface_of(piece, textures),)).moved(at[:3, :3], at[:3, 3]).surfaces[0] for at, piece in pieces]
    mesh = Mesh(tuple(surfaces))
    if not 0 < max(mesh.size) < 1e9 or not np.isfinite(mesh.size).all():
        raise ValueError("it has no extent")
    return mesh


def _surface_of(piece: Any, textures: dict[int, Pixels]) -> Surface:
    faces, visual = np.asarray(piece.faces), piece.visual
    corners = np.asarray(piece.vertices)[faces]
    if visual.kind in ("vertex", "face"):
        return _from_colours(corners, np.asarray(visual.face_colors)[:, :3])
    material = getattr(visual, "material", None)
    if material is None:
        return Surface(corners, PLAIN)
    picture = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if picture is None or visual.uv is None:
        return Surface(corners, typical_colour(material.main_color[:3]), name=material.name or "")
    if id(picture) not in textures:
        textures[id(picture)] = texture_of(picture)
    texture = textures[id(picture)]
    uv = np.nan_to_num(np.asarray(visual.uv)[faces, :2]).clip(-1e6, 1e6)
    right, up = (uv.mean(axis=1) % 1).T
    used = texture[((1 - up) * (texture.shape[0] - 1)).astype(int), (right * (texture.shape[1] - 1)).astype(int)]
    return Surface(corners, typical_colour(used), texture, uv, material.name or "")


def _from_colours(corners: Any, colours: Pixels) -> Surface:
    """A scan has a colour for each triangle. They become a texture of one row."""
    palette, index = np.unique(colours & 0xF8, axis=0, return_inverse=True)
    uv = np.zeros((len(corners), 3, 2))
    uv[..., 0] = (index.reshape(-1, 1) + 0.5) / len(palette)
    return Surface(corners, typical_colour(colours), palette[None].astype(np.uint8), uv)


def _too_many(name: str) -> BadInput:
    return BadInput(f"'{name}' has more than the limit of {MOST_TRIANGLES:,} triangles")
