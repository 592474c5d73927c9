"""Playloop from Python. Each function takes a config, which is a mapping or a TOML file, and keyword overrides.

    playloop.train({"game": "tmaze", "preset": "reference"}, cell="MAGRU", steps=40_000)

Keys are the command line's flags, in any of their spellings. Wrong input raises `UserError`.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.flags import Given
from playloop.config.resolution import Config, resolve
from playloop.config.settings import TrainSettings
from playloop.models.settings import NetworkSettings
from playloop.play.episodes import EpisodeCounter, Episodes
from playloop.plugins import registry
from playloop.plugins.contract import Game, HostGames
from playloop.plugins.errors import UserError
from playloop.plugins.settings import Setting
from playloop.plugins.specs import UNNAMED_METRIC
from playloop.system import environment

if TYPE_CHECKING:
    from playloop.training.build import Parts

Settings = Mapping[str, Any] | str | os.PathLike[str] | None
_STEPS = Setting(None, "", at_least=0, kind=int)


def default_config(config: Settings = None, /, **overrides: Any) -> dict[str, Any]:
    """Every setting that a run would store, and any other that was given, as a config to build or train from."""
    settled = _resolve("train", config, overrides)
    settings = settled.catalogue.settings
    values = settled.remembered | {name: settled.values[name] for name in settled.typed if name != "config"}
    if values.get("seeds"):
        del values["seed"]
    # Of settings that say the same thing only one may be given: the one in force.
    for group in {setting.group for setting in settings.values()} - {None}:
        names = [name for name in values if settings[name].group == group]
        set_apart = [name for name in names if values[name] not in (None, settings[name].default)]
        in_force = (set_apart or names)[0]
        values = {name: value for name, value in values.items() if name == in_force or name not in names}
    return values


def train(config: Settings = None, /, **overrides: Any) -> dict[str, Any]:
    """Do what `playloop train` does, and return what --json would print."""
    return registry.load(COMMANDS["train"].run)(_resolve("train", config, overrides))


def evaluate(config: Settings = None, /, **overrides: Any) -> dict[str, Any]:
    """Do what `playloop eval` does, and return what --json would print."""
    return registry.load(COMMANDS["eval"].run)(_resolve("eval", config, overrides))


def check(config: Settings = None, /, **overrides: Any) -> dict[str, Any]:
    """Do what `playloop check` does. The result's `problems` is empty if the game keeps the contract."""
    return registry.load(COMMANDS["check"].run)(_resolve("check", config, overrides))


def build_game(config: Settings = None, /, **overrides: Any) -> Game:
    """The game as training would play it: a `JaxGame`, or `HostGames` that have not been started."""
    settled = _resolve("train", config, overrides)
    return settled.build_game(settled.section(TrainSettings).n_envs, evaluation=False)


def build_agent(config: Settings = None, /, **overrides: Any) -> "LiveAgent":
    """An agent with its game and its network, in memory. It writes no run."""
    settled = _resolve("train", config, overrides)
    if settled.continues or settled.values.get("seeds"):
        raise UserError(
            "An agent is built new, with one seed. Use init_from for a run's weights, or call train."
        )
    environment.load_tensorflow()
    from playloop.training.build import assemble

    return LiveAgent(assemble(settled, None, lambda *played: True))


def count_parameters(config: Settings = None, /, **overrides: Any) -> int:
    """The weights in the network that training would build. A target network is not counted."""
    settled = _resolve("train", config, overrides)
    mode, spec = settled.selected.agent, settled.build_game(1, evaluation=False).spec
    settled.section(mode.settings).check_spec(spec)
    environment.load_tensorflow()
    from playloop.models.policy import Policy

    return Policy(spec, settled.section(NetworkSettings), q_network=mode.q_network).model.count_params()


class LiveAgent:
    """What `build_agent` returns. Use it in a `with` block, or `close` it, if its games are windows or processes."""

    def __init__(self, parts: "Parts") -> None:
        self.game, self.model = parts.game, parts.policy.model
        self.steps = 0
        self._parts, self._counter = parts, EpisodeCounter(parts.policy.spec, parts.n_envs)
        self._has_started = False

    def learn(self, steps: int) -> dict[str, np.ndarray]:
        """Play and learn in whole rollouts, for at least `steps` more steps.

        Returns the score, the length and each of the game's metrics, for every episode that ended.
        """
        steps = _STEPS.read(steps, "steps")
        if not self._has_started:
            self._parts.agent.start(None)
            self._has_started = True
        wanted, finished = self.steps + steps, []
        while self.steps < wanted:
            outcomes = self._parts.agent.iterate(self.steps / self._parts.schedule_steps).outcomes
            finished.append(self._counter.add(outcomes))
            self.steps += int(outcomes.valid.sum())
        episodes = Episodes.none(self.game.spec).then(*finished)
        metrics = dict(zip(self.game.spec.metrics, episodes.metrics.T, strict=True))
        metrics = {name: values for name, values in metrics.items() if not name.startswith(UNNAMED_METRIC)}
        return metrics | {"score": episodes.score, "length": episodes.length}

    def close(self) -> None:
        if isinstance(self.game, HostGames):
            self.game.close()

    def __enter__(self) -> "LiveAgent":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _resolve(word: str, config: Settings, overrides: Mapping[str, Any]) -> Config:
    environment.prepare()
    if isinstance(config, str | os.PathLike):
        below = flags.from_file(Path(os.path.expanduser(config)))
    elif config is None or isinstance(config, Mapping):
        below = _given(config or {})
    else:
        raise UserError(f"A config is a mapping or the path of a TOML file, not {type(config).__name__}.")
    return resolve(COMMANDS[word], _given(overrides), below=below)


def _given(values: Mapping[str, Any]) -> list[Given]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return list(value) if isinstance(value, range) else value

    game = values.get("game")
    named = {} if isinstance(game, str | os.PathLike | None) else {"game": registry.name_of(game)}
    return flags.from_values({name: plain(value) for name, value in values.items()} | named)
