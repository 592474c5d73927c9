"""The general defaults: the settings of a game without a tuned preset, chosen from what it declares."""

from collections.abc import Mapping
from typing import Any

from playloop.agents.settings import AgentSettings
from playloop.models.settings import AIMING_MOVES, AIMING_SPAN, network_defaults
from playloop.plugins.contract import Game, HostGames
from playloop.plugins.settings import declared

_GAMES = 16
_STEPS, _STEPS_IN_REAL_TIME = 1_000_000, 50_000
_FOCI = 3
_BUDGETS = {"total_steps", "num_updates", "K_batches"}


def games_at_once(game: Game) -> int:
    if not isinstance(game, HostGames):
        return _GAMES
    if game.count > 1:  # It was built for one game, so its size is fixed, as a vector environment's is.
        return game.count
    return min(_GAMES, game.most_useful or (1 if game.real_time else _GAMES))


def training_defaults(game: Game, agent: type[AgentSettings], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """`chosen` holds what the user, the game or the weights have set. The rest is made to fit it."""
    devices = max(1, chosen.get("num_devices", 1))
    if per_device := chosen.get("num_envs_per_device"):
        defaults = {"n_envs": per_device * devices}
    else:
        defaults = {"n_envs": -(-games_at_once(game) // devices) * devices}
    if not chosen.keys() & _BUDGETS:
        real_time = isinstance(game, HostGames) and game.real_time
        defaults["total_steps"] = _STEPS_IN_REAL_TIME if real_time else _STEPS
    known = defaults | {name: value for name, value in chosen.items() if value is not None}
    network = network_defaults(game.spec, chosen) | {"normalize_observations": agent.updates_statistics}
    defaults |= network | agent.defaults_for(game, known)
    length = (defaults | known).get("n_steps_per_batch", declared(agent)["n_steps_per_batch"].default)
    # Foci are aimed from a rollout of early, nearly random play, which a run with demonstrations lacks.
    moves = known["n_envs"] * (length - 1 - AIMING_SPAN)
    can_aim = moves >= AIMING_MOVES and not chosen.get("demonstrations")
    if (defaults | known).get("network") == "vision":
        defaults["foci"] = _FOCI if can_aim and agent.aims_foci else 0
    return defaults
