"""Read a map from a picture drawn in any paint program."""

import sys
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from playloop.games.terra import datasets
from playloop.games.terra.site import Map
from playloop.plugins import UserError

_MOST_PIXELS = 40_000_000
_BLACK, _WHITE = 64, 224  # Brightness, of 255.
_RED, _GREEN = (0, 16), (120, 48)  # Hues and how far from them a colour may be, in degrees.
# Chroma is the difference between a pixel's strongest and weakest channel. Up to these, a tint is ignored.
_GREY_CHROMA = 40  # In greys and blacks of any hue.
_PAPER_CHROMA = 20  # In whites of any hue, such as cream.
_RED_OR_GREEN_CHROMA, _PALE_RED_OR_GREEN_CHROMA = 16, 8
_VISIBLE_SHADE = 10  # A white that is this much darker than the picture's brightest may be meant as grey.
_LINE_BRIGHTNESS = 0.65  # A smoothed black line keeps at most this share of the brightness behind it.
_WIDE_TILE = 4  # Pixels. In a tile this wide, a line of two pixels cannot be meant as a tile of grey.
_SMOOTHED_SHADES = 4  # A line of this many shades or more was anti-aliased.
_AROUND = np.ones((3, 3), np.uint8)
_KEY = (
    "Use red to dig, green for the dump zone, black for obstacles, grey for no dumping and white elsewhere."
)

Masks = dict[str, np.ndarray]  # One for each kind of pixel or tile.


class _Drawing:
    """A picture's pixels, and the grid of tiles that lies over them. Its longer side spans `side` tiles."""

    def __init__(self, picture: Image.Image, side: int) -> None:
        self.colours = np.asarray(picture)  # [height, width, 3]
        self.hue = np.asarray(picture.convert("HSV"))[..., 0] * np.float32(360 / 255)
        self.chroma = np.ptp(self.colours, axis=-1)
        self.brightness = np.asarray(picture.convert("L"))
        self.scale = side / max(picture.size)  # Tiles per pixel.
        self._grid = (max(1, round(picture.width * self.scale)), max(1, round(picture.height * self.scale)))

    def tile_means(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(values.astype(np.float32)).resize(self._grid, Image.Resampling.BOX))

    def colour_at(self, x: int, y: int) -> str:
        return f"#{self.colours[y, x].tobytes().hex()}"

    def describe_first(self, tiles: np.ndarray) -> str:
        last = np.subtract(self.chroma.shape, 1)
        y, x = np.minimum((np.argwhere(tiles)[0] + 0.5) / self.scale, last).astype(int)
        return f"{self.colour_at(x, y)} near pixel x={x}, y={y}"


def read_picture(path: Path, side: int) -> Map:
    """The picture's longer side spans the map. A tile is what most of it is, or an obstacle if any of it is."""
    drawing = _Drawing(_open_on_white(path), side)
    walls, roads = _thin_lines(drawing)
    pixels = _sort_pixels(drawing, walls)
    shares = {kind: drawing.tile_means(mask) for kind, mask in pixels.items()}
    commonest = np.argmax(list(shares.values()), axis=0)
    tiles = {kind: commonest == index for index, kind in enumerate(shares)}
    tiles["black"] = shares["black"] > 0

    # Blended edges have other colours too, so only a whole tile of one is a fault.
    if tiles["other"].any():
        raise UserError(f"{path} has the colour {drawing.describe_first(tiles['other'])}. {_KEY}")
    dig, zone, obstacles, no_dump = (tiles[kind] for kind in ("red", "green", "black", "grey"))
    counts = f"{dig.sum()} tiles to dig, {zone.sum()} of dump zone, {obstacles.sum()} of obstacle"
    print(f"Read {path.name} as {counts} and {no_dump.sum()} of no dumping.", file=sys.stderr)
    _warn_of_lost_pixels(path.name, drawing, _lost_pixels(pixels, tiles))
    _warn_of_doubtful_tiles(path.name, drawing, tiles, is_blank=shares["white"] > 0.99, roads=roads)
    return datasets.as_map(zone.astype(int) - dig, obstacles, ~no_dump)


def _warn_of_lost_pixels(name: str, drawing: _Drawing, lost: np.ndarray) -> None:
    if lost.any():
        y, x = divmod(int(lost.argmax()), lost.shape[1])
        print(
            f"Warning: {lost.sum():,} pixels of {name} are left out, since they fill under half a tile. "
            f"The first is {drawing.colour_at(x, y)} at x={x}, y={y}. Draw them thicker, or raise --map_size.",
            file=sys.stderr,
        )


def _warn_of_doubtful_tiles(
    name: str, drawing: _Drawing, tiles: Masks, is_blank: np.ndarray, roads: np.ndarray
) -> None:
    """Point out the tiles that could be meant in two ways, and say how they were read."""
    brightness, chroma = drawing.tile_means(drawing.brightness), drawing.tile_means(drawing.chroma)
    for doubtful, reading, fix in (
        (
            is_blank & (brightness <= brightness[is_blank].max(initial=0) - _VISIBLE_SHADE),
            "are so pale that they count as white",
            "If they are meant as no dumping, paint them a darker grey",
        ),
        (
            (tiles["red"] | tiles["green"]) & (chroma < _GREY_CHROMA) & (brightness < _WHITE),
            "are nearly grey, but count as red or green",
            "If they are meant as no dumping, paint them a plain grey",
        ),
        (
            tiles["grey"] & ~tiles["black"] & (drawing.tile_means(roads) > 0),
            "lie on a thin grey line, and count as no dumping",
            "If it is a wall that was anti-aliased, draw it thicker",
        ),
    ):
        if doubtful.any():
            count, first = f"{doubtful.sum():,} tiles of {name}", drawing.describe_first(doubtful)
            print(f"Warning: {count} {reading}. The first is {first}. {fix}.", file=sys.stderr)


def _sort_pixels(drawing: _Drawing, walls: np.ndarray) -> Masks:
    """A `[height, width]` mask for each kind of pixel. Every pixel is of exactly one kind."""
    hue, chroma, brightness = drawing.hue, drawing.chroma, drawing.brightness
    is_pale = brightness >= _WHITE
    black = ((chroma <= _GREY_CHROMA) & (brightness < _BLACK)) | walls
    is_tinted = ~black & np.where(is_pale, chroma > _PALE_RED_OR_GREEN_CHROMA, chroma > _RED_OR_GREEN_CHROMA)
    red, green = (
        is_tinted & (abs((hue - centre + 180) % 360 - 180) <= width) for centre, width in (_RED, _GREEN)
    )
    rest = ~(black | red | green)
    grey, white = rest & ~is_pale & (chroma <= _GREY_CHROMA), rest & is_pale & (chroma <= _PAPER_CHROMA)
    return {
        "black": black,
        "red": red,
        "green": green,
        "grey": grey,
        "white": white,
        "other": rest & ~grey & ~white,
    }


def _thin_lines(drawing: _Drawing) -> tuple[np.ndarray, np.ndarray]:
    """Masks of walls and roads: black lines that anti-aliasing has blended with the ground, and grey lines."""
    colours, chroma = drawing.colours, drawing.chroma
    on_paper = np.pad(colours, ((1, 1), (1, 1), (0, 0)), constant_values=255)
    behind = cv2.morphologyEx(on_paper, cv2.MORPH_CLOSE, _AROUND)[1:-1, 1:-1]  # Without its thin dark lines.
    strength, strength_behind = colours.max(-1), behind.max(-1)
    is_dark = strength <= np.float32(_LINE_BRIGHTNESS) * strength_behind
    is_dark &= colours.sum(-1, np.uint16) < behind.sum(-1, np.uint16)
    # Black adds no colour of its own. This tells it from a dark red line, or from a shape's shaded outline.
    is_on_one_colour = cv2.morphologyEx(behind, cv2.MORPH_GRADIENT, _AROUND).max(-1) <= _GREY_CHROMA
    is_dimmed = is_on_one_colour & (chroma <= np.ptp(behind, axis=-1))
    is_nearly_black = strength <= (1 - _LINE_BRIGHTNESS) * 255
    lines = is_dark & ((chroma <= _GREY_CHROMA) | is_dimmed | is_nearly_black)
    if 1 / drawing.scale >= _WIDE_TILE:
        return lines, np.zeros_like(lines)
    # Here a thin grey line may be a road. A road is painted in one shade, and a smoothed line has many.
    count, labels = cv2.connectedComponents(lines.astype(np.uint8))
    line_and_shade = np.unique(256 * labels[lines].astype(np.int64) + strength[lines])
    shades = np.bincount(line_and_shade // 256, minlength=count)
    is_smoothed = (shades >= _SMOOTHED_SHADES)[labels]
    return lines & is_smoothed, lines & ~is_smoothed


def _lost_pixels(pixels: Masks, tiles: Masks) -> np.ndarray:
    """Those of strokes that left no tile of their kind nearby. The blended edge of another shape is no stroke."""

    def near(kind: np.ndarray) -> np.ndarray:
        grown = cv2.dilate(kind.astype(np.uint8), _AROUND)
        return cv2.resize(grown, pixels["white"].shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) > 0

    any_shape = tiles["black"] | ~tiles["white"]
    lost = (pixels["grey"] | pixels["other"]) & ~near(any_shape)
    for kind in ("red", "green"):
        lost |= pixels[kind] & ~near(tiles[kind] | tiles["black"])
    return lost


def _open_on_white(path: Path) -> Image.Image:
    try:
        # Pillow would take any format that it knows, and runs another program to read some.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=("PNG", "JPEG")) as file:
            if file.width * file.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            picture = ImageOps.exif_transpose(file)
            if picture.mode.startswith("I"):  # Converting 16-bit grey would clip it instead of scaling it.
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGBA")
    except Image.DecompressionBombError:
        raise UserError(f"{path} has over {_MOST_PIXELS:,} pixels. Save a smaller copy.") from None
    except (OSError, ValueError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole picture in the PNG format"
        raise UserError(f"Cannot read {path}: {reason}. Check the path, or save it again as a PNG.") from None
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
