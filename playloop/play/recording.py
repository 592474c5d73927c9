"""The record command: a GIF or MP4 of one game, or of a grid of them."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from playloop.config.resolution import Config
from playloop.config.settings import PlayerSettings, RecordSettings
from playloop.play import video
from playloop.play.players import chosen_player, on_host, play
from playloop.plugins.capacity import require_memory
from playloop.plugins.contract import conditions
from playloop.plugins.errors import UserError
from playloop.runs.run_folder import fresh_name
from playloop.system.environment import say
from playloop.system.files import prepare_output, replacing
from playloop.system.progress import ProgressBar

_LONGEST_EPISODE = 2000
_LONGEST_SIDE = 1280


@runtime_checkable
class _ShowsEndings(Protocol):
    """Games that keep the picture from before a restart."""

    def draw_last(self, index: int) -> np.ndarray | None: ...


def record(config: Config) -> dict[str, Any]:
    settings, choice = config.section(RecordSettings), config.selected.choice
    path = _destination(config, settings)
    count = settings.n_envs_x * settings.n_envs_y
    games = on_host(config.build_game(count, evaluation=True, pictures=True), count, config.seed)
    scores: list[float] = []
    shown = 0

    def frames(bar: ProgressBar) -> Iterator[np.ndarray]:
        nonlocal shown
        turns, waiting = play(games, player), np.ones(count, bool)
        # A window shows how each episode ended. Other games have restarted by the time that they are drawn.
        draw = games.draw_last if isinstance(games, _ShowsEndings) else games.draw
        picture = _picture(games.draw, settings)
        _require_room(picture, settings, path, games.real_time)
        for step in range(1, (settings.n_steps or _LONGEST_EPISODE) + 1):
            yield picture
            finished = next(turns).finished
            waiting[finished.game] = False
            scores.extend(finished.score.tolist())
            picture, shown = _picture(draw, settings), step
            bar.show(f"{step} steps", step / settings.n_steps if settings.n_steps else None)
            if not (settings.n_steps or waiting.any()):
                break
        if isinstance(games, _ShowsEndings):
            yield picture
            shown += 1

    with contextlib.closing(games):
        player, player_name = chosen_player(config, games)
        say(f"Recording {player_name}: {config.title}.")
        with ProgressBar() as bar, replacing(path) as partial:
            # Encoding would make games that run by the clock miss their turns, so it waits for the end.
            pictures = list(frames(bar)) if games.real_time else frames(bar)
            if games.real_time:
                games.close()
            video.WRITERS[path.suffix.lower()](partial, pictures, games.spec.steps_per_second)
    print(f"Wrote {path}: {shown} frames of {config.title_with(games.facts())}.")
    result = {"path": str(path), "game": config.selected.plugin.name, "backend": choice.backend}
    return result | conditions(games) | {"map_name": choice.map_name, "frames": shown, "scores": scores}


def _destination(config: Config, settings: RecordSettings) -> Path:
    path = Path(settings.out_path or Path(config.output_dir, "recordings"))
    if settings.out_path is None or path.is_dir():
        player = config.source.name if config.source else config.section(PlayerSettings).policy
        path /= fresh_name(path, config.selected.choice.map_name, player) + ".gif"
    if path.suffix.lower() not in video.WRITERS:
        raise UserError(f"Cannot tell the format of {path}. End the name with .gif or .mp4.")
    prepare_output(path)
    return path


def _require_room(picture: np.ndarray, settings: RecordSettings, path: Path, real_time: bool) -> None:
    """Games that run by the clock keep every picture until the end, and a GIF a byte of every pixel."""
    size = picture.nbytes * (real_time + (path.suffix.lower() == ".gif") / 3)
    if settings.n_steps:
        fix = "Lower --n_steps, or record with `playloop stream --vod FILE.mp4`."
        require_memory(size * settings.n_steps, f"Recording {settings.n_steps:,} steps", fix)


def _picture(draw: Callable[[int], np.ndarray | None], settings: RecordSettings) -> np.ndarray:
    side = _LONGEST_SIDE // max(settings.n_envs_x, settings.n_envs_y)
    frames = []
    for index in range(settings.n_envs_x * settings.n_envs_y):
        frame = draw(index)
        if frame is None:
            raise UserError("This game draws no pictures, so it cannot be recorded. Give it a draw method.")
        frames.append(video.shrink(frame, side))
    return video.tile(frames, settings.n_envs_x)
