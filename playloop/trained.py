"""An agent that plays, and how it is saved and loaded. No game has to be running, or even installed."""

import dataclasses
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from playloop.config import trust
from playloop.models.settings import NetworkSettings
from playloop.play.prediction import Predictor, State
from playloop.plugins.conversion import Translation
from playloop.plugins.errors import RunError, UserError
from playloop.plugins.settings import declared
from playloop.runs import checkpoints
from playloop.runs.checkpoints import Checkpoint, DamagedError
from playloop.runs.run_folder import RunFolder
from playloop.runs.stored_game import StoredGame
from playloop.system import environment

if TYPE_CHECKING:
    import keras

    from playloop.models.policy import Policy

IN_A_FOLDER = "agent.npz"  # The file's name, where `save` is given a folder.


class FixedAttributeError(UserError, AttributeError):
    """Setting it would have changed nothing."""


class TrainedAgent:
    """What `playloop.load` returns.

    agent = playloop.load("_files/models/lander")
    action, state = agent.predict(observation, deterministic=True)
    """

    def __init__(
        self, policy: "Policy", translation: Translation, settings: Mapping[str, Any], steps: int, seed: int
    ) -> None:
        self._policy, self._translation, self._settings, self._steps = policy, translation, settings, steps
        self._predictor = Predictor(policy, translation, seed, xla=settings.get("xla") != "off")
        policy.model.save = functools.partial(_save_model, policy.model)

    @property
    def model(self) -> "keras.Model":
        """The network. Its `save` writes a .keras file that loads without Playloop."""
        return self._policy.model

    @property
    def steps(self) -> int:
        """How many steps it has learnt from."""
        return self._steps

    def predict(
        self,
        observation: Any,
        state: State | None = None,
        deterministic: bool = False,
        *,
        episode_start: Any = None,
        action_masks: Any = None,
    ) -> tuple[Any, State | None]:
        """The action for one observation, or the actions for a batch, in the game's own spaces.

        `state` is what the last call returned, and None at the start of an episode. In a batch, `episode_start`
        marks the games that begin anew. A mask in the observation is obeyed; give any other as `action_masks`.
        """
        if not isinstance(deterministic, bool | np.bool_ | int):
            raise UserError("deterministic must be True or False. Give episode_start by its name.")
        return self._predictor(observation, state, bool(deterministic), episode_start, action_masks)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one file for `playloop.load`, `init_from` or `eval --model_name`, and return its path."""
        file = Path(path).expanduser()
        if file.suffix.lower() == ".keras":
            raise UserError(
                "A .keras file holds the network alone. Call agent.model.save, or use another name."
            )
        if RunFolder(file).exists:
            raise UserError(f"{file} is a run, whose own checkpoint would be loaded instead. Name a file.")
        file, policy = file / IN_A_FOLDER if file.is_dir() else file, self._policy
        header = {
            "steps": self.steps,
            "settings": dict(self._settings),
            "specs": checkpoints.describe_specs(policy.spec),
            "stored_game": StoredGame(policy.spec, self._translation, policy.q_network).to_json(),
        }
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            checkpoints.write(file, Checkpoint(header, {"weights": policy.get_weights()}))
        except OSError as error:
            raise RunError(f"Could not write {file}: {error.strerror or error}.") from None
        return file

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name.startswith("_") or getattr(getattr(type(self), name, None), "fset", None)):
            raise FixedAttributeError(
                f"Setting {name} on an agent would be ignored, since its settings are fixed when it is built. "
                "Save it, and pass the new value to build_agent or train with init_from."
            )
        super().__setattr__(name, value)


def from_checkpoint(checkpoint: Checkpoint, path: Path, given: Mapping[str, Any], seed: int) -> TrainedAgent:
    """For a checkpoint that stores its game. `given` may name the code of its network anew."""
    header = checkpoint.header
    try:
        game = StoredGame.from_json(header["stored_game"])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DamagedError(
            f"{path} is damaged: its description of the game cannot be read ({error})."
        ) from None
    settings = header["settings"] | trust.approve(given)
    trust.require({"network": settings.get("network")})
    values = {
        name: setting.read(settings[name], f"{path}: the saved setting {name}")
        if name in settings
        else setting.formerly
        for name, setting in declared(NetworkSettings).items()
        if name in settings or setting.formerly is not dataclasses.MISSING
    }
    environment.load_tensorflow()
    from playloop.models.policy import Policy

    policy = Policy(game.spec, NetworkSettings(**values), q_network=game.q_network)
    policy.set_weights(checkpoint.parts.get("weights", {}))
    return TrainedAgent(policy, game.translation, settings, header["steps"], seed)


def _save_model(
    model: "keras.Model", filepath: str | os.PathLike[str], *arguments: Any, **options: Any
) -> None:
    """Playloop's own layers are written as Keras's, with their statistics as they are now."""
    from playloop.export.plain import plain

    plain(model).save(filepath, *arguments, **options)
