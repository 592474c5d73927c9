"""The two panels of charts: each channel's rewards in this episode, and the run's score curve."""

import numpy as np

from playloop.stream import shapes as s
from playloop.stream import wording
from playloop.stream.scene import Channel, CurvePoint, compact
from playloop.stream.shapes import Area, Box, Line, Readout, Shape, Text, clipped

_LEAST_BINS = 32  # A young episode fills only part of its chart.
_LINE = 15  # The height of a line of text.


def rewards_panel(channels: list[Channel], area: Area) -> list[Shape]:
    drawn: list[Shape] = []
    most = max(int(area.height // (_LINE + 6)), 2)
    shown = channels if len(channels) <= most else channels[: most - 1]
    cells = area.cells(min(len(channels), most), 1, 6)
    for channel, cell in zip(shown, cells, strict=False):
        drawn += _channel(channel, cell, is_alone=len(channels) == 1)
    if len(shown) < len(channels):
        drawn.append(Text(area.x, cells[-1].y + 6, f"and {len(channels) - len(shown)} more", 12, s.MUTED))
    return drawn


def _channel(channel: Channel, area: Area, is_alone: bool) -> list[Shape]:
    """A line of totals, then a line of details and a chart if there is room for them."""
    top, values = area.y + 6, channel["values"]
    name = "reward" if is_alone else clipped(wording.channel_name(channel), 12, area.width - 165)
    drawn: list[Shape] = [
        Text(area.x, top, name, 12),
        Text(area.x + s.text_width(name, 12) + 8, top, f"earned {compact(channel['earned'])}", 12, s.AMBER),
        Text(area.right, top, f"value {compact(values[-1][1])}" if values else "", 12, s.VIOLET, "end"),
    ]
    if area.height < 2 * _LINE:
        return drawn
    details = s.joined_to_fit(wording.channel_details(channel), 11, area.width)
    drawn.append(Text(area.x, top + _LINE, details, 11, s.MUTED))
    chart = area.inset(top=2 * _LINE + 1)
    return (
        drawn
        if chart.height < 12
        else [*drawn, Box(*chart, s.WELL, 5), *_trace(channel, chart.inset(5, 3, 3))]
    )


def _trace(channel: Channel, area: Area) -> list[Shape]:
    """Rewards as bars and values as a line, each on its own scale, from the start of the episode."""
    rewards, values = channel["rewards"], channel["values"]
    pitch = area.width / max(len(rewards), _LEAST_BINS)
    bars = area.inset(top=0.5 * area.height if values else 0)
    *tips, zero = _heights([*rewards, 0.0], bars, flat=bars.bottom)
    drawn: list[Shape] = []
    if len(values) > 1:
        heights = _heights([value for _, value in values], area.inset(bottom=0.5 * area.height))
        points = [
            (round(area.x + pitch * index, 1), y) for (index, _), y in zip(values, heights, strict=True)
        ]
        drawn.append(Line(points, s.VIOLET, 1.5))
    for index, (tip, reward) in enumerate(zip(tips, rewards, strict=True)):
        if reward:
            color = s.AMBER if reward > 0 else s.RED
            drawn.append(Box(area.x + pitch * index - 1, min(tip, zero), 2, max(abs(tip - zero), 1), color))
    return drawn


def curve_panel(curve: list[CurvePoint], area: Area) -> list[Shape]:
    if not curve:
        return [s.notice(area, "No episode has ended yet")]
    steps, scores, _ = zip(*curve, strict=True)
    chart = Area(area.x + 42, area.y + 6, area.width - 46, area.height - 25)
    low, high = min(*scores, 0.0), max(*scores, 0.0)
    high += low == high
    drawn: list[Shape] = []
    for share in (0, 0.5, 1):
        y = chart.bottom - share * chart.height
        drawn.append(Box(chart.x, y, chart.width, 1, s.TRACK))
        drawn.append(Text(chart.x - 7, y, compact(low + share * (high - low)), 11, s.MUTED, "end"))
    span = steps[-1] - steps[0]
    xs = np.round(
        chart.x + chart.width * (np.subtract(steps, steps[0]) / span if span else np.ones(len(steps))), 1
    )
    points = list(zip(xs.tolist(), _heights([*scores, low, high], chart), strict=False))
    last_x, last_y = points[-1]
    return [
        # It comes first, so that its element on the page, which can hold the focus, is never replaced.
        Readout(*chart, "Score curve", points, list(map(wording.curve_point, curve))),
        *drawn,
        Text(chart.x, area.bottom - 4, compact(steps[0]) if span else "", 11, s.MUTED),
        Text(chart.right, area.bottom - 4, f"{compact(steps[-1])} steps", 11, s.MUTED, "end"),
        Line(points, s.TEAL, floor=chart.bottom if span else None),
        Box(last_x - 3.5, last_y - 3.5, 7, 7, s.TEAL, 3.5),
    ]


def _heights(numbers: list[float], area: Area, flat: float | None = None) -> list[float]:
    """The y of each number, from the bottom of `area` for the least to its top for the greatest.

    If all the numbers are equal they lie at `flat`, or else in the middle.
    """
    low, span = min(numbers), max(numbers) - min(numbers)
    if not span:
        return [area.middle if flat is None else flat] * len(numbers)
    return [round(area.bottom - area.height * ((number - low) / span), 1) for number in numbers]
