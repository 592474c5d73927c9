"""Fights set up by hand, and played in NumPy."""

import numpy as np

from playloop.games.isaac.fight import rules

STILL = np.zeros(2, np.int32)
UP, RIGHT = np.array([0, -1]), np.array([1, 0])


def point(x, y):
    return np.array([x, y], np.int32) * rules.PIXEL


def staged(hero=(200, 270), boss=(480, 270), move=rules.REST, duration=10**6, seed=0):
    """A fight whose boss is about to start `move`. By default it rests for good."""
    fight = rules.new_fight(np, seed)
    return fight._replace(
        hero=fight.hero._replace(position=point(*hero)),
        boss=fight.boss._replace(
            position=point(*boss), target=point(*boss), move=np.int32(move), duration=np.int32(duration)
        ),
    )


def with_health(fight, hero, boss):
    return fight._replace(
        hero=fight.hero._replace(health=np.int32(hero)), boss=fight.boss._replace(health=np.int32(boss))
    )


def play(fight, ticks, walk=STILL, aim=STILL):
    """The fight after each tick."""
    return [fight := rules.tick(np, fight, walk, aim) for _ in range(ticks)]
