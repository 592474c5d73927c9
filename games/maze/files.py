"""Read mazes from a file: rows of `#` wall, `.` free, `G` goal, and `>`, `v`, `<` or `^` the agent.

A text file holds mazes between blank lines, each optionally under a `Name:` line. A file whose name
ends with .json maps names to lists of rows.
"""

import json
import re
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from playloop.games.maze.levels import Level
from playloop.plugins import UserError
from playloop.plugins.settings import read_text

HELD_OUT = Path(__file__).with_name("held_out.txt")
_HEADINGS = ">V<^"
_LEGEND = "Use # for a wall, . for a free cell, G for the goal and >, v, < or ^ for the agent"
_LONGEST_SIDE, _MOST_MAZES = 101, 500

Layouts = list[tuple[str | None, list[str]]]  # Each maze's name, if it has one, and rows.


def read_mazes(path: Path) -> dict[str, Level]:
    """The file's mazes by name, as NumPy levels."""
    text = read_text(path)
    layouts = _json_layouts(text, path) if path.suffix.lower() == ".json" else _text_layouts(text)
    if not layouts:
        raise UserError(f"{path} holds no maze. {_LEGEND}.")
    if len(layouts) > _MOST_MAZES:
        raise UserError(f"{path} holds {len(layouts)} mazes. Split it into files of at most {_MOST_MAZES}.")
    mazes: dict[str, Level] = {}
    for number, (title, rows) in enumerate(layouts, start=1):
        # A slash would split the name in two in tables and charts.
        name = re.sub(r"[\s/]+", " ", title or "").strip() or f"Maze{number}"
        if not name.isprintable():
            raise UserError(f"{path}: the name {name!r} has a character that cannot be shown. Retype it.")
        if name in mazes:
            raise UserError(f"{path} has two mazes called {name!r}. Rename one.")
        mazes[name] = _level(rows, f"{path}, maze {name!r}:")
    return mazes


def _text_layouts(text: str) -> Layouts:
    layouts: Layouts = [(None, [])]
    for line in map(str.strip, text.split("\n")):
        if line.endswith(":"):
            layouts.append((line[:-1], []))
        elif line:
            layouts[-1][1].append(line)
        elif layouts[-1][1]:
            layouts.append((None, []))
    return [(name, rows) for name, rows in layouts if name or rows]


def _json_layouts(text: str, path: Path) -> Layouts:
    try:
        # Objects become tuples of pairs, so that a repeated name is seen rather than overwritten.
        content: Any = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from None
    layouts = content if isinstance(content, tuple) else ((None, content),)
    if not all(isinstance(rows, list) and all(isinstance(row, str) for row in rows) for _, rows in layouts):
        raise UserError(f'{path} must give each maze as a list of rows, such as {{"Bend": [">.", "#G"]}}.')
    return [(name, [row.strip() for row in rows]) for name, rows in layouts]


def _level(rows: list[str], origin: str) -> Level:
    if not any(rows):
        raise UserError(f"{origin} it has no rows. {_LEGEND}.")
    for number, row in enumerate(rows, start=1):
        if stray := re.search(r"[^#.Gg>vV<^]", row):
            advice = " The name of a JSON file must end with .json." if stray[0] in "[{" else ""
            raise UserError(
                f"{origin} row {number}, column {stray.start() + 1} holds {stray[0]!r}. {_LEGEND}, "
                f"and end a name's line with a colon.{advice}"
            )
        if len(row) != len(rows[0]):
            raise UserError(
                f"{origin} row {number} has {len(row)} cells and row 1 has {len(rows[0])}. Make them equal."
            )
    cells = np.array([list(row.upper()) for row in rows])
    if max(cells.shape) > _LONGEST_SIDE:
        raise UserError(f"{origin} it is {max(cells.shape)} cells long. The most is {_LONGEST_SIDE}.")
    goals, starts = np.argwhere(cells == "G"), np.argwhere(np.isin(cells, list(_HEADINGS)))
    if len(goals) != 1 or len(starts) != 1:
        raise UserError(
            f"{origin} it needs one goal (G) and one agent (>, v, < or ^), "
            f"but has {len(goals)} and {len(starts)}."
        )
    walls, goal, start = cells == "#", goals[0], starts[0]
    _, regions = cv2.connectedComponents((~walls).astype(np.uint8), connectivity=4)
    if regions[tuple(goal)] != regions[tuple(start)]:
        raise UserError(f"{origin} walls cut the agent off from the goal. Open a way.")
    return Level(walls, goal, start, _HEADINGS.index(cells[tuple(start)]))
