"""The three maps where marines fight. A step is half a game second."""

import numpy as np
import pytest
from starcraft.helpers import BANELINGS, FIND, ROACHES, Match

from playloop.games.starcraft.units import BANELING, MARINE, ROACH, ZERGLING
from playloop.games.starcraft.world import Order

ENEMY = 50  # The first enemy slot on the two maps with waves.
CORNER = (43, 21)  # An enemy left here keeps the next wave from coming.


def gaps(places, others):
    return np.linalg.norm(np.array(places)[:, None] - others, axis=-1)


def test_the_sides_line_up_opposite_each_other():
    sides = set()
    for seed in range(12):
        match = Match(ROACHES, seed)
        marines, roaches = (match.world.position[match.slots(unit)] for unit in (MARINE, ROACH))
        assert match.selected == match.slots(MARINE) == list(range(9))
        assert marines[:, 1] - marines[0, 1] == pytest.approx([0, 1, -1, 2, -2, 3, -3, 4, -4], abs=1e-4)
        assert np.diff(roaches[:, 1]) == pytest.approx([1, 1, 1], abs=1e-4)
        left, right = sorted([marines[0, 0], roaches[0, 0]])
        assert 24 <= left <= 28 and 38 <= right <= 42
        sides.add(marines[0, 0] == left)
    assert sides == {True, False}
    before = match.world.position[match.world.alive]
    match.wait(6)
    assert match.world.position[match.world.alive] == pytest.approx(before), "nobody moves unprovoked"


def test_a_duel_follows_the_unit_data():
    match = Match(ROACHES).keep({0: (30, 28), ENEMY: (34, 28)})
    match.wait(8)
    # In 4 seconds: 5 shots of 6 - 1 less a little healing, and 2 of 16.
    assert match.world.combat.health[[0, ENEMY]] == pytest.approx([45 - 32, 145 - 25 + 4 * 0.273], abs=0.1)
    column, row = match.pixel((30, 28))
    assert match.observe()["screen/unit_hit_points"][row, column] == 13
    assert not match.outcome.terminated
    match.call("no_op")
    assert (match.outcome.score, match.outcome.terminated, match.selected) == (-1, True, [])
    assert match.available == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("function", "fires"), [("Move_screen", False), ("Attack_screen", True)])
def test_only_an_attack_stops_to_fire(function, fires):
    match = Match(ROACHES).keep({0: (30, 28), ENEMY: (35, 28)}).click(function, (23, 28))
    assert (match.world.combat.health[ENEMY] < 145) == fires
    assert match.world.position[0, 0] == pytest.approx(30 if fires else 30 - 2.25 / 2, abs=0.01)


def test_shaping_pays_for_deepening_a_wound_and_for_reaching_the_flank():
    match = Match(ROACHES).keep({0: (30, 28), ENEMY: (35, 28)})
    match.edit().combat.health[ENEMY] = 29
    assert match.call("no_op").outcome.terms["focus"] == pytest.approx((121 / 145) ** 2 - 0.8**2, abs=2e-3)

    match = Match(ROACHES).keep({0: (25, 28), **{ENEMY + index: (40, 26.5 + index) for index in range(4)}})
    x, y = match.click("Move_screen", (25, 21)).world.position[0]
    assert y < 27 and match.outcome.terms["flank"] == pytest.approx(
        (28 - y) / np.hypot(40 - x, 28 - y), abs=1e-3
    )


def test_an_idle_marine_closes_in_and_a_holding_one_does_not():
    places = {0: (30, 28), ENEMY: (36.2, 28)}  # 5.325 from edge to edge: seen, but out of range.
    assert Match(ROACHES).keep(places).call("no_op").outcome.terms["damage"] == pytest.approx(
        5 / 145, abs=1e-3
    )
    holding = Match(ROACHES).keep(places).call("HoldPosition_quick")
    assert holding.wait(3)[-1] == pytest.approx((30, 28)) and holding.world.combat.health[ENEMY] == 145


@pytest.mark.parametrize("function", ["Attack_screen", "Smart_screen"])
def test_a_clicked_enemy_is_shot_before_a_nearer_one(function):
    match = Match(ROACHES).keep({0: (30, 28), ENEMY: (33, 28), ENEMY + 1: (34, 30)}).click(function, (34, 30))
    assert (match.world.combat.health[ENEMY : ENEMY + 2] < 145).tolist() == [False, True]


def test_a_marine_can_be_ordered_to_shoot_another_but_not_itself():
    match = Match(ROACHES).keep({0: (24, 34), 1: (26, 34), ENEMY: CORNER}).click("Smart_screen", (26, 34))
    assert match.world.combat.health[:2].tolist() == [45, 45]
    match.call("Stop_quick").click("Attack_screen", match.world.position[1]).wait(14)
    assert (match.slots(MARINE), match.world.score, match.world.combat.health[0]) == ([0], -1, 45)
    assert not match.world.orders[0].any()


def test_a_hurt_roach_calls_those_near_it():
    match = Match(ROACHES).keep(
        {0: (28, 28), ENEMY: (33.8, 28), ENEMY + 1: (36.5, 28), ENEMY + 2: (35, 33.5)}
    )
    match.wait(2)
    assert match.world.position[ENEMY + 1, 0] < 36
    assert match.world.position[ENEMY + 2] == pytest.approx((35, 33.5))


def test_marines_waste_no_shots_on_the_dead():
    match = Match(ROACHES).keep({0: (30, 27), 1: (30, 28), 2: (30, 29), ENEMY: (34, 28), ENEMY + 1: CORNER})
    match.world.combat.health[ENEMY] = 8
    assert match.call("no_op").outcome.score == 10
    assert (match.world.combat.cooldown[:3] > 1).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("map_name", "bounty", "recruits", "enemies"), [(ROACHES, 10, 5, 4), (BANELINGS, 5, 4, 10)]
)
def test_a_cleared_wave_brings_another(map_name, bounty, recruits, enemies):
    match = Match(map_name).keep({7: (30, 28), ENEMY: (35.5, 28)})
    match.world.combat.health[[7, ENEMY]] = 20, 1
    match.click("Attack_screen", (40, 34))
    assert match.outcome.score == bounty
    assert match.selected == match.slots(MARINE) == [*range(recruits), 7]
    assert match.world.combat.health[match.selected].tolist() == [45] * recruits + [20]
    assert match.world.alive[ENEMY:].sum() == enemies and not match.world.orders.any()
    assert np.ptp(match.world.position[match.selected], axis=0) == pytest.approx((0, recruits), abs=1e-4)


@pytest.mark.parametrize("shot", [False, True])
def test_a_baneling_bursts_on_contact_or_when_killed(shot):
    zergling = ENEMY + 4
    match = Match(BANELINGS).keep(
        {0: (32 if shot else 30.9, 28), 1: (30, 30), 2: (30, 24.5), ENEMY: (30, 28), zergling: (28, 28)}
    )
    match.world.combat.health[ENEMY] = 1 if shot else 30
    match.world.combat.cooldown[zergling] = 100
    match.world.combat.cooldown[1:3] = 100
    assert match.call("no_op").outcome.score == 5 and match.slots(BANELING) == []
    assert match.world.combat.health[[0, 1, 2, zergling]].tolist() == [10, 10, 45, 35]


def test_where_zerglings_hide():
    for seed in range(8):
        match = Match(FIND, seed)
        marines, zerglings = match.world.position[:3], match.world.position[3:]
        assert match.world.alive.all() and match.selected == [0, 1, 2]
        assert gaps([(32, 28)], marines)[0] == pytest.approx([1, 1, 1], abs=1e-4)
        first, second, *rest = gaps([(32, 28)], zerglings)[0]
        assert 8 <= first <= 9 and 7.5 <= second <= 9.5 and min(rest) >= 10.5
        assert (gaps(zerglings, zerglings) + 5 * np.eye(25)).min() >= 5


def test_the_last_zergling_brings_25_more_far_from_the_marines():
    match = Match(FIND).keep({0: (20, 20), 3: (24, 20)})
    match.world.combat.health[3] = 1
    assert match.call("no_op").outcome.score == 1 and len(match.slots(ZERGLING)) == 25
    assert gaps([(20, 20)], match.world.position[3:]).min() >= 9


def test_fog_hides_enemies_and_remembers_the_ground():
    match = Match(FIND).keep({0: (32, 28), 3: (40.5, 28.5), 4: (23, 19)})

    def seen(layer, x, y):
        return match.observe()[f"minimap/{layer}"][int((64 - y) / 2), int(x / 2)]

    assert [seen("player_relative", *place) for place in ((40.5, 28.5), (23, 19))] == [4, 0]
    assert (match.observe()["screen/player_relative"] == 4).sum() == 1
    assert match.click("Attack_screen", (23, 19)).world.subjects[0, 0] == -1, "a click finds no hidden unit"
    assert match.call("Move_minimap", minimap=(11, 14)).outcome.terms["explored"] > 0
    match.wait(12)
    assert [seen("visibility_map", *place) for place in ((23, 35), (39, 27), (51, 15))] == [2, 1, 0]
    assert seen("player_relative", 40.5, 28.5) == 0


def test_the_camera_moves_the_screen_and_what_a_click_means():
    match = Match(FIND).keep({0: (32, 28), 3: (12, 14)})
    assert match.world.camera.tolist() == [32, 25]
    assert match.call("move_camera", minimap=(23, 14)).world.camera.tolist() == [47, 35]
    layers = match.observe()
    assert not layers["screen/player_relative"].any() and layers["minimap/camera"][14, 28]
    match.call("Move_screen", screen=(0, 31))
    assert match.world.orders[0, 0] == Order.MOVE
    assert match.world.targets[0, 0] == pytest.approx((35.375, 23.375))
    assert match.call("move_camera", minimap=(0, 0)).world.camera.tolist() == [10, 41]


@pytest.mark.parametrize(("map_name", "low", "high"), [(ROACHES, 20, 130), (BANELINGS, 30, 130)])
def test_scripted_battles(map_name, low, high):
    assert low <= np.mean([Match(map_name, seed).play_script()[0] for seed in range(8)]) <= high


def test_a_scripted_hunt_lasts_three_minutes():
    score, steps = Match(FIND).play_script()
    assert 40 <= score <= 62 and steps == 360


def test_the_picture_hides_what_the_fog_does():
    match = Match(FIND).keep({0: (32, 28), 3: (38, 28), 4: (14, 40)})
    picture = match.game.draw(match.world)
    match.world.position[4] += 1
    assert (match.game.draw(match.world) == picture).all()
    for change in (match.world.position[3], match.world.combat.health, match.world.camera):
        change -= 2
        assert (picture != (picture := match.game.draw(match.world))).any()
