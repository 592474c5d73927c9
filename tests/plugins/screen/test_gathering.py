"""Glyphs are gathered from pictures of a counter in many styles, and then read other numbers in that style."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from screen.test_readers import YELLOW, written

from playloop.plugins import UserError
from playloop.plugins.screen import Box, Digits
from playloop.plugins.screen.reading.cutting import Labelled, check_labels
from playloop.plugins.screen.reading.gathering import gather, propose_pen
from playloop.plugins.screen.reading.ink import Pen, difference, trimmed

HEIGHT, WIDTH = 36, 130


def smooth(number, random, size, color, scenery, align="left", spacing=1):
    """An anti-aliased number, each digit as wide as its own ink, on a background that is never the same twice."""
    low, high = scenery
    blotches = Image.fromarray(random.integers(low, high, (3, 8, 3), np.uint8, endpoint=True))
    image, font = blotches.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR), ImageFont.load_default(size)
    edges = [font.getmask(digit).getbbox()[::2] for digit in str(number)]
    width = sum(right - left + spacing for left, right in edges)
    column = {"left": 4, "right": WIDTH - 4 - width, "centre": (WIDTH - width) // 2}[align]
    for digit, (left, right) in zip(str(number), edges, strict=True):
        ImageDraw.Draw(image).text((column - left, 2), digit, color, font)
        column += right - left + spacing
    return np.asarray(image)


STYLES = {
    "white on dark blotches": lambda *at: smooth(*at, 22, (255, 255, 255), (0, 110)),
    "small and right-aligned": lambda *at: smooth(*at, 13, (255, 230, 40), (0, 70), "right"),
    "dark on light, centred": lambda *at: smooth(*at, 18, (20, 20, 60), (170, 255), "centre"),
    "smooth and touching": lambda *at: smooth(*at, 26, (255, 255, 255), (30, 60), spacing=0),
    "crisp": lambda number, _: written(str(number))[:HEIGHT],
    "crisp and touching": lambda number, _: written(str(number), gap=0)[:HEIGHT],
    "touching and padded": lambda number, _: written(f"{number:05}", gap=0)[:HEIGHT],
}


@pytest.mark.parametrize("style", STYLES)
def test_ten_digits_are_gathered_and_read_other_numbers(tmp_path, style):
    draw, random = STYLES[style], np.random.default_rng(0)
    crops = [draw(number, random) for number in [0, 3, 5, 8, *range(11, 400, 7)]]
    pen = propose_pen(crops, [5] * len(crops))
    glyphs = gather(crops, [5] * len(crops), pen)
    assert len(glyphs) <= 16
    glyphs = glyphs[:10]  # The rest are scraps, which a person would leave out.

    # The labels that a person would give: the digit that each glyph looks most like.
    alone = [draw(digit, random) for digit in range(10)]
    alone = [written(str(digit)) for digit in range(10)] if "padded" in style else alone
    truths = [trimmed(pen.ink(crop)) for crop in alone]
    labels = [str(np.argmin([difference(glyph.ink, truth) for truth in truths])) for glyph in glyphs]
    assert sorted(labels) == list("0123456789")
    check_labels([Labelled(label, glyph.ink, "") for label, glyph in zip(labels, glyphs, strict=True)])
    for number, (label, glyph) in enumerate(zip(labels, glyphs, strict=True)):
        Image.fromarray(pen.image(glyph.ink)).save(tmp_path / f"{label}-{number}.png")

    box = Box(0, 0, *crops[0].shape[:2])
    reader = Digits(box, tmp_path, pen.colors, pen.tolerance, antialiased=pen.antialiased)
    numbers = [11111, 10101, *random.integers(100_000, size=60).tolist()]
    assert [reader(draw(number, random)) for number in numbers] == numbers
    assert reader(np.full_like(crops[0], crops[0][0, 0])) is None


def test_a_fixed_label_of_another_colour_is_not_taken_for_the_number():
    crops = [written(str(number)) for number in range(0, 300, 13)]
    for crop in crops:
        crop[3:10, 60:120] = np.where(written("8642097")[3:10, :60] == YELLOW, (255, 255, 255), crop[0, 0])
    assert propose_pen(crops, [1] * len(crops)).colors == (YELLOW,)


def labelled(shown, labels):
    inks = [trimmed(Pen((YELLOW,)).ink(written(digit))) for digit in shown]
    return [
        Labelled(label, ink, f"#{number}")
        for number, (label, ink) in enumerate(zip(labels, inks, strict=True), 1)
    ]


@pytest.mark.parametrize(
    ("shown", "labels", "message"),
    [
        (
            "0123456789",
            "0123458789",
            "Two different glyphs are labelled 8, #7 and #9, and none is labelled 6",
        ),
        ("505", "506", "The label 6 of #3 seems wrong: it looks like #1, which is labelled 5"),
        ("01234567893", "01234567898", "The label 8 of #11 seems wrong: it looks like #4"),
    ],
)
def test_mistyped_labels_are_refused(shown, labels, message):
    check_labels(labelled(shown, shown))
    with pytest.raises(UserError, match=message):
        check_labels(labelled(shown, labels))
