"""Lay a scene out as panels of shapes: 16:9 for a desktop, an overlay and video, or one column for a phone."""

import textwrap

import numpy as np

from playloop.stream import shapes as s
from playloop.stream.action_panel import choices_height, choices_panel
from playloop.stream.observation_panel import seen_panel
from playloop.stream.scene import TRACE_LENGTH, Channel, Figure, Play, Scene, compact
from playloop.stream.shapes import Area, Box, Line, Picture, Shape, Sheet, Text, clipped

_RADIUS, _TITLE = 10, 34

_BESIDE_A_WIDE_GAME = {
    "header": Area(16, 14, 1248, 54),
    "game": Area(16, 80, 760, 440),
    "figures": Area(788, 80, 476, 76),
    "actions": Area(788, 168, 476, 352),
    "observation": Area(16, 532, 436, 174),
    "rewards": Area(464, 532, 312, 174),
    "curve": Area(788, 532, 476, 174),
}
_BESIDE_A_SQUARE_GAME = _BESIDE_A_WIDE_GAME | {
    "game": Area(16, 80, 626, 626),
    "figures": Area(654, 80, 610, 76),
    "actions": Area(654, 168, 610, 206),
    "observation": Area(654, 386, 610, 156),
    "rewards": Area(654, 554, 299, 152),
    "curve": Area(965, 554, 299, 152),
}
_BESIDE_MANY_ACTIONS = _BESIDE_A_WIDE_GAME | {
    "game": Area(16, 80, 548, 462),
    "figures": Area(576, 80, 688, 76),
    "actions": Area(576, 168, 688, 374),
    "observation": Area(16, 554, 548, 152),
    "rewards": Area(576, 554, 338, 152),
    "curve": Area(926, 554, 338, 152),
}


def compose(scene: Scene, tall: bool = False) -> Sheet:
    play = scene["play"]
    frame = play["frame"] if play else None
    aspect = 16 / 9 if frame is None else frame.shape[1] / frame.shape[0]
    areas = _column(play, aspect) if tall else _landscape(play, aspect)
    panels: dict[str, list[Shape]] = {
        name: [Box(*area, s.CARD, _RADIUS)] for name, area in areas.items() if name != "figures"
    }

    def body(name: str, title: str, note: str = "") -> Area:
        area = areas[name]
        panels[name].append(Text(area.x + 14, area.y + 18, title, 12, s.MUTED))
        panels[name].append(Text(area.right - 14, area.y + 18, note, 12, s.INK, "end"))
        return area.inset(14, _TITLE, 12)

    panels["header"] += _header(scene, areas["header"], tall)
    panels["figures"] = _figures(scene["figures"], areas["figures"], tall)
    panels["game"] += _game(play, areas["game"])
    panels["curve"] += _curve(scene["curve"], body("curve", "SCORE"))
    has_network = not play or play["choices"][0]["scores"] is not None
    are_q_values = play and play["choices"][0]["are_q_values"]
    actions = body(
        "actions", "Q-VALUES" if are_q_values else "ACTION PROBABILITIES" if has_network else "ACTIONS"
    )
    observation = body("observation", f"WHAT THE {'NETWORK' if has_network else 'PLAYER'} SEES")
    rewards = body("rewards", "THIS EPISODE", play["caption"] if play else "")
    if play:
        panels["actions"] += choices_panel(play["choices"], play["keys"], actions)
        panels["observation"] += seen_panel(play["seen"], observation)
        for channel, area in zip(play["channels"], rewards.cells(len(play["channels"]), 1, 6), strict=True):
            panels["rewards"] += _channel(channel, area, is_named=len(play["channels"]) > 1)
    width, height = (400, areas["curve"].bottom + 10) if tall else (1280, 720)
    return Sheet(width, height, {name: panels[name] for name in areas})


def _landscape(play: Play | None, aspect: float) -> dict[str, Area]:
    choices = play["choices"] if play else []
    if len(choices) > 4 or (aspect <= 1.3 and any(choice["cells"] for choice in choices)):
        return _BESIDE_MANY_ACTIONS
    return _BESIDE_A_WIDE_GAME if aspect > 1.3 else _BESIDE_A_SQUARE_GAME


def _column(play: Play | None, aspect: float) -> dict[str, Area]:
    heights = {
        "header": 100,
        "game": min(368 / aspect, 440) + 12,
        "figures": 160,
        "actions": 46 + (choices_height(play["choices"], play["keys"]) if play else 100),
        "observation": 220,
        "rewards": 80 + 56 * (len(play["channels"]) if play else 1),
        "curve": 180,
    }
    tops = np.cumsum([10, *(height + 10 for height in heights.values())]).tolist()
    return {
        name: Area(10, top, 380, height) for top, (name, height) in zip(tops, heights.items(), strict=False)
    }


def _header(scene: Scene, area: Area, tall: bool) -> list[Shape]:
    state = scene["state"].upper()
    width, middle = s.text_width(state, 12) + 40, area.y + (22 if tall else area.height / 2)
    pill = Area(area.right - 12 - width, middle - 13, width, 26)
    title = clipped(scene["title"], 20 if tall else 24, pill.x - area.x - 24 if tall else 380)
    left = area.x + 14 if tall else area.x + 38 + s.text_width(title, 24)
    room, top = (area.width - 28, area.y + 48) if tall else (pill.x - left - 12, middle - 9)
    backend = (
        textwrap.wrap(scene["backend"], 60, max_lines=2, placeholder="...") if tall else [scene["backend"]]
    )
    return [
        Text(area.x + (14 if tall else 18), middle, title, 20 if tall else 24),
        Text(left, top, clipped(scene["player"], 14, room), 14),
        *(
            Text(left, top + 19 + 16 * row, clipped(line, 12, room), 12, s.MUTED)
            for row, line in enumerate(backend)
        ),
        Box(*pill, s.TRACK, 13),
        Box(pill.x + 12, middle - 4, 8, 8, s.RED if scene["is_moving"] else s.FAINT, 4),
        Text(pill.x + 27, middle, state, 12),
    ]


def _figures(figures: list[Figure], area: Area, tall: bool) -> list[Shape]:
    if tall:
        upper, lower = area.cells(2, 1, 8)
        cells = upper.cells(3, 3, 8) + lower.cells(2, 2, 8)
    else:
        cells = area.cells(len(figures), len(figures), 8)
    drawn: list[Shape] = []
    for figure, cell in zip(figures, cells, strict=True):
        middle = cell.x + cell.width / 2
        drawn += [
            Box(*cell, s.CARD, _RADIUS),
            Text(middle, cell.y + 16, figure["label"].upper(), 11, s.MUTED, "middle"),
            Text(
                middle,
                cell.y + 40,
                figure["value"],
                24,
                s.TEAL if "score" in figure["label"] else s.INK,
                "middle",
            ),
            Text(middle, cell.y + 63, figure["note"], 10, s.MUTED, "middle"),
        ]
    return drawn


def _game(play: Play | None, area: Area) -> list[Shape]:
    if play is None or (frame := play["frame"]) is None:
        return [_notice(area, "This game draws no pictures" if play else "Starting the game")]
    place = area.inset(6, 6, 6).fitting(frame.shape[1] / frame.shape[0])
    return [Picture(*place, frame, smooth=place.width < 2 * frame.shape[1])]


def _channel(channel: Channel, area: Area, is_named: bool) -> list[Shape]:
    """Rewards as bars and the value as a line, each on its own scale."""
    rewards, values = channel["rewards"], channel["values"]
    chart, top = area.inset(top=18), area.y + 6
    drawn: list[Shape] = [
        Text(area.x, top, clipped(channel["name"], 12, area.width - 190) if is_named else "", 12),
        Text(area.right - 178 if is_named else area.x, top, f"reward {compact(rewards[-1])}", 12, s.AMBER),
        Text(area.right, top, f"value {compact(values[-1])}" if values else "", 12, s.VIOLET, "end"),
    ]
    if chart.height < 12:
        return drawn
    drawn.append(Box(*chart, s.WELL, 5))
    chart = chart.inset(4, 4, 4)
    xs = np.linspace(chart.x + 1, chart.right - 1, TRACE_LENGTH)[-len(rewards) :].tolist()
    bars = chart.inset(top=0.62 * chart.height if values else 0)
    *tips, zero = _heights([*rewards, 0.0], bars, flat=bars.bottom)
    if len(values) > 1:
        heights = _heights(values, chart.inset(bottom=0.42 * chart.height))
        drawn.append(Line(list(zip(xs[-len(values) :], heights, strict=False)), s.VIOLET, 1.5))
    for x, tip, reward in zip(xs, tips, rewards, strict=False):
        if reward:
            drawn.append(
                Box(x - 1, min(tip, zero), 2, max(abs(tip - zero), 1), s.AMBER if reward > 0 else s.RED)
            )
    return drawn


def _curve(curve: list[tuple[int, float]], area: Area) -> list[Shape]:
    points = [(steps, score) for steps, score in curve if np.isfinite(score)]
    if not points:
        return [_notice(area, "No episode has ended yet")]
    steps, scores = zip(*points, strict=True)
    chart = Area(area.x + 38, area.y + 6, area.width - 42, area.height - 24)
    low, high = min(*scores, 0.0), max(*scores, 0.0)
    high += low == high
    drawn: list[Shape] = []
    for share in (0, 0.5, 1):
        y = chart.bottom - share * chart.height
        drawn.append(Box(chart.x, y, chart.width, 1, s.TRACK))
        drawn.append(Text(chart.x - 7, y, compact(low + share * (high - low)), 10, s.MUTED, "end"))
    span = steps[-1] - steps[0]
    xs = [round(chart.x + chart.width * ((step - steps[0]) / span if span else 1), 1) for step in steps]
    ys = _heights([*scores, low, high], chart)[:-2]
    return [
        *drawn,
        Text(chart.x, area.bottom - 4, compact(steps[0]) if span else "", 10, s.MUTED),
        Text(chart.right, area.bottom - 4, f"{compact(steps[-1])} steps", 10, s.MUTED, "end"),
        Line(list(zip(xs, ys, strict=True)), s.TEAL, floor=chart.bottom if span else None),
        Box(xs[-1] - 3.5, ys[-1] - 3.5, 7, 7, s.TEAL, 3.5),
    ]


def _heights(numbers: list[float], area: Area, flat: float | None = None) -> list[float]:
    """The y of each number, from the bottom of `area` for the least to its top for the greatest."""
    low, span = min(numbers), max(numbers) - min(numbers)
    if not span:
        return [area.y + area.height / 2 if flat is None else flat] * len(numbers)
    return [round(area.bottom - area.height * ((number - low) / span), 1) for number in numbers]


def _notice(area: Area, text: str) -> Text:
    return Text(area.x + area.width / 2, area.y + area.height / 2, text, 14, s.MUTED, "middle")
