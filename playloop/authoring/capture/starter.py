"""`playloop capture --command`: start a game file by launching the game and looking at its window."""

import re
from contextlib import closing
from pathlib import Path

from playloop.authoring.capture import editing
from playloop.authoring.capture.editing import table
from playloop.authoring.capture.pictures import Result, Shot, save_sheet
from playloop.authoring.capture.settings import CaptureSettings
from playloop.plugins import UserError
from playloop.plugins.screen import Click, Program, ScreenGame, Tap, Window
from playloop.plugins.screen.description.game_file import command_words, load_game
from playloop.plugins.screen.desktop.interface import open_desktop
from playloop.plugins.screen.runtime.choices import with_display
from playloop.plugins.screen.runtime.macros import run_macro
from playloop.plugins.screen.runtime.session import Session

_LOADING_SECONDS = 2
_MENU_SECONDS = 0.7
_PLAY_SECONDS = 3
_POINTER_CELLS = 16
_DIRECTIONS = ("left", "right", "up", "down", "w", "a", "s", "d")


def start_file(settings: CaptureSettings, folder: Path) -> Result:
    assert settings.game and settings.command
    path = Path(settings.game)
    if path.exists() and not settings.overwrite:
        raise UserError(f"{path} exists. Choose another name, or add --overwrite to start it afresh.")
    program = Program(tuple(command_words(settings.command)), environment={"HOME": "{scratch}"})
    window = _find_window(program, settings)
    tables = [
        table(
            "launch",
            "The empty HOME keeps the agent out of your own settings and high scores.",
            command=program.command,
            environment=program.environment,
            folder=None if path.parent.resolve() == Path.cwd() else editing.relative(Path.cwd(), path),
        ),
        table(
            "window",
            title=window.title,
            match=None if window.match == "exact" else window.match,
            width=window.width,
            height=window.height,
        ),
        *_heads(settings.controls, window),
        _restart(settings.first_steps()),
        table("timing", decisions_per_second=10),
    ]
    editing.save(path, "\n".join(tables))
    print(f"Wrote {path} for the window {window.title!r}, {window.width} wide and {window.height} high.")
    game = load_game(path, "colour")
    sheet = save_sheet(game, _first_shots(game, settings), folder / "start.png")
    print(
        f"See {sheet}. Each frame on it also has a -read.png with rulers.\n"
        "If the last one does not show a game in play, run this again with --overwrite, and with --keys for "
        "the keys and ROW:COLUMN clicks that lead through the menu.\n"
        f"Next: playloop capture {editing.game_flag(path)} --collect score --box TOP,LEFT,BOTTOM,RIGHT"
        + " --headless"
        * settings.headless
    )
    return {
        "file": str(path),
        "title": window.title,
        "width": window.width,
        "height": window.height,
        "sheet": sheet,
    }


def _find_window(program: Program, settings: CaptureSettings) -> Window:
    """The largest window that the command opens, once any splash screen has gone."""
    game = ScreenGame(Window("A title that is not known yet"), program)
    screen, others = with_display(game, settings.screen()), set()
    if not screen.headless:
        with closing(open_desktop()) as desktop:
            others = {each.handle for each in desktop.windows()}
    with closing(Session(game, screen)) as session:
        session.launch_and_list()
        looks = []
        for _ in range(2):
            session.rest(_LOADING_SECONDS / 2)
            looks.append(
                {each.handle: each for each in session.desktop.windows() if each.handle not in others}
            )
        if not looks[1]:
            raise UserError(
                f"{settings.command!r} opened no window. "
                f"{session.process_failure() or 'If it runs full screen, add its option for a window.'}"
            )
    handle, title, box = max(looks[1].values(), key=lambda each: each.box.width * each.box.height)
    earlier = looks[0].get(handle, looks[1][handle]).title
    # A title may hold a frame rate or a time.
    steady = re.split(r"[\s:([-]*\d", title, maxsplit=1)[0]
    if earlier != title and steady and earlier.startswith(steady):
        return Window(steady, box.width, box.height, match="start")
    return Window(title, box.width, box.height)


def _heads(controls: tuple[str, ...], window: Window) -> list[str]:
    """One head for the directions, one for the other keys, and one for the mouse."""
    assert window.shape
    height, width = window.shape
    keys = [name.lower() for name in controls if name not in ("mouse", "mouse_row")]
    groups = {
        "move": [key for key in keys if key in _DIRECTIONS],
        "buttons": [key for key in keys if key not in _DIRECTIONS],
    }
    tables = [
        table(
            f"heads.{name}",
            **{"none": [], **{key if key.isidentifier() else editing.toml(key): key for key in group}},
        )
        for name, group in groups.items()
        if group
    ]
    if {"mouse", "mouse_row"} & set(controls):
        rows = _POINTER_CELLS if "mouse" in controls else 1
        grid = {"box": [0, 0, height, width], "rows": rows, "columns": _POINTER_CELLS, "click": "mouse_left"}
        tables.append(table("pointers.mouse", "Narrow the box to the field of play.", **grid))
    return tables


def _restart(steps: tuple[Tap | Click, ...]) -> str:
    written: list[dict] = [{"wait": _LOADING_SECONDS}]
    for step in steps:
        written += [
            {"tap": step.key} if isinstance(step, Tap) else {"click": step.point},
            {"wait": _MENU_SECONDS},
        ]
    note = "A new launch restarts any game. Steps that restart it from its game over are quicker."
    return table("restart", note, relaunch=True, steps=written)


def _first_shots(game: ScreenGame, settings: CaptureSettings) -> list[Shot]:
    """The window before the first key, after each one, and a little later."""
    shots, steps = [], game.restart.steps
    notes = ["after the launch", *(f"after {key}" for key in settings.keys)]
    with Session(game, with_display(game, settings.screen())) as session:
        session.regain()
        for number, note in enumerate(notes):
            run_macro(session, steps[max(2 * number - 1, 0) : 2 * number + 1])
            shots.append((note, session.frame().pixels))
        if settings.keys:
            session.wait(_PLAY_SECONDS)
            shots.append((f"{_PLAY_SECONDS} seconds later", session.frame().pixels))
    return shots
