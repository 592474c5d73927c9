"""The panel of actions: bars or a heat map for each head, and a screen game's keys."""

import math

import numpy as np

from playloop.stream import shapes as s
from playloop.stream.observation_panel import heat
from playloop.stream.scene import Choice
from playloop.stream.shapes import Area, Box, Line, Picture, Shape, Text, clipped

_ROW, _TALLEST_ROW, _NAME, _KEY = 20, 40, 20, 28
_FEW_HEADS = 4
_NARROWEST = 110  # Of a head's cell.


def choices_panel(choices: list[Choice], keys: dict[str, bool], area: Area) -> list[Shape]:
    drawn, keys_height = _keys(keys, area)
    for choice, cell in _cells(choices, area.inset(bottom=keys_height)):
        is_alone = len(choices) == 1
        if not is_alone:
            drawn += _name(choice, cell)
        body = cell if is_alone else cell.inset(top=_NAME)
        if body.height >= 12:
            drawn += _heat_map(choice, body) if choice["cells"] else _bars(choice, body, is_alone)
    return drawn


def choices_height(choices: list[Choice], keys: dict[str, bool]) -> float:
    """What the panel needs in a phone's column."""
    bars = max(6 if choice["cells"] else min(len(choice["legal"]), 9) for choice in choices)
    height = _NAME + 24 * bars if len(choices) <= _FEW_HEADS else 520
    return height + _keys(keys, Area(0, 0, 352, 400))[1]


def _cells(choices: list[Choice], area: Area) -> list[tuple[Choice, Area]]:
    """A few heads stand side by side. Of more, the first leads, then come the heat maps, then the rest."""
    if len(choices) <= _FEW_HEADS:
        return _in_rows(choices, area)
    lead, *others = choices
    if area.width > 1.5 * area.height:
        width = 0.3 * area.width
        first, area = (
            area._replace(width=width),
            Area(area.x + width + 16, area.y, area.width - width - 16, area.height),
        )
    else:
        first, area = area._replace(height=0.3 * area.height), area.inset(top=0.3 * area.height + 12)
    maps, lists = ([each for each in others if bool(each["cells"]) == wanted] for wanted in (True, False))
    split = 0.48 * area.height if maps and lists else area.height if maps else -12
    return [
        (lead, first),
        *_in_rows(maps, area._replace(height=split)),
        *_in_rows(lists, area.inset(top=split + 12)),
    ]


def _in_rows(choices: list[Choice], area: Area) -> list[tuple[Choice, Area]]:
    if not choices:
        return []
    rows = math.ceil(len(choices) / max(area.width // _NARROWEST, 1))
    return list(zip(choices, area.cells(len(choices), math.ceil(len(choices) / rows), 10), strict=True))


def _label(choice: Choice, index: int) -> str:
    if choice["cells"]:
        row, column = divmod(index, choice["cells"][1])
        return f"x {column}, y {row}"
    return choice["labels"][index] if index < len(choice["labels"]) else str(index)


def _name(choice: Choice, cell: Area) -> list[Shape]:
    """A heat map's choice is spelt out. Bars show their own."""
    note = _label(choice, choice["chosen"]) if choice["cells"] else ""
    note = note if choice["used"] else "unused"
    name = clipped(choice["name"], 12, cell.width)
    note = note if s.text_width(name + note, 12) + 6 < cell.width else ""
    return [
        Text(cell.x, cell.y + 7, name, 12, s.INK if choice["used"] else s.MUTED),
        Text(cell.right, cell.y + 7, note, 12, s.AMBER if choice["used"] else s.FAINT, "end"),
    ]


def _bars(choice: Choice, area: Area, is_alone: bool) -> list[Shape]:
    """Every action if there is room, in a steady order. Otherwise the chosen one and the best legal ones."""
    legal, chosen, size = choice["legal"], choice["chosen"], len(choice["legal"])
    scores = np.arange(size) == chosen if choice["scores"] is None else np.nan_to_num(choice["scores"])
    shares = _shares(scores.astype(float), legal) if choice["are_q_values"] else scores.astype(float)
    most_rows = max(int(area.height // _ROW), 1)
    columns = min(math.ceil(size / most_rows), int(area.width // 170)) if is_alone else 1
    shown = list(range(size))
    if size > most_rows * columns:
        ranked = [
            index for index in np.argsort(-shares, kind="stable").tolist() if legal[index] and index != chosen
        ]
        shown = sorted([chosen, *ranked[: most_rows * columns - 1]])
    rows = math.ceil(size / columns) if len(shown) == size else most_rows
    pitch, drawn = min(area.height / rows, _TALLEST_ROW if is_alone else 26), list[Shape]()
    strips = area.cells(columns, columns, 8)
    for place, index in enumerate(shown):
        strip = strips[place // rows]
        bar = Area(strip.x, strip.y + place % rows * pitch, strip.width, pitch - 3)
        is_chosen, middle = index == chosen and choice["used"], bar.y + bar.height / 2
        ink = s.FAINT if not legal[index] else s.INK if choice["used"] else s.MUTED
        number = f"{scores[index]:z.2f}" if choice["are_q_values"] else f"{float(scores[index]):.0%}"
        number = "" if choice["scores"] is None or not legal[index] else number
        fill = s.DEEP_AMBER if is_chosen else s.DEEP_TEAL if choice["used"] else s.TRACK
        filled = bar.width * float(shares[index]) * bool(legal[index])
        drawn += [
            Box(*bar, s.WELL, 4),
            Box(
                bar.x,
                bar.y,
                filled,
                bar.height,
                s.WELL if filled < 1 else fill,
                4,
            ),
            Box(bar.x, bar.y, 3, bar.height, s.AMBER if is_chosen else s.TRACK, 1.5),
            Text(bar.x + 9, middle, clipped(_label(choice, index), 12, bar.width - 50), 12, ink),
            Text(bar.right - 6, middle, number, 12, s.AMBER if is_chosen else s.MUTED, "end"),
        ]
    return drawn


def _shares(q_values: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Q-values have no natural zero, so the legal ones span a bar from a tenth to all of it."""
    known = q_values[legal] if legal.any() else q_values
    return np.clip(1 - 0.9 * (known.max() - q_values) / (np.ptp(known) or 1), 0, 1)


def _heat_map(choice: Choice, area: Area) -> list[Shape]:
    assert choice["cells"]
    rows, columns = choice["cells"]
    scores = np.zeros(rows * columns) if choice["scores"] is None else np.nan_to_num(choice["scores"])
    # The root brings out cells that are far less likely than the best.
    shares = (
        _shares(scores, choice["legal"]) if choice["are_q_values"] else np.sqrt(scores / (scores.max() or 1))
    )
    pixels = heat((shares * choice["legal"]).reshape(rows, columns))
    place = area.fitting(columns / rows)
    if not choice["used"]:
        return [Picture(*place, pixels // 3)]
    row, column = divmod(choice["chosen"], columns)
    x, y = place.x + (column + 0.5) * place.width / columns, place.y + (row + 0.5) * place.height / rows
    turns = np.linspace(0, 2 * np.pi, 17).tolist()
    ring = [(round(x + 8 * math.cos(turn), 1), round(y + 8 * math.sin(turn), 1)) for turn in turns]
    return [Picture(*place, pixels), Line(ring, s.TEAL)]


def _keys(keys: dict[str, bool], area: Area) -> tuple[list[Shape], float]:
    """Key caps in rows from the bottom of `area`, and the height that they take. Held ones always fit."""
    names = list(keys) if len(keys) <= 16 else [name for name, is_held in keys.items() if is_held][:16]
    drawn, x, y = list[Shape](), area.x, area.bottom - _KEY
    for name in names:
        label = "SPACE" if name == " " else name.upper().replace("_", " ")
        width = max(s.text_width(label, 11) + 14, _KEY)
        if x + width > area.right:
            x, y = area.x, y - _KEY - 5
        drawn += [
            Box(x, y, width, _KEY, s.AMBER if keys[name] else s.TRACK, 6),
            Text(x + width / 2, y + _KEY / 2, label, 11, s.BACKDROP if keys[name] else s.MUTED, "middle"),
        ]
        x += width + 5
    return drawn, area.bottom - y + 8 if keys else 0
