"""What varies between robots, kept in one file for each."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_config_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bt_stretch.errors import BadInput, Unavailable
from bt_stretch.robot.kinematics import Array

LARGEST_HEAD_OFFSET = 0.25  # radians that readings include, and commands do not
STIFFNESS_RANGE = (20.0, 1000.0)
HeadOffset = Annotated[float, Field(ge=-LARGEST_HEAD_OFFSET, le=LARGEST_HEAD_OFFSET)]


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1
    # Percent effort for each gripper unit past contact.
    stiffness: Annotated[float, Field(ge=STIFFNESS_RANGE[0], le=STIFFNESS_RANGE[1])]
    contact: Annotated[float, Field(ge=-0.2, le=0.2)]  # the position at which empty fingers meet
    widest: Annotated[float, Field(ge=0.3, le=1)]
    head_pan_offset: HeadOffset
    head_tilt_offset: HeadOffset


def calibration_path(lens: Array) -> Path:
    """The bridge sends no serial number, and addresses change. No two head cameras have the same intrinsics."""
    fingerprint = hashlib.sha256(lens.round(3).tobytes()).hexdigest()[:12]
    return user_config_path("bt-stretch") / "robots" / f"{fingerprint}.json"


def load_calibration(path: Path) -> Calibration | None:
    advice = "delete it, or run `bt-stretch doctor --calibrate` again"
    try:
        return Calibration.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return None
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"].lower()])
        raise BadInput(f"{path}: this calibration cannot be used: {cause}; {advice}") from None
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"{path}: this calibration cannot be read: {error}; {advice}") from None


def save_calibration(path: Path, calibration: Calibration) -> None:
    unfinished = path.with_suffix(".part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_text(calibration.model_dump_json(indent=2) + "\n", encoding="utf-8")
        unfinished.replace(path)
    except OSError as error:
        raise Unavailable(f"{path}: the calibration cannot be saved: {error.strerror}") from None
