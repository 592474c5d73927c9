"""The `craftax` package as a Playloop game. Every rule is the package's own."""

from collections.abc import Callable, Mapping
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np

from playloop.games.craftax import levels
from playloop.games.craftax.editions import Classic, Edition, Full
from playloop.games.craftax.masks import useful_actions
from playloop.games.craftax.settings import CraftaxSettings, is_classic, is_pixels
from playloop.games.craftax.symbolic import SymbolicView, on_the_map
from playloop.games.craftax.textures import pixel_renderer
from playloop.plugins import Categorical, GameSpec, Image, JaxGame, Launch, Outcome, RewardTerm, UserError
from playloop.plugins.contract import Array, Arrays, State

_DRAWING_ZOOM = 3
# What is worth carrying: enough for a table, a furnace and two tools.
_USEFUL_STOCK = {"wood": 5, "stone": 3}


class PixelView:
    """The package's picture, rounded to bytes."""

    def __init__(self, edition: Edition, tile_size: int) -> None:
        self._render = pixel_renderer(edition, tile_size)
        rows, columns = edition.constants.OBS_DIM
        rows += edition.constants.INVENTORY_OBS_HEIGHT
        self.observations = {"pixels": Image((rows * tile_size, columns * tile_size, 3))}

    def observe(self, state: State) -> Arrays:
        return {"pixels": jnp.clip(jnp.round(self._render(state)), 0, 255).astype(jnp.uint8)}


class Craftax(JaxGame):
    """One of the package's environments, with Playloop's optional masks, shaping and views."""

    slow_to_compile = True

    def __init__(self, map_name: str, settings: CraftaxSettings) -> None:
        if is_pixels(map_name) and (settings.egocentric or settings.inventory_scaling != "unit"):
            raise UserError(
                f"--egocentric and --inventory_scaling change the symbolic view, and {map_name} shows "
                "pixels. Leave them out, or choose a Symbolic map."
            )
        self.edition = Classic() if is_classic(map_name) else Full()
        self.settings, self.reset_ratio = settings, settings.reset_ratio
        constants = self.edition.constants
        self._view = (
            PixelView(self.edition, constants.BLOCK_PIXEL_SIZE_AGENT)
            if is_pixels(map_name)
            else SymbolicView(self.edition, settings)
        )
        self._achievements = {f"{kind.name.lower()}/achieved": kind.value for kind in constants.Achievement}
        labels = tuple(action.name.lower() for action in constants.Action)
        self.spec = GameSpec(
            observations=self._view.observations,
            heads={"action": Categorical(len(labels), masked=settings.action_masks, labels=labels)},
            terms={"score": RewardTerm(), "stock": RewardTerm(weight=0.0)},
            metrics=tuple(self._achievements),
            steps_per_second=7.0,
        )

    def reset(self, key: Array) -> State:
        return self.edition.new_world(key)

    def step(self, key: Array, state: State, actions: Arrays) -> tuple[State, Outcome]:
        env, params, action = self.edition.env, self.edition.params, actions["action"]
        if self.settings.egocentric:
            action = on_the_map(action, state.player_direction)
        stock_before = _stock(state)
        _, state, reward, done, _ = env.step_env(key, state, action, params)
        # The package has one flag for all endings. Those that also hold at time 0 are the real ones.
        terminated = env.is_terminal(state.replace(timestep=0), params)
        metrics = {name: state.achievements[index] for name, index in self._achievements.items()}
        terms = {"stock": _stock(state) - stock_before}
        return state, Outcome(reward, terminated, done & ~terminated, terms, metrics)

    def observe(self, state: State) -> Arrays:
        return self._view.observe(state)

    def masks(self, state: State) -> Arrays:
        return {"action": useful_actions(self.edition, state)} if self.settings.action_masks else {}

    def summarise(self, episodes: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Each achievement's rate from 0 to 1, how many an episode earns, and the Crafter score."""
        rates = super().summarise(episodes)
        if not rates:
            return {}
        values = np.array(list(rates.values()))
        return {"crafter_score": crafter_score(values), "achievements": float(values.sum()), **rates}

    def generate_level(self, key: Array) -> levels.Level:
        return levels.generate(self.edition, key)

    def mutate_level(self, key: Array, level: levels.Level) -> levels.Level:
        if self.settings.accel_mutation == "noise":
            return levels.noise(self.edition, key, level)
        edit = levels.swap if self.settings.accel_mutation == "swap" else levels.swap_restricted
        keys = jax.random.split(key, self.settings.num_edits)
        return jax.lax.scan(lambda level, key: (edit(key, level), None), level, keys)[0]

    def reset_to_level(self, key: Array, level: levels.Level) -> State:
        return levels.starting_state(self.edition, level)

    def draw(self, state: State) -> np.ndarray:
        picture = np.asarray(self._observe_for_people(state)["pixels"])
        return picture.repeat(_DRAWING_ZOOM, axis=0).repeat(_DRAWING_ZOOM, axis=1)

    @cached_property
    def _observe_for_people(self) -> Callable[[State], Arrays]:
        return jax.jit(PixelView(self.edition, self.edition.constants.BLOCK_PIXEL_SIZE_IMG).observe)


def crafter_score(rates: np.ndarray) -> float:
    """exp(mean ln(1 + s)) - 1 in percent, where s is each achievement's rate in percent (Hafner, 2021).

    The rates are taken over many episodes first. The mean of one-episode scores is a different number.
    """
    return float(np.expm1(np.log1p(100 * rates).mean()))


def _stock(state: State) -> Array:
    return sum(jnp.minimum(getattr(state.inventory, item), most) for item, most in _USEFUL_STOCK.items())


def build(launch: Launch) -> Craftax:
    return Craftax(launch.map_name, launch.settings)
