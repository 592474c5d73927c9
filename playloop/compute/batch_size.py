"""Size the batch for the devices, and build this machine's share of the games."""

from typing import NamedTuple

import numpy as np

from playloop.compute.devices import Devices
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings
from playloop.plugins.contract import Game, HostGames
from playloop.plugins.errors import UserError
from playloop.system.environment import say


class Share(NamedTuple):
    """This machine's games, and the size of the whole batch."""

    config: Config  # With the batch and the budget as the run stores them.
    game: Game
    n_envs: int  # Over all machines.


def share_out(config: Config, devices: Devices) -> Share:
    team, settings, scales = devices.team, config.section(TrainSettings), _preset_scales(config)
    n_envs = settings.num_envs_per_device * devices.count if settings.num_envs_per_device else settings.n_envs
    n_here = n_envs if scales else max(n_envs // team.size, 1)
    game = config.build_game(n_here, evaluation=False)
    on_host = isinstance(game, HostGames)
    if isinstance(game, HostGames) and game.count != n_here:
        raise UserError(
            f"This game plays {game.count} at once, not {n_here}. Give --n_envs {game.count * team.size}, "
            "or a function that makes one game."
        )
    if on_host and not team.is_chief:
        # Games on the host are seeded by their place on their own machine.
        seed = int(np.random.SeedSequence([config.seed, team.rank]).generate_state(1)[0] >> 1)
        game = config.replaced(seed=seed).build_game(n_here, evaluation=False)
    # Logical CPUs add no speed, and GPUs add none to games on the host.
    factor = team.size if on_host or devices.kind == "CPU" else devices.count
    if not scales or factor == 1:
        return Share(config, game, n_envs)

    # As many updates as before, each on more games: what was tuned still holds, and takes as long.
    schedule_steps = config.section(config.selected.agent.settings).schedule_steps
    sizes = {"n_envs": settings.n_envs, "total_steps": settings.total_steps, "schedule_steps": schedule_steps}
    scaled = {name: factor * size for name, size in sizes.items() if size and name not in config.typed}
    flags = " ".join(f"--{name} {value}" for name, value in scaled.items())
    say(f"Scaling the preset by {factor}: {flags}. Give --n_envs to choose for yourself.")
    return Share(config.replaced(**scaled), game, scaled["n_envs"])


def _preset_scales(config: Config) -> bool:
    """A reference preset keeps its source's batch, and a run that continues keeps its own."""
    choice = config.selected.choice
    is_chosen = (
        "n_envs" in config.typed or config.section(TrainSettings).num_envs_per_device or config.continues
    )
    return choice.preset == "fast" and config.selected.agent.settings.spans_machines and not is_chosen
