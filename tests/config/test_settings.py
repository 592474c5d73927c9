"""Flags, files and presets."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, TOYS, arguments, call, refusal, run

import playloop.compute.devices  # noqa: F401  Loads TensorFlow in time for conftest to split the CPU.
from playloop.config import flags
from playloop.config.commands import COMMANDS
from playloop.config.resolution import resolve
from playloop.runs.run_folder import RunFolder


def settled(*words, **named):
    return resolve(COMMANDS["train"], flags.from_arguments(arguments(*words, **named))).values


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "run.toml").write_text(
        "gamma = 0.5\nlr = 0.25\nnum_updates = 9\n[head_entropy_coef]\nscreen = 2\n"
    )
    values = settled(config=tmp_path / "run.toml", discount=0.75, total_steps=7, head_entropy_coef="queued=3")
    assert (values["discount"], values["learning_rate"]) == (0.75, 0.25)
    assert (values["total_steps"], values["num_updates"]) == (7, None)
    assert values["head_entropy_coef"] == settled()["head_entropy_coef"] | {"screen": 2, "queued": 3}
    assert (values["game"], values["map_name"], values["agent_mode"]) == ("starcraft", "MoveToBeacon", "a2c")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_as_people_save_it(tmp_path, encoding):
    text = (
        'Map_Name = "collectmineralshards"\r\nTOTAL-STEPS = 1e6\r\nn_envs = "1_024"\r\nagent_mode = "PPO"\r\n'
    )
    (tmp_path / "é run.toml").write_bytes(text.encode(encoding))
    values = settled(config=tmp_path / "é run.toml")
    wanted = {
        "map_name": "CollectMineralShards",
        "total_steps": 1_000_000,
        "n_envs": 1024,
        "agent_mode": "ppo",
    }
    assert wanted.items() <= values.items()


def test_every_flag_of_sc2aibot():
    line = (
        "--map_name CollectMineralShards --agent_mode ppo --model_name x --n_envs 4 --resolution 16 --step_mul 4 "
        "--n_steps_per_batch 6 --K_batches -1 --discount 0.9 --max_gradient_norm 40 --loss_value_weight 2 "
        "--entropy_weight_spatial 1e-4 --entropy_weight_action 1e-3 --ppo_lambda 0.8 --ppo_epochs 5 "
        "--ppo_batch_size 12 "
        "--if_output_exists overwrite --novisualize --checkpoint_path a --summary_path b --all_summary_freq 7 "
        "--scalar_summary_freq 3"
    )
    wanted = {
        "K_batches": -1,
        "total_steps": None,
        "value_coef": 2,
        "spatial_entropy_coef": 1e-4,
        "entropy_coef": 1e-3,
    }
    wanted |= {
        "gae_lambda": 0.8,
        "ppo_batch_size": 12,
        "num_minibatches": None,
        "visualize": False,
        "resolution": 16,
    }
    assert wanted.items() <= settled(*line.split()).items()


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("--no-use_accel", ("none", False, 0.8, False)),
        ("--curriculum Robust-PLR", ("robust_plr", False, 0.5, False)),
        ("--curriculum dr", ("dr", True, 0.0, False)),
        ("--curriculum robust_plr --replay_prob 0.9", ("robust_plr", False, 0.9, False)),
        ("--curriculum accel --exploratory_grad_updates", ("accel", True, 0.5, True)),
        ("--no-exploratory_grad_updates --replay_prob 0.5", ("custom", False, 0.5, False)),
    ],
)
def test_curriculum_recipes(line, wanted):
    values = settled(*line.split(), game=TOYS)
    assert (
        tuple(values[name] for name in ("curriculum", "exploratory_grad_updates", "replay_prob", "use_accel"))
        == wanted
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--game starcraf", "Did you mean 'starcraft'"),
        ("--map_name MoveToBacon", "Did you mean 'MoveToBeacon'"),
        ("--game starcraft --map_name Shards", "starcraft map"),
        ("--n_env 3", "Did you mean --n_envs"),
        ("evl", "Did you mean 'eval'"),
        ("eval --pretraind", "Did you mean --pretrained"),
        ("--agent_mode pop", "agent mode"),
        ("--network fullyconv", "Did you mean 'fully_conv'"),
        ("--preset refrence", "did you mean reference"),
        ("--n_envs 0", "--n_envs must be at least 1"),
        ("--n_envs 2.5", "whole number"),
        ("--total_steps 1e999999", "whole number"),
        ("--gamma 1.5", "--gamma must be at most 1"),
        ("--lr nan", "finite"),
        ("--lr", "--lr needs a value"),
        ("--n_envs 3 4", "Unexpected '4'"),
        ("--num_updates 5 --num_env_steps 9", "--num_updates and --num_env_steps"),
        ("--gamma 0.5 --discount 0.6", "--gamma and --discount"),
        ("--agent_mode a2c --ppo_epochs 3", "--agent_mode ppo"),
        ("--memory_size 3", "needs --memory"),
        ("--temperature 0.5", "needs --curriculum"),
        ("--game maze --replay_prob 0", "learns only from replays"),
        ("--game maze --spatial_entropy_coef 0.1", "no spatial head"),
        ("--game maze --least_deviation 0.1", "no continuous head"),
        (
            "--learning_rate_schedule constant --entropy_schedule constant --schedule_steps 5",
            "needs a --learning_rate_schedule other",
        ),
        ("--network auto --activation tanh", "other than small_fully_conv"),
        ("eval --policy random --memory gru", "without a network"),
        ("--episodes 3", "the eval command"),
        ("--model_name ../elsewhere", "cannot name a run"),
        ("--config missing.toml", "Cannot read missing.toml"),
        ("--model_name ..", "cannot name a run"),
        ("--model_name /elsewhere", "cannot name a run"),
        ("--model_name a --machine /../../b", "cannot name a run"),
        ("--model_name ../a --seeds 0-1", "cannot name a run"),
        ("--model_name caf\udce9", "bytes of another encoding"),
        (f"eval --model_name {'x' * 300}", "Check the path"),
        ("eval --policy random --num_eval_steps 1e12", "at most 1,000,000,000"),
        ("--network .mine:build", "no module's name"),
        ("--network os:getcwd", "must be a function of (inputs, settings)"),
        ("--game missing.py", "no file missing.py"),
        ("--agent_mode ppo --ppo_batch_size 100", "does not divide"),
        ("--n_envs 3 --num_devices 2", "multiple of 2"),
        ("--n_envs 1e6 --num_steps 1e5", "GB is free"),
        ("--curriculum plr", "offers levels"),
        ("--reward_weights scor=2", "Did you mean 'score'"),
        (
            "--total_steps none --learning_rate_schedule linear --schedule_steps none",
            "schedule needs a length",
        ),
        ("eval", "There is no run"),
        ("eval --policy random --pretrained", "Leave out --pretrained"),
        ("record --policy random -o play.avi", ".gif or .mp4"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(tmp_path, line, words):
    assert words in refusal(*line.split(), output_dir=tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_flag_turns_off_a_files_curriculum(tmp_path):
    (tmp_path / "run.toml").write_text('game = "maze"\ncurriculum = "plr"\n')
    assert settled(config=tmp_path / "run.toml", curriculum="none")["curriculum"] == "none"


def test_a_labelled_run_keeps_its_name_when_the_label_is_given_again():
    config = resolve(COMMANDS["train"], flags.from_values({"machine": "gpu"}))
    names = [config.replaced(model_name=name).run_name for name in ("a", "a-gpu", "a-gpu-2", "a-gpus")]
    assert names == ["a-gpu", "a-gpu", "a-gpu-2", "a-gpus-gpu"]


def test_a_tilde_is_the_home_folder():
    assert settled(output_dir="~/runs")["output_dir"] == os.path.expanduser("~/runs")


def test_a_training_command_line_also_evaluates(tmp_path):
    (tmp_path / "run.toml").write_text('agent_mode = "ppo"\nlr = 0.1\n')
    line = "--mode eval --policy random --game maze --use_accel --num_edits 30 --run_name none"
    assert run(*line.split(), config=tmp_path / "run.toml", output_dir=tmp_path)["episodes"] == 5
    with np.load(tmp_path / "results" / "Maze-random" / "0" / "results.npz") as results:
        assert (results["game"], results["backend"]) == ("maze", "sim")


def stored(output_dir, name, **named):
    """A run that has its settings and nothing else."""
    folder = RunFolder(output_dir / "models" / name)
    folder.path.mkdir(parents=True)
    folder.begin(resolve(COMMANDS["train"], flags.from_values(named)).remembered, steps=0)
    return folder


def continued(output_dir, name, **named):
    return settled(output_dir=output_dir, model_name=name, if_output_exists="continue", **named)


@pytest.mark.parametrize(
    "line", ["--name a-gpu", "-n a-gpu -d 1", "-n a -m gpu -d 2", "--run_name a --machine gpu"]
)
def test_a_training_line_evaluates_the_run_that_it_would_train(tmp_path, monkeypatch, line):
    stored(tmp_path, "a-gpu", game="tmaze")
    monkeypatch.setattr(
        "playloop.play.evaluation.evaluate",
        lambda config: {config.source.name: config.values["deterministic"]},
    )
    assert run("--notraining", *line.split(), output_dir=tmp_path) == {"a-gpu": False}


def test_a_run_keeps_its_backends_numbers_and_words_but_not_its_text(tmp_path, capsys):
    stored(tmp_path, "sim", game="isaac", input_delay="3,1", script="stand")
    assert {"input_delay": (3, 1), "script": "stand"}.items() <= continued(tmp_path, "sim").items()
    stored(tmp_path, "real", game="isaac", backend="real", items="1,245", window_title="Mine")
    values = continued(tmp_path, "real")
    assert values["items"] == (1, 245) and values["window_title"] != "Mine"
    assert re.findall(r"another (--\w+)", capsys.readouterr().err) == ["--window_title"]


def test_naming_a_runs_curriculum_again_keeps_its_changes_to_the_recipe(tmp_path):
    stored(tmp_path, "a", game="maze", curriculum="accel", replay_prob=0.9)
    assert continued(tmp_path, "a", curriculum="accel")["replay_prob"] == 0.9
    assert not continued(tmp_path, "a", curriculum="plr")["use_accel"]


def test_a_runs_table_gains_no_key_from_a_later_preset(tmp_path):
    folder = stored(tmp_path, "a", map_name="BuildMarines")
    settings = folder.settings()
    del settings["reward_weights"]["depots"]
    folder.begin(settings, steps=0)
    assert continued(tmp_path, "a")["reward_weights"] == settings["reward_weights"]


def test_a_linked_run_goes_by_the_links_name(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "link").symlink_to(stored(tmp_path / "big disk", "far", game="tmaze").path)
    given = {"output_dir": tmp_path, "model_name": "link", "if_output_exists": "continue"}
    assert resolve(COMMANDS["train"], flags.from_values(given)).source.name == "link"


def test_eval_refuses_what_it_would_ignore():
    shipped = ROOT / "games" / "maze" / "pretrained" / "Maze.npz"
    assert "Leave out --checkpoint," in refusal("eval", checkpoint_directory=shipped, checkpoint="best")
    assert "--n_envs would be ignored" in refusal("eval", policy="random", n_eval_levels=2, n_envs=4)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"n_envs = true", ": n_envs must be a whole number"),
        (b"gama = 0.5", ": gama is no setting. Did you mean gamma"),
        (b"game = 'maze.'", ": game: Unknown game 'maze.'"),
        (b"Map_Name = ''\nbackend = 'x'", ": Map_Name: Unknown map"),
        (b"memory_size = 3", ": memory_size: --memory_size would be ignored"),
        (b"cell = 'FacMAGRU'", ": cell."),
        (b"lr = 1\nLR = 2", ": LR set the same thing"),
        (b"config = 'other.toml'", ": config names another file"),
        (b'output_dir = "a\\u0000"', ": output_dir must be text without NUL"),
        (b'output_dir = "C:\\Users"', " is not valid TOML"),
        pytest.param(b"seed = " + b"9" * 5000, " is not valid TOML", id="digits"),
        ("lr = 1".encode("utf-16"), " is not UTF-8 text"),
        pytest.param(b"#" * (2**20 + 1), " is over 1 MB", id="size"),
    ],
)
def test_a_slip_in_a_file_names_the_file_and_the_key(tmp_path, content, words):
    (tmp_path / "run.toml").write_bytes(content)
    assert f"run.toml{words}" in refusal(config=tmp_path / "run.toml", output_dir=tmp_path)


def test_a_slip_in_a_flag_is_not_blamed_on_the_file(tmp_path):
    (tmp_path / "run.toml").write_text("memory_size = 3")
    assert "run.toml" not in refusal(config=tmp_path / "run.toml", memory_size=4)


@pytest.mark.parametrize("word", [*COMMANDS])
def test_help_lists_the_settings(word):
    code, out, _ = call(word, "--help")
    assert code == 0
    assert "--output_dir" in out
    plays = word in ("train", "eval", "record", "stream", "export", "check", "demonstrate")
    assert ("--resolution" in out) == plays


def test_help_and_slips_import_nothing_heavy():
    program = (
        "import sys; from playloop.cli import main\n"
        "codes = [main(line) for line in (['--help'], ['--n_env', '3'], ['--map_name', 'x'], ['games'])]\n"
        "assert codes == [0, 2, 2, 0], codes\n"
        "assert not {'tensorflow', 'keras', 'jax'} & sys.modules.keys()\n"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
