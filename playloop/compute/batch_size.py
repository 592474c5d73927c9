"""Size the batch for the devices, and build this machine's share of the games.

What the user left open is adapted until the replicas can share the batch. What the user set is never changed.
"""

from typing import Any, NamedTuple

import numpy as np

from playloop.compute.devices import Devices
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings
from playloop.models.settings import NetworkSettings
from playloop.plugins.contract import Game, HostGames
from playloop.plugins.errors import UserError
from playloop.system.environment import say


class Share(NamedTuple):
    """This machine's games, and the size of the whole batch."""

    config: Config  # With the batch and the budget as the run stores them.
    game: Game
    n_envs: int  # Over all machines.
    replicas: int  # Fewer than the devices, if those cannot all share the batch.


class _Plan(NamedTuple):
    """A number of replicas, the settings for them, and what to tell the user of those."""

    config: Config
    replicas: int
    notes: tuple[str, ...] = ()

    @property
    def n_envs(self) -> int:
        settings = self.config.section(TrainSettings)
        return (settings.num_envs_per_device or 0) * self.replicas or settings.n_envs

    @property
    def is_recurrent(self) -> bool:
        return self.config.section(NetworkSettings).memory != "none"

    @property
    def works(self) -> bool:
        learning = self.config.section(self.config.selected.agent.settings)
        try:
            learning.check_batch(self.n_envs, self.replicas, self.is_recurrent)
        except UserError:
            return False
        return True

    def changed(self, values: dict[str, Any], reason: str) -> "_Plan":
        values = {name: value for name, value in values.items() if value != self.config.values[name]}
        flags = " ".join(f"--{name} {value}" for name, value in values.items() if value is not None)
        notes = (f"{reason}: {flags}. Give --n_envs to choose for yourself.",) if flags else ()
        return _Plan(self.config.replaced(**values), self.replicas, self.notes + notes)


def share_out(config: Config, devices: Devices) -> Share:
    """Choose the batch and build the games. If no batch fits, the agent's `check_batch` refuses it later."""
    team, asked = devices.team, _Plan(config, devices.count).n_envs
    n_first = asked if _preset_scales(config) else max(asked // team.size, 1)
    game = config.build_game(n_first, evaluation=False)
    plan = _choose_plan(config, devices, isinstance(game, HostGames))
    if isinstance(game, HostGames):
        n_here = max(plan.n_envs // team.size, 1)
        if not team.is_chief:
            # Games on the host are seeded by their place on their own machine.
            seed = int(np.random.SeedSequence([config.seed, team.rank]).generate_state(1)[0] >> 1)
            config = config.replaced(seed=seed)
        if n_here != n_first or not team.is_chief:
            game = config.build_game(n_here, evaluation=False)
        if isinstance(game, HostGames) and game.count != n_here:
            raise UserError(
                f"This game plays {game.count} at once, not {n_here}. Give --n_envs {game.count * team.size}, "
                "or a function that makes one game."
            )
    if plan.replicas < devices.count and plan.works:
        agent = config.selected.choice.agent_mode
        say(
            f"Using {plan.replicas} of the {devices.count} {devices.kind}s, "
            f"since {agent} cannot share this batch (--n_envs {plan.n_envs}) among more."
        )
    for note in plan.notes:
        say(note)
    return Share(plan.config, game, plan.n_envs, plan.replicas)


def _choose_plan(config: Config, devices: Devices, on_host: bool) -> _Plan:
    """The plan with the most replicas that works."""
    may_use_fewer = not config.section(TrainSettings).num_devices and devices.team.size == 1
    # More games on the host cost time and memory, so it is better to leave a GPU idle.
    may_add_games = not (on_host and may_use_fewer)
    for replicas in range(devices.count, 0, -1) if may_use_fewer else [devices.count]:
        # Logical CPUs add no speed, and GPUs add none to games on the host.
        factor = devices.team.size if on_host or devices.kind == "CPU" else replicas
        scaled = _scaled(_Plan(config, replicas), factor)
        if plan := scaled if scaled.works else _fitted(scaled, may_add_games):
            return plan
    return scaled


def _scaled(plan: _Plan, factor: int) -> _Plan:
    """Multiply the games and the budget alike, so that the run makes as many updates as it was tuned for."""
    config, settings = plan.config, plan.config.section(TrainSettings)
    if not _preset_scales(config):
        return plan
    schedule_steps = config.section(config.selected.agent.settings).schedule_steps
    sizes = {"n_envs": settings.n_envs, "total_steps": settings.total_steps, "schedule_steps": schedule_steps}
    scaled = {name: factor * size for name, size in sizes.items() if size and name not in config.typed}
    return plan.changed(scaled, f"Scaling the preset by {factor}")


def _fitted(plan: _Plan, may_add_games: bool) -> _Plan | None:
    """Make the batch divisible, by a few more games or other minibatches. The user's values are kept."""
    config, replicas = plan.config, plan.replicas
    if replicas == 1 or config.continues or config.selected.choice.preset == "reference":
        return None
    games = {}
    if may_add_games and "n_envs" not in config.typed and plan.n_envs % replicas:
        games = {"n_envs": plan.n_envs + -plan.n_envs % replicas}
    reason = f"To share the batch among {replicas} devices"
    fitted = plan.changed(games, reason)
    if not fitted.works:
        learning = config.section(config.selected.agent.settings)
        others = learning.fitted_to(fitted.n_envs, replicas, plan.is_recurrent)
        if config.typed.keys().isdisjoint(others):
            fitted = plan.changed(games | others, reason)
    return fitted if fitted.works else None


def _preset_scales(config: Config) -> bool:
    """A reference preset keeps its source's batch, and a run that continues keeps its own."""
    choice = config.selected.choice
    is_chosen = (
        "n_envs" in config.typed or config.section(TrainSettings).num_envs_per_device or config.continues
    )
    return choice.preset == "fast" and config.selected.agent.settings.spans_machines and not is_chosen
