import pytest

from playloop.plugins.screen import Ending, Referee, Reward, Rules
from playloop.plugins.screen.runtime.timing import Clock, Timing, summarise

FIGHT = Rules(
    rewards={
        "death": Reward(-2, when=("death",), first_of="step"),
        "hurt": Reward(-1, per="fall of health", first_of="step"),
        "hit": Reward(0.05, when=("boss fell",), first_of="step"),
        "alive": Reward(0.01, first_of="step"),
        "kill": Reward(1, when=("win",)),
    },
    endings={
        "curse": Ending(("health == 99",), "discard"),
        "death": Ending(("health == 0 for 2",)),
        "win": Ending(("boss <= 0", "skull != 1", "health > 0")),
        "away": Ending(("boss unreadable for 3",), "truncate"),
    },
    keep={"boss": ("boss == 0", "skull == 1")},
    score="fall of boss",
)


def judged(*steps, rules=FIGHT):
    """The verdicts on (health, boss, skull) readings that follow (6, 100, 1)."""
    first, *later = (
        dict(zip(("health", "boss", "skull"), step, strict=True)) for step in [(6, 100, 1), *steps]
    )
    referee = Referee(rules, first)
    return [referee.judge(readings) for readings in later]


def test_only_the_first_case_of_a_group_is_paid():
    verdicts = judged((6, 100, 1), (6, 90, 1), (4, 80, 1), (3, 0, 0))
    assert [each.terms for each in verdicts] == [
        {"alive": 1},
        {"hit": 1},
        {"hurt": 2},
        {"hurt": 1, "kill": 1},
    ]
    assert [each.score for each in verdicts] == [0, 10, 10, 80]
    assert [each.terminated for each in verdicts] == [False, False, False, True]
    assert (verdicts[-1].metrics["win_rate"], verdicts[-1].metrics["final_health"]) == (1, 3)


def test_an_ending_can_need_several_readings_in_a_row():
    verdicts = judged((0, 100, 1), (1, 100, 1), (0, 100, 1), (None, 100, 1), (0, 100, 1), (0, 100, 1))
    assert [each.terminated for each in verdicts] == [False] * 5 + [True]
    assert verdicts[-1].terms == {"death": 1}


@pytest.mark.parametrize("number", ["1000000", "1e6", "1_000_000", "+1.0E+6", ".1e7"])
def test_numbers_and_words_are_read_as_people_write_them(number):
    reward = Reward(per="Rise OF score", when=("score Rose", f"score >= {number} FOR 1"))
    rules = Rules({"million": reward})
    rules.check(["score"], [])
    referee = Referee(rules, {"score": 0})
    assert [referee.judge({"score": score}).score for score in (999_999, 1_000_000, 1_000_000)] == [0, 1, 0]


def test_a_kept_reading_pays_nothing():
    verdicts = judged((6, 0, 1), (6, 0, 1), (6, 95, 1))
    assert [(each.terms, each.score) for each in verdicts] == [({"alive": 1}, 0)] * 2 + [({"hit": 1}, 5)]


def test_what_changed_while_unreadable_is_paid_once_afterwards():
    hidden, seen = judged((None, 90, 1), (5, 90, 1))
    assert (hidden.valid, hidden.terms, hidden.score) == (False, {}, 0)
    assert (seen.valid, seen.terms, seen.score) == (True, {"hurt": 1}, 10)


def test_a_cut_counts_and_a_discard_does_not():
    away = judged(*[(6, None, 1)] * 3)[-1]
    assert (away.valid, away.truncated, away.terminated, away.metrics["final_boss"]) == (
        True,
        True,
        False,
        100,
    )
    (curse,) = judged((99, 100, 1))
    assert (curse.valid, curse.truncated, curse.terminated) == (False, True, False)


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (None, [-2.0, 1.0]),
        ("win", [0, 1]),
        ("rise of health", [0, 1]),
        ("change of health", [-2, 1]),
        ("value of health", [4, 5]),
    ],
)
def test_each_kind_of_score(score, expected):
    rules = Rules({name: FIGHT.rewards[name] for name in ("hurt", "kill")}, FIGHT.endings, score)
    assert [each.score for each in judged((4, 100, 1), (5, 0, 0), rules=rules)] == expected


def test_captures_fall_exactly_where_a_stack_needs_them():
    clock = Clock(1 / 8, ages=[6 / 30, 4 / 30, 2 / 30, 0])
    times = [clock.origin]
    for _ in range(16):
        times.append(clock.next_capture(times[-1]))
    tick = clock.next_tick(clock.origin + 0.4)
    assert times[-1] == tick == pytest.approx(clock.origin + 0.5, abs=1e-6)
    for age in (6 / 30, 4 / 30, 2 / 30):
        assert min(abs(tick - age - each) for each in times) < 1e-6
    one_a_tick = Clock(0.1, ages=[0.1 * 3, 0.2, 0.1, 0])
    assert one_a_tick.next_capture(one_a_tick.origin) == one_a_tick.next_tick(one_a_tick.origin)


def test_timings_are_pooled_over_the_windows():
    first, second = Timing(decisions=3, dropped_frames=1), Timing(decisions=4)
    first.latencies.extend([0.001, 0.002])
    second.latencies.append(0.030)
    summary = summarise([first, second])
    assert (summary["decisions"], summary["dropped_frames"]) == (7, 1)
    assert (summary["latency_median_ms"], summary["latency_max_ms"]) == (2, 30)


def test_a_reward_with_no_condition_pays_for_staying_alive():
    rules = Rules({"alive": Reward(0.25)}, {"death": Ending(("lives == 0",))})
    referee = Referee(rules, {"lives": 1})
    verdicts = [referee.judge({"lives": lives}) for lives in (1, 1, 1, 0)]
    assert sum(each.score for each in verdicts) == 1 and verdicts[-1].terminated
