"""The two maps with a base. A step is half a game second."""

import numpy as np
import pytest
from starcraft.helpers import GAS, MARINES, Match

from playloop.games.starcraft.tables import FUNCTIONS
from playloop.games.starcraft.units import (
    BARRACKS,
    COMMAND_CENTRE,
    DEPOT,
    MARINE,
    MINERAL_FIELD,
    REFINERY,
    SCV,
)
from playloop.games.starcraft.world import Order

CENTRE, FIELD, GEYSER, OPEN_GROUND = (30.5, 27.5), (24, 25.5), (26.5, 20.5), (36, 32)


def base(map_name=GAS, minerals=50, workers=1):
    """A base with a few selected, idle workers."""
    match = Match(map_name)
    world = match.edit()
    world.alive[workers:12], world.orders[:], world.minerals[...] = False, 0, minerals
    world.position[:workers], world.selected[:workers] = (33.5, 31), True
    return match


def offers(match, *names):
    return [FUNCTIONS[name].id in match.available for name in names]


def earned(match, steps):
    return sum(match.call("no_op").outcome.score for _ in range(steps))


def test_how_the_maps_start():
    gas, marines = Match(GAS), Match(MARINES)
    assert list(gas.player.values()) == [1, 50, 0, 12, 15, 0, 12, 12, 0, 0, 0]
    assert (gas.available, marines.available) == ([0, 1, 2, 3, 4, 6], [0, 1, 2, 3, 4])
    assert [len(match.slots(MINERAL_FIELD)) for match in (gas, marines)] == [16, 8]
    assert earned(gas, 20) == 0
    assert earned(marines, 60) == 0 and marines.world.minerals > 150
    assert np.bincount(marines.world.subjects[:12, 0]).max() <= 3, "they spread out from the one field"


def test_what_each_selection_offers():
    always = [0, 1, 2, 3, 4, 6]
    fighter = [12, 13, 274, 331, 332, 333, 334, 451, 452, 453]
    assert base().available == sorted([*always, *fighter, 264])
    assert base(minerals=400).available == sorted([*always, *fighter, 264, 44, 79, 91])
    assert base(MARINES, minerals=400).available == [*always, 91, 264, 451, 452]
    assert base().click("select_point", CENTRE).available == [*always, 343, 344, 451, 452, 490]
    assert offers(base(minerals=49).click("select_point", CENTRE), "Train_SCV_quick") == [False]


def test_selecting_workers():
    match = base(workers=3)
    assert [match.call("select_idle_worker").selected for _ in range(4)] == [[0], [1], [2], [0]]
    assert match.call("select_idle_worker", select_worker="add").selected == [0, 1]
    assert match.call("select_idle_worker", select_worker="select_all").selected == [0, 1, 2]
    centre = match.pixel(CENTRE)
    assert match.call("select_rect", screen=centre, screen2=centre).selected == match.slots(COMMAND_CENTRE)
    assert match.call("select_rect", screen=(0, 0), screen2=(31, 31)).selected == [0, 1, 2]


@pytest.mark.parametrize(("workers", "low", "high"), [(1, 35, 45), (2, 75, 90), (4, 95, 105)])
def test_a_field_yields_about_40_a_minute_to_each_worker_until_it_is_full(workers, low, high):
    match = base(workers=workers)
    match.world.alive[match.slots(MINERAL_FIELD)[3:]] = match.world.alive[match.slots(MINERAL_FIELD)[:2]] = (
        False
    )
    match.click("Smart_screen", FIELD).wait(30)
    assert low <= earned(match, 120) <= high
    assert match.world.minerals == 50 + match.world.score


def test_a_load_pays_only_once_it_is_home():
    match = base().click("Harvest_Gather_screen", FIELD)
    assert match.outcome.terms["gatherers"] == 1
    while not match.world.economy.cargo[0]:
        assert offers(match.call("no_op"), "Harvest_Return_quick") == [match.world.economy.cargo[0] > 0]
    assert earned(match.click("Move_screen", OPEN_GROUND), 20) == 0
    assert earned(match.call("Harvest_Return_quick"), 8) == 5
    assert earned(match, 24) == 5, "it goes back to its field"


def test_gathering_needs_a_resource():
    for place in (OPEN_GROUND, GEYSER, CENTRE):
        assert not base().click("Harvest_Gather_screen", place).world.orders.any()


def test_a_field_runs_out_and_its_worker_moves_on():
    match = base()
    field = match.slots(MINERAL_FIELD)[2]
    match.world.economy.stock[field] = 3
    assert earned(match.click("Smart_screen", FIELD), 46) == 3 + 5
    assert not match.world.alive[field]


def test_a_refinery_goes_on_a_geyser_and_its_builder_works_it():
    match = base(minerals=160).click("Build_Refinery_screen", OPEN_GROUND)
    assert match.click("Build_Refinery_screen", (27, 21)).world.minerals == 85
    assert match.click("Build_Refinery_screen", GEYSER).world.minerals == 85
    gas = earned(match, 100)
    assert match.world.position[match.slots(REFINERY)].tolist() == [list(GEYSER)]
    assert gas > 0 and gas % 4 == 0 and (match.player["vespene"], match.player["minerals"]) == (gas, 85)


def test_a_depot_takes_30_seconds_of_a_builders_time():
    match = base(minerals=100).click("Build_SupplyDepot_screen", OPEN_GROUND)
    assert match.world.minerals == 0 and not match.slots(DEPOT)
    while not match.slots(DEPOT):
        match.call("no_op")
    match.wait(29)
    match.call("Halt_quick").wait(10)
    column, row = match.pixel(OPEN_GROUND)
    assert match.observe()["screen/build_progress"][row, column] == pytest.approx(128, abs=5)
    match.click("Smart_screen", OPEN_GROUND).wait(28)
    assert match.player["food_cap"] == 15
    match.wait(2)
    assert (match.player["food_cap"], match.player["idle_worker_count"]) == (23, 1)


@pytest.mark.parametrize(
    ("name", "place", "fits"),
    [
        ("SupplyDepot", (34, 28), True),
        ("SupplyDepot", (33, 28), False),
        ("SupplyDepot", FIELD, False),
        ("SupplyDepot", (28, 21), False),
        ("SupplyDepot", (36, 19), False),
        ("CommandCenter", (35.5, 27.5), True),
        ("CommandCenter", (36.5, 27.5), False),
    ],
)
def test_where_structures_fit(name, place, fits):
    assert (base(minerals=400).click(f"Build_{name}_screen", place).world.minerals < 400) == fits


def test_refunds():
    match = base(minerals=100).click("Build_SupplyDepot_screen", (42, 34))
    assert match.call("Stop_quick").world.minerals == 100, "it was never begun"
    match.click("Build_SupplyDepot_screen", OPEN_GROUND).wait(8)
    match.click("select_point", OPEN_GROUND).call("Cancel_quick")
    assert (match.world.minerals, match.slots(DEPOT), match.selected) == (75, [], [])
    assert not match.world.orders.any()


def test_a_queue_holds_five_and_can_be_cancelled():
    match = base(minerals=400).click("select_point", CENTRE)
    for _ in range(6):
        match.call("Train_SCV_quick")
    assert match.world.minerals == 150 and match.player["food_used"] == 2
    assert match.call("Cancel_Last_quick").world.minerals == 200
    assert match.call("build_queue", build_queue_id=4).world.minerals == 200
    assert match.call("build_queue", build_queue_id=0).world.minerals == 250
    match.wait(32)  # Cancelling the first began the next afresh, and a worker takes 17 seconds.
    assert len(match.slots(SCV)) == 1
    assert len(match.call("no_op").slots(SCV)) == 2


def test_training_stalls_at_the_supply_cap_and_workers_follow_the_rally():
    match = base(minerals=250, workers=12).click("select_point", CENTRE).click("Rally_Workers_screen", FIELD)
    for _ in range(5):
        match.call("Train_SCV_quick")
    match.wait(150)
    assert len(match.slots(SCV)) == match.player["food_used"] == 15
    assert (match.world.orders[12:15, 0] == Order.GATHER).all()


def test_a_marine_needs_a_depot_and_then_a_barracks():
    match = base(MARINES, minerals=300).click("Build_SupplyDepot_screen", OPEN_GROUND)
    match.wait(30)
    assert offers(match, "Build_Barracks_screen") == [False]
    match.wait(36)
    assert match.click("Build_Barracks_screen", (39.5, 29.5)).outcome.terms["barracks"] == pytest.approx(
        0.5**0.5, abs=0.01
    )
    match.wait(20)
    # Half of a step's share of the building time, under a root whose slope is near 1 / (2 sqrt(0.57)).
    assert match.outcome.terms["barracks"] == pytest.approx(4 / 1040 * 0.66, rel=0.05)
    assert match.click("select_point", (39.5, 29.5)).selected == match.slots(BARRACKS)
    assert offers(match, "Train_Marine_quick", "select_army") == [False, False]
    match.wait(116)
    assert match.call("Train_Marine_quick").outcome.terms["marines_queued"] == 1
    assert (earned(match, 48), earned(match, 1), len(match.slots(MARINE))) == (0, 1, 1)
    assert match.call("select_army").selected == match.slots(MARINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("map_name", "low", "high", "length"),
    [(GAS, 3000, 5500, 840), (MARINES, 90, 140, 1800)],
)
def test_scripted_play(map_name, low, high, length):
    match = Match(map_name)
    first = match.game.draw(match.world)
    score, steps = match.play_script()
    assert low <= score <= high and steps == length
    assert (match.game.draw(match.world) != first)[60:305].any(-1).mean() > 0.03
