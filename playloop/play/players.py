"""Play games from the host, with a network, at random or by script. Axes: B games."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from playloop.agents.actor import Actor, HostPlay, Player, random_player, scripted_player
from playloop.agents.contract import Outcomes
from playloop.config.resolution import Config
from playloop.config.settings import PlayerSettings
from playloop.models.settings import NetworkSettings
from playloop.play.episodes import EpisodeCounter, Episodes
from playloop.play.screen_check import require_screen
from playloop.plugins.contract import Arrays, Game, HostGames, JaxGame
from playloop.plugins.specs import GameSpec
from playloop.runs.checkpoints import Checkpoint
from playloop.system import environment

if TYPE_CHECKING:
    from playloop.models.policy import Policy

# Evaluation games are seeded apart from training games, whose seeds leave this bit clear.
_EVALUATION_SEEDS = 2**31
FIXED_LEVELS_SEED = 101 + _EVALUATION_SEEDS


def chosen_player(config: Config, games: HostGames) -> tuple[Player, str]:
    """The player that eval or record was asked for, and its name for people."""
    settings, seed = config.section(PlayerSettings), config.seed
    if settings.policy == "random":
        return random_player(games.spec, seed), "random play"
    if settings.policy == "scripted":
        return scripted_player(games), "scripted play"
    assert config.source is not None
    require_screen(config)
    policy, checkpoint = load_policy(config, games.spec)
    manner = "greedy" if policy.q_network else "likeliest" if settings.deterministic else "sampled"
    name = f"{config.source.name} after {checkpoint.header['steps']:,} steps, {manner} actions"
    return Actor(policy, games.count, seed, settings.deterministic), name


def load_policy(config: Config, spec: GameSpec) -> tuple["Policy", Checkpoint]:
    """The network of the run or the shipped weights that a command was asked for."""
    assert config.source is not None
    player = config.section(PlayerSettings)
    checkpoint = config.source.weights(player.checkpoint, player.checkpoint_to_eval)
    checkpoint.require_specs(spec)
    environment.load_tensorflow()
    from playloop.models.policy import Policy

    q_network = config.selected.agent.q_network
    policy = Policy(spec, config.section(NetworkSettings), q_network=q_network)
    policy.set_weights(checkpoint.parts.get("weights", {}))
    return policy, checkpoint


def on_host(game: Game, count: int, seed: int, repeats: int = 1, step_limit: int | None = None) -> HostGames:
    """`count` games to evaluate or watch. Games that already run on the host were built with their count."""
    if isinstance(game, HostGames):
        return game
    from playloop.plugins.jax.batch import JaxGames

    assert isinstance(game, JaxGame)
    if game.slow_to_compile:
        environment.say("Compiling the game. The first time, this can take minutes.")
    return JaxGames(game, count, seed | _EVALUATION_SEEDS, repeats=repeats, step_limit=step_limit)


class Turn(NamedTuple):
    """One step of every game."""

    actions: Arrays
    outcomes: Outcomes  # [B]
    finished: Episodes


def play(games: HostGames, player: Player) -> Iterator[Turn]:
    """Start the games at once, and return their endless turns."""
    playing, counter = HostPlay(games), EpisodeCounter(games.spec, games.count)
    playing.start()

    def turns() -> Iterator[Turn]:
        while True:
            timestep = playing.timestep
            actions = player(timestep)
            outcomes = Outcomes.of(timestep.episode_start, playing.step(actions))
            yield Turn(actions, outcomes, counter.add(Outcomes(*(field[None] for field in outcomes))))

    return turns()


def play_episodes(
    games: HostGames,
    turns: Iterator[Turn],
    count: int,
    on_turn: Callable[[Turn, int], None] = lambda *_: None,
) -> Episodes:
    """Each game plays an equal share of `count` episodes, so that short ones are not favoured."""
    wanted = (count + np.arange(games.count)[::-1]) // games.count
    counted = []
    while wanted.any():
        turn = next(turns)
        episodes = turn.finished.select(wanted[turn.finished.game] > 0)
        wanted[episodes.game] -= 1
        counted += [episodes] if len(episodes.game) else []
        on_turn(turn, count - int(wanted.sum()))
    return Episodes.none(games.spec).then(*counted)
