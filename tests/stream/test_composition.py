"""What the panels show for known scenes."""

import json

import numpy as np
import pytest
from stream.helpers import choice, scene

from playloop.play.episodes import Episodes
from playloop.plugins import Categorical, GameSpec, Vector
from playloop.stream import shapes
from playloop.stream.composition import compose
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
    assert words("actions", choices=[head]) == ["ACTION PROBABILITIES", "wait", "25%", "go", "75%", "cheat"]
    widths = {box.color: box.width for box in drawn(Box, "actions", choices=[head])}
    assert widths[shapes.DEEP_AMBER] == pytest.approx(3 * widths[shapes.DEEP_TEAL])


def test_q_values_are_shown_as_they_are():
    head = choice([-1.5, 3.25], 1, are_q_values=True)
    assert words("actions", choices=[head]) == ["Q-VALUES", "0", "-1.50", "1", "3.25"]


def test_of_many_actions_the_best_and_the_chosen_are_shown():
    scores = np.linspace(0, 1, 500)
    shown = words("actions", choices=[choice(scores / scores.sum(), chosen=3)])
    assert {"3", "499", "498"} <= set(shown) and "4" not in shown


def test_a_heat_map_is_bright_and_ringed_off_the_diagonal():
    heads = [choice([1]), choice(np.arange(35) == 12, chosen=12, cells=[5, 7])]  # Row 1, column 5.
    (picture,), (ring,) = drawn(Picture, "actions", choices=heads), drawn(Line, "actions", choices=heads)
    assert np.unravel_index(picture.pixels.sum(-1).argmax(), (5, 7)) == (1, 5)
    centre = (picture.x + picture.width * 5.5 / 7, picture.y + picture.height * 1.5 / 5)
    np.testing.assert_allclose(np.mean(ring.points[1:], 0), centre, atol=0.1)
    assert "x 5, y 1" in words("actions", choices=heads)


def test_held_keys_are_lit():
    caps = drawn(Text, "actions", keys={"w": True, " ": False})
    assert {text.text: text.color for text in caps if text.text in ("W", "SPACE")} == {
        "W": shapes.BACKDROP,
        "SPACE": shapes.MUTED,
    }


def test_each_channel_has_its_reward_and_value():
    channels = [
        {"name": name, "rewards": [0, paid], "values": [0, 2.5]} for name, paid in (("move", -1), ("aim", 3))
    ]
    assert words("rewards", channels=channels)[1:] == [
        "move",
        "reward -1",
        "value 2.50",
        "aim",
        "reward 3",
        "value 2.50",
    ]


def seen(shape, dtype="float32", fill=1, classes=0, high=1.0):
    return {"name": "x", "values": np.full(shape, fill, dtype), "classes": classes, "high": high}


AWKWARD = {
    "no picture": {"frame": None},
    "a thin picture": {"frame": np.zeros((1, 4000, 3), np.uint8)},
    "a tall picture": {"frame": np.zeros((3000, 2, 3), np.uint8)},
    "no network": {
        "choices": [choice([1, 0]) | {"scores": None}, choice([1] * 6, cells=[2, 3]) | {"scores": None}]
    },
    "not finite": {
        "choices": [
            choice([np.nan, 1]),
            choice([np.inf, -np.inf, 0], are_q_values=True),
            choice([np.nan] * 4, cells=[2, 2]),
        ],
        "seen": [seen((3,), fill=np.nan), seen((9, 9, 2), fill=np.inf)],
    },
    "nothing legal": {"choices": [choice([1, 2], legal=np.zeros(2, bool), are_q_values=True)]},
    "many of everything": {
        "choices": [choice([0.5, 0.5])] * 60 + [choice([0.25] * 4, cells=[2, 2])] * 20,
        "seen": [seen((8, 8), "uint8", classes=3)] * 40,
        "channels": [{"name": "long name " * 9, "rewards": [1e30] * 64, "values": [-1e30] * 64}] * 30,
        "keys": {f"keypad_{number}": True for number in range(100)},
    },
    "every observation": {
        "seen": [
            seen((), "uint8", classes=4),
            seen((8268,)),
            seen((600, 9, 12), "uint8", high=255),
            seen((4, 4, 50), "int8", -1),
        ]
    },
}


@pytest.mark.parametrize("tall", [False, True])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_games_can_be_drawn_and_sent(case, tall):
    awkward = scene("Привет 日本 \n\udcff" + "W" * 500, **AWKWARD[case]) | {"curve": [(1, np.nan), (2, 5.0)]}
    sheet = compose(awkward, tall)
    assert paint(sheet, 320, round(320 * sheet.height / sheet.width)).any()
    reply = json.loads(_reply(awkward, tall, ""), parse_constant=pytest.fail)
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
    for metric, feat in (("win_rate", ("Wins", "3", "75% of last 4")), ("height", ("Best", "6", "episode"))):
        board = scoreboard("other", metric)
        board.add(episodes([1, 2, 3, 6], [1, 0, 1, 1]))
        assert [tuple(figure.values()) for figure in board.figures[1:4]] == [
            ("Episodes", "14", ""),
            ("Mean score", "3", "last 4"),
            feat,
        ]


def test_the_curve_stays_short_and_true():
    board = scoreboard()
    for board.steps in range(1, 1001):
        board.add(episodes([board.steps], [0]))
    # Eight episodes to a point by now: 1 to 8 have a mean of 4.5.
    assert board.curve == [(last, last - 3.5) for last in range(8, 1001, 8)]
