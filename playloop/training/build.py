"""Build a run's game, network and agent from its settings. This checks everything and writes nothing."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace

import keras

from playloop.agents import registry as agents
from playloop.agents.contract import Agent, Reseedable, Setup
from playloop.agents.registry import AgentPlugin
from playloop.compute.batch_size import share_out
from playloop.compute.cluster.team import Team
from playloop.compute.devices import Devices, find_devices
from playloop.compute.precision import Compute, choose_compute
from playloop.config import refusals
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings, WatchSettings
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings, architecture_name
from playloop.plugins.contract import Game
from playloop.plugins.errors import UserError
from playloop.plugins.specs import GameSpec
from playloop.runs.checkpoints import Checkpoint
from playloop.training import preflight
from playloop.training.stopping import step_budget


@dataclass(frozen=True)
class Parts:
    config: Config  # With the batch and the budget as the run stores them.
    game: Game
    policy: Policy  # Its spec has the reward weights in force.
    agent: Agent
    devices: Devices
    compute: Compute
    n_envs: int
    budget: int | None  # In steps.
    schedule_steps: float


# Within `keeping_programs`, the latest parts built.
_kept: ContextVar[list[Parts] | None] = ContextVar("kept", default=None)


@contextlib.contextmanager
def keeping_programs() -> Iterator[None]:
    """Within this, a run that differs from the one before only in its seed may take over its compiled agent."""
    token = _kept.set([])
    try:
        yield
    finally:
        _kept.reset(token)


def assemble(
    config: Config, saved: Checkpoint | None, on_host_step: Callable[..., bool], team: Team | None = None
) -> Parts:
    devices = find_devices(config.values["num_devices"], team)
    config, game, n_envs = share_out(config, devices)
    config = _without_absent_heads(config, game.spec)
    settings, network = config.section(TrainSettings), config.section(NetworkSettings)
    mode, seed = config.selected.agent, config.values["seed"]
    learning = config.section(mode.settings)

    spec = game.spec.reweighted(settings.reward_weights)
    learning.check_spec(spec)
    learning.check_batch(n_envs, devices.count, recurrent=network.memory != "none")
    budget = step_budget(settings, learning.steps_per_update(n_envs))
    refusals.refuse_ignored(
        config.catalogue, config.values | {"network": architecture_name(spec, network)}, config.changed
    )
    preflight.check_game(game, learning, config.section(WatchSettings), n_envs // devices.team.size, budget)
    weights = saved or (config.source.weights() if config.source and not config.continues else None)
    if weights:
        weights.require_specs(spec)
        _require_same_outputs(weights, mode)

    minibatch = learning.steps_per_gradient(n_envs)
    compute = saved and _saved_compute(saved, config, devices)
    compute = compute or choose_compute(
        spec, network, devices, minibatch // devices.count, settings.precision, settings.xla, mode.q_network
    )
    compute = Compute(*devices.team.broadcast(compute))
    keras.utils.set_random_seed(seed)
    with devices.strategy.scope():
        policy = Policy(spec, network, compute.precision, mode.q_network)
    preflight.check_network(policy, learning, n_envs, minibatch // devices.team.size)
    if weights:
        policy.set_weights(weights.parts.get("weights", {}))

    kept = _kept.get()
    if kept and _is_reusable(kept[0], config, game, compute) and isinstance(kept[0].agent, Reseedable):
        kept[0].policy.set_weights(policy.get_weights())
        kept[0].agent.reseed(seed)
        return replace(kept[0], config=config)
    if kept:
        kept.clear()
    setup = Setup(
        game, policy, devices.strategy, n_envs, seed, compute.xla, on_host_step, settings.xla != "off"
    )
    with devices.strategy.scope():
        agent = mode.build(setup, learning)
    schedule_steps = learning.schedule_steps or budget or float("inf")
    parts = Parts(config, game, policy, agent, devices, compute, n_envs, budget, schedule_steps)
    if kept is not None and isinstance(agent, Reseedable):
        kept.append(parts)
    return parts


def _without_absent_heads(config: Config, spec: GameSpec) -> Config:
    """A preset may weigh the entropy of a head that the user's settings of the game have removed."""
    if not (weights := config.values.get("head_entropy_coef")):
        return config
    wanted = spec.heads.keys() | config.typed.get("head_entropy_coef", {}).keys()
    kept = {name: weight for name, weight in weights.items() if name in wanted}
    return replace(config, values=config.values | {"head_entropy_coef": kept})


def _is_reusable(earlier: Parts, config: Config, game: Game, compute: Compute) -> bool:
    """A game may build itself from the seed, so only one that compares equal is taken to be the same."""
    same_settings = earlier.config.remembered | {"seed": None} == config.remembered | {"seed": None}
    return same_settings and earlier.compute == compute and earlier.game == game


def _require_same_outputs(weights: Checkpoint, mode: AgentPlugin) -> None:
    theirs = weights.header["settings"].get("agent_mode")
    if theirs in agents.names() and agents.find(theirs).q_network != mode.q_network:
        raise UserError(
            f"Those weights were trained by {theirs}, and Q-values and a policy cannot stand in for each other. "
            f"Give --agent_mode {theirs}, or start without them."
        )


def _saved_compute(saved: Checkpoint, config: Config, devices: Devices) -> Compute | None:
    """On the same device, a run goes on with the same arithmetic, so that continuing is exact."""
    model, *compute = saved.header["compute"]
    unchanged = all(saved.header["settings"][name] == config.values[name] for name in ("precision", "xla"))
    return Compute(*compute) if unchanged and model == devices.model else None
