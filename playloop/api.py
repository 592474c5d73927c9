"""Playloop from Python. Each function takes a config, which is a mapping or a TOML file, and keyword overrides.

    playloop.train({"game": "tmaze", "preset": "reference"}, cell="MAGRU", steps=40_000)

Keys are the command line's flags, in any of their spellings. `game` may also be a Gymnasium environment, a
vector environment, or a class or function that makes one. Wrong input raises `UserError`.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.flags import Given
from playloop.config.resolution import Config, resolve
from playloop.config.settings import SeedSettings, TrainSettings
from playloop.models.settings import NetworkSettings
from playloop.play.players import load_policy
from playloop.plugins import passed, registry
from playloop.plugins.contract import Game, HostGames
from playloop.plugins.conversion import Translation
from playloop.plugins.errors import UserError
from playloop.plugins.settings import Setting
from playloop.runs import lookup
from playloop.runs.run_folder import RunFolder
from playloop.system import environment
from playloop.trained import IN_A_FOLDER, TrainedAgent, from_checkpoint
from playloop.training.callbacks import Callback
from playloop.training.callbacks.history import History
from playloop.training.loop import run_loop
from playloop.training.state import Training

if TYPE_CHECKING:
    from playloop.training.build import Parts

Settings = Mapping[str, Any] | str | os.PathLike[str] | None
Callbacks = Callback | Iterable[Callback] | None
_STEPS = Setting(None, "", at_least=0, kind=int)


def default_config(config: Settings = None, /, **overrides: Any) -> dict[str, Any]:
    """Every setting that a run would store, and any other that was given, as a config to build or train from."""
    restated = _resolve("train", config, overrides).restated
    game = overrides.get("game", config.get("game") if isinstance(config, Mapping) else None)
    # The name of a passed object may later mean another, so the config holds the object itself.
    return restated if _is_name(game) or ":@" not in restated["game"] else restated | {"game": game}


@overload
def train(config: Settings = None, /, *, callbacks: Callbacks, **overrides: Any) -> dict[str, Any]: ...
@overload
def train(config: Settings = None, /, **overrides: Any) -> dict[str, Any]: ...
def train(config: Settings = None, /, **overrides: Any) -> dict[str, Any]:
    """Do what `playloop train` does, and return what --json would print. `callbacks=` adds your own."""
    callbacks = _listed(overrides.pop("callbacks", None))
    return registry.load(COMMANDS["train"].run)(_resolve("train", config, overrides), callbacks)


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
    if settled.continues or settled.section(SeedSettings).seeds:
        raise UserError(
            "An agent is built new, with one seed. Use init_from for a run's weights, or call train."
        )
    environment.load_tensorflow()
    from playloop.training.build import assemble

    return LiveAgent(assemble(settled))


def count_parameters(config: Settings = None, /, **overrides: Any) -> int:
    """The weights in the network that training would build. A target network is not counted."""
    settled = _resolve("train", config, overrides)
    mode, spec = settled.selected.agent, settled.build_game(1, evaluation=False).spec
    settled.section(mode.settings).check_spec(spec)
    environment.load_tensorflow()
    from playloop.models.policy import Policy

    return Policy(spec, settled.section(NetworkSettings), q_network=mode.q_network).model.count_params()


def load(
    path: str | os.PathLike[str],
    *,
    checkpoint: str | int = "latest",
    seed: int = 0,
    network: Any = None,
    game: Any = None,
) -> TrainedAgent:
    """The agent in a run's folder, in one checkpoint, or in what `agent.save` wrote. It needs no game.

    `checkpoint` chooses within a run, as in `evaluate`, and `seed` seeds the sampling of actions. A `network`
    of your own may have to be named again. If a `game` is given, the agent is checked to fit it.
    """
    environment.prepare()
    found = Path(path).expanduser()
    if not RunFolder(found).exists and (found / IN_A_FOLDER).is_file():
        found /= IN_A_FOLDER
    if not (found.is_file() or RunFolder(found).exists):
        raise UserError(f"There is no run or saved agent at {found}. Runs are in OUTPUT_DIR/models/NAME.")
    source = lookup.named(str(found.absolute()), found)
    if found.is_file() and checkpoint != "latest":
        raise UserError(f"{found} is one checkpoint already. Leave out checkpoint=, or name its run.")
    saved, seed = source.weights(str(checkpoint)), _STEPS.read(seed, "seed")
    code = {name: value for name, value in (("network", network), ("game", game)) if value is not None}
    if "stored_game" in saved.header and game is None:
        return from_checkpoint(saved, found, {item.spelling: item.value for item in _given(code)}, seed)
    # The earliest checkpoints do not store their game, so it is built to learn its spaces.
    picked = {} if found.is_file() else {"checkpoint": checkpoint}
    settled = _resolve("eval", None, {"checkpoint_directory": source.path, **picked, **code})
    built = settled.build_game(1, evaluation=True)
    policy, saved = load_policy(settled, built.spec)
    settings = {**source.settings, **settled.remembered}
    return TrainedAgent(policy, Translation.of(built), settings, saved.header["steps"], seed)


class LiveAgent(TrainedAgent):
    """What `build_agent` returns. Use it in a `with` block, or `close` it, if its games are windows or processes."""

    def __init__(self, parts: "Parts") -> None:
        config = parts.config
        super().__init__(parts.policy, Translation.of(parts.game), config.remembered, 0, config.seed)
        self._parts, self._training = parts, Training(parts)

    @property
    def game(self) -> Game:
        return self._parts.game

    @property
    def steps(self) -> int:
        return self._training.steps

    @steps.setter
    def steps(self, steps: int) -> None:
        """Moves the agent along its schedules."""
        self._training.tracker.counters.steps = _STEPS.read(steps, "steps")

    def learn(self, steps: int, callbacks: Callbacks = None) -> dict[str, np.ndarray]:
        """Play and learn in whole rollouts, for at least `steps` more steps unless something stops it.

        Returns the score, the length and each of the game's metrics, for every episode that ended.
        Whatever the callbacks chart is returned too, under its tag.
        """
        from playloop.training.callbacks.defaults import in_memory_callbacks

        steps, training, history = _STEPS.read(steps, "steps"), self._training, History()
        all_callbacks = [*in_memory_callbacks(training, steps, _listed(callbacks)), history]
        if steps:
            training.stopped = None
            run_loop(training, all_callbacks, close_games=False)
        return history.arrays(self.game.spec)

    def close(self) -> None:
        if isinstance(self.game, HostGames):
            self.game.close()

    def __enter__(self) -> "LiveAgent":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _listed(callbacks: Callbacks) -> list[Callback]:
    if callbacks is None:
        return []
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for callback in listed:
        if not isinstance(callback, Callback):
            raise UserError(
                f"A callback is an instance of a subclass of playloop.Callback, not {callback!r}."
            )
    return listed


def _resolve(word: str, config: Settings, overrides: Mapping[str, Any]) -> Config:
    environment.prepare()
    if isinstance(config, str | os.PathLike):
        below = flags.from_file(Path(os.path.expanduser(config)))
    elif config is None or isinstance(config, Mapping):
        below = _given(config or {})
    else:
        raise UserError(f"A config is a mapping or the path of a TOML file, not {type(config).__name__}.")
    given = _given(overrides)
    settled = resolve(COMMANDS[word], given, below=below)
    if settled.source and not any(item.spelling == "game" for item in (*below, *given)):
        passed.require_same_game(str(settled.source.settings.get("game")), settled.source.path)
    return settled


def _is_name(game: Any) -> bool:
    return isinstance(game, str | os.PathLike | None)


def _given(values: Mapping[str, Any]) -> list[Given]:
    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, Mapping):
            return {key: plain(own) for key, own in value.items()}
        return list(value) if isinstance(value, range) else value

    game = values.get("game")
    named = {} if _is_name(game) else {"game": registry.name_of(game)}
    if callable(network := values.get("network")):
        if hasattr(network, "trainable_weights"):
            raise UserError(
                "network takes a function of (inputs, settings) that returns Features, not a Keras model or layer. "
                "Make the model inside such a function, and call it on the inputs there."
            )
        named["network"] = passed.name_function(network)
    return flags.from_values({name: plain(value) for name, value in values.items()} | named)
