"""Precision and recall of the robot's perception on photographs whose boxes people drew.

`labels.json`, in the folder or the one above it, maps each picture's path from there to
{"things": [{"label", "box": [left, top, right, bottom], "crowd"}]}, with COCO's words as labels.

All of WORDS are asked for at once. Best score first, a claim is right if it overlaps an unclaimed box of its word by
0.5. Boxes and claims under 32 x 32 pixels do not count, nor do unmatched claims of a word that is marked as a crowd.
"Imagined" is the share of (picture, absent word) pairs with a claim.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.perception.loading import load_perception, resolve
from bt_stretch.perception.masks import Box, area, overlap
from bt_stretch.perception.photos import read_photo
from bt_stretch.perception.words import PERSON

WORDS = (
    *(PERSON, "chair", "couch", "bed", "dining table", "tv", "sink", "refrigerator", "toilet", "oven"),
    *("microwave", "laptop", "cup", "bottle", "bowl", "book", "remote", "teddy bear", "potted plant", "vase"),
)
SMALLEST = 32 * 32  # square pixels
MATCH = 0.5  # intersection over union


@dataclass
class Tally:
    right: int = 0
    wrong: int = 0
    missed: int = 0
    absent: int = 0  # (picture, word) pairs without such a thing
    imagined: int = 0  # those of them with a claim

    def add(self, claims: Sequence[Box], boxes: Sequence[Box], crowd: bool) -> None:
        """Score one word in one picture. The claims come best first."""
        claims = [claim for claim in claims if area(claim) >= SMALLEST]
        unclaimed = [box for box in boxes if area(box) >= SMALLEST]
        for claim in claims:
            overlaps = [overlap(claim, box) for box in unclaimed]
            if max(overlaps, default=0) >= MATCH:
                del unclaimed[overlaps.index(max(overlaps))]
                self.right += 1
            elif not crowd:
                self.wrong += 1
        self.missed += len(unclaimed)
        if not boxes and not crowd:
            self.absent += 1
            self.imagined += bool(claims)

    def __str__(self) -> str:
        precision, recall = _share(self.right, self.right + self.wrong), _share(self.right, self.right + self.missed)
        return f"precision {precision}, recall {recall}, imagined {_share(self.imagined, self.absent)}"


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.3f} ({part} of {whole})" if whole else "unknown (0 of 0)"


def _box(corners: Sequence[int]) -> Box:
    left, top, right, bottom = corners
    return top, bottom, left, right


def labelled_pictures(folder: Path) -> dict[Path, list[dict[str, Any]]]:
    for labels in (folder / "labels.json", folder.parent / "labels.json"):
        if labels.is_file():
            things = {labels.parent / name: entry["things"] for name, entry in json.loads(labels.read_bytes()).items()}
            if inside := {path: things[path] for path in things if path.is_relative_to(folder)}:
                return inside
    raise BadInput(f"{folder}: no labels.json, here or in the folder above, names a picture in it")


def measure(folder: Path, choice: str, device: str | None) -> None:
    pictures = labelled_pictures(folder.resolve())
    perception = load_perception(resolve(choice), ["detector"], device)
    perception.wanted = WORDS
    people, things, start = Tally(), Tally(), time.process_time()
    for path, drawn in pictures.items():
        photo = read_photo(path)
        found = sorted(perception.detect(photo.frame), key=lambda detection: -detection.score)
        for word in WORDS:
            claims = [_box(photo.corners(detection.box)) for detection in found if detection.label == word]
            boxes = [_box(thing["box"]) for thing in drawn if thing["label"] == word and not thing["crowd"]]
            crowd = any(thing["label"] == word and thing["crowd"] for thing in drawn)
            (people if word == PERSON else things).add(claims, boxes, crowd)
    print(f"{len(pictures)} pictures, {(time.process_time() - start) / len(pictures):.1f} CPU seconds each")
    print(f"people: {people}")
    print(f"things: {things}")
    print(f"imagined, of all words: {_share(people.imagined + things.imagined, people.absent + things.absent)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--perception", default="cpu", help="cpu, gpu, or a perception file")
    parser.add_argument("--device")
    arguments = parser.parse_args()
    try:
        measure(arguments.folder, arguments.perception, arguments.device)
    except (BadInput, Unavailable) as error:
        parser.error(str(error))
