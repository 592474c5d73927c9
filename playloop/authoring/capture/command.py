"""`playloop capture`: list windows, show what a game file reads, and cut its sprites and digits."""

import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from playloop.authoring.capture.settings import CaptureSettings
from playloop.plugins import Launch, UserError, registry
from playloop.plugins.errors import unknown
from playloop.plugins.screen import Box, ScreenGame, ScreenSettings, Tap, Wait, Window
from playloop.plugins.screen.description.actions import together
from playloop.plugins.screen.description.checks import located
from playloop.plugins.screen.description.conditions import describe
from playloop.plugins.screen.description.game_file import load_game
from playloop.plugins.screen.desktop.interface import Interruption, open_desktop
from playloop.plugins.screen.reading.cutting import common_colors, cut_digits, cut_sprite
from playloop.plugins.screen.reading.digits import template_files
from playloop.plugins.screen.reading.pixels import Color, load_image
from playloop.plugins.screen.reading.preview import annotated, zoomed
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.plugins.screen.runtime.macros import run_macro
from playloop.plugins.screen.runtime.session import Session

Result = dict[str, Any]


def run(settings: CaptureSettings, output_dir: Path) -> Result:
    game = _game(settings)
    folder = output_dir / "captures"
    try:
        if settings.image:
            return _study(settings, game, folder)
        if game is None or settings.list:
            return _list_windows(settings, game)
        with closing(_shots(settings, game)) as shots:
            return {"frames": [_save(game, *shot, folder) for shot in shots]}
    except Interruption as interruption:
        raise UserError(
            f"The window {interruption} during the capture. Leave it open and in front."
        ) from None


def _game(settings: CaptureSettings) -> ScreenGame | None:
    if settings.game is None:
        return ScreenGame(Window(settings.window, wait_seconds=3)) if settings.window else None
    if settings.game.lower().endswith(".toml"):
        if settings.backend not in (None, "window"):
            raise unknown("window backend", settings.backend, ["window"])
        return load_game(Path(settings.game), "colour")  # It may not be complete enough to build.
    plugin = registry.find(settings.game)
    backends = [name for name, each in plugin.backends.items() if issubclass(each.settings, ScreenSettings)]
    if not backends:
        raise UserError(f"{plugin.name} is not played through a window. To see it, use `playloop record`.")
    name = settings.backend or backends[0]
    if name not in backends:
        raise unknown("window backend", name, backends)
    games = registry.build(
        plugin, name, Launch(plugin.maps[0], plugin.settings(), plugin.backends[name].settings())
    )
    if not isinstance(games, ScreenGames):
        raise UserError(f"The {name} backend of {plugin.name} does not build a ScreenGames.")
    return games.game


def _list_windows(settings: CaptureSettings, game: ScreenGame | None) -> Result:
    if game and (game.launch or settings.headless):
        with closing(Session(game, ScreenSettings(settings.headless))) as session:
            windows = session.launch_and_list()
    else:
        with closing(open_desktop()) as desktop:
            windows = desktop.windows()
    for _, title, box in windows:
        print(f"{title!r}: width {box.width}, height {box.height}, at row {box.top}, column {box.left}")
    if not windows:
        print("No windows are open.")
    return {
        "windows": [{"title": title, "width": box.width, "height": box.height} for _, title, box in windows]
    }


def _shots(
    settings: CaptureSettings, game: ScreenGame
) -> Generator[tuple[np.ndarray, np.ndarray], None, None]:
    """Full frames from the live window, each with the network's view."""
    if settings.play and not game.heads:
        raise UserError("--play chooses among the game's actions, and it has none. Add a [heads.NAME] table.")
    taps = tuple(step for key in settings.keys for step in (Tap(key), Wait(0.2)))
    random, period = np.random.default_rng(), 1 / game.decisions_per_second
    with Session(game, ScreenSettings(settings.headless)) as session:
        if settings.restart or settings.play or taps:
            session.regain()
            restart = (*game.start, *game.restart.steps) if settings.restart or settings.play else ()
            run_macro(session, (*restart, *taps))
        for _ in range(settings.frames):
            due = time.monotonic() + settings.every
            while (left := due - time.monotonic()) > 0:
                if settings.play:
                    choices = (head.action(int(random.integers(head.size))) for head in game.heads.values())
                    session.controls.apply(together(choices))
                time.sleep(min(left, period))
            frame = session.frame()
            yield frame.pixels, session.camera.stack(frame)


def _save(game: ScreenGame, frame: np.ndarray, stack: np.ndarray, folder: Path) -> Result:
    taken = [int(path.stem) for path in folder.glob("*.png") if path.stem.isdecimal()]
    path = folder / f"{max(taken, default=0) + 1:03}.png"
    _write(Image.fromarray(frame), path)
    return _report(game, frame, stack, path, folder)


def _report(
    game: ScreenGame, frame: np.ndarray, stack: np.ndarray | None, path: Path, folder: Path
) -> Result:
    preview, readings = folder / f"{path.stem}-read.png", game.read(frame)
    _write(annotated(game, frame, stack), preview)
    showing = [name for name, ending in game.rules.endings.items() if ending.shows(readings)]
    notes = [describe(readings)] * bool(readings) + [f"ending {name}" for name in showing]
    print(f"{path}: {'; '.join([*notes, f'see {preview}'])}", flush=True)
    return {"frame": str(path), "preview": str(preview), "readings": readings, "endings": showing}


def _study(settings: CaptureSettings, game: ScreenGame | None, folder: Path) -> Result:
    """Work on saved frames."""
    paths = [Path(name) for name in settings.image]
    frames = [np.ascontiguousarray(load_image(path)[..., :3]) for path in paths]
    box = Box(*settings.box) if settings.box else None
    for path, frame in zip(paths, frames, strict=True):
        with located(path):
            _check_frame(path, frame, game)
            if box:
                box.check(frame.shape)
    if box is None:
        game = game or ScreenGame(Window("A saved frame"))
        return {
            "frames": [
                _report(game, frame, None, path, folder) for path, frame in zip(paths, frames, strict=True)
            ]
        }

    crops, colors = [box.cut(frame) for frame in frames], [Color(*settings.color)] if settings.color else []
    if settings.out and settings.digits:
        present = template_files(Path(settings.out))
        written = [
            _write(Image.fromarray(cut), present.get(name, Path(settings.out, f"{name}.png")))
            for name, cut in cut_digits(crops[0], settings.digits, colors).items()
            if settings.overwrite or name not in present
        ]
        missing = sorted(set("0123456789") - template_files(Path(settings.out)).keys())
        print(f"Wrote {len(written)} templates to {settings.out}. Missing: {', '.join(missing) or 'none'}.")
        return {"written": written, "missing": missing}
    if settings.out:
        if Path(settings.out).exists() and not settings.overwrite:
            raise UserError(f"{settings.out} exists. Choose another name, or add --overwrite.")
        print(f"Wrote {_write(Image.fromarray(cut_sprite(crops, colors)), Path(settings.out))}")
        return {"written": [settings.out]}

    zoom, common = (
        _write(zoomed(frames[0], box), folder / f"{paths[0].stem}-zoom.png"),
        common_colors(crops[0]),
    )
    print(*(f"{color}: {count} pixels" for color, count in common), f"See {zoom}", sep="\n")
    return {"zoom": zoom, "colors": [{"color": color, "pixels": count} for color, count in common]}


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


def _write(image: Image.Image, path: Path) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, "PNG")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another folder.") from None
    return str(path)
