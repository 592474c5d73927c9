import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from PIL import Image
from screen.helpers import needs_programs
from screen.test_readers import written
from screen.toy import SCRIPT, TITLE, events, launches

from playloop.cli import main
from playloop.plugins.screen import Click, Referee, Tap, load_game
from playloop.plugins.screen.reading.ink import difference, trimmed


@pytest.fixture
def capture(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, code=0):
        assert main(["capture", *words, "--output_dir", "out", "--json"]) == code
        printed = capsys.readouterr()
        return (
            printed.err if code and "--report" not in words[-1:] else json.loads(printed.out.splitlines()[-1])
        )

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
        ("--game a.toml --labels 012", "--labels needs --collect"),
        ("--game a.toml --collect 2nd", "--collect takes a name"),
        ("--game isaac --collect score", "--game must end in .toml"),
        ("--game a.toml --command x --controls left,spcae", "spcae"),
        ("--game a.toml --command x --controls mouse,mouse_row", "not both"),
        ("--game a.toml --report --frames 3", "--frames does nothing with --report"),
        ("--game starcraft", "not played through a window"),
    ],
)
def test_wrong_flags_are_explained(capture, words, message):
    assert message in capture(*words.split(), code=2)


def test_a_mistyped_digit_is_refused_and_nothing_is_written(capture):
    cut = (
        "--image",
        "frame.png",
        "--box",
        "0,0,14,40",
        "--color",
        "255,255,0",
        "--out",
        "digits",
        "--digits",
    )
    assert "Two different glyphs are labelled 5" in capture(*cut, "2055", code=2)
    assert not Path("digits").exists()
    capture(*cut, "2051")
    assert "looks like digits/5.png" in capture(*cut, "2061", code=2)
    assert not Path("digits/6.png").exists()


def collected_labels(name, truth):
    """What a person would type for the glyphs that were collected: `truth` is the ink of each digit."""
    with np.load(f"out/captures/{name}.npz") as arrays:
        glyphs = list(arrays.values())[2:]
    apart = [[difference(glyph, trimmed(ink)) for ink in truth] for glyph in glyphs]
    return "".join(str(np.argmin(each)) if min(each) < 0.05 else "x" for each in apart)


@pytest.fixture
def collect(capture):
    """Collects from frames of these numbers into game.toml, and returns the right labels."""
    Path("game.toml").write_text('# Mine.\r\nwindow.title = "Any"\r\n[heads.key]\r\nnone = []\r\na = "a"')

    def collected(numbers, *words):
        for number in numbers:
            Image.fromarray(written(str(number))).save(f"{number}.png")
        images = ",".join(f"{number}.png" for number in numbers)
        capture("--game", "game.toml", "--collect", "score", "--image", images, *words)
        return collected_labels(
            "game-score", [1.0 * (written(str(digit))[..., 2] == 0) for digit in range(10)]
        )

    return collected


def test_digits_are_collected_in_two_sittings_and_make_a_game_that_can_be_played(capture, collect):
    label = ("--game", "game.toml", "--collect", "score", "--labels")
    assert "First run --collect" in capture(*label, "0", code=2)
    labels = collect([0, 50, 100, 150, 200], "--box", "0,0,14,60")
    assert "4 glyphs but 3 labels" in capture(*label, labels[:3], code=2)
    assert "Two different glyphs" in capture(*label, labels[0] + labels[:3], code=2)
    result = capture(*label, ", ".join(labels))
    assert (result["readings"], result["missing"]) == ([0, 50, 100, 150, 200], list("346789"))

    labels = collect([2346, 5789])
    assert sorted(labels) == list("346789")
    assert capture(*label, labels)["missing"] == []
    game = load_game(Path("game.toml"))
    assert Path("game.toml").read_text().startswith("# Mine.")
    assert game.read(written("9081726")) == {"score": 9081726}
    assert game.spec.terms["points"].weight == 1 / 50

    def verdicts(*scores):
        referee = Referee(game.rules, {"score": 0})
        return [referee.judge({"score": score}) for score in scores]

    assert [(each.score, each.terminated) for each in verdicts(50, 0)] == [(50, False), (0, True)]
    assert [each.terminated for each in verdicts(*[None] * 24)] == [False] * 23 + [True]
    assert [each.truncated for each in verdicts(*[0] * 9, *[5] * 241)] == [False] * 249 + [True]


def test_the_next_command_can_be_typed_though_the_files_name_has_a_space(capture, capsys):
    Path("my game.toml").write_text('window.title = "Any"')
    words = ["--game", "my game.toml", "--collect", "score"]
    assert main(["capture", *words, "--image", "frame.png", "--box", "0,0,14,60"]) == 0
    assert shlex.split(capsys.readouterr().out.splitlines()[-1])[2:6] == words


def test_a_box_with_no_writing_is_refused(capture, collect):
    words = ("--game", "game.toml", "--collect", "score", "--image", "frame.png", "--box", "20,0,40,100")
    assert "Nothing like a digit" in capture(*words, code=2)


def test_a_terminal_is_asked_again_after_wrong_labels(collect, monkeypatch):
    labels = collect([10, 21], "--box", "0,0,14,60")
    terminal = io.StringIO(f"1\n{labels}\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    collect([10, 21], "--box", "0,0,14,60")
    assert load_game(Path("game.toml")).read(written("2001")) == {"score": 2001}


def test_an_ending_is_told_from_the_scenery_that_fills_most_of_its_box(capture):
    Path("game.toml").write_text('window.title = "Any"')
    add = ("--game", "game.toml", "--ending", "over", "--image", "frame.png", "--box", "0,0,40,120")
    assert "first save frames of play" in capture(*add, code=2)
    Path("out/captures").mkdir(parents=True)
    for number, text in enumerate(["", "77", "2051", "  8"], 1):
        Image.fromarray(written(text)).save(f"out/captures/00{number}.png")
    assert capture(*add)["showing"] == ["003.png"]
    assert capture("--game", "game.toml", "--image", "frame.png")["frames"][0]["endings"] == ["over"]
    assert "already" in capture(*add, code=2)


def toy_file(folder, keys):
    needs_programs("Xvfb")
    Path("toy.toml").write_text(f"""
        launch.command = {json.dumps(["{python}", SCRIPT, str(folder), "0", "0"])}
        window = {{ title = "{TITLE}", width = 160, height = 120 }}
        heads.key = {{ {keys} }}
        readers.points = {{ kind = "bar", box = [10, 10, 11, 110], colors = [255, 0, 0] }}
        readers.alive = {{ kind = "bar", box = [20, 10, 24, 14], colors = [0, 255, 0], full = 1 }}
        endings.death.when = "alive == 0"
        rewards.point.per = "rise of points"
        rewards.death = {{ when = "death", pay = -2 }}
        restart = {{ steps = {{ tap = "r" }}, ready = "alive == 1" }}
    """)
    return "--game", "toy.toml", "--headless"


@pytest.mark.window
def test_random_play_restarts_the_game_after_each_ending(capture, tmp_path):
    toy = toy_file(tmp_path, 'one = { click = "x" }, other = { click = "x" }')
    frames = capture(*toy, "--play", "--frames", "3", "--every", "30", "--clock", "real")["frames"]
    assert [each["endings"] for each in frames] == [["death"]] * 3
    assert events(tmp_path).count("down r") == 3 and len(launches(tmp_path)) == 1


@pytest.mark.window
def test_the_report_counts_what_happened(capture, tmp_path):
    toy = toy_file(tmp_path, 'one = { click = ["a", "x"] }, other = { click = ["a", "x"] }')
    result = capture(*toy, "--report", "--episodes", "3", "--clock", "stepped")
    assert (result["clock"], result["endings"], result["scores"]) == ("stepped", {"death": 3}, [-1, -1, -1])
    assert result["rewards"] == {"point": {"times": 3, "total": 3}, "death": {"times": 3, "total": -6}}
    assert (result["readable"], result["restarts"], result["problems"]) == (1, 4, [])
    assert Image.open(result["sheet"]).width > 400


@pytest.mark.window
def test_the_report_says_when_a_hidden_score_is_counted_again(capture, tmp_path):
    toy = toy_file(tmp_path, 'one = { click = ["a", "u"] }, other = { click = ["a", "u"] }')
    with Path("toy.toml").open("a") as file:
        file.write('episode = { score = "rise of points", max_steps = 6 }')
    result = capture(*toy, "--episodes", "1", "--clock", "stepped", "--report", code=2)
    assert (result["scores"], result["recounts"]) == ([2 + 4 + 6], 1)
    assert "counted again" in result["problems"][0]


@pytest.mark.window
def test_the_report_says_when_nothing_happens(capture, tmp_path):
    toy = toy_file(tmp_path, 'none = [], left = "left"')
    result = capture(*toy, "--seconds", "0.3", "--clock", "real", "--report", code=2)
    assert [problem[:10] for problem in result["problems"]] == ["No reward ", "No episode"]


@pytest.mark.window
def test_a_file_is_started_from_a_command(capture, tmp_path):
    needs_programs("Xvfb")
    command = shlex.join(["{python}", SCRIPT, str(tmp_path), "0", "0"])
    start = ("--game", "new/toy.toml", "--command", command, "--headless")
    result = capture(*start, "--keys", "r,30:40", "--controls", "left,right,space,/,mouse")
    game = load_game(Path(result["file"]))
    assert (game.window.title, game.window.shape) == (TITLE, (120, 160))
    assert game.launch.folder.resolve() == tmp_path.resolve()
    assert {name: head.size for name, head in game.heads.items()} == {"move": 3, "buttons": 3, "mouse": 256}
    assert list(game.heads["buttons"].actions) == ["none", "space", "/"]
    assert game.restart.steps[1::2] == (Tap("r"), Click((30, 40)))
    assert "down button1 row=30 column=40" in events(tmp_path)
    assert "--overwrite" in capture(*start, code=2)


@pytest.mark.window
@pytest.mark.parametrize(
    "name",
    [
        "madbomber",
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("lbreakout2", "xbill", "xgalaga")),
    ],
)
def test_an_example_ends_and_restarts(capture, name):
    needs_programs("Xvfb", name)
    game = str(ROOT / "examples" / name / f"{name}.toml")
    result = capture("--game", game, "--headless", "--report", "--episodes", "2", "--seconds", "300")
    assert (result["endings"], result["cut_episodes"], result["failed_restarts"]) == ({"game_over": 2}, 0, 0)
    assert result["readable"] > 0.8


@pytest.mark.slow
@pytest.mark.window
def test_the_guides_commands_describe_mad_bomber(capture):
    needs_programs("Xvfb", "madbomber")
    lines = (ROOT / "docs/screen-guide.md").read_text().splitlines()
    start, gather, ending, report = (
        shlex.split(line)[3:] for line in lines if line.startswith("$ playloop capture")
    )
    capture(*start)
    capture(*gather, "--seconds", "300")
    example = load_game(ROOT / "examples/madbomber/madbomber.toml").readers["score"]
    labels = collected_labels("bomber-score", [ink for _, ink in example.glyphs])
    assert capture("--game", "bomber.toml", "--collect", "score", "--labels", labels)["missing"] == []
    assert "006.png" in capture(*(word.replace("_files", "out") for word in ending))["showing"]
    result = capture(*report, "--seconds", "300")
    assert (result["endings"], result["problems"]) == ({"game_over": 5}, [])
