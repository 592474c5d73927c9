"""The panel of actions: bars, a heat map or scales for each head, and the keys that are held."""

import math

import numpy as np

from playloop.stream import shapes as s
from playloop.stream.observation_panel import heat
from playloop.stream.scene import ContinuousHead, DiscreteHead, Head, compact, key_label, label_of
from playloop.stream.shapes import Area, Box, Line, Picture, Shape, Text, clipped

_ROW, _TALLEST_ROW, _NAME, _KEY = 20, 40, 20, 28  # Heights.
_FEW_HEADS = 4
_NARROWEST_HEAD, _NARROWEST_COLUMN = 110, 170
_MOST_KEYS = 16
_KEYS_LABEL = "KEYS HELD"


def title(heads: list[Head]) -> str:
    discrete = [head for head in heads if head["kind"] == "discrete"]
    if any(head["mean"] is not None for head in heads if head["kind"] == "continuous"):
        return "ACTIONS, WITH THE POLICY'S MEAN AND SPREAD"
    if any(head["are_q_values"] for head in discrete):
        return "Q-VALUES"
    return "ACTION PROBABILITIES" if any(head["scores"] is not None for head in discrete) else "ACTIONS"


def panel(heads: list[Head], keys: dict[str, bool], area: Area) -> list[Shape]:
    drawn, keys_height = _keys(keys, area)
    is_alone = len(heads) == 1
    for head, cell in _cells(heads, area.inset(bottom=keys_height)):
        if not is_alone:
            drawn += _name(head, cell)
        body = cell if is_alone else cell.inset(top=_NAME)
        if body.height < 12:
            continue
        if head["kind"] == "continuous":
            drawn += _scales(head, body, is_alone)
        else:
            drawn += _heat_map(head, body) if head["cells"] else _bars(head, body, is_alone)
    return drawn


def height_needed(heads: list[Head], keys: dict[str, bool], width: float) -> float:
    """The height of the panel in a narrow column."""

    def rows(head: Head) -> int:
        if head["kind"] == "continuous":
            return min(len(head["action"]), 12)
        return 6 if head["cells"] else min(len(head["legal"]), 9)

    height = (
        (_NAME + 24 * max(map(rows, heads))) * _row_count(heads, width) if len(heads) <= _FEW_HEADS else 520
    )
    return height + _keys(keys, Area(0, 0, width, 400))[1]


def is_heat_map(head: Head) -> bool:
    return head["kind"] == "discrete" and bool(head["cells"])


def _cells(heads: list[Head], area: Area) -> list[tuple[Head, Area]]:
    """A few heads stand side by side. Of more, the first gets its own column, and heat maps go above the rest."""
    if len(heads) <= _FEW_HEADS:
        return _in_rows(heads, area)
    lead, *others = heads
    if area.width > 1.5 * area.height:
        first = area._replace(width=0.3 * area.width)
        area = Area(first.right + 16, area.y, area.width - first.width - 16, area.height)
    else:
        first, area = area._replace(height=0.3 * area.height), area.inset(top=0.3 * area.height + 12)
    maps, lists = ([each for each in others if is_heat_map(each) == wanted] for wanted in (True, False))
    split = 0.48 * area.height if maps and lists else area.height if maps else -12
    return [
        (lead, first),
        *_in_rows(maps, area._replace(height=split)),
        *_in_rows(lists, area.inset(top=split + 12)),
    ]


def _row_count(heads: list[Head], width: float) -> int:
    return math.ceil(len(heads) / max(width // _NARROWEST_HEAD, 1))


def _in_rows(heads: list[Head], area: Area) -> list[tuple[Head, Area]]:
    if not heads:
        return []
    columns = math.ceil(len(heads) / _row_count(heads, area.width))
    return list(zip(heads, area.cells(len(heads), columns, 10), strict=True))


def _name(head: Head, cell: Area) -> list[Shape]:
    """The head's name. Beside it, as far as there is room: a heat map's choice, and what the head has earned."""
    notes = [label_of(head, head["chosen"])] if head["kind"] == "discrete" and head["cells"] else []
    notes = notes if head["used"] else ["unused"]
    notes += [] if head["earned"] is None else [f"earned {compact(head['earned'])}"]
    name = clipped(head["name"], 12, cell.width)
    after_name = cell.x + s.text_width(name, 12) + 6
    text = s.joined_to_fit(notes, 12, cell.right - after_name)
    note = Text(after_name, cell.y + 7, text, 12, s.AMBER if head["used"] else s.FAINT)
    return [
        Text(cell.x, cell.y + 7, name, 12, s.INK if head["used"] else s.MUTED),
        # At the cell's right edge, a head's earnings would seem to be those of the next head.
        note._replace(x=cell.right, anchor="end") if head["earned"] is None else note,
    ]


def _row_areas(count: int, area: Area, is_alone: bool) -> list[Area]:
    """An area for each of `count` rows, or for as many as fit. A head that is alone may use several columns."""
    most_rows = max(int(area.height // _ROW), 1)
    most_columns = max(int(area.width // _NARROWEST_COLUMN), 1) if is_alone else 1
    columns = min(math.ceil(count / most_rows), most_columns)
    rows = min(math.ceil(count / columns), most_rows)
    pitch = min(area.height / rows, _TALLEST_ROW if is_alone else 26)
    return [
        Area(strip.x, strip.y + row * pitch, strip.width, pitch - 3)
        for strip in area.cells(columns, columns, 8)
        for row in range(rows)
    ][:count]


def _bars(head: DiscreteHead, area: Area, is_alone: bool) -> list[Shape]:
    """Every action if there is room, in a steady order. Otherwise the chosen one and the best legal ones."""
    legal, chosen, size = head["legal"], head["chosen"], len(head["legal"])
    scores = np.arange(size) == chosen if head["scores"] is None else np.nan_to_num(head["scores"])
    shares = _q_shares(scores.astype(float), legal) if head["are_q_values"] else scores.astype(float)
    bars, shown = _row_areas(size, area, is_alone), list(range(size))
    if size > len(bars):
        ranked = np.argsort(-shares, kind="stable").tolist()
        shown = sorted(
            [chosen, *[index for index in ranked if legal[index] and index != chosen][: len(bars) - 1]]
        )
    drawn: list[Shape] = []
    for index, bar in zip(shown, bars, strict=False):
        is_chosen = index == chosen and head["used"]
        ink = s.FAINT if not legal[index] else s.INK if head["used"] else s.MUTED
        number = f"{scores[index]:z.2f}" if head["are_q_values"] else f"{float(scores[index]):.0%}"
        number = "" if head["scores"] is None or not legal[index] else number
        fill = s.DEEP_AMBER if is_chosen else s.DEEP_TEAL if head["used"] else s.TRACK
        filled = bar.width * float(shares[index]) * bool(legal[index])
        drawn += [
            Box(*bar, s.WELL, 4),
            Box(bar.x, bar.y, filled, bar.height, s.WELL if filled < 1 else fill, 4),
            Box(bar.x, bar.y, 3, bar.height, s.AMBER if is_chosen else s.TRACK, 1.5),
            Text(bar.x + 9, bar.middle, clipped(label_of(head, index), 12, bar.width - 50), 12, ink),
            Text(bar.right - 6, bar.middle, number, 12, s.AMBER if is_chosen else s.MUTED, "end"),
        ]
    return drawn


def _q_shares(q_values: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Q-values have no natural zero, so the worst legal one fills a tenth of its bar and the best all of it."""
    known = q_values[legal] if legal.any() else q_values
    return np.clip(1 - 0.9 * (known.max() - q_values) / (np.ptp(known) or 1), 0, 1)


def _scales(head: ContinuousHead, area: Area, is_alone: bool) -> list[Shape]:
    """A scale for each number. The action is a mark on it, and a band spans one deviation about the mean."""
    size = len(head["action"])
    rows, drawn = _row_areas(size, area, is_alone), list[Shape]()
    if size > len(rows) > 1:
        last = rows.pop()
        drawn.append(Text(last.x, last.middle, f"and {size - len(rows)} more", 12, s.MUTED))
    longest = max(s.text_width(label_of(head, index), 12) for index in range(len(rows)))
    for index, row in enumerate(rows):
        drawn += _scale(head, index, row, label_width=min(longest, 0.35 * row.width))
    return drawn


def _scale(head: ContinuousHead, index: int, row: Area, label_width: float) -> list[Shape]:
    track = Area(row.x + label_width + 8, row.y, max(row.width - label_width - 52, 4), row.height)
    low, high, action = (float(array[index]) for array in (head["low"], head["high"], head["action"]))

    def x_of(number: float) -> float:
        share = (number - low) / (high - low) if high > low else 0.5
        return track.x + track.width * min(max(0.0, share), 1.0)

    ink, mark = (s.INK, s.AMBER) if head["used"] else (s.MUTED, s.FAINT)
    drawn: list[Shape] = [Box(*track, s.WELL, 4)]
    if head["mean"] is not None and head["deviation"] is not None:
        mean, deviation = float(head["mean"][index]), float(head["deviation"][index])
        left, right = x_of(mean - deviation), x_of(mean + deviation)
        drawn.append(
            Box(left, track.y, right - left, track.height, s.DEEP_TEAL if head["used"] else s.TRACK, 4)
        )
        drawn.append(Box(x_of(mean) - 1, track.y, 2, track.height, s.TEAL if head["used"] else s.FAINT))
    if track.width > 150:
        drawn.append(Text(track.x + 7, row.middle, compact(low), 11, s.MUTED))
        drawn.append(Text(track.right - 7, row.middle, compact(high), 11, s.MUTED, "end"))
    return [
        *drawn,
        Box(x_of(action) - 2, track.y, 4, track.height, mark, 2),
        Text(row.x, row.middle, clipped(label_of(head, index), 12, label_width), 12, ink),
        Text(row.right, row.middle, compact(action), 12, mark, "end"),
    ]


def _heat_map(head: DiscreteHead, area: Area) -> list[Shape]:
    assert head["cells"]
    rows, columns = head["cells"]
    scores = np.zeros(rows * columns) if head["scores"] is None else np.nan_to_num(head["scores"])
    # The square root brings out cells that are far less likely than the best.
    shares = (
        _q_shares(scores, head["legal"]) if head["are_q_values"] else np.sqrt(scores / (scores.max() or 1))
    )
    pixels = heat((shares * head["legal"]).reshape(rows, columns))
    place = area.fitting(columns / rows)
    if not head["used"]:
        return [Picture(*place, pixels // 3)]
    row, column = divmod(head["chosen"], columns)
    x, y = place.x + (column + 0.5) * place.width / columns, place.y + (row + 0.5) * place.height / rows
    angles = np.linspace(0, 2 * np.pi, 17).tolist()
    ring = [(round(x + 8 * math.cos(angle), 1), round(y + 8 * math.sin(angle), 1)) for angle in angles]
    return [Picture(*place, pixels), Line(ring, s.TEAL)]


def _keys(keys: dict[str, bool], area: Area) -> tuple[list[Shape], float]:
    """Rows of key caps at the bottom of `area`, and the height that they take. Of many, only held ones show."""
    if not keys:
        return [], 0
    names = list(keys) if len(keys) <= _MOST_KEYS else [name for name in keys if keys[name]][:_MOST_KEYS]
    caps, x, y = list[tuple[str, Area]](), area.x + s.text_width(_KEYS_LABEL, 11) + 8, 0.0
    for name in names:
        width = max(s.text_width(key_label(name), 11) + 12, _KEY)
        if x + width > area.right:
            x, y = area.x, y + _KEY + 4
        caps.append((name, Area(x, y, width, _KEY)))
        x += width + 4
    top = area.bottom - y - _KEY
    drawn: list[Shape] = [Text(area.x, top + _KEY / 2, _KEYS_LABEL, 11, s.MUTED)]
    for name, cap in caps:
        fill, ink = (s.AMBER, s.BACKDROP) if keys[name] else (s.TRACK, s.MUTED)
        drawn.append(Box(cap.x, top + cap.y, cap.width, _KEY, fill, 6))
        drawn.append(Text(cap.x + cap.width / 2, top + cap.middle, key_label(name), 11, ink, "middle"))
    return drawn, y + _KEY + 8
