import numpy as np
import pytest
from starcraft.helpers import SHARDS, Scene, at

LEFT, RIGHT = (10, 30), (50, 12)
STRIDE = 2.25 / 2  # A step is half a game second.


@pytest.fixture
def scene():
    # One shard out of the way keeps a new set from appearing.
    return Scene(SHARDS, [at(*LEFT), at(*RIGHT), at(58, 42)])


@pytest.fixture
def marine(scene):
    return scene.call("select_point", screen=LEFT)


def test_availability_follows_the_selection(scene):
    assert scene.available == [0, 1, 2, 3, 4, 7]
    one = [0, 1, 2, 3, 4, 7, 12, 13, 274, 331, 332, 333, 334, 451, 452, 453]
    assert scene.call("select_point", screen=LEFT).available == one
    assert scene.call("select_army").available == sorted([*one, 5])


def test_unavailable_functions_do_nothing(scene):
    assert scene.call("Move_screen", screen=(30, 30)).world.position[0] == pytest.approx(at(*LEFT))
    scene.call("select_point", screen=LEFT)
    assert scene.call("select_unit", select_unit_act="deselect").selected == [0]


def test_select_point(scene):
    assert scene.call("select_point", screen=LEFT[::-1]).selected == []
    assert scene.call("select_point", screen=LEFT).selected == [0]
    assert scene.call("select_point", screen=RIGHT).selected == [1]
    assert scene.call("select_point", screen=(30, 30)).selected == [1]
    assert scene.call("select_point", screen=LEFT, select_point_act="toggle").selected == [0, 1]
    assert scene.call("select_point", screen=RIGHT, select_point_act="toggle").selected == [0]
    for act in ("select_all_type", "add_all_type"):
        scene.call("select_point", screen=LEFT)
        assert scene.call("select_point", screen=RIGHT, select_point_act=act).selected == [0, 1]


def test_select_rect(scene):
    assert scene.call("select_rect", screen=(25, 5), screen2=(35, 15)).selected == []
    assert scene.call("select_rect", screen=(15, 25), screen2=(5, 35)).selected == [0]
    assert scene.call("select_rect", screen=(0, 0), screen2=(3, 3)).selected == [0]
    assert scene.call("select_rect", screen=RIGHT, screen2=RIGHT).selected == [1]
    assert scene.call("select_rect", screen=LEFT, screen2=LEFT, select_add="add").selected == [0, 1]


@pytest.mark.parametrize(
    ("act", "index", "left"),
    [
        ("select", 1, [1]),
        ("deselect", 1, [0]),
        ("select_all_type", 0, [0, 1]),
        ("deselect_all_type", 0, []),
        ("select", 2, [0, 1]),
    ],
)
def test_select_unit(scene, act, index, left):
    scene.call("select_army").call("select_unit", select_unit_act=act, select_unit_id=index)
    assert scene.selected == left


def test_control_groups(marine):
    def group(act, number):
        marine.call("select_control_group", control_group_act=act, control_group_id=number)
        return {
            index: row.nonzero()[0].tolist() for index, row in enumerate(marine.world.groups) if row.any()
        }

    assert group("set", 3) == {3: [0]}
    marine.call("select_point", screen=RIGHT)
    assert group("append", 3) == {3: [0, 1]}
    group("recall", 9)
    assert marine.selected == [1]
    assert group("set_and_steal", 4) == {3: [0], 4: [1]}
    group("recall", 3)
    assert marine.selected == [0]
    assert group("append_and_steal", 4) == {4: [0, 1]}
    assert group("set", 4) == {4: [0]}


@pytest.mark.parametrize("ability", ["Move", "Attack", "Smart"])
def test_orders_lead_to_the_clicked_place(marine, ability):
    marine.call(f"{ability}_screen", screen=(20, 8))
    assert np.linalg.norm(marine.world.position[0] - at(*LEFT)) == pytest.approx(STRIDE, abs=1e-3)
    assert marine.wait(10)[-1] == pytest.approx(at(20, 8), abs=1e-3)
    assert marine.call(f"{ability}_minimap", minimap=(25, 40)).wait(12)[-1] == pytest.approx((25.5, 23.5))
    assert marine.world.position[1] == pytest.approx(at(*RIGHT))
    assert not marine.world.orders.any()


def test_targets_are_clamped_and_the_camera_is_locked(marine):
    assert marine.call("Move_screen", screen=(0, 63)).wait(10)[-1] == pytest.approx((22, 20), abs=1e-3)
    assert marine.call("move_camera", minimap=(3, 9)).world.camera.tolist() == [33, 25]


def test_queued_orders_wait_their_turn(marine):
    marine.call("Move_screen", screen=(10, 10)).call("Move_screen", screen=(25, 10), queued="queued")
    path = marine.call("Stop_quick", queued="queued").wait(12)
    assert np.linalg.norm(path - at(10, 10), axis=1).min() < STRIDE / 2
    assert path[-1] == pytest.approx(at(25, 10), abs=1e-3)


def test_a_full_queue_drops_further_orders(marine):
    marine.call("Move_screen", screen=(60, 3))  # Too far to finish while the queue fills.
    for x in range(10, 27):
        marine.call("Move_screen", screen=(x, 20), queued="queued")
    assert marine.wait(40)[-1] == pytest.approx(at(24, 20), abs=1e-3)


@pytest.mark.parametrize("function", ["Stop_quick", "HoldPosition_quick"])
def test_stop_and_hold_halt_a_marine(marine, function):
    halted = marine.call("Move_screen", screen=(40, 30)).world.position[0]
    assert marine.call(function).wait(2)[-1] == pytest.approx(halted)
    moved = marine.call("Move_screen", screen=(40, 30), queued="queued").world.position[0, 0] > halted[0]
    assert moved == (function == "Stop_quick")


def test_a_patrol_keeps_visiting_its_waypoints(marine):
    marine.call("Patrol_screen", screen=(25, 30)).call("Patrol_minimap", minimap=(28, 32), queued="queued")
    path = marine.wait(60)[-20:]
    for waypoint in (at(*LEFT), at(25, 30), (28.5, 31.5)):
        assert np.linalg.norm(path - waypoint, axis=1).min() < STRIDE / 2 + 0.1


def test_marines_sent_to_one_spot_settle_side_by_side(scene):
    scene.call("select_army").call("Move_screen", screen=(30, 21)).wait(12)
    first, second = scene.world.position[:2]
    assert np.linalg.norm(first - second) == pytest.approx(0.75, abs=0.02)
    assert not scene.world.orders.any()


def test_a_holding_marine_is_not_pushed(marine):
    marine.call("HoldPosition_quick").call("select_point", screen=RIGHT)
    assert marine.call("Move_screen", screen=(4, 33)).wait(25)[-1] == pytest.approx(at(*LEFT))
    assert marine.world.position[1] == pytest.approx(at(4, 33), abs=1e-3)


def test_a_shard_pays_once_within_reach():
    scene = Scene(SHARDS, [(30, 30), (30, 32.6), (30, 31.3), (31.45, 30)]).call("no_op")
    assert (scene.outcome.score, scene.world.minerals) == (1, 100)
    assert scene.world.alive.nonzero()[0].tolist() == [0, 1, 3]
    assert scene.call("no_op").outcome.score == 0
