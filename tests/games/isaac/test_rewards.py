import numpy as np
import pytest

from playloop.games.isaac.rewards import SPEC, Hud, Tally, judge


def paid(outcome):
    return tuple(np.array([outcome.terms[name] for name in SPEC.terms], np.float32) @ SPEC.reward_matrix)


@pytest.mark.parametrize(
    ("hud", "rewards", "ends"),
    [
        pytest.param(Hud(4, 300, True), (0.01, 0), False, id="nothing happens"),
        pytest.param(Hud(4, 291, True), (0.05, 0.05), False, id="a hit"),
        pytest.param(Hud(4, 200, True), (0.05, 0.05), False, id="a hit of any size"),
        pytest.param(Hud(2, 291, True), (-2, 0), False, id="damage cancels a hit"),
        pytest.param(Hud(6, 300, True), (0.01, 0), False, id="healing"),
        pytest.param(Hud(4, 0, True), (0.01, 0), False, id="a blank bar beside the skull"),
        pytest.param(Hud(4, 300, False), (0.01, 0), False, id="a covered skull"),
        pytest.param(Hud(4, 0, False), (1.05, 1.05), True, id="a clean kill"),
        pytest.param(Hud(3, 0, False), (0, 1), True, id="a kill that hurts"),
    ],
)
def test_the_sources_reward_table(hud, rewards, ends):
    _, outcome = judge(np, Tally(4, 300, 10), hud)
    assert paid(outcome) == pytest.approx(rewards)
    assert outcome.terminated == outcome.metrics["win_rate"] == ends


def test_death_takes_two_empty_readings():
    tally, first = judge(np, Tally(1, 300, 10), Hud(0, 300, True))
    _, second = judge(np, tally, Hud(0, 0, False))
    assert (paid(first), first.terminated) == ((-1, 0), False)
    assert (paid(second), second.terminated, second.metrics["win_rate"]) == ((-2, 0), True, False)


def test_a_bar_that_returns_from_blank_pays_nothing():
    tally, _ = judge(np, Tally(4, 300, 10), Hud(4, 0, True))
    _, outcome = judge(np, tally, Hud(4, 300, True))
    assert (outcome.score, paid(outcome)[1]) == (0, 0)


def test_eight_minutes_cut_a_fight_without_ending_it():
    tally, before = judge(np, Tally(4, 300, 3838), Hud(4, 300, True))
    _, last = judge(np, tally, Hud(4, 300, True))
    assert not before.truncated and last.truncated and not last.terminated
