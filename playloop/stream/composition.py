"""Lay a scene out as panels of shapes: 16:9 for a desktop, an overlay and video, or columns for a small screen."""

from playloop.stream import action_panel, chart_panels, observation_panel, wording
from playloop.stream import shapes as s
from playloop.stream.scene import Figure, Play, Scene
from playloop.stream.shapes import Area, Badge, Box, Layout, Picture, Shape, Text, clipped

WIDE = (1280, 720)
_RADIUS, _TITLE, _MARGIN, _GAP = 10, 34, 14, 10
_TWO_COLUMNS = 680  # The least width for them.
_BADGE_WIDTH = 150  # Room for the longest state.

_BESIDE_A_WIDE_GAME = {
    "header": Area(16, 14, 1248, 54),
    "game": Area(16, 80, 720, 412),
    "figures": Area(748, 80, 516, 76),
    "actions": Area(748, 168, 516, 324),
    "observation": Area(16, 504, 324, 202),
    "rewards": Area(352, 504, 384, 202),
    "curve": Area(748, 504, 516, 202),
}
_BESIDE_A_SQUARE_GAME = _BESIDE_A_WIDE_GAME | {
    "game": Area(16, 80, 590, 626),
    "figures": Area(618, 80, 646, 76),
    "actions": Area(618, 168, 646, 206),
    "observation": Area(618, 386, 646, 136),
    "rewards": Area(618, 534, 317, 172),
    "curve": Area(947, 534, 317, 172),
}
_BESIDE_MANY_ACTIONS = _BESIDE_A_WIDE_GAME | {
    "game": Area(16, 80, 548, 462),
    "figures": Area(576, 80, 688, 76),
    "actions": Area(576, 168, 688, 374),
    "observation": Area(16, 554, 548, 152),
    "rewards": Area(576, 554, 338, 152),
    "curve": Area(926, 554, 338, 152),
}


def compose(scene: Scene, width: int | None = None) -> Layout:
    """With a `width`, the panels keep their text at full size and run as far down as they need."""
    play, curve = scene["play"], wording.finite_points(scene["curve"])
    frame = play["frame"] if play else None
    aspect = 16 / 9 if frame is None else frame.shape[1] / frame.shape[0]
    areas = _columns(scene, aspect, width) if width else _landscape(play, aspect)
    panels: dict[str, list[Shape]] = {name: [Box(*area, s.CARD, _RADIUS)] for name, area in areas.items()}

    def titled(name: str, title: str, note: str = "") -> Area:
        """Add a panel's title, and return the area below it."""
        area = areas[name]
        room = area.width - 2 * _MARGIN
        title = clipped(title, 12, room)
        note = note and clipped(note, 12, room - s.text_width(title, 12) - 6)
        panels[name].append(Text(area.x + _MARGIN, area.y + 18, title, 12, s.MUTED))
        panels[name].append(Text(area.right - _MARGIN, area.y + 18, note, 12, s.INK, "end"))
        return area.inset(_MARGIN, _TITLE, 12)

    panels["header"] += (_stacked_header if width else _header)(scene, areas["header"])
    panels["figures"] = _figures(scene["figures"], areas["figures"], in_two_rows=bool(width))
    panels["game"] += _game(play, areas["game"])
    panels["curve"] += chart_panels.curve_panel(curve, titled("curve", "SCORE", wording.curve_note(curve)))
    has_network = not play or any(channel["values"] for channel in play["channels"])
    actions = titled("actions", action_panel.title(play["heads"] if play else []))
    observation = titled("observation", f"WHAT THE {'NETWORK' if has_network else 'PLAYER'} SEES")
    rewards = titled("rewards", "THIS EPISODE", wording.progress(play) if play else "")
    if play:
        panels["actions"] += action_panel.panel(play["heads"], play["keys"], actions)
        panels["observation"] += observation_panel.panel(play["observations"], observation)
        panels["rewards"] += chart_panels.rewards_panel(play["channels"], rewards)
    if width:
        return Layout(width, max(area.bottom for area in areas.values()) + _GAP, panels)
    return Layout(*WIDE, panels)


def _landscape(play: Play | None, aspect: float) -> dict[str, Area]:
    heads = play["heads"] if play else []
    if len(heads) > 4 or (aspect <= 1.3 and any(map(action_panel.is_heat_map, heads))):
        return _BESIDE_MANY_ACTIONS
    return _BESIDE_A_WIDE_GAME if aspect > 1.3 else _BESIDE_A_SQUARE_GAME


def _columns(scene: Scene, aspect: float, width: int) -> dict[str, Area]:
    """The header spans the page. Below it the panels stand in one column, or in two side by side."""
    play, count = scene["play"], 2 if width >= _TWO_COLUMNS else 1
    header = Area(_GAP, _GAP, width - 2 * _GAP, 0)
    header = header._replace(height=48 + 16 * len(_header_lines(scene, header)))
    columns = Area(_GAP, header.bottom, header.width, 0).cells(count, count, _GAP)
    inner = columns[0].width - 2 * _MARGIN
    panels = {  # Each one's column, if there are two, and its height.
        "game": (0, min((columns[0].width - 12) / aspect, 440 if count == 1 else 320) + 12),
        "figures": (1, 160),
        "actions": (
            1,
            46 + (action_panel.height_needed(play["heads"], play["keys"], inner) if play else 100),
        ),
        "rewards": (0, 46 + 84 * (min(len(play["channels"]), 8) if play else 1)),
        "curve": (0, 180),
        "observation": (1, 220),
    }
    areas = {"header": header}
    for name, (side, height) in panels.items():
        above = columns[side % count]
        areas[name] = columns[side % count] = above._replace(y=above.bottom + _GAP, height=height)
    return areas


def _header(scene: Scene, area: Area) -> list[Shape]:
    title = clipped(scene["title"], 24, 300)
    left = area.x + 38 + s.text_width(title, 24)
    room = area.right - _BADGE_WIDTH - 24 - left
    return [
        Badge(area.right - 12, area.middle, scene["state"], scene["is_moving"]),
        Text(area.x + 18, area.middle, title, 24),
        Text(left, area.middle - 9, clipped(scene["player"], 14, room), 14),
        Text(left, area.middle + 10, clipped(scene["backend"], 12, room, keep_end=True), 12, s.MUTED),
    ]


def _stacked_header(scene: Scene, area: Area) -> list[Shape]:
    left = area.x + _MARGIN
    return [
        Badge(area.right - 12, area.y + 22, scene["state"], scene["is_moving"]),
        Text(left, area.y + 22, clipped(scene["title"], 18, area.width - _BADGE_WIDTH - 28), 18),
        *(
            Text(left, area.y + 48 + 16 * row, line, 12, color)
            for row, (line, color) in enumerate(_header_lines(scene, area))
        ),
    ]


def _header_lines(scene: Scene, area: Area) -> list[tuple[str, str]]:
    """The lines below a stacked header's title, each with its colour."""
    return [
        (line, color)
        for text, color in ((scene["player"], s.INK), (scene["backend"], s.MUTED))
        for line in s.wrapped(text, 12, area.width - 2 * _MARGIN, most_lines=4)
    ]


def _figures(figures: list[Figure], area: Area, in_two_rows: bool) -> list[Shape]:
    if in_two_rows:
        upper, lower = area.cells(2, 1, 8)
        cells = upper.cells(3, 3, 6) + lower.cells(2, 2, 6)
    else:
        cells = area.cells(len(figures), len(figures), 6)
    drawn: list[Shape] = []
    for figure, cell in zip(figures, cells, strict=True):
        centre, color = cell.x + cell.width / 2, s.TEAL if "score" in figure["label"] else s.INK
        drawn += [
            Box(*cell, s.CARD, _RADIUS),
            Text(centre, cell.y + 16, figure["label"].upper(), 11, s.MUTED, "middle"),
            Text(centre, cell.y + 40, figure["value"], 24, color, "middle"),
            Text(centre, cell.y + 63, figure["note"], 11, s.MUTED, "middle"),
        ]
    return drawn


def _game(play: Play | None, area: Area) -> list[Shape]:
    if play is None or (frame := play["frame"]) is None:
        return [s.notice(area, wording.missing_picture(play))]
    place = area.inset(6, 6, 6).fitting(frame.shape[1] / frame.shape[0])
    return [Picture(*place, frame, smooth=place.width < 2 * frame.shape[1])]
