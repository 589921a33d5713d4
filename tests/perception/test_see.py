"""Picture files as users have them, and `bt-stretch see`."""

import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from bt_stretch import BadInput
from bt_stretch.perception.masks import box_around, overlap
from bt_stretch.perception.photos import read_photo
from bt_stretch.robot.kinematics import STOWED, Pose, camera_pose
from bt_stretch.sim.simulation import Simulation, load_world

SIZE, MARK = (320, 240), (40, 20, 120, 80)  # a dark box on white: left, top, right, bottom


def marked(scale=1):
    picture = Image.new("RGB", (SIZE[0] * scale, SIZE[1] * scale), "white")
    picture.paste((60, 60, 60), tuple(edge * scale for edge in MARK))
    return picture


def mark_in(photo):
    return photo.corners(box_around(photo.frame.rgb.mean(axis=2) < 160))


def save_on_its_side(picture, path):
    """As a phone does."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.rotate(90, expand=True).save(path, exif=exif)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.JPG", "RGB"), ("a.jpg", "CMYK"), ("a.png", "LA"), ("a.gif", "P"), ("a.bmp", "L"), ("a.avif", "RGB")],
)
def test_formats_and_modes_show_the_same(tmp_path, name, mode):
    marked().convert(mode).save(tmp_path / name)
    assert mark_in(read_photo(tmp_path / name)) == pytest.approx(MARK, abs=1)


def test_sixteen_bits_are_not_clipped_and_transparency_is_white(tmp_path):
    grey = np.asarray(marked().convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    cut_out = Image.new("RGBA", SIZE, (0, 0, 0, 0))
    cut_out.paste("black", MARK)
    cut_out.save(tmp_path / "cut-out.png")
    assert [mark_in(read_photo(tmp_path / name)) for name in ("deep.png", "cut-out.png")] == [MARK, MARK]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("scale", [1, 9])
def test_boxes_are_in_the_pixels_of_the_upright_file(tmp_path, suffix, scale):
    save_on_its_side(marked(scale), tmp_path / f"phone.{suffix}")
    photo = read_photo(tmp_path / f"phone.{suffix}")
    assert photo.size == marked(scale).size
    assert np.divide(mark_in(photo), scale) == pytest.approx(MARK, abs=1)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "gif", "bmp", "ppm"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.9])
def test_a_file_that_was_cut_short_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(BadInput, match=f"cut.{suffix}: "):
        read_photo(path)


def test_a_huge_picture_is_refused_from_its_header(write):
    with pytest.raises(BadInput, match="at most 120 megapixels"):
        read_photo(write(b"P6 12000 11000 255 ", "huge.ppm"))


def test_smaller_depth_is_stretched_and_read_as_millimetres(tmp_path):
    marked().save(tmp_path / "colour.png")
    millimetres = np.full((120, 160), 1500, np.uint16)
    millimetres[:, 80:] = 65535  # no reading
    Image.fromarray(millimetres).save(tmp_path / "depth.png")
    depth = read_photo(tmp_path / "colour.png", tmp_path / "depth.png").frame.depth
    assert (depth.shape, set(depth[:, :160].flat), set(depth[:, 160:].flat)) == ((240, 320), {1.5}, {0})


@pytest.mark.parametrize(
    ("depth", "cause"),
    [
        (np.ones((240, 320), np.uint8), "16-bit"),
        (np.ones((320, 240), np.uint16), "does not fit"),
        (np.zeros((240, 320), np.uint16), "no pixel"),
    ],
)
def test_wrong_depth_is_refused(tmp_path, depth, cause):
    marked().save(tmp_path / "colour.png")
    Image.fromarray(depth).save(tmp_path / "depth.png")
    with pytest.raises(BadInput, match=cause):
        read_photo(tmp_path / "colour.png", tmp_path / "depth.png")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.png"], "would replace"),
        (["-o", "seen.pdf"], ".png or .jpg"),
        (["-o", "nowhere/seen.png"], "no folder"),
        (["a.png", "--depth", "a.png"], "once for each picture"),
        (["--find", " "], "the name of a thing"),
        (["--perception", "labels"], "no model that looks at pictures"),
    ],
)
@pytest.mark.slow
def test_wrong_options_are_refused(cli, tmp_path, arguments, cause):
    marked().save(tmp_path / "a.png")
    result = cli("see", "a.png", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.slow
def test_see_places_and_draws_a_person_and_goes_on_past_a_missing_file(cli, tmp_path):
    scene = Simulation(load_world("apartment", 0), 0, "attentive", None).physics.scene()
    frame = scene.photograph(
        "head", Pose(3.3, 4.7, 2.7).matrix() @ camera_pose("head", STOWED._replace(head_tilt=-0.2)), 1
    )
    body = frame.segments.index == frame.segments.labels.index("person")
    save_on_its_side(Image.fromarray(frame.rgb), tmp_path / "room.png")
    Image.fromarray((frame.depth * 1000).astype(np.uint16)).save(tmp_path / "depth.png")

    depths = ["--depth", "depth.png"] * 2
    result = cli("see", "gone.png", "room.png", *depths, "--perception", "cpu", "--json", "-o", "seen.png")
    assert (result.returncode, "gone.png: No such file" in result.stderr) == (2, True)
    (person,) = (found for found in json.loads(result.stdout)["found"] if found["label"] == "person")
    left, top, right, bottom = person["box"]
    assert overlap((top, bottom, left, right), box_around(body)) > 0.7
    assert person["distance"] == pytest.approx(np.median(frame.depth[body]), abs=0.1)

    drawn = Image.open(tmp_path / "seen.png")
    scale = drawn.width / frame.rgb.shape[1]
    red, green, blue = drawn.getpixel((round(left * scale), round((top + bottom) / 2 * scale)))
    assert red > 2 * max(green, blue)
