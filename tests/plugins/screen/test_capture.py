import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from screen.helpers import needs_programs
from screen.test_readers import written
from screen.toy import SCRIPT, TITLE

from playloop.cli import main


@pytest.fixture
def capture(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        assert main(["capture", *words, "--output_dir", "out", "--json"]) == code
        printed = capsys.readouterr()
        return printed.err if code else json.loads(printed.out.splitlines()[-1])

    Image.fromarray(written("2051")).save("frame.png")
    return run


@pytest.mark.window
def test_an_unfinished_file_is_listed_and_previewed(capture, tmp_path):
    needs_programs("Xvfb")
    launch = f"[launch]\ncommand = {json.dumps(['{python}', SCRIPT, str(tmp_path), '0', '0'])}\n"
    Path("toy.toml").write_text(launch + '[window]\ntitle = "Not known yet"')
    listed = capture("--game", "toy.toml", "--headless", "--list")
    assert listed == {"windows": [{"title": TITLE, "width": 160, "height": 120}]}

    reader = 'readers.points = { kind = "bar", box = [10, 10, 11, 110], colors = [255, 0, 0] }\n'
    Path("toy.toml").write_text(f'window.title = "{TITLE}"\n{reader}{launch}')
    result = capture("--game", "toy.toml", "--headless", "--keys", "a,a", "--frames", "2", "--every", "0.3")
    last = result["frames"][1]
    assert (last["frame"], last["readings"]) == ("out/captures/002.png", {"points": 2})
    assert np.asarray(Image.open(last["frame"]))[10, 11:13].tolist() == [[255, 0, 0], [0, 0, 255]]
    assert Image.open(last["preview"]).width > 160
    assert capture("--game", "toy.toml", "--image", last["frame"])["frames"] == [last]


def test_colours_digits_and_sprites_come_from_a_saved_frame(capture):
    box = ("--image", "frame.png", "--box", "0,0,14,40")
    assert [each["color"] for each in capture(*box)["colors"]] == [[90, 140, 60], [255, 255, 0]]
    digits = (*box, "--digits", "2051", "--color", "255,255,0", "--out", "digits")
    assert capture(*digits)["missing"] == list("346789")
    assert capture(*digits)["written"] == []
    capture(*box, "--out", "mark.png")
    assert "--overwrite" in capture(*box, "--out", "mark.png", code=2)

    Path("game.toml").write_text("""
        window.title = "Any"
        readers.score = { kind = "digits", box = [0, 0, 14, 60], templates = "digits", colors = [255, 255, 0] }
        readers.mark = { kind = "sprite", box = [0, 0, 14, 40], image = "mark.png", threshold = 1 }
        endings.seen.when = "mark == 1"
    """)
    Image.fromarray(written("5102")).save("other.png")
    frames = capture("--game", "game.toml", "--image", "frame.png,other.png")["frames"]
    assert [each["readings"] for each in frames] == [{"score": 2051, "mark": 1}, {"score": 5102, "mark": 0}]
    assert [each["endings"] for each in frames] == [["seen"], []]


def test_only_a_frame_of_the_window_itself_is_measured(capture):
    preview = capture("--image", "frame.png")["frames"][0]["preview"]
    assert "the frame itself, frame.png" in capture("--image", preview, "--box", "0,0,5,5", code=2)
    Path("game.toml").write_text('window = { title = "Any", width = 60, height = 20 }')
    assert "is 120x40, but" in capture("--game", "game.toml", "--image", "frame.png", code=2)


def test_listing_without_a_command_does_not_ask_for_the_headless_flag_again(capture):
    Path("game.toml").write_text('window.title = "Any"')
    assert "needs a launch.command" in capture("--game", "game.toml", "--list", "--headless", code=2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--box 0,0,5,5", "--box needs --image"),
        ("--image frame.png --box 0,0,5", "TOP,LEFT,BOTTOM,RIGHT"),
        ("--image frame.png --box 0,0,120,40", "outside the frame, which is 120 wide and 40 high"),
        ("--image nothing.png", "There is no image nothing.png"),
        ("--image frame.png --box 0,0,14,40 --digits 20 --out d", "--digits needs --out and --color"),
        (
            "--image frame.png --box 0,0,14,40 --digits 20 --out d --color 255,255,0",
            "holds 4 separate glyphs",
        ),
        ("--image frame.png --game a.toml --play", "--play does nothing with --image"),
        ("--image frame.png,frame.png --box 0,0,5,5", "Give --image one frame"),
        ("--game a.toml --backend real", "Unknown window backend 'real'"),
        ("--game starcraft", "not played through a window"),
    ],
)
def test_wrong_flags_are_explained(capture, words, message):
    assert message in capture(*words.split(), code=2)
