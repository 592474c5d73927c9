"""Pictures as paint programs save them: pale colours, smoothed lines and thin strokes."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from playloop.games.terra.map_picture import read_picture
from playloop.plugins import UserError


@pytest.fixture
def read(tmp_path):
    def read(picture):
        picture.save(tmp_path / "site.png")
        return read_picture(tmp_path / "site.png", 64)

    return read


def painted(colour, area=(100, 100, 200, 150), ground="white"):
    picture = Image.new("RGB", (640, 640), ground)
    picture.paste(colour, area)
    return picture


def smoothed(side, ground, draw):
    """Drawn eight times as large and reduced, which is how anti-aliasing blends edges."""
    large = Image.new("RGB", (8 * side, 8 * side), ground)
    draw(ImageDraw.Draw(large), 8 * side)
    return large.reduce(8)


@pytest.mark.parametrize(
    ("colour", "target"),
    [("#e2efda", 1), ("honeydew", 1), ("#d0f0d0", 1), ("#b2c8af", 1), ("mistyrose", -1), ("#f4cccc", -1)],
)
def test_pale_greens_and_reds_are_green_and_red(read, colour, target):
    one = read(painted(colour))
    assert (one.target[10:15, 10:20] == target).all() and np.count_nonzero(one.target) == 50
    assert one.dumpability.all()


@pytest.mark.parametrize("colour", ["#ddebf7", "#ffffe0"])
def test_another_pale_colour_is_named(read, colour):
    with pytest.raises(UserError, match=f"{colour} near pixel x=105, y=105"):
        read(painted(colour))


@pytest.mark.parametrize("colour", ["#e7e6e6", "#f2f2f2"])
def test_a_grey_too_pale_to_count_is_named_unless_it_is_the_paper(read, capsys, colour):
    assert read(painted(colour)).dumpability.all()
    message = capsys.readouterr().err
    assert "50 tiles of site.png are so pale" in message and f"{colour} near pixel x=105, y=105" in message
    read(painted("red", ground=colour))
    assert "Warning" not in capsys.readouterr().err


@pytest.mark.parametrize(("side", "rise"), [(640, 0), (640, 0.3), (64, 0.3)])
@pytest.mark.parametrize("ground", ["white", "lime", "#aaacb2"])
def test_a_thin_smoothed_wall_has_no_gap(read, side, rise, ground):
    def wall(pen, size):
        pen.line([(0, size * 0.3125), (size, size * (0.3125 + rise))], "black", width=8)

    obstacles = read(smoothed(side, ground, wall)).occupancy
    assert obstacles.any(axis=0).all() and obstacles.sum(axis=0).max() <= 2


@pytest.mark.parametrize("side", [64, 128, 200])
def test_a_straight_smoothed_wall_that_could_be_a_road_is_named(read, capsys, side):
    def wall(pen, size):
        pen.rectangle((0, 8 * 23 - 4, size, 8 * 23 + 3), "black")

    one = read(smoothed(side, "white", wall))
    message = capsys.readouterr().err
    assert not one.occupancy.any() and not one.dumpability.all()
    assert "lie on a thin grey line" in message and "near pixel x=" in message


@pytest.mark.parametrize("colour", ["#bcaaa4", "#a1887f", "#b2c8af"])
def test_a_red_or_green_that_is_nearly_grey_is_named(read, capsys, colour):
    read(painted(colour))
    message = capsys.readouterr().err
    assert (
        "50 tiles of site.png are nearly grey" in message and f"{colour} near pixel x=105, y=105" in message
    )


def test_smoothed_edges_and_shaded_outlines_are_neither_walls_nor_warned_of(read, capsys):
    def shapes(pen, size):
        pen.rectangle((0, 0, size, size / 2 + 3), "lime")
        pen.ellipse((size / 8, size / 8, size / 3, size / 3), "red")
        pen.rectangle((800, 3200, 1607, 4007), "red", outline="#800000", width=8)

    one = read(smoothed(640, "white", shapes))
    assert not one.occupancy.any() and one.dumpability.all() and "Warning" not in capsys.readouterr().err


def test_a_grey_road_one_pixel_wide_is_no_wall(read):
    picture = Image.new("RGB", (64, 64), "white")
    picture.paste("grey", (0, 20, 64, 21))
    one = read(picture)
    assert not one.occupancy.any() and not one.dumpability[20].any()


@pytest.mark.parametrize("colour", ["#ff0000", "#008000", "#c0c0c0", "#0000ff"])
def test_a_stroke_too_thin_for_any_tile_is_named(read, capsys, colour):
    one = read(painted(colour, (100, 300, 400, 302)))
    assert not one.target.any() and not one.occupancy.any()
    message = capsys.readouterr().err
    assert "600 pixels of site.png are left out" in message and f"{colour} at x=100, y=300" in message
