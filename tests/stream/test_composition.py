"""What the panels show for known scenes."""

import json

import numpy as np
import pytest
from stream.helpers import channel, choice, continuous, scene

from playloop.play.episodes import Episodes
from playloop.plugins import Categorical, GameSpec, RewardTerm, Vector
from playloop.stream import shapes, wording
from playloop.stream.composition import compose
from playloop.stream.episode import EpisodeTrace
from playloop.stream.painting import paint
from playloop.stream.scene import compact
from playloop.stream.scoreboard import Scoreboard
from playloop.stream.server import _reply
from playloop.stream.shapes import Box, Line, Picture, Text


def drawn(kind, panel, **play):
    return [shape for shape in compose(scene(**play)).panels[panel] if isinstance(shape, kind)]


def words(panel, **play):
    return [text.text for text in drawn(Text, panel, **play) if text.text]


def test_bars_give_probabilities_and_none_for_an_illegal_action():
    head = choice([0.25, 0.75, 0], 1, labels=["wait", "go", "cheat"], legal=np.array([True, True, False]))
    assert words("actions", heads=[head]) == ["ACTION PROBABILITIES", "wait", "25%", "go", "75%", "cheat"]
    widths = {box.color: box.width for box in drawn(Box, "actions", heads=[head])}
    assert widths[shapes.DEEP_AMBER] == pytest.approx(3 * widths[shapes.DEEP_TEAL])


def test_q_values_are_shown_as_they_are():
    head = choice([-1.5, 3.25], 1, are_q_values=True)
    assert words("actions", heads=[head]) == ["Q-VALUES", "0", "-1.50", "1", "3.25"]


def test_of_many_actions_the_best_and_the_chosen_are_shown():
    scores = np.linspace(0, 1, 500)
    shown = words("actions", heads=[choice(scores / scores.sum(), chosen=3)])
    assert {"3", "499", "498"} <= set(shown) and "4" not in shown


def test_a_heat_map_is_bright_and_ringed_off_the_diagonal():
    heads = [choice([1]), choice(np.arange(35) == 12, chosen=12, cells=[5, 7])]  # Row 1, column 5.
    (picture,), (ring,) = drawn(Picture, "actions", heads=heads), drawn(Line, "actions", heads=heads)
    assert np.unravel_index(picture.pixels.sum(-1).argmax(), (5, 7)) == (1, 5)
    centre = (picture.x + picture.width * 5.5 / 7, picture.y + picture.height * 1.5 / 5)
    np.testing.assert_allclose(np.mean(ring.points[1:], 0), centre, atol=0.1)
    assert "x 5, y 1" in words("actions", heads=heads)


def test_held_keys_are_lit():
    caps = drawn(Text, "actions", keys={"w": True, " ": False})
    assert {text.text: text.color for text in caps if text.text in ("W", "SPACE")} == {
        "W": shapes.BACKDROP,
        "SPACE": shapes.MUTED,
    }
    assert "KEYS HELD" in [text.text for text in caps]


def test_a_continuous_head_marks_its_action_on_a_scale_with_the_policys_spread():
    head = continuous([1.0], mean=-1.0, deviation=0.5, labels=["steer"])
    boxes = {box.color: box for box in drawn(Box, "actions", heads=[head])}

    def number_at(x):
        return -2 + 4 * (x - boxes[shapes.WELL].x) / boxes[shapes.WELL].width

    mark, band = boxes[shapes.AMBER], boxes[shapes.DEEP_TEAL]
    assert [number_at(x) for x in (mark.x + mark.width / 2, band.x, band.x + band.width)] == pytest.approx(
        [1, -1.5, -0.5]
    )
    assert words("actions", heads=[head])[1:] == ["-2", "2", "steer", "1"]
    assert wording.describe(scene(heads=[head]))["actions"] == [
        "torque: steer is 1 (mean -1, deviation 0.50)"
    ]


def test_numbers_that_do_not_fit_are_counted():
    shown = words("actions", heads=[continuous([0.25] * 100)])
    assert f"and {100 - shown.count('0.25')} more" in shown


def test_each_head_and_channel_says_what_it_has_earned():
    heads = [choice([1], name="move", earned=-1.0), choice([1], name="aim", earned=3.0)]
    assert [word for word in words("actions", heads=heads) if word[0] in "mae"] == [
        "move",
        "earned -1",
        "aim",
        "earned 3",
    ]
    texts = {text.text: text for text in drawn(Text, "actions", heads=heads)}
    assert texts["earned -1"].x - texts["move"].x < 50 < texts["aim"].x - texts["earned -1"].x
    channels = [
        channel("move", earned=-1.0, terms={"survival": 1.0, "damage": -2.0}, earned_before=4.0),
        channel("hits", heads=["aim", "fire"], earned=3.0, values=[]),
    ]
    assert words("rewards", channels=channels)[2:] == [
        *("move", "earned -1", "value 0.25", "damage -2, survival +1, last episode 4"),
        *("hits (aim, fire)", "earned 3"),
    ]


def test_the_curve_says_what_it_averages():
    assert words("curve")[:2] == ["SCORE", "mean of about 4 episodes a point"]
    assert wording.curve_note([(1, 2.0, 1)]) == "each point is 1 episode"


@pytest.mark.parametrize("width", [None, 280, 840])
def test_the_clock_shows_however_long_the_backends_label_is(width):
    header = compose(scene() | {"backend": f"{'a long label ' * 40}, stepped clock"}, width).panels["header"]
    assert header[-1].text.endswith("stepped clock")


def test_a_long_episode_keeps_every_reward_in_few_bins():
    heads = {"move": Categorical(2, channel="move"), "aim": Categorical(2, channel="aim")}
    terms = {"alive": RewardTerm(0.5, ("move",)), "hit": RewardTerm(2.0, ("move", "aim"))}
    spec = GameSpec({"x": Vector((1,))}, heads, terms)
    episode = EpisodeTrace(spec)
    for step in range(1000):
        episode.add(0.0, np.array([1.0, step == 100]))
        if step in (100, 999):
            episode.note_values(step, np.array([step, 0.0]))
    move, aim = episode.channels
    # Eight steps to a bin by now.
    assert move["rewards"] == [4] * 12 + [6] + [4] * 112 and move["values"] == [(12, 100), (124, 999)]
    assert (move["terms"], aim["terms"]) == ({"alive": 500, "hit": 2}, {"hit": 2})
    afresh = EpisodeTrace(spec, previous=episode).channels[0]
    assert [afresh[part] for part in ("rewards", "values", "earned", "earned_before")] == [[], [], 0, 502]


def seen(shape, dtype="float32", fill=1, classes=0, high=1.0):
    return {"name": "x", "values": np.full(shape, fill, dtype), "classes": classes, "high": high}


AWKWARD = {
    "no picture": {"frame": None},
    "a thin picture": {"frame": np.zeros((1, 4000, 3), np.uint8)},
    "a tall picture": {"frame": np.zeros((3000, 2, 3), np.uint8)},
    "no network": {
        "heads": [choice([1, 0]) | {"scores": None}, choice([1] * 6, cells=[2, 3]) | {"scores": None}]
    },
    "not finite": {
        "heads": [
            choice([np.nan, 1]),
            choice([np.inf, -np.inf, 0], are_q_values=True),
            choice([np.nan] * 4, cells=[2, 2]),
        ],
        "observations": [seen((3,), fill=np.nan), seen((9, 9, 2), fill=np.inf)],
    },
    "odd numbers": {"heads": [continuous([np.nan, 0], np.inf, np.nan, 0, 0), continuous([0] * 500)]},
    "numbers without a network": {"heads": [continuous([0] * 500) | {"mean": None, "deviation": None}]},
    "nothing legal": {"heads": [choice([1, 2], legal=np.zeros(2, bool), are_q_values=True)]},
    "many of everything": {
        "heads": [choice([0.5, 0.5])] * 60 + [choice([0.25] * 4, cells=[2, 2])] * 20,
        "observations": [seen((8, 8), "uint8", classes=3)] * 40,
        "channels": [channel("long name " * 9, rewards=[1e30] * 128, values=[(0, -1e30), (127, 0)])] * 30,
        "keys": {f"keypad_{number}": True for number in range(100)},
    },
    "every observation": {
        "observations": [
            seen((), "uint8", classes=4),
            seen((8268,)),
            seen((600, 9, 12), "uint8", high=255),
            seen((4, 4, 50), "int8", -1),
        ]
    },
}


@pytest.mark.parametrize("width", [None, 280, 840])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_games_can_be_drawn_and_sent(case, width):
    awkward = scene("Привет 日本 \n\udcff" + "W" * 500, **AWKWARD[case]) | {
        "curve": [(1, np.nan, 1), (2, 5.0, 1)]
    }
    sheet = compose(awkward, width)
    assert paint(sheet, 320, round(320 * sheet.height / sheet.width)).any()
    reply = json.loads(_reply(awkward, width, "", ""), parse_constant=pytest.fail)
    for text in (shape for shape in reply["panels"]["header"] if shape["kind"] == "text"):
        assert text["x"] + shapes.text_width(text["text"], text["size"]) < sheet.width


def test_the_video_shows_the_frame_where_the_page_does():
    sheet = compose(scene(color=(200, 10, 90)))
    (place,) = (shape for shape in sheet.panels["game"] if isinstance(shape, Picture))
    rows, columns = np.nonzero((paint(sheet, 640, 360) == (200, 10, 90)).all(-1))
    found = np.array([columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1])
    np.testing.assert_allclose(2 * found, place[:4], atol=2)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (0, "0"),
        (-0.001, "0.00"),
        (2.5, "2.50"),
        (25.67, "25.7"),
        (9999, "9,999"),
        (307_200, "307k"),
        (1.25e7, "12.5M"),
        (1e30, "1e+30"),
    ],
)
def test_numbers_are_short(number, text):
    assert compact(number) == text


def episodes(scores, won):
    count = len(scores)
    metrics = np.stack([np.zeros(count), won], 1)
    return Episodes(
        np.zeros(count, int), np.array(scores, float), np.ones(count), np.zeros((count, 1)), metrics
    )


def scoreboard(*metrics):
    return Scoreboard(GameSpec({"x": Vector((1,))}, {"act": Categorical(2)}, metrics=metrics), episodes=10)


def test_wins_are_counted_where_a_game_has_them_and_otherwise_the_best_score():
    for metric, record in (
        ("win_rate", ("Wins", "3", "75% of last 4")),
        ("height", ("Best", "6", "episode")),
    ):
        board = scoreboard("other", metric)
        board.add(episodes([1, 2, 3, 6], [1, 0, 1, 1]))
        assert [tuple(figure.values()) for figure in board.figures[1:4]] == [
            ("Episodes", "14", ""),
            ("Mean score", "3", "last 4 episodes"),
            record,
        ]


@pytest.mark.parametrize(
    ("remembered", "labels"), [(10, ["Wins", "Best"]), (4, ["Recent wins", "Recent best"])]
)
def test_a_continued_runs_record_says_when_it_is_not_of_every_episode(remembered, labels):
    boards = [scoreboard("other", metric) for metric in ("win_rate", "height")]
    for board in boards:
        board.resume([], episodes([1] * remembered, [1] * remembered))
    assert [board.figures[3]["label"] for board in boards] == labels


def test_the_curve_stays_short_and_true():
    board = scoreboard()
    for board.steps in range(1, 1001):
        board.add(episodes([board.steps], [0]))
    # Eight episodes to a point by now: 1 to 8 have a mean of 4.5.
    assert board.curve == [(last, last - 3.5, 8) for last in range(8, 1001, 8)]
