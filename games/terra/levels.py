"""The curriculum's levels, named by their folders in a Terra dataset, and the maps that group them."""

from typing import NamedTuple

from playloop.plugins.errors import UserError, unknown

_SQUARE_SIDES = (2, 3, 5, 8, 13)
_SQUARE = {side: f"squares/64x64/{side}" for side in _SQUARE_SIDES}
_TRENCHES = tuple(f"terra/trenches/{difficulty}" for difficulty in ("easy", "medium", "hard"))
_LARGE_TRENCHES = tuple(f"trenches/{difficulty}_size_large" for difficulty in ("easy", "medium", "hard"))

MAPS = {
    "squares": tuple(_SQUARE.values()),
    "trenches_easy": ("trenches/easy_size_small",),
    "trenches_medium": ("trenches/medium_size_large",),
    "trenches_hard": ("trenches/hard_size_large",),
    "foundations": ("foundations",),
    # The trenches of Terra Baselines' table of results.
    "trenches": _TRENCHES,
    # Terra's own curriculum.
    "earthworks": (
        *(_SQUARE[2], _SQUARE[3], "trenches/easy_size_small"),
        *(_SQUARE[5], _SQUARE[8], "trenches/easy_size_medium", _SQUARE[13]),
        *(level for trench in _LARGE_TRENCHES for level in ("foundations", trench)),
    ),
    # The earlier curriculum, which trained Terra Baselines' checkpoints.
    "earthworks_dense": tuple(
        f"{level}:dense" for trench in _TRENCHES for level in ("terra/foundations", trench)
    ),
}
_OPTIONS = {
    "dense": {"dense": True},
    "sparse": {"dense": False},
    "penalty": {"trench_penalty": True},
    "no_penalty": {"trench_penalty": False},
}


class Level(NamedTuple):
    """None leaves a choice to the game's settings."""

    folder: str
    dense: bool | None = None
    trench_penalty: bool | None = None
    max_steps: int | None = None

    @property
    def title(self) -> str:
        """Its row in a table of results."""
        return (
            " ".join(part for part in self.folder.split("/") if part not in ("terra", "64x64")) or self.folder
        )


def parse_level(text: str) -> Level:
    """`FOLDER`, followed by any of `:dense`, `:sparse`, `:penalty`, `:no_penalty` and `:STEPS`."""
    folder, *options = (part.strip() for part in text.split(":"))
    level = Level(folder.replace("\\", "/").strip("/"))
    if not level.folder:
        raise UserError(f"The level {text!r} names no folder. Write it like trenches/easy_size_small:dense.")
    for option in options:
        if option.isdecimal() and len(option) < 10 and int(option) > 0:
            level = level._replace(max_steps=int(option))
        elif option.lower() in _OPTIONS:
            level = level._replace(**_OPTIONS[option.lower()])  # type: ignore[arg-type]
        else:
            raise unknown(f"option of the level {folder}", option, [*_OPTIONS, "a number of steps"])
    return level


def levels_of(map_name: str, chosen: tuple[str, ...]) -> list[Level]:
    """The levels that the user chose, or else the map's own."""
    return [parse_level(text) for text in chosen or MAPS[map_name]]
