"""Where each sprite goes for a state of the fight. The window and the simulator both draw from this."""

from typing import Any

import numpy as np

from playloop.games.isaac import layout
from playloop.games.isaac.fight import art, looks, rules
from playloop.games.isaac.fight.rules import Boss, Fight, Hero, Missiles
from playloop.plugins.contract import Array

# For each sprite, back to front: `[copies, 3]` of variant, left and top.
Scene = dict[str, Array]
HIDDEN = -1

_HOP_HEIGHT = 40  # Pixels.
_JUMP_SPEED = 52  # Pixels a tick, up and down: off the screen in ten ticks.
_BLINK_TICKS = 3


def arrange(xp: Any, fight: Fight) -> Scene:
    hero, boss = fight.hero, fight.boss

    def place(name: str, variant: Array, centre: Array, lift: Array = 0, shown: Array = True) -> Array:
        height, width = art.sprites()[name].shape[1:3]
        x, y = (centre[..., axis] // (2 * rules.PIXEL) * 2 for axis in range(2))
        return _copies(xp, xp.where(shown, variant, HIDDEN), x - width // 2, y - height // 2 - lift)

    def missiles(name: str, flying: Missiles) -> Array:
        return place(name, 0, flying.position, shown=flying.life > 0)

    alive, height = boss.health > 0, _height(xp, boss)
    hearts, (top, left, _, right) = np.arange(rules.HALF_HEARTS // 2), layout.HEARTS_BOX
    halves = xp.minimum(xp.maximum(hero.health - 2 * hearts, 0), 2)
    bar_top, bar_left = layout.BAR_BOX[0] - art.BAR_MARGIN, layout.SKULL_BOX[3] - art.BAR_MARGIN
    return {
        "shadow": place("shadow", xp.minimum(height // 240, 2), boss.position, -18, alive),
        "boss": place("boss", _pose(xp, boss), boss.position, height + 6, alive),
        "tear": missiles("tear", fight.tears),
        "shot": missiles("shot", fight.shots),
        "hero": place("hero", _look(xp, hero), hero.position, 6),
        "heart": _copies(xp, halves, left + hearts * (right - left) // layout.HEART_COLUMNS, top),
        "bar": _copies(xp, xp.where(alive, bar_columns(boss), HIDDEN), bar_left, bar_top),
        "skull": _copies(xp, xp.where(alive, 0, HIDDEN), layout.SKULL_BOX[1], layout.SKULL_BOX[0]),
    }


def bar_columns(boss: Boss) -> Array:
    """Rounded up, so that a living boss always shows some red."""
    return -(-boss.health * art.BAR_COLUMNS // rules.BOSS_HEALTH)


def paint(scene: Scene, look: looks.Look | None = None) -> np.ndarray:
    """The whole screen, `[540, 960, 3]` RGB, from a scene of NumPy arrays."""
    screen = art.room().copy()
    if look:
        gains = looks.room_gains(np, look, np.arange(layout.HEIGHT), np.arange(layout.WIDTH))
        screen = looks.shaded(np, screen, gains[..., None])
    for name, variant, left, top in visible(scene):
        sprite = art.sprites()[name][variant, max(-top, 0) :]  # Only a jump leaves the screen, upwards.
        area = screen[max(top, 0) :, left:][: sprite.shape[0], : sprite.shape[1]]
        colours = (
            looks.shaded(np, sprite[..., :3], looks.sprite_gain(look, name)) if look else sprite[..., :3]
        )
        np.copyto(area, colours, where=sprite[..., 3:] > 0)
    return screen


def visible(scene: Scene) -> list[tuple[str, int, int, int]]:
    """The name, variant, left and top of each sprite to draw, back to front."""
    # The art's order, since JAX sorts the keys of a dictionary that passes through it.
    return [
        (name, variant, left, top)
        for name in art.sprites()
        for variant, left, top in scene[name].tolist()
        if variant != HIDDEN
    ]


def _copies(xp: Any, *columns: Array) -> Array:
    return xp.stack(xp.broadcast_arrays(*map(xp.asarray, columns)), -1).reshape(-1, 3).astype(xp.int32)


def _height(xp: Any, boss: Boss) -> Array:
    hop = (boss.age - rules.HOP_TAKE_OFF) * (rules.HOP_LANDING - boss.age)
    hop = 4 * _HOP_HEIGHT * hop // (rules.HOP_LANDING - rules.HOP_TAKE_OFF) ** 2
    jump = _JUMP_SPEED * xp.minimum(boss.age - rules.JUMP_TAKE_OFF, rules.JUMP_LANDING - boss.age)
    return (hop * rules.airborne(boss, rules.HOP) + jump * rules.airborne(boss, rules.JUMP)) // 2 * 2


def _pose(xp: Any, boss: Boss) -> Array:
    pose = art.BOSS_POSES.index
    winding_up = xp.where(boss.age > rules.VOLLEY_WIND_UP // 2, pose("swollen"), pose("swelling"))
    volley = xp.where(boss.age < rules.VOLLEY_WIND_UP, winding_up, pose("spitting"))
    aloft = rules.airborne(boss, rules.HOP) | rules.airborne(boss, rules.JUMP)
    leap = xp.where(aloft, pose("leaping"), pose("crouching"))
    return xp.where(
        boss.move == rules.REST, pose("sitting"), xp.where(boss.move == rules.VOLLEY, volley, leap)
    )


def _look(xp: Any, hero: Hero) -> Array:
    look = xp.argmax((np.array(art.HERO_LOOKS) == hero.facing).all(-1))
    flushed = (hero.health == 0) | (hero.invulnerable // _BLINK_TICKS % 2 == 1)
    return look + len(art.HERO_LOOKS) * flushed
