"""Build a run's game, network and agent from its settings. This checks everything and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from playloop import preflight, refusals
from playloop.agents.agent import Agent, Setup
from playloop.agents.settings import AGENTS
from playloop.checkpoints import Checkpoint
from playloop.config import Config
from playloop.devices import Devices, find_devices
from playloop.models.policy import Policy, architecture_name
from playloop.models.settings import NetworkSettings
from playloop.plugins import registry
from playloop.plugins.contract import Game
from playloop.settings import TrainSettings, WatchSettings
from playloop.stopping import step_budget
from playloop.tuning import Compute, choose_compute


@dataclass(frozen=True)
class Parts:
    game: Game
    policy: Policy  # Its spec has the reward weights in force.
    agent: Agent
    devices: Devices
    compute: Compute
    n_envs: int
    budget: int | None  # In steps.
    schedule_steps: float


def assemble(config: Config, saved: Checkpoint | None, on_host_step: Callable[[], bool]) -> Parts:
    settings, network = config.section(TrainSettings), config.section(NetworkSettings)
    mode, seed = AGENTS[config.selected.choice.agent_mode], config.values["seed"]
    learning: Any = config.section(mode.settings)

    devices = find_devices(settings.num_devices)
    n_envs = settings.num_envs_per_device * devices.count if settings.num_envs_per_device else settings.n_envs
    learning.check_batch(n_envs, devices.count, recurrent=network.memory != "none")
    budget = step_budget(settings, learning.steps_per_update(n_envs))
    game = config.build_game(n_envs, evaluation=False)
    spec = game.spec.reweighted(settings.reward_weights)
    refusals.refuse_ignored(
        config.catalogue, config.values | {"network": architecture_name(spec, network)}, config.changed
    )
    preflight.check_game(game, learning, config.section(WatchSettings), n_envs, budget)
    weights = saved or (config.source.weights() if config.source and not config.continues else None)
    if weights:
        weights.require_specs(spec)

    minibatch = n_envs * learning.n_steps_per_batch // learning.minibatches(n_envs)
    compute = saved and _saved_compute(saved, config, devices)
    compute = compute or choose_compute(
        spec, network, devices, minibatch // devices.count, settings.precision, settings.xla
    )
    keras.utils.set_random_seed(seed)
    with devices.strategy.scope():
        policy = Policy(spec, network, compute.precision)
    preflight.check_minibatch(policy.activations_per_step, minibatch)
    if weights:
        policy.set_weights(weights.parts.get("weights", {}))
    setup = Setup(game, policy, devices.strategy, n_envs, seed, compute.xla, on_host_step)
    agent = registry.load(mode.build)(setup, learning)
    return Parts(
        game,
        policy,
        agent,
        devices,
        compute,
        n_envs,
        budget,
        learning.schedule_steps or budget or float("inf"),
    )


def _saved_compute(saved: Checkpoint, config: Config, devices: Devices) -> Compute | None:
    """On the same device, a run goes on with the same arithmetic, so that continuing is exact."""
    model, *compute = saved.header["compute"]
    unchanged = all(saved.header["settings"][name] == config.values[name] for name in ("precision", "xla"))
    return Compute(*compute) if unchanged and model == devices.model else None
