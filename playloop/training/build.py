"""Build a run's game, network and agent from its settings. This checks everything and writes nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import keras

from playloop.agents import registry as agents
from playloop.agents.contract import Agent, Reseedable, Setup
from playloop.agents.registry import AgentPlugin
from playloop.compute.batch_size import share_out
from playloop.compute.cluster.team import Team
from playloop.compute.devices import Devices, find_devices
from playloop.compute.precision import Compute, choose_compute
from playloop.config.resolution import Config
from playloop.config.settings import TrainSettings, WatchSettings
from playloop.models.policy import Policy
from playloop.models.settings import NetworkSettings, architecture_name
from playloop.plugins.capacity import require_room_for_programs
from playloop.plugins.contract import Game, JaxGame
from playloop.plugins.errors import UserError
from playloop.plugins.specs import GameSpec
from playloop.runs.checkpoints import Checkpoint
from playloop.training import preflight


@dataclass(frozen=True)
class Parts:
    """The game, network and agent of a run, ready to start."""

    config: Config  # With the batch and the budget as the run stores them.
    game: Game
    policy: Policy  # Its spec has the reward weights in force.
    agent: Agent
    devices: Devices
    compute: Compute
    n_envs: int
    budget: int | None  # In steps.
    schedule_steps: float
    # Each hears every step of games on the host, and may end the rollout by returning False.
    step_listeners: list[Callable[..., bool]]

    @property
    def has_curriculum(self) -> bool:
        """Whether the training episodes get easier or harder as the agent learns."""
        return _has_curriculum(self.config, self.game)


def assemble(
    config: Config,
    saved: Checkpoint | None = None,
    team: Team | None = None,
    reusable: list[Parts] | None = None,
) -> Parts:
    """Build a run. `reusable` keeps its compiled agent for a later run that differs only in its seed."""
    require_room_for_programs()
    devices = find_devices(config.section(TrainSettings).num_devices, team)
    config, game, n_envs, replicas = share_out(config, devices)
    if replicas < devices.count:
        devices = find_devices(replicas)
    config = _without_absent_heads(config, game.spec)
    settings, network = config.section(TrainSettings), config.section(NetworkSettings)
    mode, seed = config.selected.agent, config.seed
    learning, watch = config.section(mode.settings), config.section(WatchSettings)

    spec = game.spec.reweighted(settings.reward_weights)
    learning.check_spec(spec)
    learning.check_batch(n_envs, devices.count, recurrent=network.memory != "none")
    budget = settings.step_budget(learning.steps_per_update(n_envs))
    config.refuse_ignored(network=architecture_name(spec, network))
    if config.values.get("clone_steps") == 0 and config.source is None:
        raise UserError("--clone_steps 0 takes trained weights as the clone. Name them with --init_from.")
    if settings.target_score is not None and _has_curriculum(config, game) and not watch.eval_freq:
        raise UserError(
            "Under a curriculum, training episodes do not show whether --target_score is reached. "
            "Add --eval_freq, such as 10, so that evaluations can."
        )
    preflight.check_game(
        game, learning, watch, n_envs // devices.team.size, budget, config.schedules_follow_clock
    )
    weights = saved or (config.source.weights() if config.source and not config.continues else None)
    if weights:
        weights.require_specs(spec)
        _require_same_outputs(weights, mode)

    policy, compute = _build_policy(config, spec, devices, n_envs, saved)
    # Timing draws random numbers unless it is cached, so any layers of the agent's own are seeded anew.
    keras.utils.set_random_seed(seed + 2**31)
    if weights:
        policy.set_weights(weights.parts.get("weights", {}))

    if reusable and _is_reusable(reusable[0], config, game, compute):
        earlier = reusable[0]
        assert isinstance(earlier.agent, Reseedable)
        earlier.policy.set_weights(policy.get_weights())
        earlier.agent.reseed(seed)
        return replace(earlier, config=config)
    if reusable:
        reusable.clear()
    listeners: list[Callable[..., bool]] = []

    def on_step(*played: Any) -> bool:
        return all(listener(*played) for listener in listeners)

    setup = Setup(game, policy, devices.strategy, n_envs, seed, compute.xla, on_step, settings.xla != "off")
    with devices.strategy.scope():
        agent = mode.build(setup, learning)
    schedule_steps = learning.schedule_steps or budget or float("inf")
    parts = Parts(config, game, policy, agent, devices, compute, n_envs, budget, schedule_steps, listeners)
    if reusable is not None and isinstance(agent, Reseedable):
        reusable.append(parts)
    return parts


def _build_policy(
    config: Config, spec: GameSpec, devices: Devices, n_envs: int, saved: Checkpoint | None
) -> tuple[Policy, Compute]:
    """The network with new weights, in the precision that was asked for, saved or measured to be fastest."""
    settings, mode = config.section(TrainSettings), config.selected.agent
    learning = config.section(mode.settings)
    minibatch = learning.steps_per_gradient(n_envs)

    def build(precision: str) -> Policy:
        keras.utils.set_random_seed(config.seed)
        with devices.strategy.scope():
            return Policy(spec, config.section(NetworkSettings), precision, mode.q_network)

    # The network is checked before it is timed, since timing one that does not fit would exhaust the memory.
    compute = saved and _saved_compute(saved, settings, devices)
    precision = compute.precision if compute else settings.precision.replace("auto", "float32")
    policy = build(precision)
    preflight.check_network(policy, learning, n_envs, minibatch // devices.team.size)
    compute = compute or choose_compute(
        policy, devices, minibatch // devices.count, settings.precision, settings.xla
    )
    compute = Compute(*devices.team.broadcast(compute))
    return policy if compute.precision == precision else build(compute.precision), compute


def _has_curriculum(config: Config, game: Game) -> bool:
    return bool(config.curriculum) or (isinstance(game, JaxGame) and game.has_curriculum)


def _without_absent_heads(config: Config, spec: GameSpec) -> Config:
    """A preset may weigh the entropy of a head that the user's settings of the game have removed."""
    if not (weights := getattr(config.section(config.selected.agent.settings), "head_entropy_coef", None)):
        return config
    wanted = spec.heads.keys() | config.typed.get("head_entropy_coef", {}).keys()
    kept = {name: weight for name, weight in weights.items() if name in wanted}
    return config.replaced(head_entropy_coef=kept)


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


def _saved_compute(saved: Checkpoint, settings: TrainSettings, devices: Devices) -> Compute | None:
    """On the same device, a run goes on with the same arithmetic, so that continuing is exact."""
    model, *compute = saved.header["compute"]
    earlier = saved.header["settings"]
    unchanged = (earlier["precision"], earlier["xla"]) == (settings.precision, settings.xla)
    return Compute(*compute) if unchanged and model == devices.model else None
