import re
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import numpy as np
import pytest
from helpers import refusal

from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.plugins import Choice, Launch, UserError, registry
from playloop.plugins.screen import Action, Box, Click, Hold, ScreenSettings, Tap, Type, Until, Wait
from playloop.plugins.screen.description.game_file import load_game
from playloop.plugins.screen.description.picture import Point

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "tests/stored_runs/game_file_1/xgalaga.toml"  # As first released. It must never change.
FIGHT = """
[launch]
command = 'game --name "two words" #1'
[window]
title = "Fight+"
width = 200
height = 100
[regions]
hud = [0, 0, 10, 60]
[readers.health]
kind = "icons"
box = "hud"
columns = 3
colors = "#ec0004"
[heads.move]
up_left = ["W", "a"]
look = { move = [0, -20], keys = "mouse_right" }
none = []
[pointers.aim]
box = [0, 0, 100, 200]
rows = 2
columns = 4
[endings.death]
when = "health == 0 for 2"
[rewards.hurt]
per = "fall of health"
pay = -1
heads = "move"
[rewards.alive]
pay = 0.25
[restart]
steps = [{ hold = "r", seconds = 1.5 }, { tap = "," }, { type = "a,b" }, { wait = 1 }, { click = [5, 150] }]
[macros]
pause = { tap = "escape" }
resume = [{ until = "health readable" }]
[timing]
frozen_seconds = "none"
"""


def saved(tmp_path, text):
    path = tmp_path / "fight.toml"
    path.write_text(text)
    return path


def test_every_part_of_a_file_is_read(tmp_path):
    game = load_game(str(saved(tmp_path, FIGHT)))
    assert game.launch.command == ("game", "--name", "two words", "#1")
    assert game.launch.folder == tmp_path
    assert game.readers["health"].box == Box(0, 0, 10, 60)
    assert game.readers["health"].colors == ((236, 0, 4),)
    actions = [game.heads["move"].action(choice) for choice in range(3)]
    assert actions == [Action(("w", "a")), Action(("mouse_right",), move=(0, -20)), Action()]
    assert game.heads["aim"].action(6).point == (75, 125)
    assert game.restart.steps == (Hold(("r",), 1.5), Tap(","), Type("a,b"), Wait(1), Click((5, 150)))
    assert (game.pause, game.resume) == ((Tap("escape"),), (Until(("health readable",)),))
    assert game.frozen_seconds is None
    assert game.spec.channels == ("move", "aim")
    assert game.spec.reward_matrix.tolist() == [[-1, 0], [0.25, 0.25]]
    assert game.spec.metrics == ("death_rate", "final_health")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("[window]", "[window", "not valid TOML.*line 4"),
        ("[window]", "[windows]", "Unknown table 'windows'. Did you mean 'window'"),
        ("[launch]", "pause = []\n[launch]", r"pause belongs in the \[macros\] table"),
        ('title = "Fight+"', "", "window needs a value for 'title'"),
        ("width = 200", "widht = 200", "window: Unknown key 'widht'. Did you mean 'width'"),
        ("width = 200", 'width = "wide"', "window.width must be a whole number, not 'wide'"),
        ("height = 100", "", "both width and height"),
        ("[launch]", "[launch]\nsteam_id = 4", "either command or steam_id"),
        ('"two words"', '"two words', "No closing quotation"),
        ("[0, 0, 10, 60]", "[0, 0, 160, 60]", "regions.hud: .* outside the frame, which is 200 wide"),
        ("[0, 0, 10, 60]", "[10, 0, 10, 60]", "empty or negative"),
        ("[0, 0, 10, 60]", "[0, 0, 10]", r"must be \[top, left, bottom, right\]"),
        ('box = "hud"', 'box = "hub"', "Unknown region 'hub'"),
        ('"icons"', '"icon"', "readers.health: Unknown kind 'icon'. Did you mean 'icons'"),
        ("[readers.health]", "[[readers.health]]", "readers.health must be a table"),
        ("[readers.health]", '[readers."my health"]', "The name 'my health' must be"),
        ('"#ec0004"', '"red"', r"must be \[red, green, blue\], not 'red'"),
        ('"#ec0004"', "[300, 0, 0]", "from 0 to 255"),
        ("columns = 3", "columns = 3\nprobes = [3, 25]", "outside an icon"),
        ('"W"', '"lfet"', "heads.move.up_left: Unknown key 'lfet'. Did you mean 'left'"),
        ('["W", "a"]', '"w+a"', r"as a list: \['w', 'a'\]"),
        ("none = []", 'none = "none"', r"is written \[\]"),
        ("health == 0 for 2", "health = 0", "endings.death: Cannot understand the condition"),
        ("health == 0 for 2", "__import__('os').getpid() > 0", "Cannot understand the condition"),
        ("fall of health", "fall of helth", "rewards.hurt: Unknown reader 'helth'. Did you mean 'health'"),
        ("fall of health", "health", "Cannot understand the amount"),
        ("pay = -1", "pay = nan", "must be a finite number"),
        ('heads = "move"', 'heads = "mov"', "Unknown head 'mov'"),
        ("pay = 0.25", 'when = "deth"', "rewards.alive: Unknown ending 'deth'. Did you mean 'death'"),
        ("[timing]", '[episode]\nscore = "deth"\n[timing]', "episode.score: Unknown ending 'deth'"),
        ("pay = 0.25", 'first_of = "hurt"', "No other reward has first_of = 'hurt'"),
        (
            "pay = 0.25",
            'when = ["death", "full"]\n[endings.full]\nwhen = "health == 3"',
            "death and full never hold together",
        ),
        (
            "pay = 0.25",
            'when = "full"\n[endings.full]\nwhen = "health == 3"\nkind = "discard"',
            "'full' discards its episode",
        ),
        ("{ wait = 1 }", "{ sleep = 1 }", "restart.steps, item 4 must be one step"),
        ("{ wait = 1 }", "{ wait = -1 }", "seconds must be from 0 to 600"),
        (", seconds = 1.5", "", "item 1 needs a value for 'seconds'"),
        ('"a,b"', '"a\\n"', "Cannot type"),
        ("[5, 150]", "[150, 5]", r"restart: The point \[150, 5\] is outside"),
        ('pause = { tap = "escape" }', "", "none to pause"),
    ],
)
def test_a_slip_names_the_file_the_place_and_the_fix(tmp_path, right, wrong, message):
    assert right in FIGHT
    with pytest.raises(UserError, match=rf"fight\.toml.*{message}"):
        load_game(saved(tmp_path, FIGHT.replace(right, wrong, 1)))


def test_text_stays_as_it_is_written(tmp_path):
    game = load_game(saved(tmp_path, FIGHT.replace("Fight+", "~/fight").replace("a,b", "~/save")))
    assert (game.window.title, game.restart.steps[2]) == ("~/fight", Type("~/save"))


def test_files_as_windows_saves_them_give_the_same_game(tmp_path):
    folder = shutil.copytree(EXAMPLE.parent, tmp_path / "mes jeux préférés")
    for path in list((folder / "digits").iterdir()):
        path.rename(path.with_suffix(".PNG"))
    text = EXAMPLE.read_text().replace('"digits"\ncolors', "'.\\digits'\ncolors").replace("468\n", "4.68e2\n")
    (folder / "Jeu é.TOML").write_text(text, "utf-8-sig", newline="\r\n")
    game, clean = load_game(folder / "Jeu é.TOML"), load_game(EXAMPLE)
    assert repr(game).replace(str(folder), str(EXAMPLE.parent)) == repr(clean)
    assert game.readers["score"].missing == []
    assert registry.find(str(folder / "Jeu é.TOML")).name == "Jeu_é"


def test_a_file_with_random_slips_loads_or_is_refused_in_words(tmp_path):
    random, lines, outcomes = Random(0), FIGHT.splitlines(), set()
    values = [
        "0",
        "-1",
        "1e99",
        "true",
        '""',
        '"none"',
        "[]",
        "[[]]",
        "{}",
        "[{}]",
        "1979-05-27",
        '"\\u0000"',
    ]
    for _ in range(300):
        changed, row = list(lines), random.randrange(len(lines))
        key, equals, _ = changed[row].partition(" = ")
        changed[row] = key + equals + random.choice(values) if equals else ""
        try:
            outcomes.add(bool(load_game(saved(tmp_path, "\n".join(changed)))))
        except UserError as error:
            assert "fight.toml" in str(error)
            outcomes.add(False)
    assert outcomes == {True, False}


def test_a_head_that_nothing_rewards_is_refused(tmp_path):
    game = load_game(saved(tmp_path, FIGHT.replace("pay = 0.25", 'heads = "move"')))
    with pytest.raises(UserError, match="No reward is paid to the head 'aim'"):
        _ = game.spec


def test_a_released_file_is_a_plugin_whose_building_launches_nothing():
    plugin = registry.find(str(EXAMPLE))
    preset = plugin.preset(Choice("fast", "xgalaga", "window", "ppo"))
    assert (plugin.name, preset["n_steps_per_batch"]) == ("xgalaga", 128)
    games = registry.build(plugin, "window", Launch("xgalaga", backend_settings=ScreenSettings(clock="real")))
    assert games.real_time and games.timing()["launches"] == 0
    assert games.spec.observations["screen"].shape == (98, 78, 3)
    assert games.spec.channels == ("reward",)
    games.close()


@pytest.mark.parametrize(("defaults", "same"), [("grey", True), ("colour", False)])
def test_the_example_keeps_its_first_picture_for_the_runs_that_have_it(defaults, same):
    today = load_game(ROOT / "examples/xgalaga/xgalaga.toml", defaults)
    assert (today.picture == load_game(EXAMPLE).picture) == same
    assert same or today.picture == load_game(ROOT / "examples/madbomber/madbomber.toml", defaults).picture


@pytest.mark.parametrize(
    ("lost", "message"), [("digits/7.png", "no template for 7"), ("press-k.png", "There is no image")]
)
def test_a_missing_picture_is_named(tmp_path, lost, message):
    shutil.copytree(EXAMPLE.parent, tmp_path / "copy")
    (tmp_path / "copy" / lost).unlink()
    with pytest.raises(UserError, match=message):
        _ = load_game(tmp_path / "copy/xgalaga.toml").spec


def test_reading_a_file_imports_nothing_heavy():
    code = (
        f"import sys; from playloop.plugins import registry; registry.find({str(EXAMPLE)!r});"
        "print({'cv2', 'mss', 'Xlib', 'jax', 'tensorflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def toml_blocks(page):
    return "\n".join(re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL))


def test_the_guides_tables_make_a_whole_game(tmp_path):
    shutil.copytree(EXAMPLE.parent / "digits", tmp_path / "bomber-score")
    text = toml_blocks("screen-guide.md").replace("[184, 188, 0]", "[255, 255, 0]")  # Those digits' colour.
    assert list(load_game(saved(tmp_path, text)).spec.terms) == ["points", "bucket_lost"]


def test_the_reference_is_a_whole_game(tmp_path):
    shutil.copytree(EXAMPLE.parent / "digits", tmp_path / "digits")
    shutil.copy(EXAMPLE.parent / "digits/8.png", tmp_path / "skull.png")
    assert load_game(saved(tmp_path, toml_blocks("screen-games.md"))).spec.channels == ("move", "look", "aim")


def test_the_references_python_plugin_adds_its_reader(tmp_path):
    shutil.copytree(EXAMPLE.parent, tmp_path, dirs_exist_ok=True)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/screen-games.md").read_text(), re.DOTALL)
    (tmp_path / "mine.py").write_text(code)
    plugin = registry.find(str(tmp_path / "mine.py"))
    games = registry.build(plugin, "window", Launch("mine", backend_settings=ScreenSettings()))
    assert games.spec.metrics[-1] == "final_aliens"


def test_the_training_table_chooses_the_agent_unless_a_flag_does(tmp_path):
    game = {"game": str(saved(tmp_path, f'{FIGHT}[training]\nAgent-Mode = "A2C"')), "clock": "real"}
    configs = [
        resolve(COMMANDS["train"], flags.from_values(game | more, "--"))
        for more in ({}, {"agent_mode": "ppo"})
    ]
    assert [config.values["agent_mode"] for config in configs] == ["a2c", "ppo"]


@pytest.mark.parametrize(
    ("line", "words"),
    [('network = "net.py:build"', "names code"), ('init_from = "earlier"', "Give it as --init_from")],
)
def test_the_training_table_names_no_code_and_no_run(tmp_path, line, words):
    message = refusal(game=saved(tmp_path, f"{FIGHT}[training]\n{line}"), output_dir=tmp_path)
    assert "fight.toml" in message and words in message


def test_a_game_that_never_ends_is_not_evaluated(tmp_path):
    endless = FIGHT.replace("[endings.death]", '[endings.death]\nkind = "discard"')
    assert "never end" in refusal("eval", game=saved(tmp_path, endless), policy="random")


def test_a_pointer_without_a_grid_is_a_continuous_head_over_its_box(tmp_path):
    free = re.sub(r"(\[pointers\.aim\][^\[]*\[[^\]]*\]\n)rows = \d+\ncolumns = \d+\n", r"\1", FIGHT)
    game = load_game(saved(tmp_path, free))
    pointer, head = game.heads["aim"], game.spec.heads["aim"]
    top, left, bottom, right = pointer.box
    assert (head.low, head.high) == ((top, left), (bottom - 1, right - 1))
    assert pointer.action(np.float32([top + 2.4, left + 3.6])).point == (top + 2, left + 4)
    assert pointer.choice_at(Point(-5, 10**4)).tolist() == [top, right - 1]
    with pytest.raises(UserError, match="both rows and columns"):
        load_game(saved(tmp_path, free.replace("[pointers.aim]", "[pointers.aim]\nrows = 3")))
