"""The eval command: raw scores over a fixed number of episodes."""

import contextlib
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np

from playloop.config.general import games_at_once
from playloop.config.presets import is_tuned
from playloop.config.resolution import Config
from playloop.config.settings import EvalSettings, PlayerSettings
from playloop.play.episodes import Episodes
from playloop.play.players import FIXED_LEVELS_SEED, Turn, chosen_player, on_host, play, play_episodes
from playloop.play.viewer import Viewer
from playloop.plugins.contract import HostGames, JaxGame, conditions
from playloop.plugins.errors import UserError
from playloop.plugins.screen import ScreenSettings
from playloop.plugins.specs import Categorical, Continuous, Head
from playloop.system.environment import say
from playloop.system.files import prepare_output, replacing
from playloop.system.progress import ProgressBar
from playloop.system.tables import print_metrics

_DEFAULT_EPISODES = 100
_MOST_JAX_GAMES = 200
_LONG_EPISODE = 10_000


def evaluate(config: Config) -> dict[str, Any]:
    settings = config.section(EvalSettings)
    games, count = _games(config, settings)
    with contextlib.ExitStack() as stack:
        stack.callback(games.close)
        viewer = (
            stack.enter_context(Viewer(config.title, games.spec.steps_per_second))
            if settings.visualize
            else None
        )
        plan = _Plan(Path(settings.plan), games) if settings.plan else None
        player, player_name = chosen_player(config, games)
        say(f"Evaluating {player_name}: {config.title}.")
        bar, steps = stack.enter_context(ProgressBar()), itertools.count(1)

        def on_turn(turn: Turn, finished: int) -> None:
            bar.show(f"{finished} of {count} episodes", finished / count)
            if next(steps) == _LONG_EPISODE and not finished:
                say(f"No episode has ended in {_LONG_EPISODE:,} steps. {_how_to_cut(config)}")
            if plan:
                plan.add(turn)
            if viewer:
                viewer.show(games.draw(0), paced=not games.real_time)

        turns = play(games, player)
        if plan:
            plan.note_state()
        episodes = play_episodes(games, turns, count, on_turn)

    scores, metrics, choice = episodes.score, episodes.summary(games), config.selected.choice
    print(f"{config.title_with(games.facts())}; {player_name}")
    print(
        f"Mean score {scores.mean():.2f} (deviation {scores.std():.2f}, best {scores.max():g}) over {count} episodes"
    )
    print_metrics(metrics)
    result = {"game": config.selected.plugin.name, "map_name": choice.map_name, "backend": choice.backend}
    result |= conditions(games)
    if plan:
        plan.write(result | {"player": player_name})
    if settings.n_eval_levels:
        _write_level_results(config, episodes, settings, result)
    is_greedy = config.source is not None and config.selected.agent.q_network
    return result | {
        "player": player_name,
        "deterministic": config.section(PlayerSettings).deterministic or is_greedy,
        "episodes": count,
        "mean_score": float(scores.mean()),
        "std_score": float(scores.std()),
        "max_score": float(scores.max()),
        "mean_length": float(episodes.length.mean()),
        "metrics": metrics,
    }


def _how_to_cut(config: Config) -> str:
    if "max_episode_steps" in config.values:
        return "--max_episode_steps sets a time limit."
    return "A JAX game's are cut at --num_eval_steps."


def _games(config: Config, settings: EvalSettings) -> tuple[HostGames, int]:
    """The games to play, and how many episodes."""
    count = settings.episodes or config.typed.get("n_envs") or _DEFAULT_EPISODES
    # A preset says how many windows or processes suit its backend.
    game = config.build_game(min(count, settings.n_envs or 1), evaluation=True)
    if not isinstance(game, JaxGame):
        if ignored := config.typed.keys() & {"n_eval_levels", "num_eval_steps"}:
            raise UserError(
                f"--{ignored.pop()} needs a game that runs in JAX, and this backend does not. Leave it out."
            )
        if isinstance(game, HostGames) and issubclass(config.selected.backend.settings, ScreenSettings):
            _require_an_ending(game)
        if not (settings.n_envs or is_tuned(config.selected)):
            game = config.build_game(min(count, games_at_once(game)), evaluation=True)
        return on_host(game, count, 0), count
    if settings.n_eval_levels:
        count = settings.n_eval_levels * settings.eval_num_attempts
        return on_host(
            game, count, FIXED_LEVELS_SEED, settings.eval_num_attempts, settings.num_eval_steps
        ), count
    batch = min(count, config.typed.get("n_envs") or _MOST_JAX_GAMES)
    return on_host(game, batch, config.seed, step_limit=settings.num_eval_steps), count


def _require_an_ending(games: HostGames) -> None:
    from playloop.plugins.screen.runtime.bridge import ScreenGames

    if not isinstance(games, ScreenGames):
        return
    rules = games.game.rules
    if rules.max_steps is None and all(ending.kind == "discard" for ending in rules.endings.values()):
        raise UserError(
            "This game's episodes never end, so none can be scored. "
            "Give it an [endings.NAME] table, or max_steps under [episode]."
        )


def _write_level_results(
    config: Config, episodes: Episodes, settings: EvalSettings, heading: dict[str, Any]
) -> None:
    """`[attempts, levels]` arrays, named as JaxUED names them, and what was played."""
    name, seed = (
        (config.source.name, config.source.settings.get("seed", 0))
        if config.source
        else (config.section(PlayerSettings).policy, 0)
    )
    if config.section(PlayerSettings).pretrained or not config.source:  # These play many maps under one name.
        name = f"{config.selected.choice.map_name}-{name}"
    path = Path(config.output_dir, "results", name, str(int(seed)), "results.npz")
    prepare_output(path)
    ordered, shape = episodes.select(np.argsort(episodes.game)), (settings.eval_num_attempts, -1)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            cum_rewards=ordered.score.reshape(shape),
            episode_lengths=ordered.length.reshape(shape).astype(int),
            **heading,
        )
    say(f"Wrote {path}")


class _Plan:
    """The first game's first episode: each state as the game describes it, and the actions taken there."""

    def __init__(self, path: Path, games: HostGames) -> None:
        prepare_output(path)
        self._path, self._games = path, games
        self._steps: list[dict[str, Any]] = []
        self._ending: dict[str, Any] = {}

    def note_state(self) -> None:
        self._state = self._games.describe(0)

    def add(self, turn: Turn) -> None:
        if self._ending:
            return
        heads = self._games.spec.heads
        actions = {name: _label(heads[name], choices[0]) for name, choices in turn.actions.items()}
        self._steps.append({"state": self._state, "actions": actions})
        self.note_state()
        episode = turn.finished.select(turn.finished.game == 0)
        if len(episode.game):
            metrics = {
                name: value for name, value in episode.summary(self._games).items() if np.isfinite(value)
            }
            self._ending = {
                "score": episode.mean_score,
                "timed_out": bool(turn.outcomes.truncated[0]),
                "metrics": metrics,
            }

    def write(self, heading: dict[str, Any]) -> None:
        with replacing(self._path) as partial:
            partial.write_text(json.dumps(heading | self._ending | {"steps": self._steps}, indent=1) + "\n")
        say(f"Wrote {self._path}")


def _label(head: Head, action: np.ndarray) -> Any:
    if isinstance(head, Continuous):
        return action.tolist()
    choice = int(action)
    if isinstance(head, Categorical):
        return head.labels[choice] if head.labels else choice
    return dict(zip(("row", "column"), divmod(choice, head.shape[1]), strict=True))
