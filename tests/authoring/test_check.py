"""Each slip is made in the game that new-game writes."""

import json
from pathlib import Path

import pytest
from helpers import QUICK, TOYS, call, refusal, run

from playloop.config import flags, trust
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve

HOST = """
from playloop.plugins.jax.batch import JaxGames
class Host(JaxGames):
    def step(self, actions):
        step = jax.tree.map(np.array, super().step(actions))
        {}
        self.before = step
        return step
"""
THREE_MAPS = """
from playloop.plugins import UserError
def build(launch):
    if launch.map_name == "absent":
        raise UserError("Not here.")
    return GameSpec({}, {}) if launch.map_name == "broken" else Game(launch.settings)
"""
SOLO = """
import numpy as np
from playloop.plugins import Backend, Categorical, GameSpec, Image, Outcome, Plugin, View
from playloop.plugins.process import ProcessGames, Recipe, SoloGame

SPEC = GameSpec({"picture": Image((2, 2, 1), high=1)}, {"move": Categorical(2)})

class Solo(SoloGame):
    def __init__(self, index, seed):
        self.steps = 0
    def reset(self):
        return View({"picture": np.full((2, 2, 1), 1.0)})
    def step(self, actions):
        self.steps += 1
        return self.reset(), Outcome(1.0, self.steps % 3 == 0)

build = lambda launch: ProcessGames(SPEC, Recipe("solo.py:Solo"), launch, inline=True)
plugin = Plugin("solo", "", ("solo",), {"process": Backend("itself", build)})
"""


@pytest.fixture
def slip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path(run("new-game", "coin")["files"][0])

    def make(right, wrong):
        assert right in path.read_text()
        path.write_text(path.read_text().replace(right, wrong))
        return path

    return make


def problems(game):
    code, out, _ = call("check", "--json", game=game, n_steps=30)
    assert code == 2
    return " ".join(json.loads(out.splitlines()[-1])["problems"])


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("labels=tuple(MOVES)", "labels=('up',)", "4 actions but 1 labels"),
        ("30_000", "-1 if choice.preset == 'reference' else 1", "preset of"),
        ("time=jnp.int32(0)", "time=jax.random.key(0)", "typed random key"),
        ("state.time + 1", "state.time + 0.5", ".time is int32[] from reset but float32[] from step"),
        ("jax.random.choice(key, self.size**2", "np.random.choice(10**6", "reset differs from one call"),
        ("time=jnp.int32(0)", "time=jnp.int32(np.random.randint(2))", "reset differs from one call"),
        ('metrics=("steps_to_coin",)', "metrics=()", "'steps_to_coin' would be dropped"),
        ("score=found", "terms={'bonus': found}, score=found", "'bonus' would be dropped"),
        ("Outcome(", "dict(", "step must return (state, Outcome), not (State, dict)"),
        (
            "def draw(",
            "def observe(self, state): return state.time\n    def draw(",
            "observe must return a dict",
        ),
        ("def scripted(", "def generate_level(", "without mutate_level and reset_to_level"),
        (".set(2)", ".set(3)", "classes outside 0 to 2"),
        (".set(2)", ".set(2) + 0.5", "its uint8 cannot hold"),
        ("score=found", "score=jnp.nan", "not finite"),
        (".argmin()", ".argmin() + 4", "illegal choice for 'move'"),
        ("state.player + STRIDES\n", "state.playr + STRIDES\n", "in masks: AttributeError"),
    ],
)
def test_a_slip_in_a_jax_game_is_named(slip, right, wrong, words):
    assert words in problems(slip(right, wrong))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("step = step._replace(score=step.score[:, None])", "float32[2], not float32[2, 1]"),
        ("step = step.view, 1.0", "step must return a Step, not (View, float)"),
        ("step.last_view.observation['board'][:] = 0", "view differs from last_view"),
        ("if hasattr(self, 'before'): self.before.view.observation['board'][:] = 0", "already returned"),
    ],
)
def test_a_slip_in_a_host_game_is_named(slip, line, words):
    slip("plugin = Plugin(", f"{HOST.format(line)}\nplugin = Plugin(")
    assert words in problems(slip("Game(launch.settings)", "Host(Game(launch.settings), launch.n_envs)"))


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("Outcome(1.0,", "Outcome(1 / (self.steps - 10),", "broke down"),
        ("1), 1.0)", "1), 0.5)", "its uint8 cannot hold"),
        ("% 3 == 0", "% 3 == 0, terms={'bonus': 1.0}", "'bonus' would be dropped"),
        ("% 3 == 0", "% 3 == 0, metrics={'pace': 1.0}", "'pace' would be dropped"),
    ],
)
def test_a_slip_in_a_solo_game_is_named(tmp_path, right, wrong, words):
    (tmp_path / "right").mkdir()
    (tmp_path / "right" / "solo.py").write_text(SOLO)
    assert run("check", game=tmp_path / "right" / "solo.py", n_steps=30)["problems"] == []
    (tmp_path / "solo.py").write_text(SOLO.replace(right, wrong))
    assert words in problems(tmp_path / "solo.py")


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ('"total_steps"', '"init_from": "a", "total_steps"', "Give it as --init_from"),
        ('"total_steps"', '"Run-Name": "a", "total_steps"', "Give it as --model_name"),
        ('maps=("coin",)', 'maps=("coin")', "maps are a tuple"),
        (
            '{"sim": Backend("its simulator", lambda launch: Game(launch.settings))}',
            "{}",
            "backends are a dict",
        ),
        ("@dataclass(frozen=True)", "", "marked @dataclass"),
        ("preset=lambda choice:", "preset=", "preset is a function"),
        ("self.spec =", "GameSpec(Categorical(2), {}); self.spec =", "observations are a dict"),
        ("self.spec =", "self.specs =", "Game declares no specs"),
        ("Layer((self.size, self.size)", "Layer(self.size", "a tuple for its shape"),
        ('("steps_to_coin",)', '("steps_to_coin")', "Metrics are a tuple"),
    ],
)
def test_a_slip_in_a_declaration_is_named_by_any_command(slip, right, wrong, words):
    assert words in refusal("eval", game=slip(right, wrong), policy="random")


def test_a_map_that_the_backend_refuses_is_passed_over_but_a_broken_one_is_not(slip):
    slip('maps=("coin",)', 'maps=("coin", "absent", "broken")')
    slip("lambda launch: Game(launch.settings)", "build")
    game = slip("plugin = Plugin(", f"{THREE_MAPS}\nplugin = Plugin(")
    code, out, _ = call("check", "--json", game=game, n_steps=1)
    result = json.loads(out.splitlines()[-1])
    assert (code, result["maps"], len(result["problems"])) == (2, ["coin", "broken"], 1)
    assert "absent: not checked. Not here." in out


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("30_000", "30_000 if choice.map_name == 'coin' else -1", "later: total_steps in the preset"),
        (
            ": Game(launch.settings)",
            ": Game(launch.settings) if launch.map_name == 'coin' else 1",
            "later: coin must",
        ),
    ],
)
def test_a_slip_on_a_later_map_is_a_fault(slip, right, wrong, words):
    slip('maps=("coin",)', 'maps=("coin", "later")')
    assert words in problems(slip(right, wrong))


def test_a_presets_own_network_opens_again_from_any_folder(slip, tmp_path):
    (tmp_path / "net.py").write_text("def build(inputs, settings): ...")
    game = slip('"total_steps"', '"network": "net.py:build", "total_steps"')
    stored = resolve(COMMANDS["train"], flags.from_values({"game": str(game)}, "--")).remembered
    assert stored["network"] == f"{tmp_path.resolve() / 'net.py'}:build"
    trust.require(stored)


@pytest.mark.slow
def test_every_map_is_checked_unless_one_is_named():
    assert problems(TOYS).startswith("poisoned: ")
    assert run("check", game=TOYS, map_name="locks", n_steps=5)["maps"] == ["locks"]


def test_a_game_imports_its_neighbours_and_is_told_if_no_episode_ends(slip):
    game = slip("plugin = Plugin(", "import coin_neighbour\nplugin = Plugin(")
    game.with_name("coin_neighbour.py").write_text("")
    code, _, err = call("check", game=slip("terminated=found", "terminated=False"), n_steps=3)
    assert (code, "No episode ended in 3 steps" in err) == (0, True)


def test_a_games_own_error_gives_its_line_in_place_of_a_traceback(slip, monkeypatch):
    game = slip("state.time + 1", "state.tim + 1")
    line = next(number for number, text in enumerate(game.read_text().splitlines(), 1) if ".tim +" in text)
    assert f"coin.py, line {line}, in step: AttributeError" in refusal(game=game, **QUICK)
    monkeypatch.setenv("PLAYLOOP_TRACEBACK", "1")
    with pytest.raises(AttributeError):
        call("eval", game=game, policy="random")
    with pytest.raises(AttributeError):
        call("check", game=game)


@pytest.mark.slow
@pytest.mark.parametrize("game", ["starcraft", "isaac", "maze", "terra", "tmaze"])
def test_our_games_keep_the_contract(game):
    assert run("check", game=game, n_steps=60)["problems"] == []


@pytest.mark.parametrize(
    ("game", "workers"), [("CartPole-v1", "off"), ("CartPole-v1", "on"), ("Taxi-v4", "off")]
)
def test_gymnasium_games_keep_the_contract(game, workers):
    assert run("check", game=f"gym:{game}", workers=workers, n_envs=2, n_steps=60)["problems"] == []
