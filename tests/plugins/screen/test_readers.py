from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from playloop.plugins import UserError
from playloop.plugins.screen import Bar, Box, Digits, Icons, Picture, Sprite
from playloop.plugins.screen.description.picture import sample_points
from playloop.plugins.screen.reading.cutting import cut_digits, cut_sprite
from playloop.plugins.screen.reading.ink import trimmed
from playloop.plugins.screen.reading.pixels import load_image

RED, DARK, YELLOW, SCENERY = (236, 0, 4), (24, 13, 9), (255, 255, 0), (90, 140, 60)
TEMPLATES = Path(__file__).parents[3] / "examples/xgalaga/digits"


def blank(color=SCENERY):
    return np.full((40, 120, 3), color, np.uint8)


def brighter(frame, factor):
    return np.clip(frame * factor, 0, 255).astype(np.uint8)


def written(text, top=3, gap=1):
    """A frame with this number from column 5. A space leaves out a digit."""
    frame, left = blank(), 5
    for character in text:
        ink = np.zeros((7, 5), bool)
        if character != " ":
            ink = trimmed(load_image(TEMPLATES / f"{character}.png")[..., 3] > 0)
        frame[top : top + 7, left : left + 5][ink] = YELLOW
        left += 5 + gap
    return frame


def test_a_bar_counts_its_pixels_and_is_unreadable_when_covered():
    frame = blank()
    frame[4:6, 10:60], frame[4:6, 10:40] = DARK, RED
    bar = Bar(Box(4, 10, 6, 60), (RED,), empty=(DARK,))
    assert [bar(brighter(frame, factor)) for factor in (0.9, 1.0, 1.1)] == [60, 60, 60]
    assert Bar(bar.box, (RED,), full=250)(frame) == 150
    assert bar(brighter(frame, 0.4)) is None
    assert bar(blank()) is None


def test_icons_are_counted_by_halves_up_to_the_scenery():
    hearts = Icons(Box(0, 0, 20, 60), 6, (RED,), probes=((3, 2), (3, 7)), rows=2, empty=(DARK,), required=3)
    frame = blank()
    frame[:10, :30], frame[:10, :15] = DARK, RED
    frame[13, 2] = RED  # Scenery that happens to be red, beyond the row's end.
    assert hearts(frame) == hearts(brighter(frame, 1.1)) == hearts(brighter(frame, 0.9)) == 3
    assert hearts(brighter(frame, 0.36)) is None
    assert hearts(frame[..., ::-1]) is None
    frame[:10, :60] = RED
    assert hearts(frame) == 13  # Now the row runs on into the second line.


def test_a_sprite_is_found_in_a_larger_box_whatever_lies_behind_it():
    art = np.random.default_rng(0).integers(256, size=(6, 4, 3), dtype=np.uint8)

    def showing(scenery, top, left):
        frame = blank(scenery)
        frame[top : top + 6, left : left + 4] = art
        return frame

    box = Box(9, 19, 17, 25)
    image = cut_sprite([box.cut(showing(scenery, 10, 20)) for scenery in (SCENERY, DARK)])
    assert (image[..., 3] > 0).sum() == 24
    assert Sprite(box, image)(brighter(showing(RED, 10, 20), 1.1)) == 1
    assert Sprite(box, image)(showing(RED, 11, 20)) == 0
    assert Sprite(Box(0, 0, 40, 120), image)(showing(RED, 25, 70)) == 1
    assert Sprite(Box(0, 0, 40, 120), image)(blank()) == 0


@pytest.mark.parametrize("gap", [0, 1, 3])
def test_digits_are_read_at_any_height_and_even_when_they_touch(gap):
    reader = Digits(Box(0, 0, 14, 120), TEMPLATES, (YELLOW,))
    for text, top in (("1234567890", 0), ("0", 3), ("0071", 7), ("88311", 4)):
        assert reader(brighter(written(text, top, gap), 0.9)) == int(text)


def test_digits_pass_over_a_speck_but_never_guess():
    reader = Digits(Box(0, 0, 14, 120), TEMPLATES, (YELLOW,))
    frame = written("250")
    frame[12, 60] = YELLOW
    assert reader(frame) == 250
    frame[3:10, 12:15] = YELLOW
    assert reader(frame) is None
    assert reader(blank()) is None
    assert reader(written("2 0")) is None
    assert Digits(reader.box, TEMPLATES, (YELLOW,), count=3)(written("25 ")) is None


@pytest.mark.parametrize(("gap", "right"), [(1, 120), (0, 20)])
def test_cut_digits_read_other_numbers_and_lacking_ones_are_unreadable(tmp_path, gap, right):
    pixels = Box(0, 5, 14, right).cut(written("205", gap=gap))
    for name, image in cut_digits(pixels, "205", [YELLOW]).items():
        Image.fromarray(image).save(tmp_path / f"{name}.png")
    reader = Digits(Box(0, 0, 14, 120), tmp_path, (YELLOW,))
    assert reader.missing == list("1346789")
    assert reader(written("5520")) == 5520
    assert [reader(written(f"2{digit}")) for digit in reader.missing] == [None] * 7
    with pytest.raises(UserError, match="separate glyphs"):
        cut_digits(pixels, "2050", [YELLOW])


def test_a_separator_is_cut_and_passed_over(tmp_path):
    frame = written("1 205")
    frame[9:12, 13] = YELLOW
    for name, image in cut_digits(frame[:14], "1,205", [YELLOW]).items():
        Image.fromarray(image).save(tmp_path / f"{name}.png")
    assert Digits(Box(0, 0, 14, 120), tmp_path, (YELLOW,))(frame) == 1205


def test_a_minus_sign_is_cut_and_read(tmp_path):
    frame = written(" 74")
    frame[6, 5:10] = YELLOW
    for name, image in cut_digits(frame[:14], "-74", [YELLOW]).items():
        Image.fromarray(image).save(tmp_path / f"{name}.png")
    reader = Digits(Box(0, 0, 14, 120), tmp_path, (YELLOW,))
    assert (reader(frame), reader(written("47"))) == (-74, 47)
    frame[:, 10:] = SCENERY
    assert reader(frame) is None


def test_the_picture_samples_pixel_centres_and_weighs_the_colours():
    assert sample_points(960, 120)[[0, 1, -1]].tolist() == [4, 12, 956]
    assert sample_points(540, 68)[[0, 1, -1]].tolist() == [3, 11, 536]
    frame = np.zeros((540, 960, 3), np.uint8)
    frame[3, 12], frame[11, 4], frame[536, 956], frame[4, 4] = (255, 0, 0), (0, 255, 0), (0, 0, 255), 255
    small = Picture(120, 68).shrink(frame)[..., 0]
    assert (small[0, 1], small[1, 0], small[67, 119], small.sum()) == (54, 182, 18, 54 + 182 + 18)
    averaged = Picture(8, 8, box=Box(4, 4, 20, 20), color=True, resize="area").shrink(frame)
    assert averaged[0, 0].tolist() == [64, 64, 64]


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "I;16"])
def test_an_image_reads_the_same_however_it_was_saved(tmp_path, mode):
    grey = np.array([[0, 51, 255]], np.uint8)
    image = Image.fromarray(grey * np.uint16(257)) if mode == "I;16" else Image.fromarray(grey).convert(mode)
    image.save(tmp_path / "a.png")
    assert load_image(tmp_path / "a.png").tolist() == [[[0, 0, 0, 255], [51, 51, 51, 255], [255] * 4]]


def test_an_image_too_large_or_of_another_kind_is_refused(tmp_path):
    Image.new("1", (8193, 1)).save(tmp_path / "wide.png")
    with pytest.raises(UserError, match=r"wide\.png is over 8,192 pixels"):
        load_image(tmp_path / "wide.png")
    Image.new("L", (4, 4)).save(tmp_path / "script.png", "EPS")
    with pytest.raises(UserError, match="cannot identify image"):
        load_image(tmp_path / "script.png")


def test_a_template_wider_than_its_box_is_refused():
    with pytest.raises(UserError, match=r"0\.png is 5 wide and 7 high, but the box is only 4 by 10"):
        Digits(Box(0, 0, 10, 4), TEMPLATES, (YELLOW,))


def test_icons_that_move_are_counted_by_their_pixels():
    icons = Icons(Box(0, 0, 40, 120), 2, (RED,), rows=2, pixels=10)
    frame = blank()
    frame[2:6, 3:7] = frame[33:37, 100:104] = frame[22:25, 10:13] = RED  # The last has only nine pixels.
    assert icons(frame) == 2
    with pytest.raises(UserError, match="leave out probes"):
        Icons(icons.box, 2, (RED,), probes=((1, 1),), pixels=10)


def test_digits_come_from_a_part_of_a_font_sheet(tmp_path):
    Image.fromarray(written("770123456789")).save(tmp_path / "font.png")
    reader = Digits(Box(0, 0, 14, 120), tmp_path / "font.png", (YELLOW,), sheet=Box(0, 17, 14, 120))
    assert (reader.missing, reader(written("90817"))) == ([], 90817)
    with pytest.raises(UserError, match="sheet holds 12 separate glyphs"):
        Digits(reader.box, reader.templates, (YELLOW,), sheet=reader.box)


def test_a_number_is_found_after_its_label_wherever_that_is(tmp_path):
    def line(text, label_column):
        frame = written(text)
        frame[3:10, label_column : label_column + 4] = YELLOW
        return frame

    Image.fromarray(line("", 5)[:14, :12]).save(tmp_path / "label.png")
    reader = Digits(Box(0, 0, 14, 120), TEMPLATES, (YELLOW,), after=tmp_path / "label.png")
    assert reader(line("7  250  31", 17)) == reader(line("777  250", 29)) == 250
    assert reader(written("250")) is None


def test_a_box_that_was_read_before_is_not_read_again(monkeypatch):
    reader, frame = Digits(Box(0, 0, 14, 120), TEMPLATES, (YELLOW,)), written("42")
    assert reader(frame) == 42
    frame[20:] = RED
    monkeypatch.setattr(Digits, "_spell", lambda *_: "7")
    assert (reader(frame), reader(written("43"))) == (42, 7)
