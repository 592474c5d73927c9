"""`playloop capture --image`: read saved frames again, enlarge a box, and cut sprites, digits and endings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from playloop.authoring.capture import editing
from playloop.authoring.capture.pictures import Result, preview, saved_frames, write
from playloop.authoring.capture.settings import CaptureSettings
from playloop.plugins import UserError
from playloop.plugins.screen import Box, ScreenGame, Sprite, Window
from playloop.plugins.screen.description.checks import located
from playloop.plugins.screen.reading.cutting import (
    Labelled,
    check_labels,
    cut_digits,
    cut_sprite,
    without_scenery,
)
from playloop.plugins.screen.reading.digits import DIGITS, template_files
from playloop.plugins.screen.reading.ink import trimmed
from playloop.plugins.screen.reading.pixels import Color, common_colors, load_image
from playloop.plugins.screen.reading.preview import zoomed

_MOST_COMPARED = 60  # Saved frames, the latest, that an ending's sprite is tried on.


def study(settings: CaptureSettings, game: ScreenGame | None, folder: Path) -> Result:
    paths, box = [Path(name) for name in settings.image], Box(*settings.box) if settings.box else None
    frames = load_frames(settings.image, game, box)
    if box is None:
        game = game or ScreenGame(Window("A saved frame"))
        return {
            "frames": [
                preview(game, frame, None, path, folder) for path, frame in zip(paths, frames, strict=True)
            ]
        }

    crops, colors = [box.cut(frame) for frame in frames], [Color(*settings.color)] if settings.color else []
    if settings.ending and game:
        return _add_ending(settings, game, cut_sprite(crops, colors), frames[0].shape, folder)
    if settings.out and settings.digits:
        return _cut_digits(crops[0], settings.digits, colors, Path(settings.out), settings.overwrite)
    if settings.out:
        _check_free(Path(settings.out), settings)
        print(f"Wrote {write(Image.fromarray(cut_sprite(crops, colors)), Path(settings.out))}")
        return {"written": [settings.out]}

    zoom, common = (
        write(zoomed(frames[0], box), folder / f"{paths[0].stem}-zoom.png"),
        common_colors(crops[0]),
    )
    print(*(f"{color}: {count} pixels" for color, count in common), f"See {zoom}", sep="\n")
    return {"zoom": zoom, "colors": [{"color": color, "pixels": count} for color, count in common]}


def load_frames(names: Sequence[str | Path], game: ScreenGame | None, box: Box | None) -> list[np.ndarray]:
    frames = [_rgb(Path(name)) for name in names]
    for name, frame in zip(names, frames, strict=True):
        with located(name):
            _check_frame(Path(name), frame, game)
            if box:
                box.check(frame.shape)
    return frames


def _rgb(path: Path) -> np.ndarray:
    return np.ascontiguousarray(load_image(path)[..., :3])


def _check_free(path: Path, settings: CaptureSettings) -> None:
    if path.exists() and not settings.overwrite:
        raise UserError(f"{path} exists. Choose another name, or add --overwrite.")


def _cut_digits(crop: np.ndarray, text: str, colors: list[Color], folder: Path, overwrite: bool) -> Result:
    present, cuts = template_files(folder), cut_digits(crop, text, colors)
    if not overwrite:
        check_labels(
            [
                Labelled(name, trimmed(cut[..., 3] / 255), f"the {name} of {text!r}")
                for name, cut in cuts.items()
            ],
            _labelled(present),
        )
    written = [
        write(Image.fromarray(cut), present.get(name, folder / f"{name}.png"))
        for name, cut in cuts.items()
        if overwrite or name not in present
    ]
    missing = sorted(set(DIGITS) - template_files(folder).keys())
    print(f"Wrote {len(written)} templates to {folder}. Missing: {', '.join(missing) or 'none'}.")
    return {"written": written, "missing": missing}


def _labelled(templates: dict[str, Path]) -> list[Labelled]:
    """The digits that `--digits` has cut, in whichever colour. Other images have no transparent part to go by."""
    inks = {name: load_image(path)[..., 3] / 255 for name, path in templates.items() if name in set(DIGITS)}
    return [
        Labelled(name, trimmed(ink), str(templates[name]))
        for name, ink in inks.items()
        if ink.min() < 0.5 < ink.max()
    ]


def _add_ending(
    settings: CaptureSettings, game: ScreenGame, sprite: np.ndarray, shape: tuple[int, ...], folder: Path
) -> Result:
    """Add a reader of the sprite, and an ending that holds when it shows."""
    assert settings.game
    name, box, game_file = settings.ending, Box(*settings.box), Path(settings.game)
    if name in game.readers or name in game.rules.endings:
        raise UserError(
            f"{game_file} has a reader or an ending {name!r} already. Remove it, or use another name."
        )
    path = game_file.with_name(f"{game_file.stem}-{name}.png")
    _check_free(path, settings)
    others = {each.name: _rgb(each) for each in saved_frames(folder)[-_MOST_COMPARED:]}
    others = {each: frame for each, frame in others.items() if frame.shape == shape}
    sprite = without_scenery(sprite, [box.cut(frame) for frame in others.values()])
    write(Image.fromarray(sprite), path)
    editing.append(
        game_file,
        [
            editing.table(f"readers.{name}", kind="sprite", box=box, image=path.name),
            editing.table(f"endings.{name}", when=f"{name} == 1"),
        ],
    )
    showing = [each for each, frame in others.items() if Sprite(box, sprite)(frame)]
    print(f"Of {len(others)} saved frames, it shows in: {', '.join(showing) or 'none'}.")
    return {"written": [str(path)], "showing": showing}


def _check_frame(path: Path, frame: np.ndarray, game: ScreenGame | None) -> None:
    """On any picture but the window's own, boxes would fall on the wrong pixels without a sign."""
    if path.stem.endswith(("-read", "-zoom")):
        raise UserError(
            f"This is a preview, whose rulers shift every pixel. Use the frame itself, {path.stem[:-5]}.png."
        )
    if game and game.window.shape not in (None, frame.shape[:2]):
        raise UserError(
            f"The picture is {frame.shape[1]}x{frame.shape[0]}, but the game's window is "
            f"{game.window.width}x{game.window.height}. Use a frame that `playloop capture` saved."
        )
    if game:
        game.check_fits(frame.shape)
