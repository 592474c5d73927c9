import json
import os
from pathlib import Path

import pytest

from playloop.games.maze.files import HELD_OUT, read_mazes
from playloop.games.maze.game import FixedMazes
from playloop.games.maze.settings import MazeSettings
from playloop.plugins import UserError

ROWS = ["#.<", "G.#"]


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("a.txt", b"#.<\nG.#", "Maze1"),
        ("a.txt", b"\xef\xbb\xbf\r\nBend:\r\n\r\n  #.<  \r\n\tg.#\r\n\r\n", "Bend"),
        ("a.txt", "Café / two:\n#.<\nG.#\n".encode(), "Café two"),
        ("a.json", json.dumps({"Bend": ROWS}).encode(), "Bend"),
        ("a.JSON", json.dumps(ROWS).encode(), "Maze1"),
        ("a.txt", b"[easy] Bend:\n#.<\nG.#", "[easy] Bend"),
        ("a.txt", b"{1}:\n#.<\nG.#", "{1}"),
    ],
)
def test_a_maze_reads_the_same_however_it_was_saved(tmp_path, name, content, title):
    (tmp_path / name).write_bytes(content)
    ((read_title, maze),) = read_mazes(tmp_path / name).items()
    assert read_title == title
    assert maze.walls.tolist() == [[True, False, False], [False, False, True]]
    assert (maze.start.tolist(), maze.heading, maze.goal.tolist()) == ([0, 2], 2, [1, 0])


def test_mazes_of_different_sizes_are_padded_with_wall(tmp_path):
    (tmp_path / "two.txt").write_text(">.G\n\nv\nG\n")
    game = FixedMazes(MazeSettings(), read_mazes(tmp_path / "two.txt"))
    assert game.spec.metrics == ("solved", "Maze1/solved", "Maze2/solved")
    assert game.level(0).walls.tolist() == [[False] * 3, [True] * 3]
    assert game.level(1).walls.tolist() == [[False, True, True]] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no maze"),
        ("A:\nB:\n>G", "'A': it has no rows"),
        (">G\n.", "row 2 has 1 cells and row 1 has 2"),
        ("> G", "row 1, column 2 holds ' '"),
        ("Bend\n>G", "end a name's line with a colon"),
        (">..", "has 0 and 1"),
        (">G<", "has 1 and 2"),
        (">#\n#G", "cut the agent off"),
        (">" + "." * 200 + "G", "202 cells long"),
        pytest.param(">G\n\n" * 501, "holds 501 mazes", id="too many"),
        pytest.param(">G\n\n" * 300_000, "over 1 MB", id="too large"),
        ('[">G"]', r"must end with \.json"),
        ("A:\n>G\nA:\nG<", "two mazes called 'A'"),
        ('{"A": [">G"], "A": ["G<"]}', "two mazes called 'A'"),
        ('{"A": [">G"', "not valid JSON"),
        ('{"A": [[0, 1]]}', "list of rows"),
        ('{"\\u001b[2J": [">G"]}', "cannot be shown"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, message):
    path = tmp_path / ("bad.json" if text.startswith("{") else "bad.txt")
    path.write_text(text)
    with pytest.raises(UserError, match=message):
        read_mazes(path)


@pytest.mark.skipif("PLAYLOOP_SAMPLES" not in os.environ, reason="PLAYLOOP_SAMPLES is not set")
def test_jaxueds_layouts_load_and_none_is_among_ours():
    theirs = read_mazes(Path(os.environ["PLAYLOOP_SAMPLES"]) / "mazes" / "jaxued.json")
    assert len(theirs) == 8 and all(maze.walls.shape == (13, 13) for maze in theirs.values())
    assert (theirs["Labyrinth"].start.tolist(), theirs["Labyrinth"].goal.tolist()) == ([12, 0], [6, 6])
    ours = {maze.walls.tobytes() for maze in read_mazes(HELD_OUT).values()}
    assert not ours & {maze.walls.tobytes() for maze in theirs.values()}
