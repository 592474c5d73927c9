"""The fight's numbers, measured by playing it. They are the terms on which results are reported."""

import numpy as np
import pytest
from isaac.helpers import RIGHT, UP, play, point, staged, with_health

from playloop.games.isaac.fight import rules, scene

TILE = 52 * rules.PIXEL


def flying(missiles):
    return missiles.velocity[missiles.life > 0]


def degrees(vectors):
    return np.degrees(np.arctan2(vectors[:, 1], vectors[:, 0]))


def test_the_boss_falls_to_72_tears_fired_11_ticks_apart():
    health = np.array([fight.boss.health for fight in play(staged(), 830, aim=RIGHT)])
    hits = np.flatnonzero(np.diff(health))
    assert (health[0], health[-1], len(hits)) == (2500, 0, 72)
    assert set(np.diff(hits)) == {11}


@pytest.mark.parametrize(("gap", "reaches"), [(376, True), (378, False)])
def test_tears_fly_six_and_a_quarter_tiles(gap, reaches):
    # 325 pixels of flight, 44 of boss and 8 of tear.
    fight = play(staged(boss=(200 + gap, 270)), 40, aim=RIGHT)[-1]
    assert (fight.boss.health < 2500) == reaches


@pytest.mark.parametrize("walk", [(1, 0), (1, 1)])
def test_the_hero_walks_four_and_a_half_tiles_a_second_in_any_direction(walk):
    fight = play(staged(hero=(170, 110), boss=(760, 140)), 20, walk=np.array(walk))[-1]
    assert np.linalg.norm(fight.hero.velocity) * 30 / TILE == pytest.approx(4.5, abs=0.05)


def test_walls_stop_the_hero():
    fight = play(staged(), 60, walk=np.array([-1, -1]))[-1]
    assert (fight.hero.position == point(142 + 13, 88 + 13)).all()


def test_contact_costs_half_a_heart_a_second_until_death_stops_the_fight():
    fights = play(staged(hero=(450, 270)), 200)
    health = [6, *(fight.hero.health for fight in fights)]
    assert np.flatnonzero(np.diff(health)).tolist() == [0, 31, 62, 93, 124, 155]
    assert (health[-1], fights[-1].tick) == (0, 156)


@pytest.mark.parametrize("seed", range(4))
def test_a_hop_goes_two_or_three_tiles_towards_the_hero(seed):
    fight = play(staged(move=rules.HOP, duration=30, seed=seed), 30)[-1]
    x, y = (fight.boss.position - point(480, 270)) / TILE
    assert -3 <= x <= -2 and y == 0


@pytest.mark.parametrize("seed", range(4))
def test_a_volley_is_a_cone_at_the_hero_after_a_wind_up(seed):
    *before, fight = play(staged(hero=(480, 430), move=rules.VOLLEY, duration=30, seed=seed), 21)
    assert not any(len(flying(earlier.shots)) for earlier in before)
    assert 10 <= len(flying(fight.shots)) <= 15
    assert abs(degrees(flying(fight.shots)) - 90).max() < 20.5
    assert play(fight, 30)[-1].hero.health == 5


def test_a_jump_leaves_the_screen_and_lands_in_a_ring_of_shots_where_the_hero_stood():
    take_off = play(staged(hero=(300, 400), move=rules.JUMP, duration=69), 8)[-1]
    flight = play(take_off, 52, walk=UP)
    _, _, top = scene.arrange(np, flight[25])["boss"][0]
    assert top < -96
    assert (flight[-1].boss.position == point(300, 400)).all()
    bearings = np.sort(degrees(flying(flight[-1].shots)))
    assert 15 <= len(bearings) <= 20
    assert np.diff(bearings, append=bearings[0] + 360).max() < 65


def test_a_boss_in_a_jump_neither_hurts_nor_can_be_hurt():
    take_off = play(staged(move=rules.JUMP, duration=69), 9)[-1]
    *_, last_in_the_air, landed = play(take_off, 51, aim=RIGHT)
    assert (last_in_the_air.boss.health, last_in_the_air.hero.health) == (2500, 6)
    assert landed.hero.health == 5


def test_the_boss_picks_its_three_moves_alike():
    moves = [play(staged(duration=0, seed=seed), 1)[0].boss.move for seed in range(300)]
    rests, *others = np.bincount(moves)
    assert rests == 0 and len(others) == 3 and min(others) > 75


def test_shots_left_in_the_air_after_a_kill_are_harmless():
    fight = play(staged(hero=(480, 430), move=rules.VOLLEY, duration=30), 21)[-1]
    assert play(with_health(fight, 6, 0), 40)[-1].hero.health == 6
