"""Small homes as Sweet Home 3D saves them: centimetres, with y down the page."""

import zipfile

from bt_stretch.sim.catalogue import KINDS
from bt_stretch.sim.mesh import Y_UP, Finish, boxes


def obj_of(kind, header=""):
    """With y up and its front toward +z."""
    corners = boxes(KINDS[kind].parts(*KINDS[kind].size), Finish((0, 0, 0))).corners @ Y_UP
    lines = [f"v {x:.4f} {y:.4f} {z:.4f}" for x, y, z in corners.reshape(-1, 3)]
    faces = [f"f {first} {first + 1} {first + 2}" for first in range(1, len(lines), 3)]
    return "\n".join([header, *lines, "usemtl flbrown", *faces, ""])


def wall(start, end, more=""):
    return f"<wall xStart='{start[0]}' yStart='{start[1]}' xEnd='{end[0]}' yEnd='{end[1]}' thickness='10' {more}/>"


def room(name, corners, more=""):
    return f"<room name='{name}' {more}>" + "".join(f"<point x='{x}' y='{y}'/>" for x, y in corners) + "</room>"


def piece(name, x, y, size=(75, 120, 74), more="", tag="pieceOfFurniture", model="1"):
    depth, width, height = size
    extent = f"x='{x}' y='{y}' depth='{depth}' width='{width}' height='{height}'"
    return f"<{tag} name='{name}' model='{model}' {extent} {more}/>"


def door(x, y, more="angle='1.5707964'"):
    return piece("Door", x, y, (12, 90, 208), more, "doorOrWindow")


OUTLINE = [(0, 0), (700, 0), (700, 400), (100, 400), (0, 300)]
FLAT = "".join(
    [
        *(wall(start, end) for start, end in zip(OUTLINE, OUTLINE[1:] + OUTLINE[:1], strict=True)),
        wall((350, 0), (350, 400)),
        room("Kitchen", [(5, 5), (345, 5), (345, 395), (102, 395), (5, 298)]),
        room("Bedroom #1", [(355, 5), (695, 5), (695, 395), (355, 395)]),
        door(350, 200),
        door(700, 200),
        piece("Esstisch", 150, 50, more="catalogId='eTeks#squareTable'"),
    ]
)


def save(path, body=FLAT, entries=(), prologue=""):
    """An entry of None is left out."""
    files = {"Home": "java", "Home.xml": f"{prologue}<home wallHeight='250'>{body}</home>", "1": obj_of("table")}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | dict(entries)).items():
            if content is not None:
                archive.writestr(name, content)
    return path
