"""Stable-Baselines3's PPO on the CPU, with its games in its own process, which is its fastest way for cheap ones."""

import time
from functools import partial

import gymnasium
import torch
from contestant import Sizes, Turns, cores
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecMonitor

from playloop.config.resolution import Config
from playloop.plugins.settings import declared
from playloop.plugins.specs import GameSpec, Layer

_TUNING_SECONDS = 1.0


class Widen(BaseFeaturesExtractor):
    """The inputs of Playloop's network: scaled quantities, and learnt vectors for classes."""

    def __init__(self, space: gymnasium.spaces.Dict, spec: GameSpec) -> None:
        classes = {name: kind for name, kind in spec.observations.items() if isinstance(kind, Layer)}
        sizes = {name: gymnasium.spaces.flatdim(space[name]) for name in spec.observations}
        super().__init__(
            space,
            sum(size * getattr(spec.observations[name], "embedding", 1) for name, size in sizes.items()),
        )
        self.kinds = spec.observations
        self.embeddings = torch.nn.ModuleDict(
            {name: torch.nn.Embedding(kind.classes, kind.embedding) for name, kind in classes.items()}
        )

    def forward(self, observation: dict[str, torch.Tensor]) -> torch.Tensor:
        parts = [
            self.embeddings[name](array.long()) if name in self.embeddings else array / self.kinds[name].high
            for name, array in observation.items()
        ]
        return torch.cat([part.reshape(len(part), -1) for part in parts], dim=1)


class TakingTurns(BaseCallback):
    def __init__(self, turns: Turns, steps: int) -> None:
        super().__init__()
        self._turns, self._steps, self._has_learnt = turns, steps, False

    def _on_rollout_start(self) -> None:
        if self._has_learnt:
            self._turns.finished(self._steps)
        self._has_learnt = True

    def _on_step(self) -> bool:
        return True


def train(config: Config, turns: Turns) -> None:
    sizes, settings, (family, _, env_id) = (
        Sizes.of(config),
        config.values,
        config.selected.game.partition(":"),
    )
    network = {"net_arch": list(settings["tower_sizes"]), "activation_fn": torch.nn.Tanh}
    if env_id.startswith("ALE/"):
        policy, games = "CnnPolicy", _atari(env_id, sizes.games)
    elif family == "gym":
        policy, games = "MlpPolicy", DummyVecEnv([partial(gymnasium.make, env_id)] * sizes.games)
    else:
        named = ("game", "map_name", *declared(config.selected.plugin.settings))
        own = {name: settings[name] for name in named if name in config.typed}
        make = partial(gymnasium.make, "playloop.gym_env:Playloop-v0", **own)
        policy, games = "MultiInputPolicy", DummyVecEnv([make] * sizes.games)
        network |= {"features_extractor_class": Widen, "normalize_images": False}
        network["features_extractor_kwargs"] = {"spec": config.build_game(1, evaluation=False).spec}
    agent = PPO(
        policy,
        VecMonitor(games),
        learning_rate=settings["learning_rate"],
        n_steps=sizes.length,
        batch_size=sizes.steps // sizes.minibatches,
        n_epochs=sizes.epochs,
        gamma=settings["discount"],
        gae_lambda=settings["gae_lambda"],
        ent_coef=settings["entropy_coef"],
        policy_kwargs=network,
        seed=settings["seed"],
        device="cpu",
    )
    turns.facts["parameters"] = sum(weight.numel() for weight in agent.policy.parameters())
    agent.learn(sizes.steps)
    with turns.uncounted():
        turns.facts["threads"] = _choose_threads(agent)
    turns.finished(sizes.steps)
    agent.learn(2**62, TakingTurns(turns, sizes.steps), reset_num_timesteps=False)


def _atari(env_id: str, count: int) -> VecEnv:
    """Its usual preprocessing, which skips the frames itself."""
    make = partial(gymnasium.make, f"ale_py:{env_id}", frameskip=1)
    return VecFrameStack(make_atari_env(make, count), 4)


def _choose_threads(agent: PPO) -> int:
    """Small networks often learn faster on one thread than on all, so it gets whichever measures faster."""
    speeds = {}
    for threads in {1, cores()}:
        torch.set_num_threads(threads)
        began, steps = time.perf_counter(), agent.num_timesteps
        while time.perf_counter() - began < _TUNING_SECONDS:
            agent.learn(1, reset_num_timesteps=False)
        speeds[threads] = (agent.num_timesteps - steps) / (time.perf_counter() - began)
    torch.set_num_threads(max(speeds, key=speeds.__getitem__))
    return torch.get_num_threads()
