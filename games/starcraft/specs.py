"""The observations and action heads of a minigame, and the pysc2 call that a choice of heads means.

Needs no JAX, so that any backend can declare the very same specs.
"""

from playloop.games.starcraft import tables
from playloop.games.starcraft.maps import Minigame
from playloop.games.starcraft.settings import StarCraftSettings
from playloop.plugins import Categorical, GameSpec, Image, Layer, RewardTerm, Spatial, UsedBy, Vector
from playloop.plugins.contract import Array, Arrays
from playloop.plugins.specs import Head, Observable

_RECTANGLE_REACH = 5  # Pixels each way from the point, when one point stands for a rectangle.
_EMBEDDING_WIDTH = 5
_MOST_ONE_HOT_CLASSES = 32
_WATCHED_LOOPS_PER_SECOND = 4 * 22.4  # Four times the pace at which people play.


def game_spec(minigame: Minigame, settings: StarCraftSettings) -> GameSpec:
    observations: dict[str, Observable] = {
        f"{grid}/{name}": _layer(minigame, settings, grid, name)
        for grid, names in settings.layers.items()
        for name in names
    }
    if settings.player_vector:
        # With this `high` the network sees log(1 + x).
        observations["player"] = Vector((len(tables.PLAYER_VECTOR),), "int32", high=8, scaling="log")
    pace = min(max(_WATCHED_LOOPS_PER_SECOND / settings.step_mul, 1), 50)
    terms = {"score": RewardTerm()} | dict.fromkeys(minigame.shaping, RewardTerm(0.0))
    return GameSpec(observations, _heads(minigame, settings), terms, steps_per_second=pace)


def call_arguments(actions: Arrays, settings: StarCraftSettings) -> dict[str, Array]:
    """Every pysc2 argument, from NumPy or JAX choices of the heads. Points come as (x, y) pairs."""
    size = settings.resolution
    zero = actions["function"] * 0
    arguments = {name: actions.get(name, zero) for name in tables.CHOICE_ARGUMENTS}

    def point(head: str, shift: Array = 0) -> tuple[Array, Array]:
        row, column = divmod(actions[head], size)
        return (column + shift).clip(0, size - 1), (row + shift).clip(0, size - 1)

    if settings.arguments == "all":
        return arguments | {name: point(name) for name in tables.POINT_ARGUMENTS}
    reach = _RECTANGLE_REACH * (actions["function"] == tables.FUNCTIONS["select_rect"].id)
    return arguments | {
        "screen": point("point", -reach),
        "screen2": point("point", reach),
        "minimap": point("point"),
    }


def _layer(minigame: Minigame, settings: StarCraftSettings, grid: str, name: str) -> Observable:
    scale, scalar = tables.LAYERS[grid][name]
    shape = (settings.resolution, settings.resolution)
    if scalar:
        return Image((*shape, 1), "uint8" if scale <= 256 else "int16", scale, "log", grid)
    on_map = {
        "player_id": {unit.owner.id for unit in minigame.slots},
        "player_relative": {unit.owner.relative for unit in minigame.slots},
        "unit_type": {unit.id for unit in minigame.slots},
    }
    if name == "visibility_map":
        fogged = (tables.FOGGED,) if minigame.fog and settings.layer_classes == "map" else ()
        return Layer(shape, scale, one_hot=(*fogged, tables.VISIBLE), grid=grid)
    if settings.layer_classes == "map" and name in on_map:
        return Layer(shape, scale, one_hot=tuple(sorted(on_map[name])), grid=grid)
    if scale > _MOST_ONE_HOT_CLASSES:
        return Layer(shape, scale, embedding=_EMBEDDING_WIDTH, grid=grid)
    return Layer(shape, scale, one_hot=tuple(range(1, scale)), grid=grid)  # Class 0 means "nothing".


def _heads(minigame: Minigame, settings: StarCraftSettings) -> dict[str, Head]:
    functions = [tables.FUNCTIONS[name] for name in minigame.functions]

    def used_by(*arguments: str) -> UsedBy:
        users = (function.id for function in functions if set(arguments) & set(function.arguments))
        return UsedBy("function", tuple(users))

    shape = (settings.resolution, settings.resolution)
    # Other maps' abilities go unnamed, so that adding one changes no spec that weights were saved with.
    names = {tables.FUNCTIONS[name].id: name for name in (*minigame.functions, "select_unit")}
    labels = tuple(names.get(index, str(index)) for index in range(tables.FUNCTION_COUNT))
    heads: dict[str, Head] = {"function": Categorical(tables.FUNCTION_COUNT, masked=True, labels=labels)}
    if settings.arguments == "spatial":
        return heads | {"point": Spatial(shape, used_by=used_by(*tables.POINT_ARGUMENTS))}
    for name, grid in tables.POINT_ARGUMENTS.items():
        heads[name] = Spatial(shape, grid, used_by=used_by(name))
    for name, options in tables.CHOICE_ARGUMENTS.items():
        if used_by(name).choices:
            heads[name] = Categorical(len(options), used_by=used_by(name), labels=options)
    return heads
