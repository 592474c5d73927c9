"""The demonstrate command: record a person, a script or a network, for agents to learn from."""

import contextlib
import re
import shlex
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from playloop.agents.actor import HostPlay
from playloop.agents.contract import Outcomes
from playloop.agents.imitation import layout
from playloop.config.resolution import Config
from playloop.demonstrating.bindings import bind
from playloop.demonstrating.keyboard import PersonAtViewer, usual_pace
from playloop.demonstrating.origin import origin_of
from playloop.demonstrating.recorder import Recorder
from playloop.demonstrating.settings import DemonstrateSettings
from playloop.demonstrating.slips import Slips
from playloop.demonstrating.take_over import TakeOver, report_misfits
from playloop.play.episodes import EpisodeCounter
from playloop.play.players import chosen_player, on_host
from playloop.plugins.contract import Arrays, HostGames, JaxGame, Step
from playloop.plugins.errors import UserError
from playloop.plugins.screen import ScreenSettings
from playloop.plugins.screen.person.window import PersonAtWindow
from playloop.plugins.screen.runtime.bridge import ScreenGames
from playloop.system.environment import say
from playloop.system.progress import ProgressBar
from playloop.system.signals import asking_to_stop

_MOST_JAX_GAMES = 25
# Plays one step. Gives the actions, the step and whether it can be learnt from, or None when the player has left.
Turn = Callable[[], tuple[Arrays, Step, bool | np.ndarray] | None]


def demonstrate(config: Config) -> dict[str, Any]:
    settings = config.section(DemonstrateSettings)
    default = config.output_dir / "demonstrations" / re.sub(r"[^\w.-]+", "_", config.selected.choice.map_name)
    path = Path(settings.out_path or default)
    session = _Session(config, settings, path)
    with contextlib.ExitStack() as stack:
        session.run(stack)

    scores, recorder = session.scores, session.recorder
    mean = f", with a mean score of {np.mean(scores):.2f}" if scores else ""
    report_misfits(session.misfits, session.misfit_consequence)
    print(
        f"{config.title_with(session.games.facts())}; {session.player_name}: {len(scores):,} episodes{mean}."
    )
    print(f"{path} now holds {recorder.episodes:,} episodes, {recorder.steps:,} steps.")
    say(f"To learn from it, train this game with --demonstrations {shlex.quote(str(path))}")
    return origin_of(config) | {
        "path": str(path),
        "player": settings.policy,
        "episodes": len(scores),
        "mean_score": float(np.mean(scores)) if scores else None,
        "total_episodes": recorder.episodes,
        "total_steps": recorder.steps,
        "misfits": dict(session.misfits),
    }


class _Session:
    """One sitting: the games, whoever plays them, and the recording."""

    def __init__(self, config: Config, settings: DemonstrateSettings, path: Path) -> None:
        self._config, self._settings, self._path = _with_new_seed(config, path), settings, path
        self.games = _games(self._config, settings)
        self.scores: list[float] = []
        self.misfits, self.misfit_consequence = Counter[str](), "those steps are not learnt from"
        self.player_name, self._is_stopped, self._keeps_steps = "your play", False, True
        pace = self.games.spec.steps_per_second if self.games.real_time else 0.0
        self.recorder = Recorder(path, self.games, origin_of(config), settings.policy, pace and 1 / pace)
        self.recorder.check()
        self._play = HostPlay(self.games)

    def run(self, stack: contextlib.ExitStack) -> None:
        games, wanted = self.games, self._settings.episodes
        stack.callback(games.close)
        turn = self._choose_turn(stack)
        counter, left = (
            EpisodeCounter(games.spec, games.count),
            (wanted + np.arange(games.count)[::-1]) // games.count,
        )
        say(
            f"Recording {self.player_name} into {self._path}: {self._config.title}. Ctrl-C keeps what was played."
        )
        timestep = self._play.start()
        if self._settings.policy == "scripted":
            chosen_player(self._config, games)[0](
                timestep
            )  # A game without a script is refused before any file is made.
        if self._keeps_steps:
            stack.enter_context(self.recorder)
        else:
            with self.recorder:  # Each take-over opens it again, so that a training run can add to it too.
                pass
        bar = stack.enter_context(ProgressBar())
        stack.enter_context(asking_to_stop(self._stop))
        while left.any() and not self._is_stopped and (played := turn()):
            actions, step, fits = played
            for index in np.flatnonzero(left * self._keeps_steps):
                self.recorder.add(int(index), timestep.view, actions, step._replace(valid=step.valid & fits))
            finished = counter.add(
                Outcomes(*(field[None] for field in Outcomes.of(timestep.episode_start, step)))
            )
            finished = finished.select(left[finished.game] > 0)
            left[finished.game] -= 1
            self.scores += finished.score.tolist()
            timestep = self._play.timestep = timestep.followed_by(actions, step)
            bar.show(f"{len(self.scores)} of {wanted} episodes", len(self.scores) / wanted)

    def _stop(self) -> None:
        self._is_stopped = True

    def _choose_turn(self, stack: contextlib.ExitStack) -> Turn:
        games, settings = self.games, self._settings
        if settings.policy == "human" and not isinstance(games, ScreenGames):
            return self._at_viewer(stack)
        if settings.policy == "human":
            assert isinstance(games, ScreenGames)
            person = stack.enter_context(contextlib.closing(PersonAtWindow(games)))
            self.misfits = person.misfits
            return person.step
        player, self.player_name = chosen_player(self._config, games)
        if settings.policy == "network" and isinstance(games, ScreenGames) and games.is_on_desktop:
            take_over = TakeOver(
                games, settings.take_over_key, self.recorder, lambda *_: not self._is_stopped
            )
            stack.enter_context(take_over.offered())
            self.recorder.player = "human"
            self._keeps_steps, self.player_name = False, f"your take-overs from {self.player_name}"
        elif "take_over_key" in self._config.changed:
            raise UserError("--take_over_key would be ignored: it needs a game's window on your desktop.")

        slips = Slips(games, settings.slips, self._config.seed)

        def turn() -> tuple[Arrays, Step, np.ndarray]:
            timestep = self._play.timestep
            actions, meant = slips(player(timestep), timestep)
            return actions, games.step(actions), meant

        return turn

    def _at_viewer(self, stack: contextlib.ExitStack) -> Turn:
        games, settings = self.games, self._settings
        bindings = bind(games.spec, settings.keys)
        pace = usual_pace(games, bindings) if settings.pace is None else settings.pace
        person = PersonAtViewer(games, self._config.title, bindings, pace, lambda: self._is_stopped)
        stack.enter_context(person.viewer)
        self.misfits, self.misfit_consequence = person.misfits, "the nearest legal one was played"
        self.recorder.seconds_per_step = pace and 1 / pace

        def turn() -> tuple[Arrays, Step, bool] | None:
            timestep, last = self._play.timestep, f" Last score {self.scores[-1]:g}." if self.scores else ""
            status = f"Episode {len(self.scores) + 1} of {settings.episodes}.{last}"
            actions = person.choose(timestep.view, bool(timestep.episode_start[0]), status)
            return None if actions is None else (actions, games.step(actions), True)

        return turn


def _with_new_seed(config: Config, path: Path) -> Config:
    """Episodes that are added must not repeat the recording's own, nor those that `eval` plays with this seed."""
    folder = layout.data_folder(path)
    recorded = max(layout.episode_files(folder), default=-1) + 1 if folder.is_dir() else 0
    seed = int(np.random.default_rng([config.seed, recorded, 1]).integers(2**31))
    return config.replaced(seed=seed)


def _games(config: Config, settings: DemonstrateSettings) -> HostGames:
    """Simulators play training's levels, not the held-out ones. A window is never paused."""
    is_human, is_screen = (
        settings.policy == "human",
        issubclass(config.selected.backend.settings, ScreenSettings),
    )
    if is_screen and is_human:
        for name in {"pace", "keys"} & set(config.changed):
            raise UserError(f"--{name} would be ignored: you play this game in its own window. Leave it out.")
        if config.section(ScreenSettings).headless or config.typed.get("clock") == "stepped":
            raise UserError(
                "A person needs the game on the desktop, in real time. Leave out --headless and --clock."
            )
        config = config.replaced(clock="real")
    game = config.build_game(1, evaluation=is_screen)
    if is_human and isinstance(game, ScreenGames) and not game.is_on_desktop:
        raise UserError("A person needs a display to play on, and DISPLAY is not set. Run this on a desktop.")
    if "num_eval_steps" in config.changed and not isinstance(game, JaxGame):
        raise UserError(
            "--num_eval_steps needs a game that runs in JAX, and this backend does not. Leave it out."
        )
    count = min(settings.episodes, _MOST_JAX_GAMES) if isinstance(game, JaxGame) and not is_human else 1
    return on_host(game, count, config.seed, step_limit=settings.num_eval_steps)
