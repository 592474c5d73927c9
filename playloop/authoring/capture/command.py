"""`playloop capture`: choose the tool that the flags ask for, list windows, and save frames from a live one."""

import time
from collections import deque
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import numpy as np

from playloop.authoring.capture.collecting import collect
from playloop.authoring.capture.pictures import Result, preview, save_frame
from playloop.authoring.capture.playing import RandomPlayer
from playloop.authoring.capture.report import report
from playloop.authoring.capture.saved import study
from playloop.authoring.capture.settings import CaptureSettings
from playloop.authoring.capture.starter import start_file
from playloop.plugins import Launch, UserError, registry
from playloop.plugins.errors import unknown
from playloop.plugins.screen import ScreenGame, ScreenSettings, Window
from playloop.plugins.screen.description.game_file import load_game
from playloop.plugins.screen.desktop.interface import Interruption, open_desktop
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.plugins.screen.runtime.choices import with_display
from playloop.plugins.screen.runtime.macros import run_macro
from playloop.plugins.screen.runtime.session import Session

Shots = Generator[tuple[np.ndarray, np.ndarray], None, None]  # Full frames, each with the network's view.


def run(settings: CaptureSettings, output_dir: Path) -> Result:
    try:
        return _run(settings, output_dir / "captures")
    except Interruption as interruption:
        raise UserError(
            f"The window {interruption} during the capture. Leave it open and in front."
        ) from None


def _run(settings: CaptureSettings, folder: Path) -> Result:
    if settings.command:
        return start_file(settings, folder)
    game = _game(settings)
    if game and settings.collect:
        return collect(settings, game, folder)
    if game and settings.report:
        return report(settings, game, folder)
    if settings.image:
        return study(settings, game, folder)
    if game is None or settings.list:
        return _list_windows(settings, game)
    with closing((_played_shots if settings.play else _watched_shots)(settings, game)) as shots:
        return {
            "frames": [
                preview(game, frame, stack, save_frame(frame, folder), folder) for frame, stack in shots
            ]
        }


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
        with closing(Session(game, with_display(game, settings.screen()))) as session:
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


def _watched_shots(settings: CaptureSettings, game: ScreenGame) -> Shots:
    with Session(game, with_display(game, settings.screen())) as session:
        if settings.restart or settings.keys:
            session.regain()
            restart = (*game.start, *game.restart.steps) if settings.restart else ()
            run_macro(session, (*restart, *settings.first_macro()))
        for _ in range(settings.frames):
            time.sleep(settings.every)
            frame = session.frame()
            yield frame.pixels, session.camera.stack(frame)


def _played_shots(settings: CaptureSettings, game: ScreenGame) -> Shots:
    """A frame after each stretch of random play, or sooner when an episode ends."""
    player = RandomPlayer(game, settings.screen(), settings.first_macro())
    steps = max(1, round(settings.every * game.decisions_per_second))
    recent: deque[np.ndarray] = deque(maxlen=game.picture.frames)
    with closing(player.frames()) as frames:
        for _ in range(settings.frames):
            for _ in range(steps):
                recent.append(next(frames))
                if player.ending:
                    break
            shown = [recent[0]] * (game.picture.frames - len(recent)) + [*recent]
            yield recent[-1], np.concatenate([game.picture.shrink(frame) for frame in shown], axis=-1)
            if player.ending:
                recent.clear()
